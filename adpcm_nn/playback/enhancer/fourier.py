"""The Fourier transform of eight real signals at once, at the odd half frequencies.

Bin k of a window of N samples lies at (k + 1/2) / N cycles a sample, so there are just N / 2 bins.
They come from one complex transform of N / 2 points, of

    z[n] = (x[n] - i x[n + N/2]) exp(-i pi n / N)

Its point k is bin 2k, and in its upper half the conjugate of bin N - 1 - 2k.
"""

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.playback.enhancer.frame import LONGEST_WINDOW

SIGNALS = 8
MOST_BINS = LONGEST_WINDOW // 2


def fourier_tables(length: int) -> Fields:
    """The tables for windows of `length`, padded so that one compiled loop serves every length."""
    bins = np.arange(length // 2)
    bits = len(bins).bit_length() - 1
    reversed_bits = np.array([int(f"{number:0{bits}b}"[::-1], 2) for number in bins])
    points = np.where(bins % 2, length - 1 - bins, bins) // 2
    tables: Fields = {
        "cosines": np.cos(np.pi * np.arange(length) / length).astype(np.float32),
        "sines": np.sin(np.pi * np.arange(length) / length).astype(np.float32),
        "point_of_bin": points.astype(np.uint16),
        "place_of_point": reversed_bits.astype(np.uint16),
    }
    return {name: np.resize(table, LONGEST_WINDOW) for name, table in tables.items()}


def complex_rows() -> Fields:
    """A complex number for each bin and signal."""
    return {name: np.zeros((MOST_BINS, SIGNALS), np.float32) for name in ("real", "imaginary")}


@kernel
def transform(tables: Record, rows: Record, points: int) -> None:
    """The radix-2 FFT of `points` rows, in place. It leaves each point at `place_of_point`."""
    half = points // 2
    while half:
        turn = 2 * points // half
        for offset in range(half):
            cosine = tables.cosines[offset * turn]
            sine = tables.sines[offset * turn]
            low = offset
            while low < points:
                high = low + half
                low_real = load(rows.real, low)
                low_imaginary = load(rows.imaginary, low)
                high_real = load(rows.real, high)
                high_imaginary = load(rows.imaginary, high)
                store(rows.real, low, low_real + high_real)
                store(rows.imaginary, low, low_imaginary + high_imaginary)
                real = low_real - high_real
                imaginary = low_imaginary - high_imaginary
                store(rows.real, high, real * cosine + imaginary * sine)
                store(rows.imaginary, high, imaginary * cosine - real * sine)
                low = high + half
        half //= 2
