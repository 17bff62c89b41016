"""The timeline of packets whose numbers may be garbage, and whose clock is the decoder's calls.

A packet close to the expected number is believed at once. Any other needs packets that follow it
in order. Either way, nothing changes unless its payload passes its check too.
"""

import itertools
from collections.abc import Callable

from adpcm_nn.packets.reader import Content, Silent
from adpcm_nn.packets.timeline import Arrival, Placed, Run, Timeline, distance

#: A packet is believed at once after this many unreported losses, and with one more after
#: `LONGEST_GAP`. The time of a longer gap is not made up.
TRUSTED_GAP, LONGEST_GAP = 2, 31
#: In a pause the two ends' clocks drift apart unseen, by this many packets at most.
PAUSE_SLACK = 8
#: A restart is known among missed numbers if no more than this many of its packets are lost.
OPENING_PACKETS = 5
#: Packets whose time has been concealed are played once they have kept coming for this long.
PATIENCE_S, LEAST_PATIENCE = 0.1, 4


class Sequencer(Timeline):
    """`read` gives a payload's content, and is told whether it comes right after the last."""

    near, opening, straggle_s = TRUSTED_GAP + 1, 0, 0.0

    def __init__(
        self, rate: int, length: int, read: Callable[[bytes, bool], Content | None]
    ) -> None:
        super().__init__(rate, length)
        self._read, self._patience = read, max(round(PATIENCE_S * rate / length), LEAST_PATIENCE)
        self._time, self._pausing = 0, False
        # The number of the latest packet played, and how many packets' time has passed since.
        self._newest, self._waited = -1, 0
        self._due: list[Content] = []

    def tick(self) -> None:
        """One packet's time passes with no packet."""
        self._time += self._usual
        self._waited += 1

    def gap(self, number: int) -> int:
        """How many packets' time is missing before this number. Negative is overdue."""
        return distance(number, self._newest + 1 + self._waited)

    def take(self, number: int, payload: bytes, pausing: bool) -> list[Content]:
        """What to play now that this has come, for each packet's time."""
        self._time, self._pausing, self._due = self._time + self._usual, pausing, []
        self.add(Arrival(number, 0, self._time, None, payload, kind=self._waited))
        return self._due

    def _play(self, packets: list[Arrival], lost: int) -> bool:
        """False, with nothing changed, if the first fails its check."""
        for packet in packets:
            skipped = distance(packet.number, self._newest) - 1
            content = self._read(packet.payload, not skipped)
            if content is None and not self._due:
                return False
            self._due += [Silent.LOST] * (min(skipped, TRUSTED_GAP) if self._due else lost)
            self._due.append(Silent.LOST if content is None else content)
            self._newest, self._waited, self._strangers = packet.number, 0, []
        return True

    def _is_next(self, packet: Arrival) -> bool:
        return self.gap(packet.number) == 0 and self._play([packet], 0)

    def _is_ahead(self, packet: Arrival) -> bool:
        gap = self.gap(packet.number)
        if 0 < gap <= TRUSTED_GAP:
            return self._play([packet], gap)
        drifted = self._pausing and 0 < abs(gap) <= PAUSE_SLACK and gap >= -self._waited
        return drifted and self._play([packet], 0)

    def _is_replay(self, copies: list[Arrival]) -> bool:
        return copies[0].number == 0 and super()._is_replay(copies) and self._play(copies[-1:], 0)

    def _hole(self, run: Run, packet: Arrival) -> int | None:
        """A late packet is never played, so this only keeps it from seeming to start a run."""
        opens = packet.number <= OPENING_PACKETS and self._lead(packet) < -LONGEST_GAP
        follows = self._strangers and distance(packet.number, self._strangers[-1].number) == 1
        return None if opens or follows else super()._hole(run, packet)

    def _judge(self, strangers: list[Arrival]) -> list[Placed]:
        if any(distance(b.number, a.number) < 0 for a, b in itertools.pairwise(strangers)):
            self._strangers = strangers = strangers[-1:]
        first, last = strangers[0], strangers[-1]
        gap, started = self.gap(first.number), bool(self._runs)
        ahead = started and self._lead(first) > 0
        if ahead and self.gap(last.number) < 0 and -gap <= self._waited:
            # A burst of overdue packets catches up by itself, but those of a stalled sender do not.
            stalled = last.kind > first.kind + 1 or self.gap(last.number) < -LONGEST_GAP
            believed, packets, lost = stalled and len(strangers) >= self._patience, [last], 0
        elif last.number == 0 or (not started and 0 <= self.gap(last.number) <= TRUSTED_GAP):
            ahead, believed, packets = False, True, [last]
            lost = 0 if started else max(self.gap(last.number), 0)
        else:
            near = 0 < gap + self._waited - first.kind <= LONGEST_GAP
            believed, packets = len(strangers) >= (2 if near or not started else 3), strangers
            lost = max(gap, 0) if near and started else 0
        if not (believed and self._play(packets, lost)):
            return []
        return list(map(self._advance, packets)) if ahead else self.begin(packets)
