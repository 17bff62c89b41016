"""The RTP header (RFC 3550, section 5.1)."""

import struct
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
