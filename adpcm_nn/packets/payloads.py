"""What a transport asks of a codec, and the standard codecs in that form: G.711 and G.726.

`PayloadEncoder` and `PayloadDecoder` are our own codec in that form.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from adpcm_nn import g711, g726
from adpcm_nn.errors import OptionError
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment import Concealer


class AudioEncoder(Protocol):
    #: False in a pause, while little or nothing is sent.
    speaking: bool

    def encode(self, pcm: Pcm, /) -> bytes: ...

    def set_bitrate(self, kbps: float, /) -> None: ...


class AudioDecoder(Protocol):
    """It is given payloads and gaps in the order in which they are to be heard."""

    #: The length of a lost payload.
    packet_samples: int
    #: How many payloads were not played, since they are not of this codec and these settings.
    rejected: int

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


# RFC 3551, section 4.5.4: G726 has the first code in a byte's low bits, and AAL2-G726 in its high.
STANDARDS = {
    "PCMU": Standard(8, law="mu"),
    "PCMA": Standard(8, law="a"),
    **{f"G726-{8 * bits}": Standard(bits, packing="lsb") for bits in (2, 3, 4, 5)},
    **{f"AAL2-G726-{8 * bits}": Standard(bits, packing="msb") for bits in (2, 3, 4, 5)},
}
UNCODED = Standard(16)


class StandardEncoder:
    speaking = True

    def __init__(self, standard: Standard, dialect: str = "standard") -> None:
        bits, law, packing = standard
        self.encode: Callable[[Pcm], bytes] = np.ndarray.tobytes
        if law:
            self.encode = partial(g711.encode, law=law)
        elif standard != UNCODED:
            self.encode = g726.Encoder(bits=bits, packing=packing, dialect=dialect).encode
        self.encode(np.zeros(0, np.int16))  # Compiles it.

    def set_bitrate(self, kbps: float) -> None:
        raise OptionError("G.711 and G.726 payloads have fixed bitrates")


class ConcealingDecoder:
    """Gives our concealment to a codec that has none, and finds its own way back after a loss.

    `expand` decodes one payload, which may have any length, and `length` foretells its samples.
    """

    rejected = 0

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
        if payload:
            pcm = ahead[payload] if payload in ahead else self._expand(payload)
            self.packet_samples = len(pcm) or self.packet_samples
            return self._concealer.hear(pcm)
        after = None
        if following:
            after = self._ahead[following] = self._expand(following)
        return self._concealer.fill(self.packet_samples, after)

    def stretch(self, count: int) -> Pcm:
        return self._concealer.fill(count)

    def skip(self) -> None:
        self._ahead = {}


def standard_decoder(
    standard: Standard,
    samplerate: int,
    packet_samples: int,
    dialect: str = "standard",
    realtime: bool = True,
) -> ConcealingDecoder:
    bits, law, packing = standard
    decode: Callable[[bytes], Pcm] = _uncoded
    if law:
        decode = partial(g711.decode, law=law)
    elif standard != UNCODED:
        decode = g726.Decoder(bits=bits, packing=packing, dialect=dialect).decode
    decode(b"")  # Compiles it.
    # The bytes of a code that is cut off are left out, since they would shift all later codes.
    width = standard.width
    group = math.lcm(width, 8) // 8
    return ConcealingDecoder(
        lambda payload: decode(payload[: len(payload) // group * group]),
        lambda payload: len(payload) // group * group * 8 // width,
        Concealer(samplerate, realtime=realtime),
        packet_samples,
    )


def _uncoded(payload: bytes) -> Pcm:
    return np.frombuffer(bytearray(payload), np.int16)


def conceal(decoder: AudioDecoder, gap: int, following: bytes | None) -> Pcm:
    """The first piece of a gap of that many samples, cut so that the rest is whole payloads."""
    if odd := gap % decoder.packet_samples:
        decoder.skip()
        return decoder.stretch(odd)
    return decoder.decode(None, following if gap == decoder.packet_samples else None)
