"""What a transport asks of a codec, and the standard codecs in that form: G.711 and G.726.

`PayloadEncoder` and `PayloadDecoder` are our own codec in that form.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from adpcm_nn import g711, g726
from adpcm_nn.dsp.recent import copy_of, silence
from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment import Concealer


class AudioEncoder(Protocol):
    #: False in a pause, while little or nothing is sent.
    speaking: bool

    def encode(self, pcm: Pcm, /) -> bytes: ...

    def set_bitrate(self, kbps: float, /) -> None: ...

    def request_key(self) -> None:
        """The next payload must not need those before it."""


class AudioDecoder(Protocol):
    """It is given payloads and gaps in the order in which they are to be heard."""

    #: The length of a lost payload.
    packet_samples: int
    #: How many payloads were not played, since they are not of this codec and these settings.
    rejected: int
    #: Whether the payloads say that the sender is in a pause, so that noise is made up.
    pausing: bool
    #: False while payloads are concealed, since they are rejected or need one that was lost.
    in_step: bool

    def length(self, payload: bytes) -> int:
        """The samples in a payload. This alone may be asked in any order."""

    def decode(self, payload: bytes | None, following: bytes | None = None) -> Pcm:
        """Decode a payload, or conceal a lost one: from both sides, given the `following` one."""

    def stretch(self, count: int) -> Pcm:
        """Make up samples. The next payload may still come."""

    def skip(self) -> None:
        """Payloads have been left out with no call of `decode`."""


class OneLate[Item]:
    """Plays each item once the next has come, so that a gap is filled from both sides."""

    def __init__(self, play: Callable[[Item, Item], Pcm], lost: Item) -> None:
        self._play, self.held = play, lost

    def __call__(self, item: Item, following: object = None) -> Pcm:
        due, self.held = self.held, item
        return self._play(due, item)


class Standard(NamedTuple):
    """G.711 with this `law`, G.726 with this `packing`, or with 16 bits the samples themselves."""

    bits: int
    law: str | None = None
    packing: str | None = None

    @property
    def width(self) -> int:
        """The bits that a sample takes up. With no packing, each code has a byte."""
        return self.bits if self.packing else max(self.bits, 8)

    def whole_bytes(self, payload: bytes) -> int:
        """Less those of a code that is cut off, which would shift all later codes."""
        return len(payload) - len(payload) % (self.bits if self.packing and self.bits % 2 else 1)

    def length(self, payload: bytes) -> int:
        return 8 * self.whole_bytes(payload) // self.width


# RFC 3551, section 4.5.4: G726 has the first code in a byte's low bits, and AAL2-G726 in its high.
STANDARDS = {
    "PCMU": Standard(8, law="mu"),
    "PCMA": Standard(8, law="a"),
    **{f"G726-{8 * bits}": Standard(bits, packing="lsb") for bits in (2, 3, 4, 5)},
    **{f"AAL2-G726-{8 * bits}": Standard(bits, packing="msb") for bits in (2, 3, 4, 5)},
}
UNCODED = Standard(16)
# In the order of their bits, read as unsigned.
_EVERY_SAMPLE = np.arange(1 << 16).astype(np.int16)


def _look_up(table: bytes, pcm: Pcm, octets: NDArray[np.uint8]) -> None:
    for index in range(len(pcm)):
        octets[index] = table[pcm[index] & 0xFFFF]


def _companded(table: bytes, pcm: Pcm) -> bytes:
    """NumPy's own look-up would let go of the GIL."""
    entry_point(_look_up)(table, copy_of(pcm), octets := np.empty(len(pcm), np.uint8))
    return octets.tobytes()


class StandardEncoder:
    speaking = True

    def __init__(self, standard: Standard, dialect: str = "standard") -> None:
        bits, law, packing = standard
        self.encode: Callable[[Pcm], bytes] = np.ndarray.tobytes
        if law:
            self.encode = partial(_companded, g711.encode(_EVERY_SAMPLE, law=law))
        elif standard != UNCODED:
            self.encode = g726.Encoder(bits=bits, packing=packing, dialect=dialect).encode
        self.encode(np.zeros(0, np.int16))  # Compiles it.

    def set_bitrate(self, kbps: float) -> None:
        raise OptionError("G.711 and G.726 payloads have fixed bitrates")

    def request_key(self) -> None:
        pass


class ConcealingDecoder:
    """Gives our concealment to a codec that has none, and finds its own way back after a loss.

    `expand` decodes one payload, which may have any length, and `length` foretells its samples.
    """

    rejected, pausing, in_step = 0, False, True

    def __init__(
        self,
        expand: Callable[[bytes], Pcm],
        length: Callable[[bytes], int],
        concealer: Concealer,
        packet_samples: int,
    ) -> None:
        self._expand, self.length, self._concealer = expand, length, concealer
        self.packet_samples = packet_samples
        self._ahead: dict[bytes, Pcm] = {}

    def decode(self, payload: bytes | None, following: bytes | None = None) -> Pcm:
        ahead, self._ahead = self._ahead, {}
        if not payload:
            return self._conceal(following)
        pcm = ahead[payload] if payload in ahead else self._expand(payload)
        self.packet_samples = len(pcm) or self.packet_samples
        return self._concealer.hear(pcm)

    def _conceal(self, following: bytes | None) -> Pcm:
        after = None
        if following:
            after = self._ahead[following] = self._expand(following)
        return self._concealer.fill(self.packet_samples, after)

    def stretch(self, count: int) -> Pcm:
        return self._concealer.fill(count)

    def skip(self) -> None:
        pass


class _G726Decoder(ConcealingDecoder):
    """It adapts across a gap to what fills it, so the next payload does not meet a stale state."""

    def __init__(
        self, standard: Standard, dialect: str, concealer: Concealer, packet_samples: int
    ) -> None:
        super().__init__(self._decode, standard.length, concealer, packet_samples)
        self._standard, self._started = standard, False
        self._codec = g726.Decoder(bits=standard.bits, packing=standard.packing, dialect=dialect)
        self._codec.pass_over(self._codec.decode(b""))  # Compiles both.

    def _decode(self, payload: bytes) -> Pcm:
        self._started = True
        return self._codec.decode(payload[: self._standard.whole_bytes(payload)])

    def _conceal(self, following: bytes | None) -> Pcm:
        if not self._started:
            return silence(self.packet_samples)
        after = None
        if following:
            scout = copy.copy(self._codec)
            scout.pass_over(self._concealer.foresee(self.packet_samples))
            after = scout.decode(following[: self._standard.whole_bytes(following)])
        pcm = self._concealer.fill(self.packet_samples, after)
        self._codec.pass_over(pcm)
        return pcm


def standard_decoder(
    standard: Standard,
    samplerate: int,
    packet_samples: int,
    dialect: str = "standard",
    realtime: bool = True,
) -> ConcealingDecoder:
    concealer = Concealer(samplerate, realtime=realtime)
    if standard.bits < 8:
        return _G726Decoder(standard, dialect, concealer, packet_samples)
    expand = partial(g711.decode, law=standard.law) if standard.law else _uncoded
    expand(b"")  # Compiles it.
    return ConcealingDecoder(expand, standard.length, concealer, packet_samples)


def _uncoded(payload: bytes) -> Pcm:
    return np.frombuffer(bytearray(payload), np.int16)
