"""The samples that callers hand in, as the 16-bit integers that the codecs take."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.errors import CodecError

Pcm = NDArray[np.int16]
FULL_SCALE = 32768

_INT16 = np.dtype(np.int16)


def to_int16(samples: ArrayLike) -> Pcm:
    """int16 as it is; floats, with 1 for full scale, rounded and clipped; bytes as raw int16.

    Wider integers are taken only if their values fit 16 bits, since their scale is unknown.
    """
    if isinstance(samples, bytes | bytearray):
        if len(samples) % 2:
            raise CodecError(f"16-bit samples need an even number of bytes, not {len(samples)}")
        return np.frombuffer(samples, "<i2").astype(np.int16)
    array = np.asarray(samples)
    if array.dtype is _INT16:
        return array
    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            raise CodecError("the audio has NaN or infinite samples")
        scaled = np.clip(array, -1.0, 1.0, dtype=np.result_type(array, np.float32)) * FULL_SCALE
        return np.asarray(np.minimum(np.rint(scaled), FULL_SCALE - 1), np.int16)
    pcm = array.astype(np.int16) if array.dtype.kind == "i" else None
    if pcm is None or not np.array_equal(pcm, array):
        raise CodecError(f"samples must be int16, or floats from -1 to 1, not these {array.dtype} values")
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
    array = np.asarray(data)
    if array.dtype == np.uint8 and array.ndim == 1:
        return array
    if array.ndim != 1 or (len(array) and (array.dtype.kind not in "iu" or (array >> 8).any())):
        raise CodecError(f"expected bytes or a flat uint8 array, not {array.dtype} of shape {array.shape}")
    return array.astype(np.uint8)
