"""The frames in a pcap or pcapng file, perhaps in gzip, read from a pipe or a file as they come.

dpkt's own readers take every interface of a pcapng file to be like the first, and do not
notice a file that is cut short, so only its header classes are used here.
"""

import gzip
import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import dpkt
from dpkt import pcap, pcapng

from adpcm_nn.errors import DamageError, FormatError
from adpcm_nn.files.source import ChunkFile

#: Wireshark takes a longer block for damage too.
LARGEST_BLOCK = 16 << 20
_BUFFER_BYTES = 1 << 16
_DAMAGED = "the capture is damaged, and was read only that far"
_SECTION = struct.pack("I", pcapng.PCAPNG_BT_SHB)
_NANOSECOND_MAGICS = (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO)
_LITTLE_ENDIAN_MAGICS = (pcap.PMUDPCT_MAGIC, pcap.PMUDPCT_MAGIC_NANO, pcap.PACPDOM_MAGIC)

#: Seconds since 1970, the link type, the bytes that were captured, and how many there had been.
CapturedFrame = tuple[float, int, bytes, int]
Reader = io.BufferedIOBase


def _take(file: Reader, count: int, start: bytes = b"") -> bytes:
    """`count` bytes, of which `start` has been read."""
    if not len(start) <= count <= LARGEST_BLOCK:
        raise DamageError(_DAMAGED)
    if len(data := start + file.read(count - len(start))) < count:
        raise EOFError
    return data


def _pcap_frames(file: Reader, start: bytes) -> Iterator[CapturedFrame]:
    head = _take(file, pcap.FileHdr.__hdr_len__, start)
    magic = pcap.FileHdr(head).magic
    if magic not in pcap.MAGIC_TO_PKT_HDR:
        raise FormatError("this is not a pcap or pcapng capture")
    little = magic in _LITTLE_ENDIAN_MAGICS
    # The link type's high half says whether frames end with a checksum.
    link = (pcap.LEFileHdr if little else pcap.FileHdr)(head).linktype & 0xFFFF
    tick_s = 1e-9 if magic in _NANOSECOND_MAGICS else 1e-6
    record = struct.Struct(pcap.MAGIC_TO_PKT_HDR[magic].__hdr_fmt__)
    while start := file.read(1):
        seconds, ticks, size, original, *_ = record.unpack(_take(file, record.size, start))
        yield seconds + ticks * tick_s, link, _take(file, size), original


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


def _pcapng_frames(file: Reader, start: bytes) -> Iterator[CapturedFrame]:
    order, interfaces, time_s = "<", list[_Interface](), 0.0
    while start := start or file.read(1):
        head, start = _take(file, 12, start), b""
        if head.startswith(_SECTION):  # As after `cat a.pcapng b.pcapng`.
            order = ">" if int.from_bytes(head[8:]) == pcapng.BYTE_ORDER_MAGIC else "<"
            interfaces = []
        kind, size = struct.unpack_from(f"{order}II", head)
        block = _take(file, size, head)
        if kind == pcapng.PCAPNG_BT_IDB:
            interfaces.append(_interface(block, order))
        elif kind in (pcapng.PCAPNG_BT_EPB, pcapng.PCAPNG_BT_PB):
            fields = "IIIII" if kind == pcapng.PCAPNG_BT_EPB else "HxxIIII"
            number, high, low, captured, original = struct.unpack_from(order + fields, block, 8)
            link, tick_s, offset_s = interfaces[number]
            time_s = offset_s + (high << 32 | low) * tick_s
            yield time_s, link, block[28 : 28 + captured], original
        elif kind == pcapng.PCAPNG_BT_SPB:  # It has no time of its own.
            (original,) = struct.unpack_from(f"{order}I", block, 8)
            yield time_s, interfaces[0].link, block[12:-4], original


def frames(chunks: Iterable[bytes]) -> Iterator[CapturedFrame]:
    """Raises DamageError after the last good frame of a file that is cut short or damaged."""
    raw = io.BufferedReader(ChunkFile(chunks), _BUFFER_BYTES)
    file: Reader = gzip.GzipFile(fileobj=raw) if raw.peek(1).startswith(b"\x1f") else raw
    try:
        start = _take(file, 4)
        yield from (_pcapng_frames if start == _SECTION else _pcap_frames)(file, start)
    except EOFError:
        raise DamageError("the capture is cut short in the middle of a packet") from None
    except dpkt.Error, struct.error, IndexError, UnicodeError, zlib.error, gzip.BadGzipFile:
        raise DamageError(_DAMAGED) from None
