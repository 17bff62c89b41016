"""One SRTP session (RFC 3711) between two ends, through libsrtp."""

import secrets
import struct
from typing import Any

from adpcm_nn.errors import CodecError
from adpcm_nn.rtp import rtp_packet
from adpcm_nn.rtp.rtp_packet import RTCP_TYPES, SEQUENCE_NUMBERS

#: AES_CM_128_HMAC_SHA1_80 takes a master key of 16 bytes and a salt of 14.
MASTER_BYTES = 30
#: pylibsrtp takes up to 1344. Our own payloads keep within this unless their average is above it.
LARGEST_PAYLOAD_BYTES = 1200
REPLAY_WINDOW = 1024

_RECEIVER_REPORT, _SOURCE_DESCRIPTION, _CNAME = 201, 202, 1


def libsrtp() -> Any:
    try:
        import pylibsrtp
    except ImportError:
        raise CodecError(
            "an encrypted call needs pylibsrtp: pip install 'adpcm-nn[srtp]'"
        ) from None
    return pylibsrtp


class SrtpSession:
    """The keys must be new: two sessions with one key could encrypt with one keystream."""

    def __init__(self, sending_key: bytes, receiving_key: bytes) -> None:
        library = libsrtp()
        outbound = library.Policy(sending_key, library.Policy.SSRC_ANY_OUTBOUND)
        inbound = library.Policy(receiving_key, library.Policy.SSRC_ANY_INBOUND)
        inbound.window_size = REPLAY_WINDOW
        self._outbound, self._inbound = library.Session(outbound), library.Session(inbound)
        self._refusals = (library.Error, ValueError)
        self._ssrc = secrets.randbits(32)
        self._cname = secrets.token_hex(8).encode()
        # The receiver takes it that the numbers have not wrapped before the first that it sees
        # (section 3.3.1), so each session numbers its packets afresh, far from the wrap.
        self._sequence = secrets.randbelow(SEQUENCE_NUMBERS // 2)

    def protect(self, datagram: bytes) -> bytes:
        packet = rtp_packet.parse(datagram)
        assert packet
        self._sequence += 1
        renumbered = packet._replace(sequence=self._sequence, ssrc=self._ssrc)
        return bytes(self._outbound.protect(renumbered.pack()))

    def keepalive(self) -> bytes:
        """The least RTCP packet there is: an empty report and a name (RFC 3550, section 6.1)."""
        report = struct.pack("!BBHI", 0x80, _RECEIVER_REPORT, 1, self._ssrc)
        name = struct.pack(
            "!BBHIBB16sxx", 0x81, _SOURCE_DESCRIPTION, 6, self._ssrc, _CNAME, 16, self._cname
        )
        return bytes(self._outbound.protect_rtcp(report + name))

    def unprotect(self, datagram: bytes) -> bytes | None:
        """The RTP packet, b"" for RTCP, and None for anything forged, damaged or seen before."""
        try:
            if len(datagram) > 1 and datagram[1] & 0x7F in RTCP_TYPES:
                self._inbound.unprotect_rtcp(datagram)
                return b""
            return bytes(self._inbound.unprotect(datagram))
        except self._refusals:
            return None
