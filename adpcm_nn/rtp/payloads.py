"""What RTP asks of a codec, and the payloads of RFC 3551 that we code: G.711 and G.726."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from adpcm_nn import g711, g726
from adpcm_nn.errors import OptionError
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment import Concealer


class AudioEncoder(Protocol):
    @property
    def speaking(self) -> bool:
        """False in a pause, while little or nothing is sent."""

    def encode(self, pcm: Pcm, /) -> bytes: ...

    def set_bitrate(self, kbps: float, /) -> None: ...


class AudioDecoder(Protocol):
    """It is given payloads and gaps in the order of their timestamps."""

    def length(self, payload: bytes) -> int:
        """The samples in a payload. This alone may be asked in any order."""

    def decode(self, payload: bytes) -> Pcm: ...

    def conceal(self, count: int, following: bytes | None) -> Pcm:
        """Fill a gap. The payload right after it, if given, is the next to be decoded."""

    def stretch(self, count: int) -> Pcm:
        """Make up samples while the next payload is awaited."""

    def pause(self, count: int) -> Pcm:
        """Fill time in which nothing was sent."""

    def skip(self) -> None:
        """Payloads have been left out with no concealment."""


class Standard(NamedTuple):
    """G.711 with this `law`, or G.726 with this `packing`."""

    bits: int
    law: str | None = None
    packing: str | None = None


# RFC 3551, section 4.5.4: G726 has the first code in a byte's low bits, and AAL2-G726 in its high.
STANDARDS = {
    "PCMU": Standard(8, law="mu"),
    "PCMA": Standard(8, law="a"),
    **{f"G726-{8 * bits}": Standard(bits, packing="lsb") for bits in (2, 3, 4, 5)},
    **{f"AAL2-G726-{8 * bits}": Standard(bits, packing="msb") for bits in (2, 3, 4, 5)},
}


class StandardEncoder:
    speaking = True

    def __init__(self, standard: Standard, dialect: str) -> None:
        bits, law, packing = standard
        self.encode: Callable[[Pcm], bytes] = (
            partial(g711.encode, law=law)
            if law
            else g726.Encoder(bits=bits, packing=packing, dialect=dialect).encode
        )
        self.encode(np.zeros(0, np.int16))  # Compiles it.

    def set_bitrate(self, kbps: float) -> None:
        raise OptionError("G.711 and G.726 payloads have fixed bitrates")


class StandardDecoder:
    """A payload may have any length. After a loss, G.726 finds its way back by itself."""

    def __init__(self, standard: Standard, dialect: str, samplerate: int, realtime: bool) -> None:
        self._bits, law, packing = standard
        self._expand: Callable[[bytes], Pcm] = (
            partial(g711.decode, law=law)
            if law
            else g726.Decoder(bits=self._bits, packing=packing, dialect=dialect).decode
        )
        self._expand(b"")  # Compiles it.
        self._concealer = Concealer(samplerate, realtime=realtime)
        self._ahead: dict[bytes, Pcm] = {}

    def _whole_codes(self, payload: bytes) -> bytes:
        """Less any bytes of a code that is cut off, which would shift all later codes."""
        group = self._bits if 8 % self._bits else 1
        return payload[: len(payload) - len(payload) % group]

    def length(self, payload: bytes) -> int:
        return 8 * len(self._whole_codes(payload)) // self._bits

    def decode(self, payload: bytes) -> Pcm:
        pcm = self._ahead.pop(payload, None)
        self._ahead.clear()
        return self._concealer.hear(
            self._expand(self._whole_codes(payload)) if pcm is None else pcm
        )

    def conceal(self, count: int, following: bytes | None) -> Pcm:
        if following is None:
            return self._concealer.fill(count)
        self._ahead = {following: self._expand(self._whole_codes(following))}
        return self._concealer.fill(count, self._ahead[following])

    def stretch(self, count: int) -> Pcm:
        return self._concealer.fill(count)

    def pause(self, count: int) -> Pcm:
        return self._concealer.hear(np.zeros(count, np.int16))

    def skip(self) -> None:
        pass


class OurDecoder:
    """Our payloads, which all have one length."""

    def __init__(self, decoder: PayloadDecoder) -> None:
        self._decoder = decoder

    def length(self, payload: bytes) -> int:
        return self._decoder.packet_samples if payload else 0

    def decode(self, payload: bytes) -> Pcm:
        return self._decoder.decode(payload)

    def conceal(self, count: int, following: bytes | None) -> Pcm:
        if count == self._decoder.packet_samples:
            return self._decoder.decode(None, following=following)
        self.skip()
        return self.stretch(count)

    def stretch(self, count: int) -> Pcm:
        return self._decoder.stretch(count)

    pause = stretch

    def skip(self) -> None:
        self._decoder.skip()
