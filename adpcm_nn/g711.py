"""G.711: A-law and mu-law, one octet a sample. The results equal those of `audioop`."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.codecs.g711 import law_tables
from adpcm_nn.kernels.compiler import compiled
from adpcm_nn.pcm import Pcm, to_int16, to_octets

# A packet's time goes on calls and not on samples, so plain bytes go straight to the tables.
_INT16, _LITTLE_INT16 = np.dtype(np.int16), np.dtype("<i2")


@cache
def _octets(law: str) -> NDArray[np.uint8]:
    """The octet for each int16, since a negative index counts from the end."""
    return law_tables(law).compress.take(np.arange(1 << 16).astype(np.int16) >> 2)


def _expand(levels: Pcm, octets: bytes, pcm: Pcm) -> None:
    for index in range(len(pcm)):
        pcm[index] = levels[octets[index]]


@cache
def _expander(law: str) -> tuple[Callable[[Pcm, bytes, Pcm], None], Pcm]:
    """A compiled loop takes half the time that NumPy needs to look a packet up."""
    return compiled(_expand, nogil=False), law_tables(law).expand


def encode(pcm: ArrayLike, *, law: str = "mu") -> bytes:
    """The octets for int16 samples, floats from -1 to 1, or bytes of little-endian int16.

    `law` is "a" or "mu". Channels, of shape (n, channels), come out interleaved.
    """
    if type(pcm) is bytes and not len(pcm) & 1:
        samples = np.frombuffer(pcm, _LITTLE_INT16)
    else:
        samples = to_int16(pcm)
    return _octets(law).take(samples).tobytes()


def decode(data: ArrayLike, *, law: str = "mu") -> Pcm:
    """The int16 samples for bytes or a uint8 array of octets."""
    octets = data if type(data) is bytes else to_octets(data).tobytes()
    expand, levels = _expander(law)
    pcm = np.empty(len(octets), _INT16)
    expand(levels, octets, pcm)
    return pcm
