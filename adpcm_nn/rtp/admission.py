"""Decides whose audio is played and where ours is sent. Datagrams in and out, with no socket.

Times are in seconds, on any steady clock.
"""

import hmac
import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from adpcm_nn.rtp import rtp_packet
from adpcm_nn.rtp.addresses import Address
from adpcm_nn.rtp.handshake import (
    CHALLENGE,
    CONFIRM,
    HELLO,
    NONCE_BYTES,
    CallKey,
    Message,
    new_nonce,
)
from adpcm_nn.rtp.srtp import SrtpSession

Transmit = Callable[[bytes, Address], None]

#: Each end of a session sends something this often, even in a pause.
KEEPALIVE_S = 0.25
#: A peer that has been quiet this long may be replaced, as by itself after a restart.
QUIET_S = 1.0
#: After this long it is taken to be gone, and no more audio is sent to its address.
GONE_S = 5.0


class Gate(ABC):
    def __init__(self, transmit: Transmit, peer: Address | None) -> None:
        self._transmit = transmit
        self.peer = peer
        #: When the peer was last heard.
        self.heard_s = -math.inf
        #: Whether there has ever been someone to send audio to.
        self.answered = False
        #: Why the call cannot go on, if it cannot.
        self.refusal: str | None = None
        #: The payload type that is arriving, while none of ours has.
        self.other_type: int | None = None

    def is_quiet(self, now_s: float) -> bool:
        return now_s - self.heard_s > QUIET_S

    @abstractmethod
    def admit(self, datagram: bytes, source: Address, now_s: float) -> bytes | None:
        """Take what the network brought, and return the RTP in it, if that may be played."""

    @abstractmethod
    def send(self, datagram: bytes, now_s: float) -> None:
        """Send our RTP to the peer, if there is one."""

    @abstractmethod
    def tick(self, now_s: float) -> None:
        """To be called at least ten times a second."""


class PlainGate(Gate):
    """Plain RTP with a given peer, or else with whoever sends audio first.

    A given peer may send from any port of its host, as FFmpeg does.
    """

    def __init__(self, transmit: Transmit, peer: Address | None, payload_type: int) -> None:
        super().__init__(transmit, peer)
        self._payload_type = payload_type
        self._fixed = self.answered = peer is not None
        self._latest_stream: tuple[Address, int, int] | None = None

    def admit(self, datagram: bytes, source: Address, now_s: float) -> bytes | None:
        packet = rtp_packet.parse(datagram)
        if not packet:
            return None
        from_peer = self.peer and (
            source[0] == self.peer[0] if self._fixed else source == self.peer
        )
        if not from_peer and (self._fixed or not self.is_quiet(now_s)):
            return None
        # It takes two packets of a stream, so that a stray does not get the microphone's sound.
        stream = (source, packet.ssrc, packet.payload_type)
        repeated, self._latest_stream = stream == self._latest_stream, stream
        if packet.payload_type != self._payload_type:
            if repeated and self.heard_s == -math.inf:
                self.other_type = packet.payload_type
            return datagram if from_peer else None
        if from_peer or repeated:
            self.peer = self.peer if self._fixed else source
            self.heard_s, self.answered, self.other_type = now_s, True, None
        return datagram

    def send(self, datagram: bytes, now_s: float) -> None:
        if self.peer and (self._fixed or now_s - self.heard_s < GONE_S):
            self._transmit(datagram, self.peer)

    def tick(self, now_s: float) -> None:
        pass


class _SecureGate(Gate):
    """A session belongs to the address that made it. Only a new handshake moves the audio."""

    def __init__(
        self, transmit: Transmit, peer: Address | None, key: CallKey, settings: bytes
    ) -> None:
        super().__init__(transmit, peer)
        self._key, self._settings = key, key.settings_digest(settings)
        self._session: SrtpSession | None = None
        self._kept_alive_s = -math.inf

    @abstractmethod
    def _answer(self, message: Message, source: Address, now_s: float) -> None:
        """Act on a message that was signed with the key, though perhaps long ago."""

    def _may_come_from(self, source: Address) -> bool:
        return source == self.peer

    def _keep_alive(self, now_s: float) -> None:
        if self._session and self.peer and now_s - self.heard_s < GONE_S:
            self._transmit(self._session.keepalive(), self.peer)

    def _begin(self, session: SrtpSession, now_s: float) -> None:
        self._session, self.heard_s, self.answered = session, now_s, True

    def admit(self, datagram: bytes, source: Address, now_s: float) -> bytes | None:
        if message := self._key.verify(datagram):
            self._answer(message, source, now_s)
            return None
        if not self._session or not self._may_come_from(source):
            return None
        rtp = self._session.unprotect(datagram)
        if rtp is not None:
            self.heard_s = now_s
        return rtp

    def send(self, datagram: bytes, now_s: float) -> None:
        if self._session and self.peer and now_s - self.heard_s < GONE_S:
            self._transmit(self._session.protect(datagram), self.peer)

    def tick(self, now_s: float) -> None:
        if now_s - self._kept_alive_s >= KEEPALIVE_S:
            self._kept_alive_s = now_s
            self._keep_alive(now_s)


class Listener(_SecureGate):
    """Says nothing to those who lack the key, and keeps no state for those who replay a hello."""

    def __init__(self, transmit: Transmit, key: CallKey, settings: bytes) -> None:
        super().__init__(transmit, None, key, settings)
        # Changed with each session, after which no earlier confirmation fits.
        self._nonce_secret = new_nonce()

    def _answer(self, message: Message, source: Address, now_s: float) -> None:
        if not (self.is_quiet(now_s) or source == self.peer):
            return
        asker = message.dialler_nonce + repr(source).encode()
        nonce = hmac.digest(self._nonce_secret, asker, "sha256")[:NONCE_BYTES]
        if message.kind == HELLO:
            challenge = Message(CHALLENGE, message.dialler_nonce, nonce, self._settings)
            self._transmit(self._key.sign(challenge), source)
        elif message.kind == CONFIRM and message.listener_nonce == nonce:
            self._nonce_secret, self.peer = new_nonce(), source
            self._begin(self._key.session(message, dialling=False), now_s)


class Dialler(_SecureGate):
    """Says hello until it is answered, and again whenever the listener goes quiet."""

    def __init__(self, transmit: Transmit, peer: Address, key: CallKey, settings: bytes) -> None:
        super().__init__(transmit, peer, key, settings)
        self._dialled = peer
        self._nonce = new_nonce()
        self._confirmation = b""
        self._begun_s = -math.inf

    def _answer(self, message: Message, source: Address, now_s: float) -> None:
        if message.kind != CHALLENGE or message.dialler_nonce != self._nonce:
            return
        if message.settings != self._settings:
            self.refusal = "the listener has other codec settings; use the command that it printed"
            return
        self._nonce, self._begun_s = new_nonce(), now_s
        self._confirmation = self._key.sign(message._replace(kind=CONFIRM))
        self._transmit(self._confirmation, self._dialled)
        self._begin(self._key.session(message, dialling=True), now_s)

    def _keep_alive(self, now_s: float) -> None:
        super()._keep_alive(now_s)
        if self.is_quiet(now_s):
            hello = Message(HELLO, self._nonce, bytes(NONCE_BYTES), self._settings)
            self._transmit(self._key.sign(hello), self._dialled)
        elif self.heard_s == self._begun_s:  # Nothing since the challenge.
            self._transmit(self._confirmation, self._dialled)

    def _may_come_from(self, source: Address) -> bool:
        return True  # A machine with several addresses may answer from another than was dialled.
