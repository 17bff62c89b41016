"""Holds payloads until they are due, and turns them into audio that never runs out.

The *clock* counts the samples that have been given out, and the *position* is the timestamp of
the next sample to decode. What the clock will be when that is due, less the position, is the
longest transit that is still in time. Its *excess* over `DelayTarget.transit` is steered to zero.
"""

import numpy as np

from adpcm_nn.packets.payloads import AudioDecoder, conceal
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.delay_target import DelayTarget
from adpcm_nn.rtp.stretching import Stretcher

MOST_PAYLOADS = 512
#: An excess beyond this is a backlog from a stall, and is dropped, not played faster.
BACKLOG_S = 0.25
#: A correction waits for a pause, unless it is this much beyond the slack or has waited this long.
URGENT_S, PATIENCE_S = 0.04, 4.0
#: A pause is 25 dB below the loudest of the recent audio, which is forgotten at 3 dB a second.
PAUSE_ENERGY, LOUDEST_HALF_LIFE_S = 0.003, 1.0
#: Outside pauses, only audio that repeats this well is stretched, unless it is urgent.
LEAST_LIKENESS = 0.8


class JitterBuffer:
    """Times are in samples, and timestamps are unwrapped."""

    def __init__(self, samplerate: int, packet_samples: int, decoder: AudioDecoder) -> None:
        self._samplerate, self._packet_samples, self._decoder = samplerate, packet_samples, decoder
        self._target = DelayTarget(samplerate, packet_samples)
        self._stretcher = Stretcher(samplerate)
        self._payloads: dict[int, bytes] = {}
        self._clock = self._position = 0
        self._started = self._has_played = False
        # Decoded, and not yet given out. The position is that of its end.
        self._decoded = np.zeros(0, np.int16)
        # A payload with a timestamp before this has had its turn.
        self._too_late = 0
        # Samples made up while nothing was at hand. They stand for the gap if one comes to light.
        self._overdue = 0
        self._loudest = 0.0
        self._last_on_target = 0
        # Whether the shortfall has already cost a packet.
        self._falling_short = False
        #: Packets that came after their time, or were dropped with a backlog.
        self.late = 0

    @property
    def delay(self) -> int:
        """How long the quickest packets wait."""
        return max(self._waiting_transit - self._overdue - self._target.floor, 0)

    @property
    def _waiting_transit(self) -> int:
        return self._clock + len(self._decoded) - self._position

    @property
    def _excess(self) -> int:
        return self._waiting_transit - self._target.transit

    def restart(self, timestamp: int) -> None:
        """Begin a new stream, whose first payload has this timestamp."""
        self._target.restart()
        self._payloads.clear()
        self._decoder.skip()
        self._started = False
        self._too_late = timestamp - self._samplerate
        self._position = timestamp
        self._overdue = 0

    def note_loss(self) -> None:
        self._target.note_loss()

    def add(self, timestamp: int, payload: bytes, arrival: int, newest: bool) -> None:
        self._target.note_arrival(arrival - timestamp, newest)
        if timestamp < self._too_late:
            self.late += 1
            self._falling_short = self._excess < 0
            return
        self._payloads[timestamp] = payload
        if len(self._payloads) > MOST_PAYLOADS:
            self._drop_first()

    def next_audio(self, wanted: int) -> Pcm:
        """At least one sample. It is `wanted` if there is a choice."""
        pcm = self._choose_audio(wanted)
        self._clock += len(pcm)
        return pcm

    def _choose_audio(self, wanted: int) -> Pcm:
        if len(self._decoded):
            return self._next_piece()
        if not self._payloads:
            return self._wait(wanted)
        if not self._started:
            return self._start(wanted)
        if self._excess > BACKLOG_S * self._samplerate:
            self._drop_backlog()
        first = min(self._payloads)
        if self._overdue and first > self._position and self._excess > 0:
            self._pass_over(min(self._overdue, first - self._position))
        self._overdue = 0
        if first > self._position:
            return self._fill_gap(first)
        self._decode(first)
        return self._next_piece()

    def _wait(self, wanted: int) -> Pcm:
        """The next payload may be lost, late or never sent. The position stays, in case."""
        count = self._packet_samples if self._started else wanted
        self._overdue += count
        return self._made_up(count)

    def _made_up(self, count: int) -> Pcm:
        return self._decoder.stretch(count) if self._has_played else np.zeros(count, np.int16)

    def _start(self, wanted: int) -> Pcm:
        self._position = min(self._payloads)
        self._overdue = 0
        if self._excess < 0:
            return self._made_up(min(-self._excess, wanted))
        self._started = self._has_played = True
        self._last_on_target = self._clock
        return self._choose_audio(wanted)

    def _pass_over(self, count: int) -> None:
        self._position += count
        self._too_late = self._position
        self._decoder.skip()

    def _drop_first(self) -> None:
        del self._payloads[min(self._payloads)]
        self.late += 1
        self._pass_over(min(self._payloads) - self._position)

    def _drop_backlog(self) -> None:
        due = self._position + self._excess
        for following in sorted(self._payloads)[1:]:
            if following <= due:
                self._drop_first()
        if (gap := min(*self._payloads, due) - self._position) > 0:
            self._pass_over(gap)

    def _fill_gap(self, first: int) -> Pcm:
        pcm = conceal(self._decoder, first - self._position, self._payloads[first])
        self._position += len(pcm)
        self._too_late = self._position
        return pcm

    def _decode(self, timestamp: int) -> None:
        pcm = self._decoder.decode(self._payloads.pop(timestamp))
        self._decoded = np.concatenate([self._decoded, pcm])
        self._position = timestamp + len(pcm)
        self._too_late = timestamp + 1

    def _is_pause(self, pcm: Pcm) -> bool:
        signal = pcm.astype(np.float32)
        energy = float(signal @ signal) / len(pcm)
        self._loudest *= 0.5 ** (len(pcm) / self._samplerate / LOUDEST_HALF_LIFE_S)
        self._loudest = max(self._loudest, energy)
        return energy <= PAUSE_ENERGY * self._loudest + 1

    def _next_piece(self) -> Pcm:
        """Up to 40 ms of the decoded audio, a pitch period longer or shorter if that is needed."""
        excess, reach = self._excess, self._stretcher.reach
        beyond_slack = abs(excess) - self._target.slack
        while beyond_slack > 0 and len(self._decoded) < reach and self._position in self._payloads:
            self._decode(self._position)
        size = reach if len(self._decoded) >= 2 * reach else len(self._decoded)
        pcm, self._decoded = self._decoded[:size], self._decoded[size:]
        pause = self._is_pause(pcm)
        if beyond_slack <= 0:
            self._last_on_target, self._falling_short = self._clock, False
            return pcm
        waited_s = (self._clock - self._last_on_target) / self._samplerate
        urgent = beyond_slack > URGENT_S * self._samplerate or waited_s > 2 * PATIENCE_S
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
