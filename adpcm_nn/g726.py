"""Standard G.726 at 16, 24, 32 and 40 kbit/s, bit-exact. At 32 kbit/s it is also G.721.

Every class and function takes the same options:

bits
    2, 3, 4 or 5 a sample, which at 8 kHz is 16, 24, 32 or 40 kbit/s.
packing
    "msb" puts the first code in a byte's high bits (AAL2, `.g726`), "lsb" in its low bits
    (RFC 3551, `.g726le`), and None gives each code a byte.
law
    None for linear PCM: int16, or on input also floats from -1 to 1. With "a" or "mu", PCM is
    uint8 G.711, and the decoder applies the synchronous coding adjustment.
dialect
    "standard", or "ffmpeg" or "libsndfile" to match those libraries' arithmetic.

A bad option raises OptionError, and bad samples raise CodecError.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.codecs.g726 import loop as g726_loop
from adpcm_nn.dsp.recent import copy_of
from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.kernels.records import copy_records
from adpcm_nn.pcm import to_mono_int16, to_octets

_CHOICES: dict[str, tuple[Any, ...]] = {
    "bits": (2, 3, 4, 5),
    "packing": ("msb", "lsb", None),
    "law": (None, "a", "mu"),
    "dialect": tuple(g726_loop.DIALECTS),
}
# A call on fewer items keeps the GIL: it is over long before the GIL could be won back.
_BRIEF = 4096


class _Stream:
    def __init__(
        self,
        *,
        bits: int = 4,
        packing: str | None = "msb",
        law: str | None = None,
        dialect: str = "standard",
    ) -> None:
        for (name, choices), value in zip(
            _CHOICES.items(), (bits, packing, law, dialect), strict=True
        ):
            if value not in choices:
                raise OptionError(
                    f"G.726 {name} must be one of {', '.join(map(repr, choices))}, not {value!r}"
                )
        self.bits, self.packing, self.law, self.dialect = int(bits), packing, law, dialect
        self._packed_bits = self.bits if packing else 8
        self._constants = g726_loop.constants(self.bits, packing, law, dialect)
        self._reset()

    def _reset(self) -> None:
        self._state = copy_records(g726_loop.reset_state())
        self._held_bits = 0


class Encoder(_Stream):
    """Encodes a stream chunk by chunk. Any chunking gives the same bytes."""

    #: For linear PCM, what a decoder will make of the latest chunk.
    reconstructed: NDArray[Any]
    _unfinished = b""

    def encode(self, pcm: ArrayLike) -> bytes:
        """The bytes that these samples complete."""
        samples = copy_of(to_octets(pcm) if self.law else to_mono_int16(pcm))
        bits = self._held_bits + len(samples) * self._packed_bits
        data = np.empty(bits // 8 + 1, np.uint8)
        loop = g726_loop.encoder(self.dialect, bool(self.law), len(samples) < _BRIEF)
        loop(self._constants, self._state, samples, data)
        self.reconstructed = samples
        self._held_bits, coded = bits % 8, data.tobytes()
        self._unfinished = coded[-1:]
        return coded[:-1]

    def flush(self) -> bytes:
        """End the stream: the last byte, padded with zeros, if codes are still held."""
        last = self._unfinished if self._held_bits else b""
        self._reset()
        return last


class Decoder(_Stream):
    """Decodes a stream chunk by chunk. Any chunking gives the same samples."""

    def decode(self, data: ArrayLike) -> NDArray[Any]:
        """The samples of the codes that these bytes complete."""
        octets = copy_of(to_octets(data))
        if not self.packing and (octets >> self.bits).any():
            raise CodecError(
                f"unpacked {self.bits}-bit codes must be below {1 << self.bits}, not {octets.max()}"
            )
        count = (self._held_bits + 8 * len(octets)) // self._packed_bits
        pcm = np.empty(count, np.uint8 if self.law else np.int16)
        loop = g726_loop.decoder(self.dialect, bool(self.law), count < _BRIEF)
        self._held_bits = loop(self._constants, self._state, octets, pcm)
        return pcm

    def pass_over(self, guess: ArrayLike) -> None:
        """Adapt as if codes that were lost had stood for these linear samples."""
        samples, state = copy_of(to_mono_int16(guess)), copy_records(self._state)
        loop = g726_loop.encoder(self.dialect, False, len(samples) < _BRIEF)
        loop(self._constants, state, samples, np.empty(len(samples) + 2, np.uint8))
        state["cursor"] = self._state["cursor"]
        self._state = state  # A new one, so that a shallow copy of the decoder can try a guess.


def encode(
    pcm: ArrayLike,
    bits: int = 4,
    packing: str | None = "msb",
    law: str | None = None,
    *,
    dialect: str = "standard",
) -> bytes:
    """Encode a whole signal. The last byte is padded with zeros."""
    encoder = Encoder(bits=bits, packing=packing, law=law, dialect=dialect)
    return encoder.encode(pcm) + encoder.flush()


def decode(
    data: ArrayLike,
    bits: int = 4,
    packing: str | None = "msb",
    law: str | None = None,
    *,
    dialect: str = "standard",
) -> NDArray[Any]:
    """Decode a whole stream. Padding that is as long as a code gives a sample too."""
    return Decoder(bits=bits, packing=packing, law=law, dialect=dialect).decode(data)
