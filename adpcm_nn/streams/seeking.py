"""Reads a `.adnn` file for a scanner, leaping over the frames that nobody wants.

A frame is found by bisection, since each has its number. But numbers start again in each stream,
and the frames of two joined streams look alike, so a leap must not cross a header. A file that
closes with its own size has just one. In any other, the bytes leapt over are searched for one.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from adpcm_nn.codecs.bitstream.fields import FieldReader, NeedMore
from adpcm_nn.codecs.container.frames import SHORTEST_FRAME, SYNC, Frame, read_frame
from adpcm_nn.codecs.container.header import LONGEST_HEADER, MAGIC, Header, read_header
from adpcm_nn.errors import FormatError
from adpcm_nn.streams.scanner import Scanner

PIECE_BYTES = 1 << 20
# A leap is worth making over this many bytes. It lands this long before what is wanted, which
# leaves time for resampling to settle.
SHORTEST_LEAP, RUN_UP_S = 1 << 14, 1
_MOST_FALSE_FRAMES = 16
_SEARCHED_BYTES = 1 << 17  # They stay in the cache.


def _read_at(file: IO[bytes], place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def _is_one_stream(file: IO[bytes], start: int, end: int) -> bool:
    first = max(end - LONGEST_HEADER, start)
    tail = _read_at(file, first, end - first)
    with contextlib.suppress(FormatError, NeedMore):
        if (place := tail.rfind(MAGIC)) >= 0:
            return read_header(FieldReader(tail, place)).size_before == first + place - start
    return False


def _next_header(file: IO[bytes], header: Header, start: int, end: int) -> int:
    """Where one may be, or else `end`. One like this is found even if its magic is damaged."""
    marks = (MAGIC, header.as_read[4:8])
    for first in range(start, end, _SEARCHED_BYTES):
        data = _read_at(file, first, min(_SEARCHED_BYTES, end - first) + 8)
        # Comparing whole words is ten times as fast as `find`.
        shifts = (np.frombuffer(data, "u4", (len(data) - n) // 4, n) for n in range(4))
        if any((words == np.frombuffer(m, "u4")).any() for words in shifts for m in marks):
            return first + min(data.find(mark) for mark in marks if mark in data)
    return end


def _frame_after(file: IO[bytes], header: Header, place: int) -> tuple[int, int] | None:
    """The place and the number of the first sound frame from there on, if one is near."""
    for count in (SHORTEST_LEAP, 8 * SHORTEST_LEAP, PIECE_BYTES):
        data = _read_at(file, place, count)
        for _, sync in zip(range(_MOST_FALSE_FRAMES), re.finditer(SYNC, data), strict=False):
            with contextlib.suppress(FormatError, NeedMore):
                frame = read_frame(header, FieldReader(data, sync.start()))
                return (place + sync.start(), frame.number) if isinstance(frame, Frame) else None
    return None


def _bisect(
    file: IO[bytes], header: Header, low: tuple[int, int], end: int, latest: int
) -> tuple[int, int]:
    """From one frame's place and number to those of another before `end`, up to number `latest`."""
    while end - low[0] > SHORTEST_LEAP:
        middle = (low[0] + end) // 2
        place, number = _frame_after(file, header, middle) or (end, 0)
        most = min(latest, low[1] + (place - low[0]) // SHORTEST_FRAME)
        if place < end and low[1] < number <= most:
            low = place, number
        else:
            end = middle
    return low


def _leap(file: IO[bytes], scanner: Scanner, start: int, skip_s: float) -> None:
    """Move the file and the scanner on, within the scanner's stream. The file began at `start`."""
    assert scanner.stream is not None
    header, place = scanner.stream, file.tell()
    wanted = (min(skip_s, 1e12) - scanner.stream_start_s - RUN_UP_S) * header.coded_rate
    number = max(int(wanted), 0) // header.frame_samples
    here, end = (place, scanner.next_frame), file.seek(0, os.SEEK_END)
    latest = header.key_before(number) if skip_s < 1e12 else number
    landing = _bisect(file, header, here, end, latest) if latest > here[1] else here
    if landing != here and not _is_one_stream(file, start, end):
        end = _next_header(file, header, place - scanner.unscanned, landing[0])
        landing = landing if end == landing[0] else _bisect(file, header, here, end, latest)
    file.seek(landing[0])
    if landing != here:
        scanner.resume(landing[1], landing[0] - place)


def pieces(
    file: IO[bytes], scanner: Scanner, skip_s: float, piece_bytes: int = PIECE_BYTES
) -> Iterator[bytes]:
    """The file's bytes from where it stands, less some that are not needed from `skip_s` on.

    Each piece must go through the scanner before the next is asked for.
    """
    leaps = skip_s > RUN_UP_S and hasattr(file, "seekable") and file.seekable()
    start, leapt_in = file.tell() if leaps else 0, 0
    while piece := file.read(SHORTEST_LEAP if leaps and not leapt_in else piece_bytes):
        yield piece
        if leaps and scanner.streams > leapt_in and not scanner.ended:
            leapt_in = scanner.streams
            _leap(file, scanner, start, skip_s)
