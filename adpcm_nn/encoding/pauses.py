"""Finds the pauses in a stream's frames, for `dtx`."""

import numpy as np

from adpcm_nn.codecs.adpcm.layouts import SAMPLES_PER_PAUSE, Pause
from adpcm_nn.encoding.activity import ActivityDetector
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.comfort_noise import describe

BLOCK_S = 0.02
#: A shorter pause saves little, and is too short to describe.
FEWEST_BLOCKS = 3


class PauseFinder:
    """For the frames of one channel, in order."""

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
