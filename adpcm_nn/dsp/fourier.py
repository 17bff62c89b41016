"""A Fourier transform for kernels. NumPy's lets go of the GIL, which a packet call keeps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.compiler import kernel


def turns(points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The cosines and sines for a transform of `points`, which is a power of two."""
    angles = np.pi * np.arange(2 * points) / (2 * points)
    return np.cos(angles), np.sin(angles)


def places(points: int) -> NDArray[np.intp]:
    """Where a transform leaves each point: at its number with the bits reversed."""
    return np.arange(points).reshape([2] * (points.bit_length() - 1)).T.ravel()


def transform_of(get: Callable[..., Any], put: Callable[..., None]) -> Callable[..., None]:
    """The radix-2 FFT, in place, of points that are numbers, or vectors of several signals."""

    @kernel
    def transform(cosines: Any, sines: Any, reals: Any, imaginaries: Any, points: int) -> None:
        half = points // 2
        while half:
            turn = 2 * points // half
            for offset in range(half):
                cosine = cosines[offset * turn]
                sine = sines[offset * turn]
                low = offset
                while low < points:
                    high = low + half
                    low_real = get(reals, low)
                    low_imaginary = get(imaginaries, low)
                    high_real = get(reals, high)
                    high_imaginary = get(imaginaries, high)
                    put(reals, low, low_real + high_real)
                    put(imaginaries, low, low_imaginary + high_imaginary)
                    real = low_real - high_real
                    imaginary = low_imaginary - high_imaginary
                    put(reals, high, real * cosine + imaginary * sine)
                    put(imaginaries, high, imaginary * cosine - real * sine)
                    low = high + half
            half //= 2

    return transform
