"""Plans a variable rate: how many bits each 20 ms should take, judged from the input alone.

Quality is steadiest when the step keeps one relation to the speaker's usual loudness, so loud
moments get more bits than the average and pauses fewer. The plan never hears of the bits that
were really spent, which lets threads code the seconds of one channel side by side.

Loudness and steps are in octaves, and amounts of bits are for one sample.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.codecs.adpcm.rates.variable import gain_period
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FINEST_STEP_OCTAVE, StepLaw
from adpcm_nn.dsp.all_pole import FIT_ROWS, REFLECTIONS, burg, dot
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.pcm import Pcm

Series = NDArray[np.float64]

# What training speech costs, against the octaves from the step up to the estimated loudness.
OCTAVES = np.array([-6.0, -3.5, -2.2, -1.35, -0.55, 0.2, 0.85, 2.0, 14.5])
BITS = np.array([0.0, 0.12, 0.31, 0.55, 1.15, 1.78, 2.35, 3.45, 16.0])
# The coder's loudness is about this far below the estimate, since its predictor is better.
PREDICTOR_LEAD = 0.6
SILENT_LOUDNESS = -4.0
# A key frame starts no louder than its first few samples, or an onset later in its first period
# would coarsen the quiet before it. An estimate from so few samples runs this far high.
OPENING_SAMPLES = 32
OPENING_LEAD = 1.2

# The usual loudness is a mean over about this long. A recording mostly opens on background noise,
# so the speaker is at first presumed this far above the quietest moment.
MEMORY_S = 6.0
PRESUMED_HEADROOM = 2.0
PRESUMPTION_S = 1.0
# Bits planned beyond the average are paid back over this long, and so are a few that were saved.
REPAYMENT_S = 2.0
MOST_CREDIT_S = 0.5
# It is never further ahead than this. With what `rate_limit` allows the coder beyond the plan, and
# the header, ten seconds are then within 5% of their rate.
MOST_DEBT_S = 0.12

# Whatever came before, each second gets this share of the average. One whose loudness moves as
# much as speech does is not taken for a pause.
MOST_SHARE = 1.2
LEAST_SHARE_OF_SPEECH = 0.9
LEAST_SHARE_OF_PAUSE = 0.5
SPEECH_SPREAD = 2.5
# Within a frame, each period is also judged among this many before it and after it. Speech peaks
# at least this far above its usual loudness.
NEAR_PERIODS = 20
LEAST_PEAK = 1.5


@lru_cache(maxsize=8)
def _period_sizes(samples: int, period: int) -> NDArray[np.intp]:
    return np.minimum(samples - np.arange(0, samples, period), period)


@lru_cache(maxsize=8)
def _near_places(periods: int) -> NDArray[np.intp]:
    """A column for each run of `NEAR_PERIODS` that touches a frame, mirrored at its ends."""
    places = np.pad(np.arange(periods), NEAR_PERIODS - 1, "reflect")
    return np.array([places[first:][: periods + NEAR_PERIODS - 1] for first in range(NEAR_PERIODS)])


def _measure_loudness(
    samples: Pcm, period: int, order: int, work: Series, loudness: Series
) -> None:
    """Burg's lattice needs no window, and stays accurate for a steady tone or an offset."""
    for number in range(len(loudness)):
        block = samples[number * period : (number + 1) * period]
        signal = work[FIT_ROWS][: len(block)]
        for index in range(len(block)):
            signal[index] = block[index]
        burg(signal, work[FIT_ROWS + 1][: order + 1], work)
        variance = dot(signal, signal) / len(signal)
        for reflection in work[REFLECTIONS][:order]:
            variance *= 1.0 - reflection * reflection
        loudness[number] = 0.5 * math.log2(max(variance, 4.0**SILENT_LOUDNESS))


def estimated_loudness(samples: Pcm, period: int, order: int = 2) -> Series:
    """For each period, log2 of the RMS that a linear predictor of that `order` leaves."""
    loudness = np.empty(-(-len(samples) // period))
    work = np.empty((FIT_ROWS + 2, period + order))
    entry_point(_measure_loudness)(np.array(samples, np.int16), period, order, work, loudness)
    return loudness


def second_of(samplerate: int) -> int:
    """The samples that rate control takes for a second. Below 8 kHz, time is counted in samples."""
    return max(samplerate, 8000)


class RatePlan:
    """Plans the frames of one channel, in order."""

    def __init__(self, law: StepLaw, samplerate: int) -> None:
        self._samplerate = second_of(samplerate)
        self._period = gain_period(samplerate)
        self._freedom = 1 - law.companding
        self._last_second = np.zeros(0)
        self._usual = self._heard_s = self._debt = 0.0

    def _listen(self, loudness: Series, seconds: float) -> None:
        """Take in the loudness of some `seconds` that were not digital silence."""
        kept = max(self._samplerate // self._period, len(loudness))
        self._last_second = np.concatenate([self._last_second, loudness])[-kept:]
        if not self._heard_s:
            self._usual = max(loudness.mean(), loudness.min() + PRESUMED_HEADROOM)
            self._heard_s = PRESUMPTION_S
        self._heard_s = self._heard_s * math.exp(-seconds / MEMORY_S) + seconds
        self._usual += (loudness.mean() - self._usual) * seconds / self._heard_s
        if np.ptp(self._last_second) > SPEECH_SPREAD:
            self._usual = min(self._usual, self._last_second.max() - LEAST_PEAK)

    def _gain(self, average: float) -> float:
        """log2 of the step less the part of it that follows the loudness."""
        recent = self._last_second
        mean = recent.mean()
        least = LEAST_SHARE_OF_SPEECH if np.ptp(recent) > SPEECH_SPREAD else LEAST_SHARE_OF_PAUSE
        bits = max(average - self._debt / REPAYMENT_S, 0.0), least * average, MOST_SHARE * average
        # The octaves above the step at which the last second would average each of those.
        even = np.interp(bits, BITS, OCTAVES)
        uneven_bits = np.interp(even[:, None] + self._freedom * (recent - mean), OCTAVES, BITS)
        wanted, lowest, highest = 2 * even - np.interp(uneven_bits.mean(axis=1), BITS, OCTAVES)
        wanted += self._freedom * (mean - self._usual)
        return float(self._freedom * mean - min(max(wanted, lowest), highest))

    def _gains(self, loudness: Series, average: float) -> Series:
        """For each period: a steady sound gets no more than the average, and speech no less."""
        gains = np.full(len(loudness), self._gain(average) if self._heard_s else 0.0)
        if len(loudness) < NEAR_PERIODS:
            return gains
        runs = loudness[_near_places(len(loudness))]
        peaks = runs.max(axis=0)
        lively = peaks - runs.min(axis=0) > SPEECH_SPREAD
        behind, ahead = slice(len(loudness)), slice(-len(loudness), None)
        even = np.interp(average, BITS, OCTAVES)
        speech_gains = self._freedom * (peaks[ahead] - LEAST_PEAK) - even
        gains = np.where(lively[ahead], np.minimum(gains, speech_gains), gains)
        steady = ~(lively[behind] & lively[ahead])
        gains = np.where(
            steady, np.maximum(gains, self._freedom * (loudness - LEAST_PEAK) - even), gains
        )
        return gains

    def _held_to(
        self, most_bits: float, loudness: Series, sizes: NDArray[np.intp], gains: Series
    ) -> Series:
        """`gains`, raised alike until the frame takes `most_bits` at most."""
        while (excess := self._bits(loudness, gains) @ sizes - most_bits) > 1:
            gains = gains + max(float(excess / sizes.sum()), 0.02)
        return gains

    def _bits(self, loudness: Series, gains: Series) -> Series:
        octaves = np.minimum(self._freedom * loudness - gains, loudness - FINEST_STEP_OCTAVE)
        return np.asarray(np.interp(octaves, OCTAVES, BITS) * (loudness > SILENT_LOUDNESS))

    def frame(self, samples: Pcm, average: float) -> tuple[Cues, float]:
        """What `RateControl` needs to code a frame, and the bits that are set aside for it.

        `average` is the stream's bits a sample. Digital silence is planned to take none, but its
        share is set aside, since the coder pays dearly wherever sound leaps out of it.
        """
        if not len(samples):
            return np.zeros(4), 0.0
        loudness = estimated_loudness(samples, self._period)
        sizes = _period_sizes(len(samples), self._period)
        audible = loudness > SILENT_LOUDNESS
        if seconds := sizes[audible].sum() / self._samplerate:
            self._listen(loudness[audible], seconds)
        most = average * (seconds + MOST_DEBT_S) - self._debt
        if len(loudness) >= NEAR_PERIODS:
            most = min(most, MOST_SHARE * average * seconds)
        gains = self._gains(loudness, average)
        gains = self._held_to(max(most, 0.0) * self._samplerate, loudness, sizes, gains)
        bits = self._bits(loudness, gains) * sizes
        self._debt += bits.sum() / self._samplerate - average * seconds
        self._debt = max(self._debt, -MOST_CREDIT_S * average)
        expected = loudness - PREDICTOR_LEAD
        periods = np.column_stack([gains + (1 - self._freedom) * PREDICTOR_LEAD, expected, bits])
        opening = expected[:1]
        if len(samples) >= self._period:  # Shorter frames cannot afford a finer start.
            first = estimated_loudness(samples[:OPENING_SAMPLES], OPENING_SAMPLES)
            opening = np.minimum(opening, first - OPENING_LEAD)
        # Gain periods run on from frame to frame, so a frame may start one more than it holds.
        cues = np.concatenate([opening, periods.ravel(), periods[-1, :2], [0.0]])
        return cues, float(bits.sum() + average * sizes[~audible].sum())


def coarser(cues: Cues, octaves: float) -> Cues:
    """The cues for steps that much coarser, and for fewer bits, so that rate control agrees."""
    changed = cues.copy()
    changed[1::3] += octaves
    changed[3::3] *= 2 ** (-octaves / 4)
    return changed
