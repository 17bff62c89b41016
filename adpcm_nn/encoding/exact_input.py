"""Samples for lossless coding: taken only if they can be kept exactly."""

import numpy as np
from numpy.typing import ArrayLike

from adpcm_nn.codecs.adpcm.rules import alphabets
from adpcm_nn.errors import CodecError
from adpcm_nn.pcm import FULL_SCALE, Pcm, to_int16


def exact_int16(samples: ArrayLike, source: str) -> Pcm:
    """The samples as the core codes them, for one of the header's lossless sources."""
    is_bytes = isinstance(samples, bytes | bytearray | memoryview)
    if source in ("mu", "a"):
        octets = np.frombuffer(samples, np.uint8) if is_bytes else np.asarray(samples)  # type: ignore[arg-type]
        if octets.dtype != np.uint8 and octets.size:
            raise CodecError(f"lossless={source!r} takes G.711 octets (uint8), not {octets.dtype}")
        return alphabets.from_octets(octets.astype(np.uint8), source)
    pcm = to_int16(samples)
    floats = not is_bytes and np.asarray(samples).dtype.kind == "f"
    if floats and not np.array_equal(np.asarray(samples), pcm / FULL_SCALE):
        raise CodecError("these samples have more than 16 bits, so they cannot be kept exactly")
    if source == "8bit" and (pcm & 0xFF).any():
        raise CodecError("lossless='8bit' takes samples that are multiples of 256")
    return pcm


def best_alphabet(samples: Pcm) -> int:
    """The number of the smallest alphabet that holds all of `samples`."""
    used_bits = int(np.bitwise_or.reduce(samples)) | 1 << alphabets.FIRST_LISTED - 1
    shift = (used_bits & -used_bits).bit_length() - 1
    if shift < alphabets.FIRST_LISTED - 1:
        for number, values in enumerate(alphabets.listed(), alphabets.FIRST_LISTED):
            if np.isin(samples.astype(np.int32), values.astype(np.int32), kind="table").all():
                return number
    return shift
