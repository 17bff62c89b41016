"""Decides whose audio is played and where ours is sent. Datagrams in and out, with no socket.

Times are in seconds, on any steady clock.
"""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from adpcm_nn.rtp import rtp_packet
from adpcm_nn.rtp.addresses import Address
from adpcm_nn.rtp.rtp_packet import Reporter, author, is_rtcp, says_goodbye
from adpcm_nn.rtp.sdp import COMFORT_NOISE_TYPE

if TYPE_CHECKING:  # A plain call needs none of the libraries that encrypt.
    from adpcm_nn.rtp.srtp import CallKey, Handshake, SrtpSession

Transmit = Callable[[bytes, Address], None]

#: A peer that has been quiet this long may be replaced, as by itself after a restart.
QUIET_S = 1.0
#: After this long it is taken to be gone, and no more audio is sent to its address.
GONE_S = 5.0
# Plain RTCP comes this often on average, and a peer that sends it or comfort noise is gone after
# five such intervals (RFC 3550, sections 6.2 and 6.3.5).
PLAIN_REPORT_S, PAUSING_GONE_S = 5.0, 25.0
#: An encrypted end reports, or repeats its part of a handshake, this often.
KEEPALIVE_S = 0.25
#: A dialler starts afresh when a handshake that was answered has made no progress for this long.
#: By then no answer to it is still on its way, to spoil the next.
STALLED_S = 5.0
MOST_HANDSHAKES = 64
#: RFC 5764, section 5.1.2.
DTLS_FIRST_BYTES = range(20, 64)


class Admission(ABC):
    def __init__(self, transmit: Transmit, reporter: Reporter, peer: Address | None) -> None:
        self._transmit, self._reporter = transmit, reporter
        self.peer = peer
        #: When the peer was last heard.
        self.heard_s = -math.inf
        #: Whether there has ever been someone to send audio to.
        self.answered = False
        #: Why the call cannot go on, if it cannot.
        self.refusal: str | None = None
        #: The payload type that is arriving, while none of ours has.
        self.other_type: int | None = None
        self._report_s = -math.inf

    def is_quiet(self, now_s: float) -> bool:
        return now_s - self.heard_s > QUIET_S

    @abstractmethod
    def admit(self, datagram: bytes, source: Address, now_s: float) -> bytes | None:
        """Take what the network brought, and return the RTP or RTCP in it, if it is the peer's."""

    @abstractmethod
    def _deliver(self, datagram: bytes, now_s: float) -> bool:
        """Send RTP or RTCP to the peer, if there is one."""

    def _report_interval_s(self) -> float:
        return KEEPALIVE_S

    def send(self, datagram: bytes, now_s: float) -> None:
        if self._deliver(datagram, now_s):
            self._reporter.count(datagram, now_s)

    def tick(self, now_s: float) -> None:
        """To be called at least ten times a second."""
        if self.answered and now_s >= self._report_s:
            self._report_s = now_s + self._report_interval_s()
            self._deliver(self._reporter.report(now_s), now_s)

    def leave(self, now_s: float) -> None:
        self._deliver(self._reporter.report(now_s, leaving=True), now_s)


class Plain(Admission):
    """Plain RTP with a given peer, or else with whoever sends audio first.

    A given peer may send from any port of its host, as FFmpeg does. Reports go to where the
    peer's come from, and until then share the audio's port (RFC 5761).
    """

    def __init__(
        self, transmit: Transmit, reporter: Reporter, peer: Address | None, payload_type: int
    ) -> None:
        super().__init__(transmit, reporter, peer)
        self._payload_type = payload_type
        self._fixed = self.answered = peer is not None
        self._latest_stream: tuple[Address, int, int] | None = None
        self._ssrc: int | None = None
        self._reports_to: Address | None = None
        self._gone_s = GONE_S

    def _is_gone(self, now_s: float) -> bool:
        return not self._fixed and now_s - self.heard_s >= self._gone_s

    def _admit_report(self, report: bytes, source: Address, now_s: float) -> bytes | None:
        if not self.peer or source[0] != self.peer[0]:
            return None
        if source[1] - self.peer[1] not in (0, 1) and author(report) != self._ssrc:
            return None
        self.heard_s, self._reports_to = now_s, source
        self._gone_s = 0.0 if says_goodbye(report) else PAUSING_GONE_S
        return report

    def admit(self, datagram: bytes, source: Address, now_s: float) -> bytes | None:
        if is_rtcp(datagram):
            return self._admit_report(datagram, source, now_s)
        packet = rtp_packet.parse(datagram)
        if not packet:
            return None
        same_host = self.peer is not None and source[0] == self.peer[0]
        from_peer = same_host if self._fixed else source == self.peer
        if not (from_peer or self._is_gone(now_s) or (same_host and self.is_quiet(now_s))):
            return None
        # It takes two packets of a stream, so that a stray does not get the microphone's sound.
        stream = (source, packet.ssrc, packet.payload_type)
        repeated, self._latest_stream = stream == self._latest_stream, stream
        if packet.payload_type != self._payload_type:
            if from_peer and packet.ssrc == self._ssrc:
                self.heard_s = now_s
                if packet.payload_type == COMFORT_NOISE_TYPE:
                    self._gone_s = PAUSING_GONE_S
            elif repeated and self._ssrc is None and packet.payload_type != COMFORT_NOISE_TYPE:
                self.other_type = packet.payload_type
            return datagram if from_peer else None
        if from_peer or repeated:
            if not from_peer or packet.ssrc != self._ssrc:
                self._ssrc, self._reports_to, self._gone_s = packet.ssrc, None, GONE_S
            self.peer = self.peer if self._fixed else source
            self.heard_s, self.answered, self.other_type = now_s, True, None
        return datagram

    def _deliver(self, datagram: bytes, now_s: float) -> bool:
        if not self.peer or self._is_gone(now_s):
            return False
        self._transmit(datagram, (is_rtcp(datagram) and self._reports_to) or self.peer)
        return True

    def _report_interval_s(self) -> float:
        return PLAIN_REPORT_S * random.uniform(0.5, 1.5)


class _Encrypted(Admission):
    """A session belongs to the address that made it. Only a new handshake moves the audio."""

    def __init__(
        self, transmit: Transmit, reporter: Reporter, peer: Address | None, key: CallKey
    ) -> None:
        super().__init__(transmit, reporter, peer)
        self._key = key
        # The newest first. The one before it still has packets on their way.
        self._sessions: list[SrtpSession] = []

    @abstractmethod
    def _shake_hands(self, datagram: bytes, source: Address, now_s: float) -> None: ...

    def _begin(self, session: SrtpSession, now_s: float) -> None:
        self._sessions = [session, *self._sessions[:1]]
        # The peer's first packet may take a round trip more.
        self.heard_s, self.answered = now_s + QUIET_S, True

    def admit(self, datagram: bytes, source: Address, now_s: float) -> bytes | None:
        if datagram and datagram[0] in DTLS_FIRST_BYTES:
            self._shake_hands(datagram, source, now_s)
            return None
        # A listener with several addresses may answer from another than was dialled.
        if source == self.peer or isinstance(self, Dialler):
            for session in self._sessions:
                if plain := session.unprotect(datagram):
                    self.heard_s = now_s
                    return plain
        return None

    def _deliver(self, datagram: bytes, now_s: float) -> bool:
        if not self.peer or now_s - self.heard_s >= GONE_S:
            return False
        self._transmit(self._sessions[0].protect(datagram), self.peer)
        return True


class Listener(_Encrypted):
    """It only ever answers, so it needs no timer for its part of a handshake."""

    def __init__(self, transmit: Transmit, reporter: Reporter, key: CallKey) -> None:
        super().__init__(transmit, reporter, None, key)
        #: For each address, oldest first: the dialler's hello, and the handshake that it began.
        self._handshakes: dict[Address, tuple[bytes, Handshake]] = {}

    def _shake_hands(self, datagram: bytes, source: Address, now_s: float) -> None:
        if not (source == self.peer or self.is_quiet(now_s)):
            return
        hello, handshake = self._handshakes.get(source, (b"", None))
        if self._key.greeting in datagram and (
            datagram != hello or not handshake or handshake.failed
        ):
            hello, handshake = datagram, self._key.handshake(dialling=False)
            self._handshakes.pop(source, None)
            self._handshakes[source] = hello, handshake
            if len(self._handshakes) > MOST_HANDSHAKES:
                del self._handshakes[next(iter(self._handshakes))]
        if not handshake or len(datagram) < len(hello):  # No flight is shorter.
            return
        was_done = handshake.done
        handshake.take(datagram)
        if handshake.flight and not handshake.failed:
            self._transmit(handshake.flight, source)
        if handshake.done and not was_done and (session := handshake.session()):
            if source != self.peer:
                self.peer, self._sessions = source, []
            self._begin(session, now_s)


class Dialler(_Encrypted):
    """Starts handshakes until one succeeds, and again whenever the listener goes quiet."""

    def __init__(self, transmit: Transmit, reporter: Reporter, peer: Address, key: CallKey) -> None:
        super().__init__(transmit, reporter, peer, key)
        self._dialled = peer
        self._answers_as_dialled = False
        self._handshake: Handshake | None = None
        self._stalled_s, self._repeat_s = math.inf, -math.inf

    def _shake_hands(self, datagram: bytes, source: Address, now_s: float) -> None:
        # Anyone can spoil a handshake, so other addresses are heard only until this one answers.
        self._answers_as_dialled |= source == self._dialled
        may_be_listener = source[1] == self._dialled[1] and not self._answers_as_dialled
        handshake = self._handshake
        if not handshake or not (source == self._dialled or may_be_listener):
            return
        said = handshake.flight
        handshake.take(datagram)
        self._stalled_s = min(self._stalled_s, now_s + STALLED_S)
        if handshake.done:
            self._handshake = None
        elif handshake.flight != said:
            self._stalled_s, self._repeat_s = now_s + STALLED_S, now_s + KEEPALIVE_S
            self._transmit(handshake.flight, self._dialled)
        if handshake.done and (session := handshake.session()):
            self._begin(session, now_s)
        elif handshake.done:
            self.refusal = "the listener has other codec settings; use the command that it printed"

    def tick(self, now_s: float) -> None:
        super().tick(now_s)
        if now_s > self._stalled_s:
            self._handshake = None
        if now_s < self._repeat_s or self.refusal:
            return
        if not self._handshake and self.is_quiet(now_s):
            self._handshake, self._stalled_s = self._key.handshake(dialling=True), math.inf
        if self._handshake and not self._handshake.failed:
            self._repeat_s = now_s + KEEPALIVE_S
            self._transmit(self._handshake.flight, self._dialled)
