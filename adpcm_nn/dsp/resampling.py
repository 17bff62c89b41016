"""A polyphase resampler, for a stream's narrower band and for the audio callback.

Each output sample depends on its neighbourhood alone, so it is the same for any chunking and after
a seek, and it is due as soon as that neighbourhood has come. soxr can promise neither.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.kernels.lanes import convert, total, window, zeros
from adpcm_nn.pcm import FULL_SCALE, Pcm

#: The taps that are multiplied at once.
WIDTH = 16
# Rates with no small ratio have times rounded to this share of a sample of the lower rate. The
# error is 70 dB below a tone at the top of the band.
MOST_PHASES = 4096


class Lowpass(NamedTuple):
    """A sinc in a Kaiser window."""

    #: The samples of the lower rate that it reaches to each side.
    reach: int
    #: The share of the lower Nyquist frequency at which the gain is a half.
    cutoff: float
    beta: float


#: Flat to 0.92 of the lower Nyquist frequency, and 85 dB down from there up.
SHARP = Lowpass(64, 0.958, 8.5)
#: A quarter of the delay, and 60 dB down from 1.05 of that frequency.
QUICK = Lowpass(16, 0.92, 6.0)


@lru_cache(maxsize=16)
def _taps(down: int, up: int, lowpass: Lowpass) -> tuple[int, NDArray[np.float32]]:
    """The input samples reached to each side, and a row of taps for each time between two."""
    stride = max(down / up, 1)
    reach = math.ceil(lowpass.reach * stride)
    phases = min(up, math.ceil(MOST_PHASES / stride))
    places = np.arange(-(-2 * reach // WIDTH) * WIDTH) - (reach - 1)
    distances = (places - np.arange(phases)[:, None] / phases) / stride
    inside = np.maximum(1 - (distances / lowpass.reach) ** 2, 0)
    taps = (
        np.sinc(lowpass.cutoff * distances) * np.i0(lowpass.beta * np.sqrt(inside)) * (inside > 0)
    )
    return reach, (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


def _filter(taps: NDArray[np.float32], down: int, up: int, time: int, pcm: Pcm, out: Pcm) -> None:
    """Times are in 1 / `up` of an input sample, and output samples lie `down` of those apart."""
    start, phase = time // up, time % up
    rows_per_phase = len(taps) / up
    for index in range(len(out)):
        row = taps[int(phase * rows_per_phase)]
        sums = zeros(window(row, 0, WIDTH))
        for tap in range(0, len(row), WIDTH):
            sums += window(row, tap, WIDTH) * convert(window(pcm, start + tap, WIDTH), row)
        out[index] = math.floor(clamp(total(sums) + 0.5, -FULL_SCALE, FULL_SCALE - 1))
        phase += down % up
        start += down // up + (phase >= up)
        phase -= up * (phase >= up)


class Resampler:
    """Gives the output from sample `start` on, for the input from where `input_span` says.

    Sample 0 is at the same time at both rates. Audio is of shape (n, channels).
    """

    def __init__(
        self,
        source_rate: int,
        target_rate: int,
        channels: int = 1,
        lowpass: Lowpass = SHARP,
        start: int = 0,
    ) -> None:
        common = math.gcd(source_rate, target_rate)
        self._down, self._up = source_rate // common, target_rate // common
        #: An output sample waits for `reach` input samples after its own time.
        self.reach, self._taps = _taps(self._down, self._up, lowpass)
        #: The next output sample.
        self.position = start
        # Samples are held as bytes, because NumPy lets go of the GIL to copy more than 500.
        self._held = [bytes(2 * max(-self._first_needed(start), 0))] * channels

    def _first_needed(self, position: int) -> int:
        return position * self._down // self._up - (self.reach - 1)

    def output_at(self, time: int) -> int:
        """The first output sample that is no earlier than input sample `time`."""
        return -(-time * self._up // self._down)

    def input_time(self, position: int) -> float:
        return position * self._down / self._up

    def input_span(self, start: int, stop: int) -> range:
        """The input that the output from `start` to `stop` depends on."""
        last = max(stop - 1, start)
        return range(max(self._first_needed(start), 0), self._first_needed(last) + 2 * self.reach)

    def resample(self, pcm: Pcm, length: int | None = None) -> Pcm:
        """The output that `pcm` completes. Giving the whole output's `length` ends it."""
        return self.deferred(pcm, length)()

    def deferred(self, pcm: Pcm, length: int | None = None) -> Callable[[], Pcm]:
        """`resample`, but the work is done only if what this returns is called."""
        start, first = self.position, self._first_needed(self.position)
        held = [past + new.tobytes() for past, new in zip(self._held, pcm.T, strict=True)]
        if length is None:
            known = first + len(held[0]) // 2
            length = self.output_at(known - self.reach)
        self.position = max(length, start)
        self._held = [each[2 * (self._first_needed(self.position) - first) :] for each in held]
        return partial(self._output, held, start, self.position)

    def _output(self, held: list[bytes], start: int, stop: int) -> Pcm:
        out = np.empty((len(held), stop - start), np.int16)
        needed = self._first_needed(stop) - self._first_needed(start) + self._taps.shape[1]
        time = start * self._down % self._up
        for channel, samples in zip(out, held, strict=True):
            padded = np.frombuffer(samples.ljust(2 * needed, b"\0"), np.int16)
            entry_point(_filter)(self._taps, self._down, self._up, time, padded, channel)
        return out.T


class BlockResampler:
    """For the audio callback: each block of one channel gives exactly one block."""

    def __init__(self, in_samples: int, out_samples: int, lowpass: Lowpass = QUICK) -> None:
        self._resampler = None
        #: In blocks.
        self.delay = 0.0
        if in_samples != out_samples:
            self._resampler = Resampler(in_samples, out_samples, lowpass=lowpass)
            self._resampler.resample(np.zeros((self._resampler.reach, 1), np.int16))
            self.delay = self._resampler.reach / in_samples

    def __call__(self, block: Pcm) -> Pcm:
        return self._resampler.resample(block[:, None])[:, 0] if self._resampler else block
