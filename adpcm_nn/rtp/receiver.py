"""RTP datagrams in, steady audio out."""

import threading
from collections import deque
from enum import IntEnum
from typing import NamedTuple, Unpack

from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.option_checks import number, whole_number
from adpcm_nn.packets.timeline import NUMBERS, Arrival, Placed, Timeline, distance
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp import rtp_packet
from adpcm_nn.rtp.delay_target import DelayTarget
from adpcm_nn.rtp.jitter_buffer import JitterBuffer
from adpcm_nn.rtp.media import FIRST_DYNAMIC_TYPE, Media, MediaOptions
from adpcm_nn.rtp.rendering import Renderer
from adpcm_nn.rtp.rtp_packet import HEADER_BYTES, RtpPacket, author, is_rtcp
from adpcm_nn.rtp.screening import Screen
from adpcm_nn.rtp.sdp import COMFORT_NOISE_TYPE
from adpcm_nn.rtp.telephone_keys import KeyLog, looks_like_event

LARGEST_PAYLOAD_BYTES, LARGEST_PULL_S, LONGEST_DELAY_MS = 8192, 3600, 10_000
#: A packet is lost, not just overtaken, once so many later ones have come.
OVERTAKERS = 8
#: Another sender is followed once this one's audio has stopped for the first time, beyond the
#: jitter. If the other has no audio for us, this one must have sent nothing for the second.
QUIET_S, GONE_S, MOST_STRANGERS = 0.06, 10.0, 40
#: RFC 3550, appendix A.8.
JITTER_GAIN = 1 / 16


class Statistics(NamedTuple):
    """Counts of packets and of milliseconds since the receiver was made, and present figures."""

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
    #: Came, and were not played, since they are of another codec or other settings.
    rejected: int = 0
    #: Made up in place of audio that was lost, late or rejected, or that stopped coming.
    concealed_ms: float = 0.0
    #: Comfort noise and silence, made up for the sender's pauses and key presses.
    paused_ms: float = 0.0
    #: Put in to make the delay longer, and taken out to make it shorter.
    stretched_ms: float = 0.0
    shortened_ms: float = 0.0
    #: The time since the sender's latest packet of any kind.
    silent_s: float = 0.0


class _Role(IntEnum):
    AUDIO, NOISE, EVENT, OTHER = range(4)


class Receiver:
    """Plays one RTP stream through an adaptive jitter buffer. No datagram makes it raise.

    It takes the options of the `Sender`. The quickest packets wait from `min_delay_ms` to
    `max_delay_ms`. If the two are equal the wait is fixed, and the audio is never stretched.

    It has no clock but `pull`: a datagram has arrived when as many samples have been pulled as
    there are by then. One thread may push while another pulls. All compiling is done here, and
    `pull` keeps the GIL, so it suits an audio callback.
    """

    def __init__(
        self,
        samplerate: int,
        *,
        min_delay_ms: float = 0,
        max_delay_ms: float = LONGEST_DELAY_MS,
        **options: Unpack[MediaOptions],
    ) -> None:
        self.media = media = Media(samplerate, **options)
        rate, length = media.samplerate, media.packet_samples
        shortest = number("min_delay_ms", min_delay_ms, 0, LONGEST_DELAY_MS)
        longest = number("max_delay_ms", max_delay_ms, shortest, LONGEST_DELAY_MS)
        self._target = DelayTarget(
            rate, length, *(round(ms * rate / 1000) for ms in (shortest, longest))
        )
        self._decoder = media.decoder(realtime=True)
        self._renderer = Renderer({_Role.AUDIO: self._decoder}, realtime=True)
        self._buffer = JitterBuffer(rate, length, self._renderer, self._target)
        self._timeline, self._keys = Timeline(rate, length), KeyLog(rate)
        self._screen = Screen(media.standard, rate, length)
        self._lock = threading.Lock()
        self._ready, self._largest_pull = silence(0), LARGEST_PULL_S * rate
        self._now = self._datagrams = self._audio_packets = self._rejected = 0
        self._ssrc: int | None = None
        # When the sender's latest packet of any kind came, and its latest audio.
        self._heard = 0
        self._latest_audio: Placed | None = None
        self._jitter = 0.0
        self._strangers: deque[tuple[int, Arrival]] = deque(maxlen=MOST_STRANGERS)
        self._recently_lost = deque([0], maxlen=OVERTAKERS)

    @property
    def keys(self) -> str:
        """The telephone keys that the sender has pressed so far."""
        return self._keys.keys

    @property
    def statistics(self) -> Statistics:
        counts, per_ms = self._timeline, self.media.samplerate / 1000
        with self._lock:
            return Statistics(
                received=counts.received,
                lost=counts.lost,
                late=self._buffer.late,
                duplicates=counts.duplicates,
                ignored=self._datagrams - self._audio_packets - counts.duplicates,
                jitter_ms=self._jitter / per_ms,
                delay_ms=self._buffer.delay / per_ms,
                rejected=self._rejected + self._decoder.rejected,
                concealed_ms=self._renderer.concealed / per_ms,
                paused_ms=self._renderer.paused / per_ms,
                stretched_ms=self._buffer.stretched / per_ms,
                shortened_ms=self._buffer.shortened / per_ms,
                silent_s=(self._now - self._heard) / self.media.samplerate,
            )

    def pull(self, count: int) -> Pcm:
        """The next `count` samples, as int16. They are silence until a stream begins."""
        if type(count) is not int or not 0 <= count <= self._largest_pull:
            count = whole_number("count", count, 0, self._largest_pull)
        with self._lock:
            pieces, held = [self._ready], len(self._ready)
            while held < count:
                if self._now + held - self._heard > GONE_S * self.media.samplerate:
                    self._renderer.end_noise()
                pieces.append(self._buffer.next_audio(count - held))
                held += len(pieces[-1])
            pcm = joined(pieces)
            self._ready = pcm[count:]
            self._now += count
        return pcm[:count]

    def push(self, datagram: bytes) -> None:
        """Take a datagram as it arrives, whatever it holds."""
        datagram = bytes(datagram)
        packet = rtp_packet.parse(datagram)
        with self._lock:
            self._datagrams += bool(datagram)
            if not packet or len(packet.payload) > LARGEST_PAYLOAD_BYTES:
                if is_rtcp(datagram) and author(datagram) == self._ssrc:
                    self._heard = self._now
            elif packet.ssrc == self._ssrc:
                self._accept(self._timeline.add(self._arrival(packet)))
            else:
                self._consider(packet, bare=len(datagram) - len(packet.payload) == HEADER_BYTES)

    def _arrival(self, packet: RtpPacket) -> Arrival:
        kind, length = _Role.OTHER, None
        if packet.payload_type == self.media.payload_type:
            length = self._decoder.length(packet.payload) or None
            kind = _Role.AUDIO if length else _Role.OTHER
        elif packet.payload_type == COMFORT_NOISE_TYPE:
            kind, length = _Role.NOISE, 0
        elif packet.payload_type == self.media.event_type or (
            packet.payload_type >= FIRST_DYNAMIC_TYPE and looks_like_event(packet.payload)
        ):
            kind = _Role.EVENT
        return Arrival(packet.sequence, packet.timestamp, self._now, length, packet.payload, kind)

    def _consider(self, packet: RtpPacket, bare: bool) -> None:
        """Follow a new SSRC, unless it is a stray or a second talker."""
        arrival, rate = self._arrival(packet), self.media.samplerate
        self._strangers.append((packet.ssrc, arrival))
        witnesses = {
            each.number: each
            for ssrc, each in self._strangers
            if ssrc == packet.ssrc and abs(distance(each.number, packet.sequence)) < Timeline.near
        }
        length, usual = arrival.length or 0, self.media.packet_samples
        if not length:
            free = self._ssrc is None or self._now - self._heard > GONE_S * rate
        elif self._latest_audio:
            free = (
                self._now - self._latest_audio.packet.time >= QUIET_S * rate + self._target.jitter
            )
        else:
            free = True
        # Chance seldom gives the usual length, or more whole milliseconds behind a `bare` header.
        likely = length == usual or (length > usual and bare and length % 8 == 0)
        if free and (len(witnesses) > 1 or (likely and not self._latest_audio)):
            self._ssrc = packet.ssrc
            self._strangers.clear()
            placed = self._timeline.begin(list(witnesses.values()))
            self._screen.restart(placed[-1].packet)
            self._accept(placed)

    def _accept(self, placed: list[Placed]) -> None:
        self._heard = self._now
        for each in placed:
            packet = each.packet
            self._audio_packets += packet.kind == _Role.AUDIO
            if packet.kind == _Role.EVENT:
                self._keys.add(packet)
                self._renderer.note_event(each.order)
            elif packet.kind == _Role.NOISE:
                self._buffer.add(each)
            elif packet.kind == _Role.AUDIO and self._screen.passes(packet):
                self._time(each)
                self._buffer.add(each)
            else:
                self._rejected += bool(packet.payload)
                if packet.payload and not self._latest_audio:  # The buffer has no gap to count.
                    self._renderer.concealed += self.media.packet_samples
        self._watch_for_loss()

    def _time(self, audio: Placed) -> None:
        before, self._latest_audio = self._latest_audio, audio
        self._strangers.clear()
        if before and abs(audio.order - before.order) < NUMBERS:
            change = audio.packet.time - before.packet.time - (audio.position - before.position)
            self._jitter += JITTER_GAIN * (abs(change) - self._jitter)

    def _watch_for_loss(self) -> None:
        settled = min(self._recently_lost)
        self._recently_lost.append(self._timeline.lost)
        # Where many go at once it is an outage, and waiting for the next packet would not help.
        if 0 < min(self._recently_lost) - settled < OVERTAKERS:
            self._target.note_loss()
