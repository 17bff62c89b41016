"""Keeps and copies samples without numpy, which lets go of the GIL to copy more than 500."""

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.pcm import Pcm


def copy_of[Sample: np.generic](samples: NDArray[Sample]) -> NDArray[Sample]:
    return np.frombuffer(bytearray(samples.tobytes()), samples.dtype)


def joined(pieces: list[Pcm]) -> Pcm:
    return np.frombuffer(bytearray().join(map(np.ndarray.tobytes, pieces)), np.int16)


def silence(count: int) -> Pcm:
    return np.frombuffer(bytearray(2 * count), np.int16)


class Recent:
    """The latest samples of one channel, oldest first. At the start they are zeros."""

    def __init__(self, length: int) -> None:
        self._bytes = memoryview(bytearray(2 * length))
        self.pcm: Pcm = np.frombuffer(self._bytes, np.int16)

    def add(self, pcm: Pcm) -> Pcm:
        """Take in `pcm`, and pass it on."""
        latest = pcm[-len(self.pcm) :].tobytes()
        kept = len(self._bytes) - len(latest)
        self._bytes[:kept] = self._bytes[len(latest) :]
        self._bytes[kept:] = latest
        return pcm
