"""The concealer's view of audio: frames of 10 ms every 5 ms, and their power in a few bands.

It is in hertz and milliseconds, so it is the same at any sample rate. The few bins needed are
taken as a matrix product. A spectrum is its real parts followed by its imaginary parts.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.compiler import kernel

HOP_MS = 5
BAND_CENTRES_HZ = (0, 250, 500, 800, 1200, 1700, 2400, 3400, 5000, 8000)
BANDS = len(BAND_CENTRES_HZ)
NOISE_FRAMES = 64

Singles = NDArray[np.float32]


class Bands(NamedTuple):
    hop: int
    per_ms: float
    window: Singles
    #: (sample, part of a bin) and back, each with the window. Bins end at the last band's centre.
    analysis: Singles
    synthesis: Singles
    #: (band, part of a bin): triangles that add up to 1.
    spread: Singles
    #: (part of a bin, band): from products of spectra to the mean power in each band.
    gather: Singles
    #: The spectra of successive frames of white noise, at a power of 1 in each band.
    noise: Singles


@cache
def bands_at(samplerate: int) -> Bands:
    per_ms = samplerate / 1000
    hop = int(HOP_MS * per_ms)
    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
    hertz = np.fft.rfftfreq(2 * hop, 1 / samplerate)
    bins = np.flatnonzero(hertz <= BAND_CENTRES_HZ[-1])
    angles = np.pi / hop * np.outer(np.arange(2 * hop), bins)
    analysis = window[:, None] * np.hstack([np.cos(angles), -np.sin(angles)])
    # Every bin but the two ends stands for its mirror image too.
    synthesis = (analysis * np.tile(1 + (bins % hop > 0), 2) / (2 * hop)).T
    triangles = np.array([np.interp(hertz[bins], BAND_CENTRES_HZ, row) for row in np.eye(BANDS)])
    spread = np.tile(triangles, 2)
    gather = spread.T / np.maximum(triangles.sum(axis=1), 1) / hop * 8 / per_ms
    hops = np.random.default_rng(0).standard_normal((NOISE_FRAMES, hop)) * np.sqrt(per_ms / 8)
    noise = np.hstack([hops, np.roll(hops, -1, axis=0)]) @ analysis
    tables = (window, analysis, synthesis, spread, gather, noise)
    return Bands(hop, per_ms, *(np.ascontiguousarray(each, np.float32) for each in tables))


@kernel
def add_product(target: Singles, vector: NDArray[Any], matrix: Singles) -> None:
    """Add `vector` @ `matrix`. A short vector is taken to end in zeros."""
    for row in range(min(len(vector), len(matrix))):
        factor = np.float32(vector[row])
        if factor:
            for column in range(len(target)):
                target[column] += factor * matrix[row, column]


@kernel
def add_powers(bands: Bands, target: Singles, first: Singles, second: Singles) -> None:
    """Add the power that two spectra have in common, in each band."""
    for part in range(len(first)):
        product = first[part] * second[part]
        for band in range(BANDS):
            target[band] += product * bands.gather[part, band]
