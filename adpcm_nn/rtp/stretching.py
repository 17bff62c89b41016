"""Makes audio longer or shorter by one pitch period, which leaves its pitch as it is."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adpcm_nn.dsp.pitch import best_period, search_stride
from adpcm_nn.dsp.recent import copy_of, silence
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.pcm import Pcm

SHORTEST_PERIOD_S, LONGEST_PERIOD_S, OVERLAP_S = 0.0025, 0.015, 0.005


class Period(NamedTuple):
    samples: int
    #: The correlation, up to 1, of the two pieces that will be cross-faded.
    likeness: float


def _jump(pcm: Pcm, source: int, target: int, overlap: int, out: Pcm) -> None:
    """Play up to `source`, then fade across to `target` and play on from there."""
    for index in range(len(out)):
        share = clamp((index - source + 0.5) / overlap, 0.0, 1.0)
        leaving = pcm[index] if share < 1.0 else 0
        arriving = pcm[index - source + target] if share > 0.0 else 0
        out[index] = math.floor((1.0 - share) * leaving + share * arriving + 0.5)


def _energy(pcm: Pcm) -> float:
    total = 0.0
    for sample in pcm:
        total += float(sample) * float(sample)
    return total / len(pcm)


class Stretcher:
    """It is compiled, or loaded, when it is made, and keeps the GIL."""

    def __init__(self, samplerate: int) -> None:
        self._shortest = max(round(SHORTEST_PERIOD_S * samplerate), 1)
        self._overlap = max(round(OVERLAP_S * samplerate), 1)
        self._stride = search_stride(samplerate)
        #: With this many samples to work on, every pitch can be found.
        self.reach = round(LONGEST_PERIOD_S * samplerate) + self._overlap
        #: The mean square of some samples.
        self.energy: Callable[[Pcm], float] = entry_point(_energy)
        self.energy(quiet := silence(self.reach))
        self.period(self.lengthened(quiet, 0))

    def room(self, pcm: Pcm) -> int:
        """The most by which `pcm` can be stretched."""
        return len(pcm) - self._overlap

    def period(self, pcm: Pcm) -> Period | None:
        """The lag at which the start of `pcm` best repeats."""
        longest = self.room(pcm[: self.reach])
        if longest < self._shortest:
            return None
        spans = self._overlap, self._shortest, longest
        lag, likeness = entry_point(best_period)(copy_of(pcm), False, *spans, self._stride)
        silent = not self.energy(pcm[: lag + self._overlap])
        return Period(lag, 1.0 if silent else likeness)

    def _stretched(self, pcm: Pcm, source: int, target: int) -> Pcm:
        out = np.empty(len(pcm) + source - target, np.int16)
        entry_point(_jump)(copy_of(pcm), source, target, self._overlap, out)
        return out

    def shortened(self, pcm: Pcm, period: int) -> Pcm:
        return self._stretched(pcm, 0, period)

    def lengthened(self, pcm: Pcm, period: int) -> Pcm:
        return self._stretched(pcm, period, 0)
