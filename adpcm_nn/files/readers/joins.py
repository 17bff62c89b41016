"""What FFmpeg passes over in silence: streams joined end to end, and Ogg pages that are lost."""

import struct
import zlib

from adpcm_nn.files.source import Source

MOST_STREAMS = 100_000
# FLAC's magic and first block, and the empty MP3 frame in which an encoder states its padding.
_STARTS = {
    "flac": rb"fLaC[\0\x80]\0\0\x22",
    "mp3": rb"ID3[\2-\4]\0.[\0-\x7f]{4}|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..\0{9,32}(Xing|Info)\0\0\0",
}
_PAGE = struct.Struct("<5sBqIIIB")  # RFC 3533, section 6.
_FIRST, _LAST = 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_MOST_FALSE_PAGES = 10_000


def _after_id3(source: Source, position: int) -> int:
    """A tag's header gives its size in four digits of seven bits."""
    header = source.read_at(position, 10)
    size = 10 + sum(digit << 7 * place for place, digit in enumerate(header[9:5:-1]))
    return position + size * header.startswith(b"ID3")


def _ogg_checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with every bit order mirrored, and no inversion at either end."""
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")


def _ogg_starts(source: Source) -> list[int]:
    """A lost page leaves the same gap in time as a muted talker, so the pages are counted."""
    starts, numbers, size = [0], dict[int, int](), source.make_seekable()
    position = end = lost = false_pages = latest = 0
    while position < size and false_pages < _MOST_FALSE_PAGES and len(starts) < MOST_STREAMS:
        header = source.read_at(position, _PAGE.size + 255).ljust(_PAGE.size, b"\0")
        _, flags, _, serial, number, checksum, segments = _PAGE.unpack_from(header)
        page = source.read_at(position, _PAGE.size + segments + sum(header[27:][:segments]))
        if page[:4] != b"OggS" or _ogg_checksum(page[:22] + bytes(4) + page[26:]) != checksum:
            position, false_pages = source.find(b"OggS\0", position + 1), false_pages + 1
            continue
        if not flags & _FIRST:
            lost += max(number - numbers.get(serial, -1) - 1, 0)
        elif end and not latest & _FIRST:
            lost += end < position and not latest & _LAST
            starts.append(position)
        numbers[serial], latest = number, flags
        position = end = position + len(page)
    if lost:
        source.faults.append(f"it has a hole: {lost} of its pages are damaged or missing")
    if end < size and (not latest & _LAST or source.find(b"OggS\0", end) < size):
        source.faults.append("the file is cut short, or damaged at its end")
    elif not latest & _LAST:  # As live recorders and some messengers leave it.
        source.notes.append("its end is not marked, so it may be cut short; all of it was read")
    return starts


def stream_starts(source: Source, demuxer: str) -> list[int]:
    """Where each stream begins, in a file as `cat` or a restarted recorder leaves it."""
    if demuxer == "ogg":
        return _ogg_starts(source)
    starts, size = [0], source.make_seekable()
    while demuxer in _STARTS and len(starts) < MOST_STREAMS:
        position = starts[-1]
        while position < (position := _after_id3(source, position)):
            pass
        position = source.find(_STARTS[demuxer], position + 1)
        if _after_id3(source, position) + 128 >= size:  # Tags may close a file, too.
            break
        starts.append(position)
    return starts
