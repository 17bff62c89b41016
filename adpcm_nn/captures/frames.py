"""The frames in a pcap or pcapng file, read from a pipe or a file as they come.

dpkt's own readers take every interface of a pcapng file to be like the first, and do not
notice a file that is cut short, so only its header classes are used here.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import dpkt
from dpkt import pcap, pcapng

from adpcm_nn.errors import DamageError, FormatError

#: Wireshark takes a longer block for damage too.
LARGEST_BLOCK = 16 << 20
_SECTION = struct.pack("I", pcapng.PCAPNG_BT_SHB)
_NANOSECOND_MAGICS = (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO)
_LITTLE_ENDIAN_MAGICS = (pcap.PMUDPCT_MAGIC, pcap.PMUDPCT_MAGIC_NANO, pcap.PACPDOM_MAGIC)

#: Seconds since 1970, the link type, and the bytes that were captured.
Frame = tuple[float, int, bytes]


class _Reader:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._held, self._place = iter(chunks), b"", 0

    def has(self, count: int) -> bool:
        if self._place + count > len(self._held):
            pieces = [self._held[self._place :]]
            missing = count - len(pieces[0])
            while missing > 0 and (chunk := next(self._chunks, None)) is not None:
                pieces.append(chunk)
                missing -= len(chunk)
            self._held, self._place = b"".join(pieces), 0
        return self._place + count <= len(self._held)

    def peek(self, count: int) -> bytes:
        if not 0 <= count <= LARGEST_BLOCK:
            raise DamageError("the capture is damaged, and was read only that far")
        if not self.has(count):
            raise DamageError("the capture is cut short in the middle of a packet")
        return self._held[self._place : self._place + count]

    def take(self, count: int) -> bytes:
        data = self.peek(count)
        self._place += count
        return data


def _pcap_frames(reader: _Reader) -> Iterator[Frame]:
    head = reader.take(pcap.FileHdr.__hdr_len__)
    magic = pcap.FileHdr(head).magic
    if magic not in pcap.MAGIC_TO_PKT_HDR:
        raise FormatError("this is not a pcap or pcapng capture")
    little = magic in _LITTLE_ENDIAN_MAGICS
    # The link type's high half says whether frames end with a checksum.
    link = (pcap.LEFileHdr if little else pcap.FileHdr)(head).linktype & 0xFFFF
    tick_s = 1e-9 if magic in _NANOSECOND_MAGICS else 1e-6
    record = struct.Struct(pcap.MAGIC_TO_PKT_HDR[magic].__hdr_fmt__)
    while reader.has(1):
        seconds, ticks, size, *_ = record.unpack(reader.take(record.size))
        yield seconds + ticks * tick_s, link, reader.take(size)


class _Interface(NamedTuple):
    link: int
    tick_s: float
    offset_s: int


def _interface(block: bytes, order: str) -> _Interface:
    kind = pcapng.InterfaceDescriptionBlockLE if order == "<" else pcapng.InterfaceDescriptionBlock
    described = kind(block)
    options = {option.code: option.data for option in described.opts}
    (resolution,) = struct.unpack("B", options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\6"))
    (offset_s,) = struct.unpack(f"{order}q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    base = 2 if resolution & 0x80 else 10
    return _Interface(described.linktype, base ** -(resolution & 0x7F), offset_s)


def _pcapng_frames(reader: _Reader) -> Iterator[Frame]:
    order, interfaces, time_s = "<", list[_Interface](), 0.0
    while reader.has(1):
        head = reader.peek(12)
        if head.startswith(_SECTION):  # As after `cat a.pcapng b.pcapng`.
            order = ">" if int.from_bytes(head[8:]) == pcapng.BYTE_ORDER_MAGIC else "<"
            interfaces = []
        kind, size = struct.unpack_from(f"{order}II", head)
        block = reader.take(size if size >= len(head) else -1)
        if kind == pcapng.PCAPNG_BT_IDB:
            interfaces.append(_interface(block, order))
        elif kind in (pcapng.PCAPNG_BT_EPB, pcapng.PCAPNG_BT_PB):
            fields = "IIII" if kind == pcapng.PCAPNG_BT_EPB else "HxxIII"
            number, high, low, captured = struct.unpack_from(order + fields, block, 8)
            link, tick_s, offset_s = interfaces[number]
            time_s = offset_s + (high << 32 | low) * tick_s
            yield time_s, link, block[28 : 28 + captured]
        elif kind == pcapng.PCAPNG_BT_SPB:  # It has no time of its own.
            yield time_s, interfaces[0].link, block[12:-4]


def frames(chunks: Iterable[bytes]) -> Iterator[Frame]:
    """Raises DamageError after the last good frame of a file that is cut short or damaged."""
    reader = _Reader(chunks)
    try:
        yield from (_pcapng_frames if reader.peek(4) == _SECTION else _pcap_frames)(reader)
    except dpkt.Error, struct.error, IndexError, UnicodeError:
        raise DamageError("the capture is damaged, and was read only that far") from None
