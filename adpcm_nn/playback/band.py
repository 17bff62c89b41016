"""Takes audio to the narrower band that is coded, and back.

The audio is resampled in blocks that lie on a fixed grid, each with a margin on both sides. So
every sample depends on its neighbourhood alone, and is the same for any chunking and after a seek.
"""

import math

import numpy as np

from adpcm_nn.pcm import FULL_SCALE, Pcm

#: At the lower rate. The resampler's filter has died away by then.
MARGIN_SAMPLES = 128
SHORTEST_BLOCK_S = 0.1


class Resampler:
    """Resamples blocks of about `block_s` seconds, from the one at input sample `position` on.

    A block is given out when its margin has come. If they are `early`, blocks are moved back by
    that margin, so that input which comes in lengths of `block_s` is hardly held up.
    """

    def __init__(
        self, source_rate: int, target_rate: int, channels: int, block_s: float, *, early: bool
    ) -> None:
        # A tick is the shortest time that is a whole number of samples at both rates.
        ticks_per_s = math.gcd(source_rate, target_rate)
        self._source_tick, self._target_tick = (
            source_rate // ticks_per_s,
            target_rate // ticks_per_s,
        )
        self._margin = math.ceil(MARGIN_SAMPLES / min(self._source_tick, self._target_tick))
        self._block = max(round(max(block_s, SHORTEST_BLOCK_S) * ticks_per_s), 1)
        self._offset = -self._margin if early else 0
        self._nothing = np.zeros((0, channels), np.int16)
        self.seek(0)

    def _block_start(self, output_sample: int) -> int:
        """The first tick of the block that holds a sample of the output."""
        tick = output_sample // self._target_tick
        return tick - (tick - self._offset) % self._block

    def input_span(self, start: int, stop: int) -> range:
        """The input that the output from `start` to `stop` depends on."""
        first = self._block_start(start) - self._margin
        last = self._block_start(max(stop - 1, start)) + self._block + self._margin
        return range(max(first * self._source_tick, 0), last * self._source_tick)

    def seek(self, start: int) -> None:
        """Give output from sample `start` on, for input from the start of its `input_span`."""
        self._tick, self._position = self._block_start(start), start
        before_start = max(self._margin - self._tick, 0) * self._source_tick
        self._held = np.zeros((before_start, self._nothing.shape[1]), np.int16)

    def _next_block(self) -> Pcm:
        import soxr  # Only some streams need it.

        size = (self._block + 2 * self._margin) * self._source_tick
        source = np.zeros((size, self._held.shape[1]), np.float32)
        source[: len(self._held)] = self._held[:size]
        resampled = soxr.resample(source, self._source_tick, self._target_tick)
        first = self._position - (self._tick - self._margin) * self._target_tick
        block = resampled[first : (self._margin + self._block) * self._target_tick]
        self._held = self._held[self._block * self._source_tick :]
        self._tick += self._block
        self._position += len(block)
        return np.asarray(np.rint(block).clip(-FULL_SCALE, FULL_SCALE - 1), np.int16)

    def resample(self, pcm: Pcm, length: int | None = None) -> Pcm:
        """The output that `pcm`, of shape (n, channels), completes. `length` ends the output."""
        self._held, blocks = np.concatenate([self._held, pcm]), [self._nothing]
        wanted = None if length is None else max(length - self._position, 0)
        enough = (self._block + 2 * self._margin) * self._source_tick
        while len(self._held) >= enough if length is None else self._position < length:
            blocks.append(self._next_block())
        return np.concatenate(blocks)[:wanted]
