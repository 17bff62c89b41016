"""Makes audio longer or shorter by one pitch period, which leaves its pitch as it is."""

from typing import NamedTuple

import numpy as np

from adpcm_nn.pcm import Pcm

SHORTEST_PERIOD_S, LONGEST_PERIOD_S, OVERLAP_S = 0.0025, 0.015, 0.005


class Period(NamedTuple):
    samples: int
    #: The correlation, up to 1, of the two pieces that will be cross-faded.
    likeness: float


class Stretcher:
    def __init__(self, samplerate: int) -> None:
        self._shortest = max(round(SHORTEST_PERIOD_S * samplerate), 1)
        self._overlap = max(round(OVERLAP_S * samplerate), 1)
        self._fade_in = (np.arange(self._overlap) + 0.5) / self._overlap
        #: With this many samples to work on, every pitch can be found.
        self.reach = round(LONGEST_PERIOD_S * samplerate) + self._overlap

    def room(self, pcm: Pcm) -> int:
        """The most by which `pcm` can be stretched."""
        return len(pcm) - self._overlap

    def period(self, pcm: Pcm) -> Period | None:
        """The lag at which the start of `pcm` best repeats."""
        signal = pcm[: self.reach].astype(np.float64)
        start, later = signal[: self._overlap], signal[self._shortest :]
        if len(later) < self._overlap:
            return None
        energies = np.correlate(later * later, np.ones(self._overlap))
        # The ones keep silence from dividing by zero.
        likeness = (np.correlate(later, start) + 1) / np.sqrt((energies + 1) * (start @ start + 1))
        from_end = int(np.argmax(likeness[::-1]))  # Of equals, the longest does most.
        best = len(likeness) - 1 - from_end
        return Period(self._shortest + best, float(likeness[best]))

    def _jump(self, pcm: Pcm, source: int, target: int) -> Pcm:
        """Play up to `source`, then fade across to `target` and play on from there."""
        leaving = pcm[source : source + self._overlap]
        arriving = pcm[target : target + self._overlap]
        joint = np.rint((1 - self._fade_in) * leaving + self._fade_in * arriving).astype(np.int16)
        return np.concatenate([pcm[:source], joint, pcm[target + self._overlap :]])

    def shortened(self, pcm: Pcm, period: int) -> Pcm:
        return self._jump(pcm, 0, period)

    def lengthened(self, pcm: Pcm, period: int) -> Pcm:
        return self._jump(pcm, period, 0)
