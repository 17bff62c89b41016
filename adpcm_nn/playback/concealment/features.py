"""What the concealer's network is told of a gap. Every level is relative to that near the gap."""

import math
from typing import NamedTuple

import numpy as np

from adpcm_nn.dsp.all_pole import add_scaled, dot
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.playback.concealment.bands import (
    BANDS,
    HOP_MS,
    NOISE_FRAMES,
    Bands,
    Singles,
    add_powers,
    add_product,
)
from adpcm_nn.playback.concealment.guesses import BACKWARD, FORWARD, GUESSES, MODELLED, ROUGH, Gap

#: The guesses and noise.
SOURCES = GUESSES + 1
#: The frames that tell the spectrum on each side start this many hops from the gap.
SIDE_FRAMES = (-8, -6, -4, -3, -2, 0, 1, 2)
#: The loudness before the gap is taken between these times before it.
STRETCHES_MS = (320, 240, 160, 100, 60, 40, 25, 15, 10, 7, 4, 2, 0)
#: The guesses that are compared.
PAIRS = (
    (FORWARD, MODELLED),
    (FORWARD, BACKWARD),
    (FORWARD, ROUGH),
    (MODELLED, ROUGH),
    (BACKWARD, ROUGH),
)
#: A frame's place is told as its nearness to each edge of the gap, on these scales.
NEARNESS_MS = (4, 12, 40)

_LEVELS = len(SIDE_FRAMES) * BANDS + len(STRETCHES_MS) - 1
SETTING_CUES = _LEVELS + 9
FRAME_CUES = (GUESSES + len(PAIRS)) * BANDS + 2 * len(NEARNESS_MS)


class Features(NamedTuple):
    """The first frame is centred on the start of the gap, and the last on or past its end."""

    #: Each guess, set between the two sides, from a hop before the gap.
    signals: Singles
    #: (frame, source, part of a bin).
    spectra: Singles
    #: The cues that all frames share, and a row of cues for each frame.
    setting: Singles
    frames: Singles


@kernel
def _relative(power: float, reference: float) -> float:
    return 0.25 * math.log(power / reference + 1e-6) + 0.8


def _describe_sides(bands: Bands, gap: Gap, cues: Singles, work: Singles) -> float:
    """Returns the power that all others are relative to."""
    near_before, near_after = gap.before[-4 * bands.hop :], gap.after[: 4 * bands.hop]
    energy = dot(near_before, near_before) + dot(near_after, near_after)
    reference = energy / (8 * bands.hop) + 1.0
    cues.fill(0.0)
    end = len(gap.before)
    for number, hops in enumerate(SIDE_FRAMES):
        start = hops * bands.hop
        work.fill(0.0)
        add_product(work, gap.before[start:] if hops < 0 else gap.after[start:], bands.analysis)
        add_powers(bands, cues[number * BANDS :], work, work)
    for number in range(len(STRETCHES_MS) - 1):
        start = end - int(STRETCHES_MS[number] * bands.per_ms)
        stretch = gap.before[start : end - int(STRETCHES_MS[number + 1] * bands.per_ms)]
        cues[len(SIDE_FRAMES) * BANDS + number] = dot(stretch, stretch) / len(stretch)
    for number in range(_LEVELS):
        cues[number] = _relative(cues[number], reference)
    for side in range(2):
        cues[_LEVELS + 3 * side] = gap.pitches[side][0] / 8
        cues[_LEVELS + 3 * side + 1] = gap.pitches[side][1]
        cues[_LEVELS + 3 * side + 2] = -0.25 * math.log(1.0001 - gap.pitches[side][1])
    cues[_LEVELS + 6] = min(len(gap.after) / bands.hop / 4, 1.0)
    cues[_LEVELS + 7] = gap.has_rough
    cues[_LEVELS + 8] = bands.per_ms > 11
    return reference


@kernel
def _compare_guesses(
    bands: Bands, spectra: Singles, made: int, reference: float, cues: Singles, noise: Singles
) -> None:
    """Each guess's level and each pair's agreement. `noise` gets the guesses' mean amplitudes."""
    for guess in range(made):
        add_powers(bands, cues[guess * BANDS :], spectra[guess], spectra[guess])
    for number, (first, second) in enumerate(PAIRS):
        common = cues[(GUESSES + number) * BANDS :]
        add_powers(bands, common, spectra[first], spectra[second])
        for band in range(BANDS):
            common[band] /= math.sqrt(
                float(cues[first * BANDS + band]) * cues[second * BANDS + band] + 1e-3
            )
    for band in range(BANDS):
        total = 0.0
        for guess in range(made):
            total += cues[guess * BANDS + band]
            cues[guess * BANDS + band] = _relative(cues[guess * BANDS + band], reference)
        noise[band] = math.sqrt(total / made)


@kernel
def _place(cues: Singles, since_ms: float, until_ms: float) -> None:
    for number, scale_ms in enumerate(NEARNESS_MS):
        cues[number] = math.exp(-since_ms / scale_ms)
        cues[len(NEARNESS_MS) + number] = math.exp(-max(until_ms, 0.0) / scale_ms)


def _survey(
    bands: Bands, gap: Gap, noise_start: int, reference: float, features: Features, work: Singles
) -> None:
    features.signals.fill(0.0)
    features.spectra.fill(0.0)
    features.frames.fill(0.0)
    hop, count = bands.hop, gap.guesses.shape[1]
    made = GUESSES if gap.has_rough else ROUGH if len(gap.after) else BACKWARD
    for guess in range(made):
        signal = features.signals[guess]
        add_scaled(signal, gap.before[-hop:], 1.0)
        add_scaled(signal[hop:], gap.guesses[guess], 1.0)
        add_scaled(signal[hop + count :], gap.after[: len(signal) - hop - count], 1.0)
    gap_ms = count / bands.per_ms if len(gap.after) else math.inf
    for frame in range(len(features.frames)):
        spectra, cues = features.spectra[frame], features.frames[frame]
        for guess in range(made):
            add_product(spectra[guess], features.signals[guess][frame * hop :], bands.analysis)
        _compare_guesses(bands, spectra, made, reference, cues, work)
        _place(cues[-2 * len(NEARNESS_MS) :], HOP_MS * frame, gap_ms - HOP_MS * frame)
        add_product(spectra[GUESSES], work, bands.spread)
        for part in range(len(spectra[GUESSES])):
            spectra[GUESSES, part] *= bands.noise[(noise_start + frame) % NOISE_FRAMES, part]


def survey(bands: Bands, gap: Gap, noise_start: int) -> Features:
    """`gap.before` must reach back over all the stretches."""
    frames = -(-gap.guesses.shape[1] // bands.hop) + 1
    shapes = (
        (GUESSES, (frames + 1) * bands.hop),
        (frames, SOURCES, bands.spread.shape[1]),
        (SETTING_CUES,),
        (frames, FRAME_CUES),
    )
    features = Features(*(np.empty(shape, np.float32) for shape in shapes))
    work = np.empty(bands.spread.shape[1], np.float32)
    reference = entry_point(_describe_sides)(bands, gap, features.setting, work)
    entry_point(_survey)(bands, gap, noise_start, reference, features, work)
    return features
