"""The frames and the end record of a `.adnn` stream. docs/format.md gives the layout."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from adpcm_nn.codecs.adpcm.layouts import PLAIN, Layout, read_layout
from adpcm_nn.codecs.bitstream.fields import FieldReader, NeedMore, number, sized
from adpcm_nn.codecs.container.header import Header, checksum
from adpcm_nn.errors import FormatError
from adpcm_nn.pcm import Pcm

SYNC = b"\xad\xf5"
FULL, SHORT, END = range(3)
SHORTEST_FRAME = 10
#: A stream of this many bytes is followed by a statement of its size.
LONG_STREAM = 1 << 20


class Track(NamedTuple):
    """One channel of a frame."""

    #: None unless it is a key frame.
    level: int | None
    layout: Layout
    payload: bytes
    #: The packed levels of the described top.
    top: bytes = b""


class Frame(NamedTuple):
    """`length` samples of each channel, at the coded rate. Only the last frame is short."""

    number: int
    length: int
    audio_check: bytes
    tracks: list[Track]


class End(NamedTuple):
    """The end record. It repeats the length, so that damage to the last frame does not cost it."""

    coded_length: int
    #: At the stream's own sample rate.
    length: int


def audio_check(channels: Iterable[Pcm]) -> bytes:
    """Two bytes that depend on every exact sample, to expose a decoder that has drifted."""
    running = 0
    for samples in channels:
        running = zlib.crc32(samples.astype("<i2", copy=False).data, running)
    return running.to_bytes(4, "little")[:2]


def frame_overhead(header: Header) -> int:
    """The typical bytes in a frame that are not payload."""
    short = header.frame_samples * header.channels < 512  # Then its sizes take one byte each.
    return 9 + (3 - short + 2 * header.has_layouts + bool(header.top)) * header.channels + short


def _sealed(header: Header, record: bytes) -> bytes:
    return SYNC + record + checksum(SYNC + record, header.seed)


def _pack_track(header: Header, track: Track) -> bytes:
    layout = track.layout.pack() if header.has_layouts else b""
    return layout + (sized(track.top) if header.top else b"") + track.payload


def pack_frame(header: Header, frame: Frame) -> bytes:
    short = frame.length < header.frame_samples
    place = number(3 * frame.number + short) + (number(frame.length) if short else b"")
    levels = bytes(track.level for track in frame.tracks if track.level is not None)
    *others, last = (_pack_track(header, track) for track in frame.tracks)
    body = frame.audio_check + levels + b"".join(map(sized, others)) + last
    return _sealed(header, place + sized(body))


def pack_end(header: Header, end: End) -> bytes:
    whole_frames, rest = divmod(end.coded_length, header.frame_samples)
    record = number(3 * whole_frames + END) + number(rest)
    if header.narrowed_rate:
        record += number(header.output_length(end.coded_length) - end.length)
    return _sealed(header, record)


def pack_size(header: Header, size: int) -> bytes:
    """An empty stream that says how large the one before it is.

    It tells a reader who seeks that no other stream is joined on in between.
    """
    empty = replace(header, size_before=size, tag_bytes=0, origin=None, as_read=b"")
    return empty.pack() + pack_end(empty, End(0, 0))


def _read_body(header: Header, frame_number: int, length: int, body: FieldReader) -> Frame:
    check, channels = body.take(2), header.channels
    levels = [*body.take(channels)] if header.is_key(frame_number) else [None] * channels
    tracks = []
    for channel, level in enumerate(levels):
        reader = FieldReader(body.sized() if channel < channels - 1 else body.rest())
        layout = read_layout(reader, channel, length) if header.has_layouts else PLAIN
        top = reader.sized() if header.top else b""
        tracks.append(Track(level, layout, reader.rest(), top))
    return Frame(frame_number, length, check, tracks)


def read_frame(header: Header, reader: FieldReader) -> Frame | End:
    """The frame at the reader's position. Raises FormatError if there is no sound one."""
    start = reader.position
    if reader.take(len(SYNC)) != SYNC:
        raise FormatError("no frame starts here")
    frame_number, kind = divmod(reader.number(), 3)
    length = header.frame_samples if kind == FULL else reader.number(header.frame_samples - 1)
    body, excess = b"", 0
    if kind != END:
        spare = 64 if header.has_layouts or header.top else 16
        body = reader.sized((8 * length + spare) * header.channels)
    elif header.narrowed_rate:
        excess = reader.number(header.output_length(1) + 1)
    if checksum(reader.data[start : reader.position], header.seed) != reader.take(4):
        raise FormatError("a frame fails its checksum")
    if kind == END:
        coded_length = frame_number * header.frame_samples + length
        return End(coded_length, max(header.output_length(coded_length) - excess, 0))
    try:
        return _read_body(header, frame_number, length, FieldReader(body))
    except NeedMore:
        raise FormatError("a frame is too short for its channels") from None
