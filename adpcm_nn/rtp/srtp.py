"""A call's encryption: DTLS-SRTP (RFC 5764), through OpenSSL and libsrtp.

Each end's certificate is derived from the call's key, and an end accepts only the other's. The
SRTP keys come from an ephemeral Diffie-Hellman exchange, so the call's key does not reveal them.
"""

import contextlib
import datetime
import hmac
import secrets
from typing import Any

import pylibsrtp
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL

from adpcm_nn.errors import OptionError
from adpcm_nn.rtp.rtp_packet import is_rtcp

KEY_BYTES = 16
#: pylibsrtp takes up to 1344. Our own payloads keep within this unless their average is above it.
LARGEST_PAYLOAD_BYTES = 1200
REPLAY_WINDOW = 1024
DTLS_1_2 = 0xFEFD
CIPHER, PROFILE = b"ECDHE-ECDSA-AES128-GCM-SHA256", b"SRTP_AES128_CM_SHA1_80"
#: The profile's master key is 16 bytes and a salt of 14.
MASTER_BYTES = 30


class CallKey:
    """The secret that the two ends share. With no `text` it is a new one.

    `settings` are those of the codec, which the ends must share too.
    """

    def __init__(self, text: str | None, settings: bytes) -> None:
        self.text = secrets.token_hex(KEY_BYTES) if text is None else text.strip()
        try:
            self._secret = bytes.fromhex(self.text)
        except ValueError:
            self._secret = b""
        if len(self._secret) != KEY_BYTES:
            raise OptionError(
                f"a call's key is {2 * KEY_BYTES} hex digits, as the listener prints it"
            )
        # A dialler offers both as protocol names (ALPN), and the listener picks the settings if
        # they are its own. The greeting only spares it from answering strangers: it is no proof.
        self.greeting = self._derive(b"greeting")[:16].hex().encode()
        self.settings = self._derive(b"settings " + settings)[:8].hex().encode()
        self._contexts = [
            self._context(b"listener", b"dialler"),
            self._context(b"dialler", b"listener"),
        ]

    def _derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self._secret, b"adpcm-nn " + purpose, "sha256")

    def _identity(self, role: bytes) -> ec.EllipticCurvePrivateKey:
        # 31 bytes are always below the order of the curve.
        return ec.derive_private_key(1 + int.from_bytes(self._derive(role)[:31]), ec.SECP256R1())

    def _context(self, role: bytes, other_role: bytes) -> SSL.Context:
        ours, theirs = self._identity(role), self._identity(other_role).public_key()
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, role.decode())])
        dates = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 1, 1)
        certificate = x509.CertificateBuilder(name, name, ours.public_key(), 1, *dates)
        context = SSL.Context(SSL.DTLS_METHOD)
        context.use_certificate(certificate.sign(ours, hashes.SHA256()))
        context.use_privatekey(ours)
        context.set_verify(
            SSL.VERIFY_PEER | SSL.VERIFY_FAIL_IF_NO_PEER_CERT,
            lambda _, shown, *__: shown.to_cryptography().public_key() == theirs,
        )
        context.set_min_proto_version(DTLS_1_2)
        context.set_max_proto_version(DTLS_1_2)
        context.set_cipher_list(CIPHER)
        context.set_tlsext_use_srtp(PROFILE)
        context.set_options(SSL.OP_NO_QUERY_MTU | SSL.OP_NO_TICKET)
        context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
        context.set_alpn_protos([self.greeting, self.settings])
        context.set_alpn_select_callback(
            lambda _, offered: self.settings if self.settings in offered else self.greeting
        )
        return context

    def handshake(self, dialling: bool) -> Handshake:
        return Handshake(SSL.Connection(self._contexts[dialling]), dialling, self.settings)


class Handshake:
    """One end of one DTLS handshake. Each of its flights fits one datagram.

    The caller repeats a flight that is not answered: OpenSSL's own timer starts at a second and
    doubles, which under loss would keep a call waiting.
    """

    def __init__(self, connection: SSL.Connection, dialling: bool, settings: bytes) -> None:
        self._connection, self._dialling, self._settings = connection, dialling, settings
        #: The latest that this end has to say.
        self.flight = b""
        self.failed = self.done = False
        connection.set_ciphertext_mtu(LARGEST_PAYLOAD_BYTES)
        if dialling:
            connection.set_connect_state()
            self._advance()
        else:
            connection.set_accept_state()

    def _written(self) -> bytes:
        try:
            return self._connection.bio_read(65536)
        except SSL.WantReadError:
            return b""

    def _advance(self) -> None:
        with contextlib.suppress(SSL.WantReadError):
            self._connection.do_handshake()
            self.done = True
        self.flight = self._written() or self.flight

    def take(self, datagram: bytes) -> None:
        if self.done or self.failed:
            return
        try:
            self._connection.DTLSv1_handle_timeout()
            self._written()
            self._connection.bio_write(datagram)
            self._advance()
        except SSL.Error:
            self.failed = True

    def session(self) -> SrtpSession | None:
        """For a handshake that is `done`. None if the other end has other settings."""
        if self._connection.get_alpn_proto_negotiated() != self._settings:
            return None
        # Section 4.2: the client's key, the server's key, and then their salts.
        keys = self._connection.export_keying_material(b"EXTRACTOR-dtls_srtp", 2 * MASTER_BYTES)
        client, server = keys[:16] + keys[32:46], keys[16:32] + keys[46:]
        return SrtpSession(client, server) if self._dialling else SrtpSession(server, client)


class SrtpSession:
    """The keys must be new: two sessions with one key could encrypt with one keystream."""

    def __init__(self, sending_key: bytes, receiving_key: bytes) -> None:
        outbound = pylibsrtp.Policy(sending_key, pylibsrtp.Policy.SSRC_ANY_OUTBOUND)
        inbound = pylibsrtp.Policy(receiving_key, pylibsrtp.Policy.SSRC_ANY_INBOUND)
        inbound.window_size = REPLAY_WINDOW
        self._outbound: Any = pylibsrtp.Session(outbound)
        self._inbound: Any = pylibsrtp.Session(inbound)
        self._flip: int | None = None

    def protect(self, datagram: bytes) -> bytes:
        if is_rtcp(datagram):
            return bytes(self._outbound.protect_rtcp(datagram))
        # A receiver takes it that the numbers have not wrapped before the first that it sees
        # (RFC 3711, section 3.3.1). So they are moved to start in the lower half of their range.
        if self._flip is None:
            self._flip = datagram[2] & 0x80
        renumbered = datagram[:2] + bytes([datagram[2] ^ self._flip]) + datagram[3:]
        return bytes(self._outbound.protect(renumbered))

    def unprotect(self, datagram: bytes) -> bytes | None:
        """None for anything forged, damaged or seen before."""
        unprotect = self._inbound.unprotect_rtcp if is_rtcp(datagram) else self._inbound.unprotect
        try:
            return bytes(unprotect(datagram))
        except pylibsrtp.Error, ValueError:
            return None
