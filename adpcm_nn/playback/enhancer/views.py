"""The eight views of a frame that the network looks at, and mixes into a correction.

    0  the sound                              4  the sound, rising through the window
    1  the pitch period before, less view 0   5  its highs, where the step is large or small
    2  the pitch period after, less view 0    6  noise, as large as a residual that can go unsent
    3  the middle third of the sound          7  the sound, where the step is large or small

All are measured in the quantizer's step, so nothing depends on the recording's level.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.arithmetic import clamp, exp2
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import (
    load,
    rough_log2,
    square_root,
    store,
    total,
    vector,
    window,
    zeros,
)
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.playback.enhancer.fourier import SIGNALS, complex_rows, transform
from adpcm_nn.playback.enhancer.frame import BRIGHT, LONGEST_WINDOW, SCALE, SOUND, STEP
from adpcm_nn.playback.enhancer.network import PARTS, fix

#: The power of a bin, in squared steps, below which the network cannot tell it from nothing.
FLOOR = 1e-3
#: A view is limited to this power before it is mixed, so a correction stays of the noise's size.
CEILING = 4.0
#: Added to the ratios of steps and scales before their logarithm is taken.
LEAST_RATIO = 0.02
#: The mean square of a Hann window.
HANN_POWER = 3 / 8
MASK_OCTAVES = 2.0
NOISE_SAMPLES = 1 << 13


def bell(length: int, width: float) -> NDArray[np.float64]:
    """A Hann window `width` samples wide, in the middle of `length` samples."""
    place = (2 * np.arange(length) + 1 - length) / width
    shape: NDArray[np.float64] = np.cos(np.pi / 2 * place.clip(-1, 1)) ** 2
    return shape


def view_windows(length: int) -> NDArray[np.float32]:
    """The window of each view, a column each, scaled so that the views are much of a size."""
    middle = bell(length, length / 3)
    ramp = (2 * np.arange(length) + 1 - length) / length
    shapes = np.stack(np.broadcast_arrays(1, 1, 1, 1.5 * middle, 3 * ramp, 3, 1, 1), axis=1)
    return np.asarray(bell(length, length)[:, None] * shapes, np.float32)


def view_tables(length: int) -> Fields:
    noise = np.random.Generator(np.random.PCG64(0)).random(NOISE_SAMPLES + LONGEST_WINDOW)
    return {
        "windows": np.resize(view_windows(length), (LONGEST_WINDOW, SIGNALS)),
        "noise": (math.sqrt(12) * (noise - 0.5)).astype(np.float32),
    }


def views_state() -> Fields:
    return {
        "samples": np.zeros((LONGEST_WINDOW, SIGNALS), np.float32),
        "points": complex_rows(),
        "bins": complex_rows(),
        "mixed": complex_rows(),
        "noise_start": 0,
    }


@kernel
def describe_step(tables: Record, frame: Record, length: int, cues: Any) -> float:
    """Give the network the course of the step and the scale. Return the mean squared step."""
    power = 1e-12
    size = length // PARTS
    for part in range(PARTS):
        step = scale = 0.0
        for index in range(part * size, (part + 1) * size):
            tracks = frame.tracks[length // 2 + index]
            weighted = tables.windows[index, 0] * tracks[STEP]
            power += weighted * weighted
            step += tracks[STEP]
            scale += tracks[SCALE]
        cues[part] = step / size
        cues[PARTS + part] = scale / (step + 1e-9)
    power /= HANN_POWER * length
    store(cues, 0, 0.5 * rough_log2(window(cues, 0, PARTS) / math.sqrt(power) + LEAST_RATIO))
    store(cues, PARTS, 1.0 + rough_log2(window(cues, PARTS, PARTS) + LEAST_RATIO))
    return power


@kernel
def take_views(
    tables: Record, views: Record, frame: Record, length: int, back: int, ahead: int, power: float
) -> None:
    """Fill `views.samples`, given the pitch lags `back` and `ahead`, and the step's `power`."""
    views.noise_start = (1021 * views.noise_start + 2731) & (NOISE_SAMPLES - 1)
    unit = 1.0 / math.sqrt(HANN_POWER * length * power)
    for index in range(length):
        at = length // 2 + index
        tracks = frame.tracks[at]
        sound = tracks[SOUND]
        before = frame.tracks[at - back, SOUND] - sound
        after = frame.tracks[at + ahead, SOUND] - sound
        step = tracks[STEP]
        swell = (step * step - power) / (step * step + power)
        unsent = step if step < tracks[SCALE] else tracks[SCALE]
        noise = tables.noise[views.noise_start + index] * unsent
        eight = (sound, before, after, sound, sound, tracks[BRIGHT] * swell, noise, sound * swell)
        store(views.samples, index, vector(tracks, eight) * load(tables.windows, index) * unit)


@kernel
def describe_bins(fourier: Record, views: Record, length: int, inputs: Any) -> None:
    """Give the network each view's level and its phase against view 0, in each bin."""
    points = length // 2
    for index in range(points):
        early = load(views.samples, index)
        late = load(views.samples, index + points)
        cosine = fourier.cosines[index]
        sine = fourier.sines[index]
        store(views.points.real, index, early * cosine - late * sine)
        store(views.points.imaginary, index, early * -sine - late * cosine)
    transform(fourier, views.points, points)
    for index in range(points):
        place = fourier.place_of_point[fourier.point_of_bin[index]]
        sign = np.float32(1 - 2 * (index & 1))
        real = load(views.points.real, place)
        imaginary = load(views.points.imaginary, place) * sign
        first_real = views.points.real[place, 0]
        first_imaginary = views.points.imaginary[place, 0] * sign
        power = real * real + imaginary * imaginary + FLOOR
        first_power = first_real * first_real + first_imaginary * first_imaginary + FLOOR
        unit = 1.0 / square_root(power * first_power)
        at = 3 * SIGNALS * index
        fix(inputs, at, 0.25 * rough_log2(power))
        fix(inputs, at + SIGNALS, (real * first_real + imaginary * first_imaginary) * unit)
        fix(inputs, at + 2 * SIGNALS, (imaginary * first_real - real * first_imaginary) * unit)
        limiter = square_root(CEILING / (power + CEILING))
        store(views.bins.real, index, real * limiter)
        store(views.bins.imaginary, index, imaginary * limiter)


@kernel
def mix(fourier: Record, views: Record, length: int, gains: Any, column: int) -> None:
    """Sum the views times their complex `gains`, into a `column` of `views.mixed`.

    View 0's gain has no imaginary part. In its place is the logarithm of a mask on the corrected
    sound, since a sum alone would have to cancel very exactly to empty a bin.
    """
    for index in range(length // 2):
        real = load(views.bins.real, index)
        imaginary = load(views.bins.imaginary, index)
        along = window(gains, 2 * SIGNALS * index, SIGNALS)
        across = window(gains, 2 * SIGNALS * index + SIGNALS, SIGNALS)
        across *= vector(gains, (0, 1, 1, 1, 1, 1, 1, 1))
        mask = exp2(clamp(MASK_OCTAVES * gains[2 * SIGNALS * index + SIGNALS], -10.0, 1.0))
        mixed_real = mask * total(real * along - imaginary * across)
        mixed_real += (mask - 1.0) * views.bins.real[index, 0]
        mixed_imaginary = mask * total(imaginary * along + real * across)
        mixed_imaginary += (mask - 1.0) * views.bins.imaginary[index, 0]
        # The inverse transform is the conjugate of the transform of the conjugate.
        sign = 2 * (index & 1) - 1
        point = fourier.point_of_bin[index]
        views.mixed.real[point, column] = mixed_real
        views.mixed.imaginary[point, column] = sign * mixed_imaginary


@kernel
def synthesise(fourier: Record, views: Record, length: int) -> None:
    """Turn each column of `views.mixed` into that of `views.samples`, and empty it."""
    points = length // 2
    transform(fourier, views.mixed, points)
    for index in range(points):
        place = fourier.place_of_point[index]
        real = load(views.mixed.real, place) * (1.0 / points)
        imaginary = load(views.mixed.imaginary, place) * (1.0 / points)
        cosine = fourier.cosines[index]
        sine = fourier.sines[index]
        store(views.samples, index, real * cosine + imaginary * sine)
        store(views.samples, index + points, imaginary * cosine - real * sine)
        store(views.mixed.real, place, zeros(real))
        store(views.mixed.imaginary, place, zeros(real))
