"""What the activity detector measures in a window of audio."""

import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.dsp import fourier
from adpcm_nn.dsp.all_pole import Floats
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.pcm import Pcm

BAND_EDGES_HZ = (90, 300, 550, 850, 1200, 1650, 2200, 2900, 4000, 5500, 8000, 12000)
# The window resolves the harmonics of most voices, and falls fast so that it sees an onset at once.
WINDOW_S, WINDOW_FALL_S, EMPHASIS = 0.032, 0.002, 0.9
# Peaks are sought from the second band to this one. Hum, in the first, belongs to the background.
LAST_PEAKED_BAND = 4
#: The power of rounding to 16 bits, below which nothing counts.
FLOOR = 0.1

_transform = fourier.transform_of(operator.getitem, operator.setitem)


class Analysis(NamedTuple):
    window: Floats
    #: Each band's first bin, and the end of the last.
    edges: NDArray[np.intp]
    #: The transform's tables.
    places: NDArray[np.intp]
    cosines: Floats
    sines: Floats
    #: For the latest window: its spectrum, and the mean power in each band.
    real: Floats
    imaginary: Floats
    powers: Floats


def analysis_for(samplerate: int, block_samples: int) -> Analysis:
    length = max(round(WINDOW_S * samplerate), 3 * block_samples // 2)
    fall = math.ceil(WINDOW_FALL_S * samplerate)
    slopes = np.linspace(0, 1, length - fall), np.linspace(1, 0, fall, endpoint=False)
    window = np.sin(np.pi / 2 * np.concatenate(slopes)) ** 2
    size = 1 << (length - 1).bit_length()
    starts = [math.ceil(hz * size / samplerate) for hz in BAND_EDGES_HZ if hz < 0.45 * samplerate]
    return Analysis(
        window / np.linalg.norm(window),
        np.array([*starts, size // 2 + 1], np.intp),
        fourier.places(size),
        *fourier.turns(size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(len(starts)),
    )


@kernel
def _take_spectrum(analysis: Analysis, pcm: Pcm) -> float:
    """Of the start of `pcm`, whose first sample only feeds the emphasis. Returns the power."""
    length = len(analysis.window)
    mean = power = 0.0
    for index in range(length):
        mean += pcm[index + 1] / length
    analysis.real.fill(0.0)
    analysis.imaginary.fill(0.0)
    for index in range(length):
        sample = pcm[index + 1] - mean
        power += sample * sample / length
        emphasised = sample - EMPHASIS * (pcm[index] - mean)
        analysis.real[index] = emphasised * analysis.window[index]
    points = len(analysis.real)
    _transform(analysis.cosines, analysis.sines, analysis.real, analysis.imaginary, points)
    return power


@kernel
def measure(analysis: Analysis, pcm: Pcm) -> tuple[float, float, float]:
    """Set `analysis.powers`. Return the power, how peaked the bands are, and the top bin's share.

    Peakedness is how far a band's mean log power lies below the log of its mean power.
    """
    power = _take_spectrum(analysis, pcm)
    edges = analysis.edges
    peaked_bands = min(LAST_PEAKED_BAND, len(analysis.powers) - 1)
    total = top = peaks = 0.0
    for band in range(-1, len(analysis.powers)):
        start = edges[band] if band >= 0 else 0
        width = edges[band + 1] - start
        mean = mean_log = 0.0
        for place in range(start, start + width):
            real = analysis.real[analysis.places[place]]
            imaginary = analysis.imaginary[analysis.places[place]]
            bin_power = real * real + imaginary * imaginary + FLOOR
            total += bin_power
            mean += bin_power / width
            if place >= edges[1] // 2:
                top = max(top, bin_power)
            if 1 <= band <= peaked_bands:
                mean_log += math.log(bin_power) / width
        if 1 <= band <= peaked_bands:
            peaks += (math.log(mean) - mean_log) / peaked_bands
        if band >= 0:
            analysis.powers[band] = mean
    return power, peaks, top / total
