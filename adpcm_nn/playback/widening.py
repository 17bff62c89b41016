"""Takes audio from the coded band back to its own, and fills the described top with noise.

The noise has the levels that were sent, and within each of their rows it swells and fades with the
upper half of the coded band, as a voice's breath does with each pulse of its pitch.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm import top_band
from adpcm_nn.codecs.adpcm.layouts import WEIGHT_ONE
from adpcm_nn.codecs.adpcm.top_band import LOWEST_DB, MOST_BANDS, STEP_DB, Levels
from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.dsp.recent import copy_of
from adpcm_nn.dsp.resampling import Resampler
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.kernels.lanes import total, window
from adpcm_nn.pcm import FULL_SCALE, Pcm

Singles = NDArray[np.float32]

#: The noise repeats after this many samples. Each channel starts this far from the one before.
NOISE_SAMPLES, CHANNEL_SPACING = 1 << 16, 20011
#: The time constants of the coded band's envelope, and of a change of level.
ENVELOPE_MS, GLIDE_MS = 1.0, 1.0
#: The share of the noise's power that is steady within a row.
STEADY_SHARE = 0.1
#: The share of each band over which it fades into its neighbours.
OVERLAP = 0.5


@lru_cache(maxsize=4)
def _noise(samplerate: int, coded_rate: int, bands: int) -> Singles:
    """A column of power 1 for each band. Neighbours overlap, so that the spectrum has no cliffs."""
    edges = top_band.band_edges_hz(samplerate, coded_rate, bands)
    hertz = np.fft.rfftfreq(NOISE_SAMPLES, 1 / samplerate)
    places = np.interp(hertz, edges, np.arange(bands + 1)).clip(0.5, bands - 0.5) - 0.5
    shares = (0.5 + (0.5 - np.abs(places - np.arange(bands)[:, None])) / OVERLAP).clip(0, 1)
    sizes = np.sqrt(shares * (hertz >= min(edges[0], hertz[-2])) + 1e-20).astype(np.float32)
    angles = 2 * np.pi * np.random.default_rng(0).random(sizes.shape, np.float32)
    columns = np.fft.irfft(sizes * (np.cos(angles) + 1j * np.sin(angles)))
    noise = np.zeros((NOISE_SAMPLES, MOST_BANDS), np.float32)
    noise[:, :bands] = columns.T / columns.std(axis=1)
    return noise


def _sizes(levels: Levels, gain: float, rms: Singles) -> None:
    for row in range(len(levels)):
        for band in range(MOST_BANDS):
            level = levels[row, band] if band < levels.shape[1] else 0
            level_db = LOWEST_DB + STEP_DB * (level - 1.0)
            rms[row, band] = gain * 10.0 ** (level_db / 20.0) if level else 0.0


def _follow(coded: Pcm, rows: int, rate: float, swell: Singles) -> None:
    """The envelope of the upper half of `coded`, with a mean square of 1 in each row."""
    power = 0.0
    for index in range(len(coded)):
        if index >= 2:
            curvature = coded[index] - 2.0 * coded[index - 1] + coded[index - 2]
            power += max(rate, 1.0 / (index - 1)) * (curvature * curvature + 1e-3 - power)
        swell[index] = power
    for row in range(rows):
        part = swell[row * len(coded) // rows : (row + 1) * len(coded) // rows]
        mean = 1e-9
        for index in range(len(part)):
            mean += part[index] / len(part)
        for index in range(len(part)):
            part[index] = math.sqrt(STEADY_SHARE + (1.0 - STEADY_SHARE) * part[index] / mean)


def _add_noise(
    rms: Singles,
    swell: Singles,
    glide: float,
    time: float,
    time_step: float,
    first: int,
    noise: Singles,
    noise_start: int,
    pcm: Pcm,
) -> None:
    """In coded samples, `pcm[n]` lies at `time` + (`first` + n) `time_step`."""
    rows_per_sample = len(rms) / len(swell)
    for index in range(len(pcm)):
        now = clamp(time + (first + index) * time_step, 0.0, len(swell) - 0.5)
        row = int(now * rows_per_sample)
        arrived = min((now - row / rows_per_sample) * glide, 1.0)
        before = window(rms[max(row - 1, 0)], 0, MOST_BANDS)
        sizes = before + (window(rms[row], 0, MOST_BANDS) - before) * arrived
        bands = window(noise[(noise_start + first + index) % NOISE_SAMPLES], 0, MOST_BANDS)
        sample = pcm[index] + swell[int(now)] * total(sizes * bands)
        pcm[index] = math.floor(clamp(sample + 0.5, -FULL_SCALE, FULL_SCALE - 1))


class _Description(NamedTuple):
    channel: int
    #: The output samples that it covers, and the first one's time in its own coded samples.
    span: range
    time: float
    rms: Singles
    swell: Singles
    noise_start: int


class Widener:
    """A `Resampler` that adds the top of what has been described to it. It keeps the GIL."""

    def __init__(self, resampler: Resampler, coded_rate: int, samplerate: int, bands: int) -> None:
        self.resampler = resampler
        self._coded_rate = coded_rate
        self._noise = _noise(samplerate, coded_rate, bands) if bands else None
        self._descriptions: list[_Description] = []

    def describe(
        self, channel: int, start: int, coded: Pcm, levels: Levels, seed: int, gain: float = 1.0
    ) -> None:
        """Note the top of `coded`, which starts at coded sample `start`, before it is resampled.

        The same `seed` gives the same noise, times the `gain`.
        """
        first, stop = map(self.resampler.output_at, (start, start + len(coded)))
        time = self.resampler.input_time(first) - start
        rms = np.empty((len(levels), MOST_BANDS), np.float32)
        entry_point(_sizes)(levels, gain, rms)
        swell = np.empty(len(coded), np.float32)
        rate = min(1000 / (ENVELOPE_MS * self._coded_rate), 1.0)
        entry_point(_follow)(copy_of(coded), len(levels), rate, swell)
        self._descriptions.append(_Description(channel, range(first, stop), time, rms, swell, seed))

    def widen(self, pcm: Pcm, length: int | None = None) -> Pcm:
        return self.deferred(pcm, length)()

    def deferred(self, pcm: Pcm, length: int | None = None) -> Callable[[], Pcm]:
        """`widen`, but the work is done only if what this returns is called."""
        start, described = self.resampler.position, self._descriptions
        resampled = self.resampler.deferred(pcm, length)
        reached = self.resampler.position
        self._descriptions = [each for each in described if each.span.stop > reached]
        return lambda: self._with_top(resampled(), start, described)

    def _with_top(self, pcm: Pcm, start: int, described: list[_Description]) -> Pcm:
        glide = 1000 / (GLIDE_MS * self._coded_rate)
        for channel, span, time, rms, swell, noise_start in described:
            part = pcm.T[channel][max(span.start - start, 0) : max(span.stop - start, 0)]
            times = time, self.resampler.input_time(1), max(start - span.start, 0)
            entry_point(_add_noise)(rms, swell, glide, *times, self._noise, noise_start, part)
        return pcm


class StreamWidener(Widener):
    """For the frames of a stream that codes a narrower band, from output sample `start` on."""

    def __init__(self, header: Header, start: int = 0) -> None:
        bands = header.top.bands if header.top else 0
        resampler = Resampler(header.coded_rate, header.samplerate, header.channels, start=start)
        super().__init__(resampler, header.coded_rate, header.samplerate, bands)
        self._header = header

    def describe_frame(self, frame: Frame, pcm: Pcm) -> None:
        """A channel that borrows another's samples borrows its top too."""
        if not (top := self._header.top):
            return
        start = frame.number * self._header.frame_samples
        for channel, track in enumerate(frame.tracks):
            for voice, weight in (channel, WEIGHT_ONE), (track.layout.source, track.layout.weight):
                if voice is not None and (data := frame.tracks[voice].top):
                    levels = top_band.read_levels(data, top.shape(frame.length))
                    seed = self.resampler.output_at(start) + CHANNEL_SPACING * voice
                    self.describe(channel, start, pcm[:, voice], levels, seed, weight / WEIGHT_ONE)
