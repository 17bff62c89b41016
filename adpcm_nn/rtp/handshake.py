"""A call's key, and the three messages that turn it into SRTP keys which were never used before.

    dialler  -> listener   HELLO      its own nonce
    listener -> dialler    CHALLENGE  that, and the listener's nonce
    dialler  -> listener   CONFIRM    both

A nonce is a number that is used once. Each message is signed with the key.
"""

import hmac
import secrets
import struct
from typing import NamedTuple

from adpcm_nn.errors import OptionError
from adpcm_nn.rtp.srtp import MASTER_BYTES, SrtpSession

KEY_BYTES = NONCE_BYTES = TAG_BYTES = 16
SETTINGS_BYTES = 8
#: The first byte, by which none of them looks like RTP.
HELLO, CHALLENGE, CONFIRM = 0xF1, 0xF2, 0xF3

# All are of one size, so that no reply is larger than what asked for it.
_MESSAGE = struct.Struct(f"B{NONCE_BYTES}s{NONCE_BYTES}s{SETTINGS_BYTES}s")


class Message(NamedTuple):
    kind: int
    dialler_nonce: bytes
    listener_nonce: bytes
    #: A digest of the codec settings that the ends must share.
    settings: bytes


def new_nonce() -> bytes:
    return secrets.token_bytes(NONCE_BYTES)


class CallKey:
    """The secret that the two ends share. With no `text` it is a new one."""

    def __init__(self, text: str | None = None) -> None:
        self.text = secrets.token_hex(KEY_BYTES) if text is None else text.strip()
        try:
            self._secret = bytes.fromhex(self.text)
        except ValueError:
            self._secret = b""
        if len(self._secret) != KEY_BYTES:
            raise OptionError(
                f"a call's key is {2 * KEY_BYTES} hex digits, as the listener prints it"
            )

    def _derive(self, purpose: str, data: bytes, size: int) -> bytes:
        return hmac.digest(self._secret, f"adpcm-nn {purpose}\0".encode() + data, "sha256")[:size]

    def settings_digest(self, settings: bytes) -> bytes:
        return self._derive("settings", settings, SETTINGS_BYTES)

    def sign(self, message: Message) -> bytes:
        body = _MESSAGE.pack(*message)
        return body + self._derive("handshake", body, TAG_BYTES)

    def verify(self, datagram: bytes) -> Message | None:
        """The message, if this is one that was signed with the key."""
        if len(datagram) != _MESSAGE.size + TAG_BYTES:
            return None
        message = Message(*_MESSAGE.unpack_from(datagram))
        return message if hmac.compare_digest(self.sign(message), datagram) else None

    def session(self, message: Message, dialling: bool) -> SrtpSession:
        """One end's session, with a key for each direction that depends on both nonces."""
        nonces = message.dialler_nonce + message.listener_nonce
        dialler = self._derive("dialler", nonces, MASTER_BYTES)
        listener = self._derive("listener", nonces, MASTER_BYTES)
        return SrtpSession(dialler, listener) if dialling else SrtpSession(listener, dialler)
