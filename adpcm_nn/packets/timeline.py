"""Gives each packet its place in the audio, from its number, its timestamp and its arrival.

Senders restart their numbers and their timestamps, and networks delay, so none of the three is
believed alone. Numbers give the *order*. Each stretch of numbers that count on is a *run*, and a
later run comes after an earlier one. Timestamps give the *position*, but no gap is longer than the
missing numbers or the arrival leave room for. Times and lengths are in ticks of the timestamps.
"""

from collections import OrderedDict, deque
from typing import NamedTuple

NUMBERS, TIMESTAMPS = 1 << 16, 1 << 32
#: A copy, or a packet that others have overtaken, is known as such for this many packets.
MEMORY = 2048
#: A gap may be this many times what the arrival shows, since a queue may have emptied meanwhile.
#: Arrivals are set against the quickest recent one, and recent is long enough for a burst.
LEEWAY, RECENT_S = 1.5, 2.5
#: Copies of a run's opening are a sender that plays the same again, if they come for this long
#: with nothing new between them, and the run had lasted for the second time.
REPLAY_S, LEAST_REPLAY, REPLAYED_RUN_S = 0.08, 4, 0.5
SUSPECT_LIFE_S, MOST_SUSPECTS = 2.0, 64


def distance(later: int, earlier: int, modulus: int = NUMBERS) -> int:
    """From one count to another by the shorter way round. Negative is backward."""
    return (later - earlier + modulus // 2) % modulus - modulus // 2


class Arrival(NamedTuple):
    number: int
    timestamp: int
    time: int
    #: None if it has a number but no place in the audio, as a telephone event has.
    length: int | None
    payload: bytes
    #: For the caller's use.
    kind: int = 0


class Placed(NamedTuple):
    #: It counts on within a run, and leaps by more than `NUMBERS` to the next.
    order: int
    position: int
    packet: Arrival


class _Anchor(NamedTuple):
    """A packet that has a place, from which others are measured."""

    order: int
    position: int
    timestamp: int
    length: int


class Run:
    def __init__(self, order: int, time: int) -> None:
        self.lowest, self.highest, self.began = order, order - 1, time
        #: For each recent order, a hash by which to know a copy, and the packet's place.
        self.seen: OrderedDict[int, tuple[int, _Anchor | None]] = OrderedDict()

    def order_of(self, packet: Arrival) -> int:
        return self.highest + distance(packet.number, self.highest)

    def has_copy(self, packet: Arrival) -> bool:
        known = self.seen.get(self.order_of(packet))
        return known is not None and known[0] == hash((packet.timestamp, packet.payload))

    def nearest(self, orders: range) -> _Anchor | None:
        found = (self.seen[order][1] for order in orders if order in self.seen)
        return next(filter(None, found), None)


class Timeline:
    """One sender's packets, given to `add` as they arrive. `usual` is the likely packet length."""

    #: A number this far ahead needs no other evidence.
    near = 50
    #: A replay is known if no more than this many of its first packets are lost.
    opening = 5
    #: For this long after a run begins, packets may still come from just before that.
    straggle_s = 1.0

    def __init__(self, rate: int, usual: int) -> None:
        self._rate, self._usual = rate, usual
        self.received = self.duplicates = self._numbered = 0
        # The current run, and then the one before it.
        self._runs: deque[Run] = deque(maxlen=2)
        self._anchor = _Anchor(0, 0, 0, 0)
        # Of recent packets, the time less the position.
        self._transits: deque[int] = deque()
        self._strangers: list[Arrival] = []
        self._copies: list[Arrival] = []

    @property
    def lost(self) -> int:
        """The packets that were sent, to judge by their numbers, and have not come."""
        return self._numbered - self.received

    def add(self, packet: Arrival) -> list[Placed]:
        """The packets that now have a place. A copy has none, and a stranger waits for another."""
        if self._runs and self._is_next(packet):
            return [self._advance(packet)]
        if any(run.has_copy(packet) for run in self._runs):
            self.duplicates += 1
            self._copies = self._chained(self._copies, packet)
            if not self._is_replay(self._copies):
                return []
            self.duplicates -= len(self._copies)
            return self.begin(self._copies)
        for run in self._runs:
            if (position := self._hole(run, packet)) is not None:
                return [self._record(run, packet, position, packet.timestamp)]
        if self._runs and self._is_ahead(packet):
            return [self._advance(packet)]
        self._strangers = self._chained(self._strangers, packet)
        return self._judge(self._strangers)

    def begin(self, packets: list[Arrival]) -> list[Placed]:
        """Start a new run with these packets."""
        packets = sorted(packets, key=lambda each: distance(each.number, packets[0].number))
        first, highest = packets[0], self._runs[0].highest if self._runs else 0
        if not self._runs:
            self._anchor = _Anchor(0, 0, first.timestamp, 0)
            self._transits.append(first.time)
        order = highest + 2 * NUMBERS + (first.number - highest) % NUMBERS
        self._runs.appendleft(Run(order, first.time))
        self._anchor = self._anchor._replace(order=order - 1)
        self._strangers = []
        return list(map(self._advance, packets))

    def _lead(self, packet: Arrival) -> int:
        return distance(packet.number, self._runs[0].highest)

    def _stamped_gap(self, packet: Arrival) -> int:
        anchor = self._anchor
        return distance(packet.timestamp, anchor.timestamp, TIMESTAMPS) - anchor.length

    def _room(self, packet: Arrival) -> int:
        """The gap before this packet that its arrival shows."""
        end = self._anchor.position + self._anchor.length
        return max(packet.time - min(self._transits) - end, 0)

    def _is_next(self, packet: Arrival) -> bool:
        """Whether its number and its timestamp both carry on from the latest."""
        lead = self._lead(packet)
        if packet.length is None or not 0 < lead <= self.near:
            return lead == 1
        return 2 * abs(self._stamped_gap(packet) - (lead - 1) * self._usual) < self._usual

    def _is_ahead(self, packet: Arrival) -> bool:
        lead = self._lead(packet)
        return lead > 0 and (lead - self.near) * self._usual <= LEEWAY * self._room(packet)

    def _chained(self, chain: list[Arrival], packet: Arrival) -> list[Arrival]:
        """Those of `chain` that may be of one run with `packet`, and then that."""
        waited = abs(packet.time - chain[-1].time) if chain else 0
        lead = distance(packet.number, chain[-1].number) if chain else 0
        if waited > SUSPECT_LIFE_S * self._rate or abs(lead) > self.near + waited // self._usual:
            return [packet]
        return [*(each for each in chain[-MOST_SUSPECTS:] if each.number != packet.number), packet]

    def _judge(self, strangers: list[Arrival]) -> list[Placed]:
        """A run starts with two packets, or with one whose timestamp carries straight on."""
        packet = strangers[-1]
        carries_on = packet.length and 2 * abs(self._stamped_gap(packet)) < self._usual
        return self.begin(strangers) if len(strangers) > 1 or carries_on or not self._runs else []

    def _is_replay(self, copies: list[Arrival]) -> bool:
        run = self._runs[0]
        return (
            len(copies) >= LEAST_REPLAY
            and copies[-1].time - copies[0].time >= REPLAY_S * self._rate
            and 0 <= run.order_of(copies[0]) - run.lowest <= self.opening
            and (run.highest - run.lowest) * self._usual >= REPLAYED_RUN_S * self._rate
        )

    def _hole(self, run: Run, packet: Arrival) -> int | None:
        """The position of a packet that later ones have overtaken, if it is one."""
        order, current = run.order_of(packet), self._runs[0]
        inside = run is current and max(run.lowest, run.highest - MEMORY) < order < run.highest
        straggles = (
            packet.time - current.began < self.straggle_s * self._rate
            and run.lowest - self.near <= order < run.highest + self.near * (run is not current)
            # The earlier run may have been broken by one wild number, and not have ended.
            and (run is current or not 0 <= self._stamped_gap(packet) < self._rate)
        )
        if order in run.seen or not (inside or straggles):
            return None
        if packet.length is None:
            return self._anchor.position
        if run is current and order > self._anchor.order:  # Only telephone events overtook it.
            return self._step(order, packet)[0]
        before = run.nearest(range(order, max(run.lowest, order - MEMORY) - 1, -1))
        after = run.nearest(range(order, min(run.highest, order + MEMORY) + 1))
        for side in filter(None, (before, after)):
            stamped = distance(packet.timestamp, side.timestamp, TIMESTAMPS)
            position = side.position + self._evened(stamped)
            if before and after and before.position <= position <= after.position:
                return position
            if 2 * abs(stamped - (order - side.order) * self._usual) < self._usual:
                return position
        return None

    def _evened(self, ticks: int) -> int:
        """Whole packets, if it is nearly that, since some senders stamp by a clock that wavers."""
        whole = round(ticks / self._usual) * self._usual
        return whole if 8 * abs(ticks - whole) <= self._usual else ticks

    def _step(self, order: int, packet: Arrival) -> tuple[int, int]:
        """The position of a packet after the anchor, and the timestamp that goes with that."""
        anchor, usual, gap = self._anchor, self._usual, self._stamped_gap(packet)
        end, skipped = anchor.position + anchor.length, order - anchor.order - 1
        if not skipped and -2 * usual < gap < usual / 2:
            # A stamp that is early is put right, lest the next one seem to follow a gap.
            return end, packet.timestamp - min(gap, 0)
        room = self._room(packet)
        if -usual / 2 < gap <= max(skipped * usual, LEEWAY * room) + usual / 2:
            return end + max(self._evened(gap), 0), packet.timestamp
        missing = sum(each not in self._runs[0].seen for each in range(anchor.order + 1, order))
        return end + usual * min(missing, round(room / usual)), packet.timestamp

    def _advance(self, packet: Arrival) -> Placed:
        run, self._copies = self._runs[0], []
        if packet.length is None:
            return self._record(run, packet, self._anchor.position, packet.timestamp)
        return self._record(run, packet, *self._step(run.order_of(packet), packet))

    def _record(self, run: Run, packet: Arrival, position: int, timestamp: int) -> Placed:
        order, anchor = run.order_of(packet), None
        if packet.length is not None:
            anchor = _Anchor(order, position, timestamp, packet.length)
            if order > self._anchor.order:
                self._anchor, self._usual = anchor, packet.length or self._usual
                self._transits.append(packet.time - position)
                while (len(self._transits) - 1) * self._usual > RECENT_S * self._rate:
                    self._transits.popleft()
        run.seen[order] = hash((packet.timestamp, packet.payload)), anchor
        if len(run.seen) > MEMORY:
            run.seen.popitem(last=False)
        if order > run.highest:
            self._numbered += order - run.highest
            run.highest = order
        elif order < run.lowest:
            self._numbered += run.lowest - order
            run.lowest = order
        self.received += 1
        return Placed(order, position, packet)
