"""Notices when a stall has left the stream behind the clock.

A sound server keeps what the microphone heard during a stall and plays it out at the usual
speed, so the latency would grow by the stall's length for good. Reopening the stream drops it.
"""

import math

#: A stream that has stayed this late for this long has a backlog. Shorter lateness is jitter.
LATE_S, LASTING_S = 0.02, 0.5
# A card's clock may be this much slower than the system's.
DRIFT = 0.002
# Drivers start unevenly, so the first blocks set the pace and are not judged.
OPENING_S = 0.5


class Pace:
    """The callback calls `tick` with the time. Any thread may read `backlogged`."""

    def __init__(self, block_s: float) -> None:
        self.backlogged = False
        self._block_s, self._unjudged = block_s, OPENING_S / block_s
        self._due = 0.0
        self._late_since = math.inf

    def tick(self, now: float) -> None:
        self._unjudged -= 1
        self._due = now if self._unjudged > 0 else min(self._due + self._block_s * (1 + DRIFT), now)
        self._late_since = min(self._late_since, now) if now - self._due > LATE_S else math.inf
        self.backlogged = now - self._late_since > LASTING_S
