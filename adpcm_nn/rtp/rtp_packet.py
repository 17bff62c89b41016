"""RTP's header, and the RTCP that one end of a call sends (RFC 3550, sections 5.1 and 6)."""

import math
import secrets
import struct
import time
from collections.abc import Container
from typing import NamedTuple

from adpcm_nn.packets.timeline import NUMBERS, TIMESTAMPS

#: RTCP may share the port, where it looks like RTP of these types (RFC 5761, section 4).
RTCP_TYPES = range(64, 96)

_HEADER = struct.Struct("!BBHII")
HEADER_BYTES = _HEADER.size
_VERSION_2, _VERSION_BITS = 0x80, 0xC0
_PADDED, _EXTENDED, _CSRC_COUNT = 0x20, 0x10, 0x0F
_MARKER = 0x80
SENDER_REPORT, RECEIVER_REPORT, SOURCE_DESCRIPTION, GOODBYE = range(200, 204)
CNAME = 1
#: The seconds from 1900, where NTP's clock starts, to 1970.
NTP_OFFSET_S = 2_208_988_800


class RtpPacket(NamedTuple):
    marker: bool
    payload_type: int
    sequence: int
    timestamp: int
    #: The number by which a sender names its stream.
    ssrc: int
    payload: bytes

    def pack(self) -> bytes:
        kind = _MARKER * self.marker | self.payload_type
        sequence, timestamp = self.sequence % NUMBERS, self.timestamp % TIMESTAMPS
        return _HEADER.pack(_VERSION_2, kind, sequence, timestamp, self.ssrc) + self.payload


def parse(datagram: bytes, rtcp_types: Container[int] = RTCP_TYPES) -> RtpPacket | None:
    """The packet, less any CSRC list, extension and padding. None for RTCP and for garbage."""
    if len(datagram) < HEADER_BYTES:
        return None
    flags, kind, sequence, timestamp, ssrc = _HEADER.unpack_from(datagram)
    payload_type = kind & ~_MARKER
    if flags & _VERSION_BITS != _VERSION_2 or payload_type in rtcp_types:
        return None
    start = HEADER_BYTES + 4 * (flags & _CSRC_COUNT)
    if flags & _EXTENDED:  # Two bytes of name, two that count 32-bit words, and those words.
        start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4])
    end = len(datagram)
    if flags & _PADDED:  # The last byte counts the padding, itself included.
        end = end - datagram[-1] if datagram[-1] else 0
    if start > end:
        return None
    return RtpPacket(kind >= _MARKER, payload_type, sequence, timestamp, ssrc, datagram[start:end])


def is_rtcp(datagram: bytes) -> bool:
    return len(datagram) >= 8 and datagram[0] >> 6 == 2 and datagram[1] - 128 in RTCP_TYPES


def author(report: bytes) -> int:
    """The SSRC of whoever sent it."""
    return int.from_bytes(report[4:8])


def says_goodbye(compound: bytes) -> bool:
    start = 0
    while start + 4 <= len(compound) and compound[start + 1] != GOODBYE:
        start += 4 + 4 * int.from_bytes(compound[start + 2 : start + 4])
    return start + 4 <= len(compound)


class Reporter:
    """Counts the RTP that leaves, and reports on it. Times are in seconds, on any steady clock."""

    def __init__(self, ssrc: int, samplerate: int) -> None:
        self._ssrc, self._samplerate = ssrc, samplerate
        self._cname = secrets.token_hex(8).encode()
        self._packets = self._octets = self._timestamp = 0
        self._sent_s = -math.inf
        # The packets that had been sent by each of the last two reports.
        self._reported = 0, 0

    def count(self, datagram: bytes, now_s: float) -> None:
        self._packets += 1
        self._octets += len(datagram) - HEADER_BYTES
        self._timestamp, self._sent_s = int.from_bytes(datagram[4:8]), now_s

    def _packet(self, kind: int, count: int, body: bytes = b"") -> bytes:
        return struct.pack("!BBHI", 0x80 | count, kind, 1 + len(body) // 4, self._ssrc) + body

    def report(self, now_s: float, leaving: bool = False) -> bytes:
        """A sender report if audio has left since the report before last (section 6.4)."""
        report = self._packet(RECEIVER_REPORT, 0)
        if self._packets > self._reported[0]:
            ntp = int((time.time() + NTP_OFFSET_S) * 2**32) % 2**64
            timestamp = self._timestamp + round((now_s - self._sent_s) * self._samplerate)
            counts = (each % 2**32 for each in (timestamp, self._packets, self._octets))
            report = self._packet(SENDER_REPORT, 0, struct.pack("!QIII", ntp, *counts))
        self._reported = self._reported[1], self._packets
        name = self._packet(SOURCE_DESCRIPTION, 1, struct.pack("BB16sxx", CNAME, 16, self._cname))
        return report + name + leaving * self._packet(GOODBYE, 1)
