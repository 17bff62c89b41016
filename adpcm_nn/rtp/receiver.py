"""RTP datagrams in, steady audio out."""

import threading
from collections import deque
from typing import NamedTuple, Unpack

import numpy as np

from adpcm_nn.option_checks import whole_number
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp import rtp_packet
from adpcm_nn.rtp.jitter_buffer import JitterBuffer
from adpcm_nn.rtp.media import Media, MediaOptions
from adpcm_nn.rtp.reception import LARGEST_JUMP, Reception
from adpcm_nn.rtp.rtp_packet import HEADER_BYTES, SEQUENCE_NUMBERS, TIMESTAMPS, RtpPacket, unwrapped

LARGEST_PAYLOAD_BYTES, LARGEST_PULL_S = 8192, 3600
#: A packet is lost, not just overtaken, once so many later ones have come.
OVERTAKERS = 8
#: A packet this far behind is from the past, or from a sender that has restarted (RFC 3550, A.1).
LARGEST_MISORDER = 100
#: How far a timestamp may run ahead of what the time since the last packet explains.
LARGEST_LEAP_S = 3.0
#: Packets that do not continue the stream start a new one once there are so many of them, and
#: the stream has been quiet for so long. It takes more of them if they could be old copies.
WITNESSES, WITNESSES_FROM_THE_PAST, QUIET_S = 2, 10, 0.06


class Statistics(NamedTuple):
    """Counts of packets since the receiver was made, and its present figures in milliseconds."""

    received: int
    #: Never came, to judge by the sequence numbers.
    lost: int
    #: Came, but not in time to be played.
    late: int
    duplicates: int
    #: Not this stream's audio: RTCP, other payload types, other senders and garbage.
    ignored: int
    #: The interarrival jitter of RFC 3550.
    jitter_ms: float
    #: How long the quickest packets wait in the buffer.
    delay_ms: float


class _Arrival(NamedTuple):
    packet: RtpPacket
    time: int


class Receiver:
    """Plays one RTP stream through an adaptive jitter buffer. No datagram makes it raise.

    It takes the options of the `Sender`. It has no clock but `pull`: a datagram has arrived when
    as many samples have been pulled as there are by then. One thread may push while another pulls.
    All compiling is done here, so `pull` suits an audio callback.
    """

    def __init__(self, samplerate: int, **options: Unpack[MediaOptions]) -> None:
        self.media = Media(samplerate, **options)
        self._decoder = self.media.decoder(realtime=True)
        self._buffer = JitterBuffer(self.media.samplerate, self.media.packet_samples, self._decoder)
        self._reception = Reception()
        self._lock = threading.Lock()
        self._ready = np.zeros(0, np.int16)
        self._now = self._ignored = 0
        self._ssrc: int | None = None
        # Of the newest packet of audio.
        self._timestamp = self._arrival = 0
        self._strangers: deque[_Arrival] = deque(maxlen=4 * WITNESSES_FROM_THE_PAST)
        self._recently_lost = deque([0], maxlen=OVERTAKERS)

    @property
    def statistics(self) -> Statistics:
        counts, per_ms = self._reception, self.media.samplerate / 1000
        return Statistics(
            received=counts.received,
            lost=counts.lost,
            late=self._buffer.late,
            duplicates=counts.duplicates,
            ignored=self._ignored,
            jitter_ms=counts.jitter / per_ms,
            delay_ms=self._buffer.delay / per_ms if counts.received else 0.0,
        )

    def pull(self, count: int) -> Pcm:
        """The next `count` samples, as int16. They are silence until a stream begins."""
        count = whole_number("count", count, 0, LARGEST_PULL_S * self.media.samplerate)
        with self._lock:
            pieces, held = [self._ready], len(self._ready)
            while held < count:
                pieces.append(self._buffer.next_audio(count - held))
                held += len(pieces[-1])
            pcm = np.concatenate(pieces)
            self._ready = pcm[count:].copy()
            self._now += count
        return pcm[:count]

    def push(self, datagram: bytes) -> None:
        """Take a datagram as it arrives, whatever it holds."""
        packet = rtp_packet.parse(bytes(datagram))
        with self._lock:
            if packet and self._continues_stream(packet):
                self._accept(_Arrival(packet, self._now))
            elif packet and self._audio_length(packet):
                bare = len(datagram) - len(packet.payload) == HEADER_BYTES
                self._consider_stranger(_Arrival(packet, self._now), bare)
            else:
                self._ignored += len(datagram) > 0

    def _audio_length(self, packet: RtpPacket) -> int:
        ours = packet.payload_type == self.media.payload_type
        fits = len(packet.payload) <= LARGEST_PAYLOAD_BYTES
        return self._decoder.length(packet.payload) if ours and fits else 0

    def _continues_stream(self, packet: RtpPacket) -> bool:
        lead = self._reception.lead(packet.sequence)
        if packet.ssrc != self._ssrc or not -LARGEST_MISORDER < lead < LARGEST_JUMP:
            return False
        if packet.payload_type != self.media.payload_type:
            return True  # Telephone events use up sequence numbers, and keep their own time.
        advance = unwrapped(packet.timestamp, self._timestamp, TIMESTAMPS) - self._timestamp
        if lead <= 0:
            return advance <= LARGEST_LEAP_S * self.media.samplerate
        return 0 < advance <= self._now - self._arrival + LARGEST_LEAP_S * self.media.samplerate

    def _accept(self, arrival: _Arrival) -> None:
        packet = arrival.packet
        lead = self._reception.lead(packet.sequence)
        if not self._reception.count(lead):
            return
        self._watch_for_loss()
        if not self._audio_length(packet):
            self._ignored += 1
            return
        timestamp = unwrapped(packet.timestamp, self._timestamp, TIMESTAMPS)
        if newest := timestamp >= self._timestamp:
            self._timestamp, self._arrival = timestamp, arrival.time
            self._strangers.clear()
        self._reception.time(arrival.time - timestamp)
        self._buffer.add(timestamp, packet.payload, arrival.time, newest)

    def _watch_for_loss(self) -> None:
        settled = min(self._recently_lost)
        self._recently_lost.append(self._reception.lost)
        # Where many go at once it is an outage, and waiting for the next packet would not help.
        if 0 < min(self._recently_lost) - settled < OVERTAKERS:
            self._buffer.note_loss()

    def _consider_stranger(self, arrival: _Arrival, bare: bool) -> None:
        """Follow a new SSRC or new numbering, unless it is a stray or a second talker."""
        self._ignored += 1
        self._strangers.append(arrival)
        ssrc, sequence = arrival.packet.ssrc, arrival.packet.sequence
        leads = {
            unwrapped(each.packet.sequence, sequence, SEQUENCE_NUMBERS) - sequence: each
            for each in self._strangers
            if each.packet.ssrc == ssrc
        }
        witnesses = [leads[lead] for lead in sorted(leads) if abs(lead) < LARGEST_MISORDER]
        if len(witnesses) >= self._witnesses_needed(arrival.packet, bare):
            self._ignored -= len(witnesses)
            self._restart(witnesses)

    def _witnesses_needed(self, packet: RtpPacket, bare: bool) -> float:
        if self._ssrc is None:
            # Chance seldom gives the usual length, or whole milliseconds behind a `bare` header.
            length = self._audio_length(packet)
            likely = length == self.media.packet_samples or (bare and length % 8 == 0)
            return 1 if likely else WITNESSES
        if self._now - self._arrival < QUIET_S * self.media.samplerate + self._buffer.delay:
            return np.inf
        behind = packet.ssrc == self._ssrc and self._reception.lead(packet.sequence) < 0
        return WITNESSES_FROM_THE_PAST if behind else WITNESSES

    def _restart(self, arrivals: list[_Arrival]) -> None:
        first = arrivals[0].packet
        self._ssrc, self._timestamp, self._arrival = first.ssrc, first.timestamp, self._now
        self._reception.restart(first.sequence)
        self._buffer.restart(first.timestamp)
        self._accept(arrivals[0])
        for arrival in arrivals[1:]:
            if self._continues_stream(arrival.packet):
                self._accept(arrival)
