"""Voice activity: tells pauses, where comfort noise will do, from all that must be sent.

Each block's power in a dozen bands is compared with the background's, which is learned in pauses.
When in doubt the block is active: that costs bytes, where the other mistake would cost words.
"""

import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm.layouts import SAMPLES_PER_PAUSE, Pause
from adpcm_nn.dsp import fourier
from adpcm_nn.dsp.all_pole import Floats
from adpcm_nn.dsp.recent import Recent, joined
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.kernels.records import Record, make_records
from adpcm_nn.pcm import FULL_SCALE, Pcm
from adpcm_nn.playback.comfort_noise import describe

BAND_EDGES_HZ = (90, 300, 550, 850, 1200, 1650, 2200, 2900, 4000, 5500, 8000, 12000)
# The window resolves the harmonics of most voices, and falls fast so that it sees an onset at once.
WINDOW_S, WINDOW_FALL_S, EMPHASIS = 0.032, 0.002, 0.9
# Peaks are sought from the second band to this one. Hum, in the first, belongs to the background.
LAST_PEAKED_BAND = 4
#: The power of rounding to 16 bits, below which nothing counts.
FLOOR = 0.1

_transform = fourier.transform_of(operator.getitem, operator.setitem)

#: Nothing louder than this, in dBFS, is taken for background.
LOUDEST_BACKGROUND_DB = -28
LOUDEST_POWER = FULL_SCALE**2 * 10 ** (LOUDEST_BACKGROUND_DB / 10)
# Within bands, the mean log power of noise lies 0.58 below the log of the mean. A voice or a tone
# has peaks, and lies further below.
PEAKED = 1.3
# A tone puts this share of all the power into one bin, or more.
TONAL = 0.35
# Evidence is the log likelihood ratio of sound to background. Weak evidence makes one block
# active, and strong evidence holds through the quiet end of a word as well.
WEAK_EVIDENCE, STRONG_EVIDENCE, HANGOVER_S = 5.0, 30.0, 0.2
# Real backgrounds waver, so only power beyond this multiple of theirs is evidence.
MARGIN = 1.4
# A new background must be steady for the first time, and is then averaged over the second.
LEARNING_S, AVERAGING_S = 0.08, 0.4
# A block this far below the background, in mean log power, shows that it was no background.
DROP = -1.0
# The background is at least the lowest smoothed power of each stretch this long.
SMOOTHING_S, STRETCH_S = 0.06, 1.5

#: A stream is judged in blocks this long. A pause of fewer saves little, and cannot be described.
BLOCK_S, FEWEST_BLOCKS = 0.02, 3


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


def _analysis_for(samplerate: int, block_samples: int) -> Analysis:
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
def _measure(analysis: Analysis, pcm: Pcm) -> tuple[float, float, float]:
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


@kernel
def _follow_floor(state: Record, powers: Floats) -> None:
    """Lets the background rise even though no block is taken for a pause."""
    state.stretch_s += state.block_s
    share = state.block_s / (state.block_s + SMOOTHING_S)
    for band in range(len(powers)):
        state.smooth[band] += share * (powers[band] - state.smooth[band])
        state.lowest[band] = min(state.lowest[band], state.smooth[band])
        if state.stretch_s >= STRETCH_S:
            state.background[band] = max(state.background[band], state.lowest[band])
            state.lowest[band] = math.inf
    if state.stretch_s >= STRETCH_S:
        state.stretch_s = 0.0


@kernel
def _weigh(state: Record, powers: Floats) -> tuple[float, float]:
    """The evidence of sound, and the mean log of the powers over the background's."""
    evidence = 0.0
    change = 0.0
    for band in range(len(powers)):
        ratio = powers[band] / state.background[band]
        excess = max(ratio / MARGIN, 1.0)
        evidence += state.freedoms[band] * (excess - 1.0 - math.log(excess))
        change += math.log(ratio) / len(powers)
    return evidence, change


@kernel
def _learn(state: Record, powers: Floats) -> None:
    state.learned_s += state.block_s
    share = state.block_s / min(state.learned_s, AVERAGING_S)
    for band in range(len(powers)):
        state.background[band] = share * powers[band] + (1.0 - share) * state.background[band]


@kernel
def _is_active(state: Record, powers: Floats, plain: bool) -> bool:
    """A `plain` block could be background, for all that it shows by itself."""
    _follow_floor(state, powers)
    evidence, change = _weigh(state, powers)
    if change < DROP or state.filled_s < WINDOW_S / 2:
        state.learned_s = 0.0
        evidence = 0.0
    state.filled_s += state.block_s
    learning = state.learned_s < LEARNING_S
    # A young estimate is too rough for weak evidence to count against it.
    if plain and evidence < (STRONG_EVIDENCE if learning else 2.0 * WEAK_EVIDENCE):
        _learn(state, powers)
    active: bool = learning or not plain or evidence > WEAK_EVIDENCE or state.hangover_s > 0.0
    state.hangover_s -= state.block_s
    if evidence > STRONG_EVIDENCE and not (learning and plain and change < 1.0):
        state.hangover_s = HANGOVER_S
    return active


def _decide(states: Record, analysis: Analysis, signal: Pcm, active: NDArray[np.bool_]) -> None:
    state = states[0]
    for block in range(len(active)):
        power, peaks, top_share = _measure(analysis, signal[block * state.block_samples :])
        plain = power < LOUDEST_POWER and peaks < PEAKED and top_share < TONAL
        active[block] = _is_active(state, analysis.powers, plain)


class ActivityDetector:
    """Decides for one channel, block by block, from that block and those before it."""

    def __init__(self, samplerate: int, block_samples: int) -> None:
        self._block_samples = block_samples
        self._analysis = analysis = _analysis_for(samplerate, block_samples)
        self._earlier = Recent(len(analysis.window) - block_samples + 1)
        # Neighbouring bins overlap. Wide bands are held back, since backgrounds waver.
        widths = np.diff(analysis.edges) * len(analysis.window) / len(analysis.real)
        unknown = np.full(len(BAND_EDGES_HZ), 1e20)
        self._state = make_records(
            {
                "block_samples": block_samples,
                "block_s": block_samples / samplerate,
                "freedoms": np.resize(np.minimum(widths / 2, 10), len(BAND_EDGES_HZ)),
                "background": unknown,
                "lowest": unknown,
                "smooth": np.zeros(len(BAND_EDGES_HZ)),
                **dict.fromkeys(("stretch_s", "filled_s", "learned_s", "hangover_s"), 0.0),
            }
        )
        self.active(np.zeros(0, np.int16))  # Compiles.

    def active(self, pcm: Pcm) -> NDArray[np.bool_]:
        """For each of the next whole blocks, whether it must be sent."""
        signal = joined([self._earlier.pcm, pcm])
        self._earlier.add(pcm)
        active = np.empty(len(pcm) // self._block_samples, np.bool_)
        entry_point(_decide)(self._state, self._analysis, signal, active)
        return active


class PauseFinder:
    """Finds the pauses in a stream's frames, for one channel and in order."""

    def __init__(self, samplerate: int) -> None:
        self._samplerate = samplerate
        self._block = max(round(BLOCK_S * samplerate), SAMPLES_PER_PAUSE)
        self._detector = ActivityDetector(samplerate, self._block)

    def pauses(self, samples: Pcm) -> tuple[Pause, ...]:
        """What is left over after the last whole block goes with that block."""
        blocks = len(samples) // self._block
        active = self._detector.active(samples[: blocks * self._block])
        edges = np.flatnonzero(np.diff(active, prepend=True, append=True)).reshape(-1, 2)
        spans = [
            (first * self._block, len(samples) if last == blocks else last * self._block)
            for first, last in edges.tolist()
            if last - first >= FEWEST_BLOCKS
        ]
        return tuple(
            Pause(start, stop, describe(samples[start:stop], self._samplerate))
            if samples[start:stop].any()
            else Pause(start, stop)
            for start, stop in spans
        )
