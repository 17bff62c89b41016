"""What the audio callback does with one block: to the codec's rate, along a route, and back.

It does no I/O. The main thread takes `Passage`s from a deque, which is one step under the GIL.
"""

from collections import deque

import numpy as np

from adpcm_nn.dsp.resampling import BlockResampler
from adpcm_nn.live.route import Passage, Route
from adpcm_nn.pcm import Pcm


class Engine:
    """Turns a device's input block into its output block. A `recording` replaces the input."""

    def __init__(self, route: Route, device_samples: int, recording: Pcm | None) -> None:
        self.passages: deque[Passage] = deque()
        self.blocks = 0
        self._route, self._recording = route, recording
        self._length = route.block_samples
        self._down = BlockResampler(device_samples, self._length)
        self._up = BlockResampler(self._length, device_samples)
        self._recording_place = 0

    @property
    def delay_blocks(self) -> float:
        """What the resamplers and the route add to the devices' latency."""
        return self._down.delay + self._up.delay + self._route.delay_blocks

    @property
    def recording_is_over(self) -> bool:
        tail = self._route.tail_blocks * self._length
        return self._recording is not None and self._recording_place >= len(self._recording) + tail

    def _next_samples(self, heard: Pcm | None) -> Pcm:
        if heard is not None:
            mono = heard[:, 0].copy() if heard.shape[1] == 1 else heard.mean(axis=1)
            return self._down(mono.astype(np.int16, copy=False))
        samples = np.zeros(self._length, np.int16)
        if self._recording is not None and self._route.is_open:
            piece = self._recording[self._recording_place :][: self._length]
            samples[: len(piece)] = piece
            self._recording_place += self._length
        return samples

    def process(self, heard: Pcm | None, speaker: Pcm) -> None:
        """Both blocks are of shape (device samples, channels)."""
        passage = self._route.carry(self._next_samples(heard))
        speaker[:] = self._up(passage.played)[:, None]
        self.passages.append(passage)
        self.blocks += 1
