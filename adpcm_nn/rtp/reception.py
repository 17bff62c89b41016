"""Counts a stream's packets, losses and jitter as RFC 3550 defines them (appendices A.3, A.8)."""

from adpcm_nn.rtp.rtp_packet import SEQUENCE_NUMBERS, unwrapped

#: A sequence number this far from the highest so far does not continue the stream.
LARGEST_JUMP = 3000
_WINDOW = (1 << LARGEST_JUMP) - 1
JITTER_GAIN = 1 / 16


class Reception:
    """The counts run on when the stream's numbering starts afresh."""

    def __init__(self) -> None:
        self.received = self.duplicates = 0
        #: In the units of the transit times.
        self.jitter = 0.0
        #: Unwrapped, like the lowest.
        self.highest = self._lowest = 0
        self._expected = 0
        # Bit n is set if the packet n before the highest has come.
        self._seen = 0
        self._transit: float | None = None

    @property
    def lost(self) -> int:
        """The packets that were sent, to judge by their numbers, and have not come."""
        return self._expected - self.received

    def restart(self, sequence: int) -> None:
        """Take this as the next number, whatever came before."""
        self._lowest = self.highest + 1 + (sequence - self.highest - 1) % SEQUENCE_NUMBERS
        self.highest = self._lowest - 1
        self._seen = 0
        self._transit = None

    def lead(self, sequence: int) -> int:
        """How far a number is ahead of the highest so far."""
        return unwrapped(sequence, self.highest, SEQUENCE_NUMBERS) - self.highest

    def count(self, lead: int) -> bool:
        """Count the packet with that lead, and say whether it is new."""
        if lead > 0:
            self.highest += lead
            self._expected += lead
            self._seen = self._seen << lead & _WINDOW | 1
        elif self._seen >> -lead & 1:
            self.duplicates += 1
            return False
        else:
            self._seen |= 1 << -lead
            earlier = max(self._lowest - (self.highest + lead), 0)
            self._lowest -= earlier
            self._expected += earlier
        self.received += 1
        return True

    def time(self, transit: float) -> None:
        """Take a packet's time of arrival less its timestamp, with any constant offset."""
        if self._transit is not None:
            self.jitter += JITTER_GAIN * (abs(transit - self._transit) - self.jitter)
        self._transit = transit
