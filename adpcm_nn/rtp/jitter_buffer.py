"""Holds packets until they are due, and turns them into audio that never runs out.

The *clock* counts the samples that have been given out, and the *position* is that of the next
sample to decode. What the clock will be when that is due, less the position, is the longest
transit that is still in time. Its *excess* over `DelayTarget.transit` is steered to zero.
"""

import heapq
import math

from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.packets.timeline import MEMORY, Placed
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.delay_target import DelayTarget
from adpcm_nn.rtp.rendering import Renderer
from adpcm_nn.rtp.stretching import Stretcher

#: While nobody pulls, the oldest packets go once there is this much audio.
MOST_HELD_S = 12
#: Once nothing has come for this long, concealment has faded, and the delay may change freely.
FADED_S = 0.1
#: A correction waits for a pause, unless it is this much beyond the slack or has waited this long.
URGENT_S, PATIENCE_S = 0.04, 4.0
#: A pause is 25 dB below the loudest of the recent audio, which is forgotten at 3 dB a second.
PAUSE_ENERGY, LOUDEST_HALF_LIFE_S = 0.003, 1.0
#: Outside pauses, only audio that repeats this well is stretched, unless it is urgent.
LEAST_LIKENESS = 0.8


def _end(placed: Placed) -> int:
    return placed.position + (placed.packet.length or 0)


class JitterBuffer:
    """Times are in samples."""

    def __init__(
        self, samplerate: int, packet_samples: int, renderer: Renderer, target: DelayTarget
    ) -> None:
        self._samplerate, self._packet_samples = samplerate, packet_samples
        self._renderer, self._target = renderer, target
        self._stretcher = Stretcher(samplerate)
        self._held: list[Placed] = []
        self._clock = self._position = self._newest = 0
        self._started = False
        # Decoded, and not yet given out. The position is that of its end.
        self._decoded = silence(0)
        # A packet with a position before this has had its turn.
        self._too_late = -math.inf
        # Samples made up while nothing was at hand. They stand for the gap if one comes to light.
        self._overdue = 0
        self._loudest = 0.0
        self._last_on_target = 0
        # Whether the shortfall has already cost a packet.
        self._falling_short = False
        #: Packets that came after their time, or were dropped with a backlog.
        self.late = 0
        #: The samples that were put in, and those that were taken out, to change the delay.
        self.stretched = self.shortened = 0

    @property
    def delay(self) -> int:
        """How long the quickest packets wait."""
        return max(self._waiting_transit - self._overdue - self._target.floor, 0) * self._started

    @property
    def _waiting_transit(self) -> int:
        return self._clock + len(self._decoded) - self._position

    @property
    def _excess(self) -> int:
        return self._waiting_transit - self._target.transit

    def add(self, placed: Placed) -> None:
        order, position, packet = placed
        newest, self._newest = order > self._newest, max(order, self._newest)
        self._target.note_arrival(packet.time, packet.time - position, packet.length or 0, newest)
        if order < self._renderer.order or position < self._too_late:
            self.late += bool(packet.length)
            self._falling_short = self._excess < 0
            return
        heapq.heappush(self._held, placed)
        longest = MOST_HELD_S * self._samplerate
        while len(self._held) > MEMORY or position - self._held[0].position > longest:
            self._drop_first()

    def next_audio(self, wanted: int) -> Pcm:
        """Some samples, and `wanted` if there is a choice. A step may give none."""
        pcm = self._next_piece() if len(self._decoded) else self._turn(wanted)
        self._clock += len(pcm)
        return pcm

    def _turn(self, wanted: int) -> Pcm:
        if not self._held:
            # The next packet may be lost, late or never sent. The position stays, in case.
            self._overdue += self._packet_samples * self._started
            return self._renderer.wait(self._packet_samples) if self._started else silence(wanted)
        first = self._held[0]
        if not self._started or first.position < self._position:  # Two runs may overlap.
            self._position = first.position
        free = self._target.fixed or self._overdue >= FADED_S * self._samplerate
        if (free or not self._started) and (short := min(-self._excess, wanted)) > 0:
            return self._renderer.wait(short) if self._started else silence(short)
        if self._overdue and self._excess > 0:
            self._pass_over(
                min(self._excess if free else self._overdue, first.position - self._position)
            )
        self._started, self._overdue = True, 0
        if (surplus := self._target.surplus(self._waiting_transit)) > 0:
            self._drop(surplus)
        elif first.position > self._position:
            pcm = self._renderer.fill(first.position - self._position, first, self._packet_samples)
            self._too_late = self._position = self._position + len(pcm)
            return pcm
        else:
            self._decode_first()
        return self._next_piece() if len(self._decoded) else self._decoded

    def _pass_over(self, count: int) -> None:
        if count > 0:
            self._too_late = self._position = self._position + count
            self._renderer.skip()

    def _drop_first(self) -> None:
        first = heapq.heappop(self._held)
        self.late += bool(first.packet.length)
        self._pass_over(_end(first) - self._position)

    def _drop(self, count: int) -> None:
        due = self._position + count
        while self._held and self._held[0].packet.length and _end(self._held[0]) <= due:
            self._drop_first()
        if self._held:
            self._pass_over(min(self._held[0].position, due) - self._position)
        if self._held and (cut := due - self._position) > 0:
            self._decode_first()
            self.shortened += min(cut, len(self._decoded))
            self._decoded = self._decoded[cut:]

    def _decode_first(self) -> None:
        first = heapq.heappop(self._held)
        self._decoded = joined([self._decoded, self._renderer.play(first)])
        self._position = _end(first)

    def _is_pause(self, pcm: Pcm) -> bool:
        energy = self._stretcher.energy(pcm)
        self._loudest *= 0.5 ** (len(pcm) / self._samplerate / LOUDEST_HALF_LIFE_S)
        self._loudest = max(self._loudest, energy)
        return energy <= PAUSE_ENERGY * self._loudest + 1

    def _next_piece(self) -> Pcm:
        """Up to 40 ms of the decoded audio, a pitch period longer or shorter if that is needed."""
        excess, reach = 0 if self._target.fixed else self._excess, self._stretcher.reach
        beyond_slack = abs(excess) - self._target.slack
        while beyond_slack > 0 and len(self._decoded) < reach and self._follows_on():
            self._decode_first()
        size = reach if len(self._decoded) >= 2 * reach else len(self._decoded)
        pcm, self._decoded = self._decoded[:size], self._decoded[size:]
        pause = self._is_pause(pcm)
        if beyond_slack <= 0:
            self._last_on_target, self._falling_short = self._clock, False
            return pcm
        corrected = self._corrected(pcm, excess, pause)
        self.stretched += max(len(corrected) - len(pcm), 0)
        self.shortened += max(len(pcm) - len(corrected), 0)
        return corrected

    def _follows_on(self) -> bool:
        return bool(self._held) and self._held[0].position == self._position

    def _corrected(self, pcm: Pcm, excess: int, pause: bool) -> Pcm:
        waited_s = (self._clock - self._last_on_target) / self._samplerate
        far_off = abs(excess) - self._target.slack > URGENT_S * self._samplerate
        urgent = far_off or waited_s > 2 * PATIENCE_S
        if not (pause or urgent or self._falling_short or waited_s > PATIENCE_S):
            return pcm
        stretch = self._stretcher.shortened if excess > 0 else self._stretcher.lengthened
        if pause:  # There is no pitch to keep, so any length will do.
            room = self._stretcher.room(pcm)
            return stretch(pcm, min(abs(excess) - self._target.doubt, room)) if room > 0 else pcm
        period = self._stretcher.period(pcm)
        if period and (urgent or period.likeness >= LEAST_LIKENESS):
            return stretch(pcm, period.samples)
        return pcm
