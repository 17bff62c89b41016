"""Chooses how long packets should wait before they are played.

A packet's *transit* is the listener's clock at its arrival, less its position. The two clocks
have no common zero, so only differences mean anything. The least recent transit is the *floor*:
that of a packet which met no queue. It moves when a route changes or the clocks drift, and the
target moves with it. How far a packet is above the floor is its *lag*.

In a *stall* nothing comes, and then all that was held up, so the transit leaps and falls again.
A link that freezes does that, and so does a sender that hands over its audio in bursts.
"""

from collections import deque
from dataclasses import dataclass

#: Each interval gives one figure for the jitter, its worst lag, and one for its longest stall.
#: It lasts until the transit has stopped falling for `SETTLED_S`.
INTERVAL_S, INTERVALS, SETTLED_S = 0.5, 40, 0.2
#: The wait covers every packet in at least this share of the intervals. With exponential jitter
#: and 20 ms packets, that and the slack leave about 1% of the packets late.
COVERED = 0.6
#: While packets are being lost, the target also waits for the packet after a missing one, with
#: which the gap is filled far better. It is in time throughout this share of the intervals.
FOLLOWING_COVERED = 0.1
#: Stalls are waited for once there have been two. They are alike, and they stand out from the
#: jitter, by this factor.
ALIKE, LONGEST_STALL_S = 1.5, 2.5
LEAST_WAIT_S = 0.005
#: The delay is left alone within this of the target, plus this share of the wait, up to a limit.
#: The target is as much above the wait, so the wait is always met.
SLACK_S, SLACK_SHARE, LARGEST_DOUBT_S = 0.0046, 0.08, 0.012
#: A lag this far beyond the wait is a stall or a new route, not jitter to wait for. So is one
#: beyond the longest wait allowed, in this many packets in a row.
LONGEST_LAG_S, LAGGARDS = 0.5, 4
#: What is left of a longer stall than this is dropped, not played faster.
BACKLOG_S = 0.35
#: A fixed wait is set again once the clocks have halved or doubled it, and by at least this.
LEAST_SLIP_S = 0.02


@dataclass
class _Interval:
    began: int
    #: The highest transit of any packet, and of one that a stall may have held up.
    highest: int
    peak: int
    samples: int = 0
    lag: int = 0
    stall: int = 0
    #: The time until which a stall may still be coming in.
    settles: int = 0


class DelayTarget:
    """All times are in samples. The quickest packets wait from `shortest` to `longest`."""

    def __init__(self, samplerate: int, packet_samples: int, shortest: int, longest: int) -> None:
        self._rate, self._length = samplerate, packet_samples
        self._shortest, self._longest = shortest, longest
        #: Whether the wait never changes.
        self.fixed = shortest == longest
        self._transits: deque[int] = deque()
        self._intervals: deque[_Interval] = deque(maxlen=INTERVALS)
        self._lossy_intervals = self._laggards = self._latest = self._time = self._resumed = 0
        self.jitter = self._wait = self._highest = self.floor = self.doubt = self.slack = 0
        self._fixed_floor: int | None = None
        self._has_backlog = False

    @property
    def transit(self) -> int:
        """The transit of a packet that would come just in time."""
        if self.fixed:
            return self._steady_floor() + self._longest
        current = self._intervals[-1]
        # There is no use in waiting for a packet that is later than any has been.
        wanted = min(self.floor + self._wait, self._highest + self._length) + self.slack
        # Until packets come steadily again, a stall may be the first of a sender's bursts.
        held = current.peak + self.slack if self._stands_out(current.stall) else self._latest
        least = self._shortest + self.slack
        most = max(self._longest - self.slack, (self._shortest + self._longest) // 2)
        return self.floor + min(max(wanted - self.floor, held - self.floor, least), most)

    def surplus(self, transit: int) -> int:
        """How much to drop at once, where packets of this transit are just in time."""
        excess = transit - self.transit
        if self.fixed or (self._has_backlog and excess > BACKLOG_S * self._rate):
            return excess
        return transit - self.floor - self._longest

    def _steady_floor(self) -> int:
        """The floor as it was at the start, since a fax or a modem suffers at each slip."""
        slip = max(self._longest, LEAST_SLIP_S * self._rate)
        if self._fixed_floor is None or not -slip <= self.floor - self._fixed_floor <= slip / 2:
            self._fixed_floor = self.floor
        return self._fixed_floor

    def note_loss(self) -> None:
        self._lossy_intervals = INTERVALS
        if self._intervals:
            self._choose_wait()

    def note_arrival(self, time: int, transit: int, length: int, newest: bool) -> None:
        """A packet is the `newest` if no later one has overtaken it."""
        self._length = length or self._length
        if not self._move_floor(transit, newest):
            return
        current = self._interval_at(time, transit)
        before = current.lag, current.stall, current.highest
        if self._stands_out(time - self._time - self._length):
            self._resumed = time
        self._latest = transit if newest else self._latest
        # What a stall held up may come in any order. Only the wait until its end counts.
        current.peak = max(current.peak, transit if newest else transit - time + self._resumed)
        if current.peak - transit > current.stall:
            current.stall = current.peak - transit
            if self._stands_out(current.stall):
                current.settles = time + round(SETTLED_S * self._rate)
        current.lag = max(current.lag, transit - self.floor)
        current.highest = max(current.highest, transit)
        if not current.samples or before != (current.lag, current.stall, current.highest):
            self._choose_wait()
        current.samples += self._length
        self._time = time

    def _move_floor(self, transit: int, newest: bool) -> bool:
        """False for a straggler, which says nothing about the packets to come."""
        lag = transit - self.floor
        self._laggards = self._laggards + 1 if lag > self._longest else 0
        if lag > self._wait + LONGEST_LAG_S * self._rate or self._laggards >= LAGGARDS:
            if self._transits and not newest:
                return False
            self._transits.clear()
        self._transits.append(transit)
        while len(self._transits) > max((INTERVAL_S * self._rate + self._wait) / self._length, 2):
            self._transits.popleft()
        self.floor = min(self._transits)
        return True

    def _interval_at(self, time: int, transit: int) -> _Interval:
        if self._intervals:
            last, span = self._intervals[-1], INTERVAL_S * self._rate
            falling = time < last.settles or 2 * (self._latest - transit) > self._length
            if min(last.samples, time - last.began) < span or falling:
                return last
            steady = time - self._time < SETTLED_S * self._rate / 2 + self._length
            self._has_backlog = steady and last.stall > BACKLOG_S * self._rate
            self._lossy_intervals -= 1
        self._intervals.append(_Interval(time, transit, self.floor))
        return self._intervals[-1]

    def _stands_out(self, stall: int) -> bool:
        return stall > ALIKE * self.jitter + LEAST_WAIT_S * self._rate

    def _choose_wait(self) -> None:
        lags = sorted(each.lag for each in self._intervals)
        wait = max(lags[round(COVERED * (len(lags) - 1))], round(LEAST_WAIT_S * self._rate))
        self.jitter = wait
        if self._lossy_intervals > 0:
            wait = max(wait, lags[round(FOLLOWING_COVERED * (len(lags) - 1))] + self._length)
        #: A correction stops this far short, so as not to chase an estimate that wavers.
        self.doubt = round(min(SLACK_SHARE * wait, LARGEST_DOUBT_S * self._rate))
        self.slack = round(SLACK_S * self._rate) + self.doubt
        stalls = (each.stall for each in self._intervals)
        *_, second, longest = sorted(
            [0, *(x for x in stalls if x <= LONGEST_STALL_S * self._rate), 0]
        )
        recurring = longest if longest <= ALIKE * second else second
        self._wait = max(wait, recurring if self._stands_out(recurring) else second)
        self._highest = max(each.highest for each in self._intervals)
