"""Chooses how long packets should wait before they are played.

A packet's *transit* is the listener's clock at its arrival, less its timestamp. The two clocks
have no common zero, so only differences mean anything. The least recent transit is the *floor*:
that of a packet which met no queue. It moves when a route changes or the clocks drift, and the
target moves with it. How far a packet is above the floor is its *lag*.
"""

from collections import deque

#: The floor is taken over one interval's packets. Each interval also gives one figure for the
#: jitter, its worst lag, so that the burst of late packets after a stall counts once.
INTERVAL_S, INTERVALS = 0.5, 40
#: The wait covers every packet in at least this share of the intervals. With exponential jitter
#: and 20 ms packets, that and the slack leave about 1% of the packets late.
COVERED = 0.6
#: While packets are being lost, the target also waits for the packet after a missing one, with
#: which the gap is filled far better. It is in time throughout this share of the intervals.
FOLLOWING_COVERED = 0.1
LEAST_WAIT_S = 0.005
#: The delay is left alone within this of the target, plus this share of the wait. The target is
#: as much above the wait, so the wait is always met.
SLACK_S, SLACK_SHARE = 0.0046, 0.08
#: A lag beyond this is a stall or a new route, not jitter to wait for.
LONGEST_LAG_S = 0.5


class DelayTarget:
    """All times are in samples."""

    def __init__(self, samplerate: int, packet_samples: int) -> None:
        self._samplerate = samplerate
        self._longest_lag = round(LONGEST_LAG_S * samplerate)
        self._interval_packets = max(round(INTERVAL_S * samplerate / packet_samples), 2)
        self._packet_samples = packet_samples
        self._transits: deque[int] = deque(maxlen=self._interval_packets)
        self._worst_lags = deque([0], maxlen=INTERVALS)
        self._packets = self._lossy_intervals = self._latest = 0
        self.floor = 0
        self._choose_wait()

    @property
    def transit(self) -> int:
        """The transit of a packet that would come just in time."""
        return max(self.floor + self._wait + self.slack, self._latest)

    def restart(self) -> None:
        """The timestamps start afresh. What is known of the network still holds."""
        self._transits.clear()

    def note_loss(self) -> None:
        self._lossy_intervals = INTERVALS
        self._choose_wait()

    def note_arrival(self, transit: int, newest: bool) -> None:
        """A packet is the `newest` if no later one has overtaken it."""
        if transit - self.floor > self._longest_lag and self._transits:
            if not newest:
                return
            self.restart()
        self._transits.append(transit)
        self.floor = min(self._transits)
        if newest:
            self._latest = transit
        self._packets += 1
        if self._packets % self._interval_packets == 0:
            self._worst_lags.append(0)
            self._lossy_intervals -= 1
            self._choose_wait()
        if transit - self.floor > self._worst_lags[-1]:
            self._worst_lags[-1] = transit - self.floor
            self._choose_wait()

    def _choose_wait(self) -> None:
        lags = sorted(self._worst_lags)
        wait = max(lags[round(COVERED * (len(lags) - 1))], round(LEAST_WAIT_S * self._samplerate))
        if self._lossy_intervals > 0:
            usual_lag = lags[round(FOLLOWING_COVERED * (len(lags) - 1))]
            wait = max(wait, usual_lag + self._packet_samples)
        self._wait = wait
        #: A correction stops this far short, so as not to chase an estimate that wavers.
        self.doubt = round(SLACK_SHARE * wait)
        self.slack = round(SLACK_S * self._samplerate) + self.doubt
