"""The samples that callers hand in, as the 16-bit integers that the codecs take."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.errors import CodecError

Pcm = NDArray[np.int16]
FULL_SCALE = 32768
# A few floats beyond full scale are peaks, and are clipped. More than this share of the samples
# are in other units, and clipping would ruin them.
MOST_OVERS_SHARE, FEW_OVERS = 0.001, 10

_INT16 = np.dtype(np.int16)


def rounded(samples: NDArray[Any]) -> Pcm:
    """Finite floats, with 1 for full scale, rounded and clipped however loud they are."""
    scaled = np.clip(samples, -1.0, 1.0, dtype=np.result_type(samples, np.float32)) * FULL_SCALE
    return np.asarray(np.minimum(np.rint(scaled), FULL_SCALE - 1), np.int16)


def count_overs(samples: NDArray[Any]) -> int:
    return int(np.count_nonzero(np.abs(samples) > 1))


class FloatCheck:
    """Checks the floats of one stream, chunk by chunk, so that a peak counts against them all.

    `total` is the number of samples over all channels, if it is known beforehand.
    """

    def __init__(self, total: int = 0) -> None:
        self._total, self._seen, self._overs, self._peak = total, 0, 0, 0.0

    def __call__(self, samples: NDArray[Any]) -> None:
        """Raise CodecError, and count nothing, unless clipping a few is all that they need."""
        peak = float(max(samples.max(), -samples.min())) if samples.size else 0.0
        if not math.isfinite(peak):
            raise CodecError("the audio has NaN or infinite samples")
        seen = self._seen + samples.size
        overs = self._overs + (count_overs(samples) if peak > 1 else 0)
        peak = max(peak, self._peak)
        if overs > max(FEW_OVERS, MOST_OVERS_SHARE * max(seen, self._total)):
            raise CodecError(
                f"float samples have 1 for full scale, and {overs / seen:.1%} of these are "
                f"beyond it, with a peak of {peak:g}; scale them first"
            )
        self._seen, self._overs, self._peak = seen, overs, peak


def _is_bytes(data: object) -> bool:
    """A memoryview of wider items is an array of them."""
    return isinstance(data, bytes | bytearray) or (
        isinstance(data, memoryview) and data.itemsize == 1
    )


def to_int16(samples: ArrayLike, check: FloatCheck | None = None) -> Pcm:
    """int16 as it is; floats, with 1 for full scale, rounded; bytes as raw int16.

    Wider integers are taken only if their values fit 16 bits, since their scale is unknown.
    A stream passes the same `check` with each of its chunks.
    """
    if type(samples) is np.ndarray and samples.dtype is _INT16:
        return samples
    if _is_bytes(samples):
        octets = to_octets(samples)
        if len(octets) % 2:
            raise CodecError(f"16-bit samples need an even number of bytes, not {len(octets)}")
        return octets.view("<i2").astype(np.int16)
    array = np.asarray(samples)
    if array.dtype.kind == "f":
        (check or FloatCheck())(array)
        return rounded(array)
    pcm = array.astype(np.int16) if array.dtype.kind == "i" else None
    if pcm is None or not np.array_equal(pcm, array):
        raise CodecError(
            f"samples must be int16, or floats from -1 to 1, not these {array.dtype} values"
        )
    return pcm


def to_mono_int16(samples: ArrayLike) -> Pcm:
    """`to_int16` for one channel, of shape (n,) or (n, 1)."""
    pcm = to_int16(samples)
    if pcm.ndim == 1:
        return pcm
    if pcm.shape[1:] != (1,):
        raise CodecError(f"expected one channel, of shape (n,), not shape {pcm.shape}")
    return pcm[:, 0]


def to_octets(data: ArrayLike) -> NDArray[np.uint8]:
    """Bytes, or an array of whole numbers from 0 to 255, as a flat uint8 array."""
    if isinstance(data, bytes | bytearray):
        return np.frombuffer(data, np.uint8)
    if isinstance(data, memoryview) and data.itemsize == 1:
        return np.frombuffer(data.tobytes(), np.uint8)
    array = np.asarray(data)
    if array.dtype == np.uint8 and array.ndim == 1:
        return array
    if array.ndim != 1 or (len(array) and (array.dtype.kind not in "iu" or (array >> 8).any())):
        raise CodecError(
            f"expected bytes or a flat uint8 array, not {array.dtype} of shape {array.shape}"
        )
    return array.astype(np.uint8)


def decibels(energy: float, reference: float) -> float | None:
    """None for silence, which has no level, and infinity against a silent reference."""
    if not energy:
        return None
    return 10 * math.log10(energy / reference) if reference else math.inf
