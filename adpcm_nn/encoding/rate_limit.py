"""The backstop of a variable rate: a frame that overruns its plan is coded again, more coarsely.

Rate control acts every 20 ms, which is too slow for a sound that keeps leaping out of silence.
"""

import math

from adpcm_nn.encoding.channel import ChannelEncoder
from adpcm_nn.encoding.frame_plan import TrackPlan
from adpcm_nn.encoding.rate_plan import coarser, second_of
from adpcm_nn.pcm import Pcm

#: A run may take this share of its rate beyond the plan. Speech seldom does.
MOST_OVERRUN = 0.03
# The first retry is at least this many octaves coarser. No step can be coarser than the last's.
LEAST_OCTAVES, MOST_OCTAVES = 0.2, 32.0
#: Retries end when one fills this share of the limit, or is this near in octaves to one too large.
FULL, NEAR_OCTAVES = 0.9, 0.4


class LimitedEncoder:
    """Codes the frames of one channel of one run."""

    def __init__(self, coder: ChannelEncoder, samplerate: int) -> None:
        self._coder = coder
        self._second = second_of(samplerate)
        self._samples = 0
        self._overrun_bits = 0.0

    def encode(self, plan: TrackPlan) -> tuple[bytes, Pcm]:
        """The payload and its reconstruction."""
        self._samples += len(plan.samples)
        allowed = MOST_OVERRUN * plan.average * max(self._samples, self._second)
        limit = plan.bits + allowed - self._overrun_bits
        before = self._coder.snapshot()
        payload, pcm = self._coder.encode(plan.samples, plan.level, plan.cues)
        if len(pcm) and 8 * len(payload) > limit:
            # An octave of step is worth a bit a sample at most.
            octaves = max((8 * len(payload) - limit) / len(pcm), LEAST_OCTAVES)
            payload, pcm = self._fitted(plan, before, limit, octaves)
        if plan.average:
            self._overrun_bits += 8 * len(payload) - plan.bits
        return payload, pcm

    def _fitted(
        self, plan: TrackPlan, before: bytes, limit: float, octaves: float
    ) -> tuple[bytes, Pcm]:
        """Double the `octaves` until the frame fits, and then halve the gap to the last miss."""
        too_fine, fitting = 0.0, math.inf
        while True:
            self._coder.restore(before)
            payload, pcm = self._coder.encode(plan.samples, plan.level, coarser(plan.cues, octaves))
            if 8 * len(payload) <= limit or octaves >= MOST_OCTAVES:
                fitting, best, after = octaves, (payload, pcm), self._coder.snapshot()
            else:
                too_fine = octaves
            if FULL * limit <= 8 * len(payload) <= limit or fitting - too_fine <= NEAR_OCTAVES:
                self._coder.restore(after)
                return best
            octaves = min(2 * octaves, (too_fine + fitting) / 2)
