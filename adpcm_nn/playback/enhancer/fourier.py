"""The Fourier transform of eight real signals at once, at the odd half frequencies.

Bin k of a window of N samples lies at (k + 1/2) / N cycles a sample, so there are just N / 2 bins.
They come from one complex transform of N / 2 points, of

    z[n] = (x[n] - i x[n + N/2]) exp(-i pi n / N)

Its point k is bin 2k, and in its upper half the conjugate of bin N - 1 - 2k.
"""

import numpy as np

from adpcm_nn.dsp import fourier
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.playback.enhancer.frame import LONGEST_WINDOW

SIGNALS = 8
MOST_BINS = LONGEST_WINDOW // 2

_transform = fourier.transform_of(load, store)


def fourier_tables(length: int) -> Fields:
    """The tables for windows of `length`, padded so that one compiled loop serves every length."""
    bins = np.arange(length // 2)
    cosines, sines = fourier.turns(len(bins))
    points = np.where(bins % 2, length - 1 - bins, bins) // 2
    tables: Fields = {
        "cosines": cosines.astype(np.float32),
        "sines": sines.astype(np.float32),
        "point_of_bin": points.astype(np.uint16),
        "place_of_point": fourier.places(len(bins)).astype(np.uint16),
    }
    return {name: np.resize(table, LONGEST_WINDOW) for name, table in tables.items()}


def complex_rows() -> Fields:
    """A complex number for each bin and signal."""
    return {name: np.zeros((MOST_BINS, SIGNALS), np.float32) for name in ("real", "imaginary")}


@kernel
def transform(tables: Record, rows: Record, points: int) -> None:
    """The FFT of `points` rows, in place. It leaves each point at `place_of_point`."""
    _transform(tables.cosines, tables.sines, rows.real, rows.imaginary, points)
