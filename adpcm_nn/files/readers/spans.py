"""Where a container's audio lies: what its header says, and what the file bears out."""

import itertools
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

from adpcm_nn.errors import FormatError
from adpcm_nn.files import known_formats, riff
from adpcm_nn.files.source import LONGEST_HEADER, Source, spooled

#: What writers put for the size when they stream, often less a header or part of a sample: SoX's
#: AIFF, then the many values near 2^31, 2^32 and 2^63.
_PLACEHOLDERS = (
    range(0x7EFF0000, 0x7F010000),
    range(0x7FFE0000, 0x80010000),
    range(0xFFFE0000, 1 << 32),
    range(1 << 62, 1 << 64),
)
_MOST_CHUNKS = 10_000
_AUDIO_CHUNKS = (b"data", b"SSND", b"BODY")
_USUAL_CHUNKS = (*_AUDIO_CHUNKS, b"fmt ", b"fact", b"LIST")


class Chunking(NamedTuple):
    """How a family of formats lays out its chunks."""

    first: int
    #: For `struct`: a chunk's name and size.
    header: str
    #: What the size counts besides the body.
    bias: int
    alignment: int

    @property
    def header_bytes(self) -> int:
        return struct.calcsize(self.header)


_CHUNKINGS = {
    b"RIFF": Chunking(12, "<4sI", 0, 2),
    b"RF64": Chunking(12, "<4sI", 0, 2),
    b"BW64": Chunking(12, "<4sI", 0, 2),
    b"RIFX": Chunking(12, ">4sI", 0, 2),
    b"FORM": Chunking(12, ">4sI", 0, 2),
    b"riff": Chunking(40, "<4s12xQ", 24, 8),
    b"caff": Chunking(8, ">4sQ", 0, 1),
}


class ChunkPlace(NamedTuple):
    name: bytes
    offset: int
    size: int


@dataclass(frozen=True)
class Span:
    offset: int
    #: None if the writer did not know it.
    size: int | None
    #: Where the header keeps the size, as what for `struct`, and what it adds to it.
    size_field: tuple[int, str, int] | None = None
    chunking: Chunking | None = None
    #: Where the header says that the whole file ends.
    file_end: int = 0
    #: The chunks around the audio.
    places: tuple[ChunkPlace, ...] = ()
    #: Whether a library that believed the header would go wrong.
    mended: bool = False

    @property
    def byte_order(self) -> str:
        return self.size_field[1][0] if self.size_field else "<"

    def body(self, source: Source, name: bytes) -> bytes:
        """The bodies of the small chunks of that name."""
        places = [each for each in self.places if each.name == name and each.size < 1 << 16]
        return b"".join(source.read_at(each.offset, each.size) for each in places[:16])

    def header_for(self, source: Source, size: int) -> bytes:
        """A header for `size` bytes of the audio. A WAV's has no chunk to trip a library."""
        if is_wave(source):
            order, fields = self.byte_order, self.body(source, b"fmt ")
            fields += bytes(len(fields) % 2)
            size = min(size, riff.UNKNOWN_SIZE - 20 - len(fields))
            magic, layout = b"RIFF" if order == "<" else b"RIFX", f"{order}4sI8sI{len(fields)}s4sI"
            whole = 20 + len(fields) + size
            return struct.pack(
                layout, magic, whole, b"WAVEfmt ", len(fields), fields, b"data", size
            )
        header = bytearray(source.head(self.offset))
        if self.size_field:
            place, kind, bias = self.size_field
            largest = (1 << 8 * struct.calcsize(kind)) - 1
            struct.pack_into(kind, header, place, min(size + bias, largest))
        return bytes(header)


def is_wave(source: Source) -> bool:
    return source.read_at(8, 4) == b"WAVE"


def _next_chunk(source: Source, chunking: Chunking, offset: int, size: int) -> int:
    """Some writers leave out the padding after a chunk, and others fill it with anything."""
    padded = offset + size + -size % chunking.alignment
    unpadded = padded > offset + size and source.read_at(offset + size, 4) in _USUAL_CHUNKS
    return offset + size if unpadded else padded


def _walk(source: Source, chunking: Chunking, position: int) -> Iterator[ChunkPlace]:
    """The chunks from `position` on. Their sizes are not checked."""
    for _ in range(_MOST_CHUNKS):
        header = source.read_at(position, chunking.header_bytes)
        if len(header) < chunking.header_bytes:
            return
        name, size = struct.unpack(chunking.header, header)
        chunk = ChunkPlace(name, position + len(header), max(size - chunking.bias, 0))
        yield chunk
        position = _next_chunk(source, chunking, chunk.offset, chunk.size)


def _chunked_span(source: Source, chunking: Chunking) -> Span | None:
    magic, order, places = source.head(4), chunking.header[0], list[ChunkPlace]()
    kind, ds64 = order + chunking.header[-1], None
    for chunk in _walk(source, chunking, chunking.first):
        if chunk.name in _AUDIO_CHUNKS:
            break
        places.append(chunk)
        ds64 = chunk if chunk.name == b"ds64" and chunk.size >= 16 else ds64
    else:
        return None
    lead = 4 if magic == b"caff" else 0  # A count of edits.
    if chunk.name == b"SSND":
        lead = 8 + int.from_bytes(source.read_at(chunk.offset, 4), "big")
    size, size_field = (
        chunk.size,
        (chunk.offset - struct.calcsize(kind), kind, chunking.bias + lead),
    )
    file_end = 8 + struct.unpack(order + "I", source.read_at(4, 4))[0] if kind[1] == "I" else 0
    if ds64 and magic in (b"RF64", b"BW64"):
        whole, size = struct.unpack("<QQ", source.read_at(ds64.offset, 16))
        size_field, file_end = (ds64.offset + 8, "<Q", 0), 8 + whole
    offset, size = chunk.offset + lead, max(size - lead, 0)
    return Span(offset, size, size_field, chunking, file_end, tuple(places))


def _au_span(source: Source) -> Span:
    head = source.head(24)
    if len(head) < 24:
        raise FormatError("the AU header is cut short")
    order = ">" if head.startswith(b".") else "<"
    offset, size = struct.unpack_from(order + "II", head, 4)
    if not (24 <= offset < LONGEST_HEADER and source.read_at(offset - 1, 1)):
        raise FormatError(f"the AU header is damaged: it puts the data at byte {offset}")
    return Span(offset, size, (8, order + "I", 0))


def _sphere_span(source: Source) -> Span | None:
    head = source.head(1024)
    names = (rb"sample_count -i", rb"channel_count -i", rb"sample_n_bytes -\w+")
    found = [re.search(name + rb" (\d{1,15})", head) for name in names]
    length = re.match(rb"NIST_1A\n *(\d{1,6})\n", head)
    numbers = [int(match[1]) for match in found if match]
    if not length or len(numbers) < 3 or b"embedded" in head:  # That means compressed.
        return None
    return Span(int(length[1]), numbers[0] * numbers[1] * numbers[2])


def stated_span(source: Source) -> Span | None:
    """None for a format that states no size, or a header that does not reach its audio."""
    magic = source.head(4)
    if magic in _CHUNKINGS:
        span = _chunked_span(source, _CHUNKINGS[magic])
    elif magic in (b".snd", b"dns."):
        span = _au_span(source)
    else:
        span = _sphere_span(source) if magic == b"NIST" else None
    if span is None and is_wave(source):
        raise FormatError("the WAV header is cut short or damaged")
    if span is None or span.size is None or span.offset >= LONGEST_HEADER + (source.size or 0):
        return None
    fits = span.offset + span.size <= (source.size or 0)
    placeholder = not fits and any(span.size in sizes for sizes in _PLACEHOLDERS)
    # A recorder that never came back to its header leaves 0, and no room for chunks after that.
    unfinished = span.size == 0 and not span.offset < span.file_end < riff.UNKNOWN_SIZE
    return replace(span, size=None) if placeholder or unfinished else span


# Fewer stray bytes than this are padding, and less than 10 ms of any audio.
_FEWEST_AUDIO_BYTES = 16
# A header that allows for this little after the audio means it for a chunk, however malformed.
_MOST_STRAY_BYTES = 4096
#: Tags or text that follow a file's chunks are kept as a chunk of this name.
TRAILER = b"tail"
_TAG_START = re.compile(rb"ID3[\2-\4]|APETAGEX")
_TEXT = re.compile(rb"[\t\r\n -~]+\0*")


def _chunks_from(source: Source, span: Span, position: int) -> tuple[list[ChunkPlace], int]:
    """The chunks that start at `position`, and where they end."""
    assert span.chunking and source.size is not None
    places = []
    for chunk in _walk(source, span.chunking, position):
        room = max(source.size, span.file_end if span.file_end < 1 << 31 else 0)
        if not riff.CHUNK_NAME.match(chunk.name) or chunk.offset + chunk.size > room:
            break
        if _starts_recording(source, chunk.offset - span.chunking.header_bytes):
            break
        places.append(chunk)
        position = _next_chunk(source, span.chunking, chunk.offset, chunk.size)
    return places, position


def _starts_recording(source: Source, position: int) -> bool:
    return bool(known_formats.by_signature(source.read_at(position, known_formats.SIGNATURE_BYTES)))


def _is_trailer(source: Source, position: int) -> bool:
    """Whether the rest of the file is padding, tags or text."""
    size, tail = source.make_seekable(), source.read_at(position, 4096)
    return bool(
        size - position < _FEWEST_AUDIO_BYTES
        or _TAG_START.match(tail)
        or (tail.startswith(b"TAG") and size - position == 128)
        # Quiet 8-bit audio is printable too, but has no words in it.
        or (_TEXT.fullmatch(tail) and re.search(rb"[ <=\n]", tail) and size - position < 1 << 16)
        or source.find(rb"[^\0]", position) == size
    )


def real_span(source: Source, span: Span) -> Span:
    """The span that a whole file bears out. Any difference goes in its notes or faults."""
    present = max(source.make_seekable() - span.offset, 0)
    if span.size is None:
        return replace(span, size=present, mended=True)
    if present < span.size:
        source.faults.append(
            f"the file is cut short: it has {present} of its {span.size} bytes of audio"
        )
        return replace(span, size=present, mended=True)
    end = position = span.offset + span.size
    after: list[ChunkPlace] = []
    if span.chunking:  # Some writers leave out the padding after the audio.
        for start in (end + -span.size % span.chunking.alignment, end):
            after, position = _chunks_from(source, span, start)
            if after or _starts_recording(source, position):
                break
    left = span.offset + present - position
    if more := sum(each.size for each in after if each.name in _AUDIO_CHUNKS):
        source.faults.append(f"it has {more} more bytes of audio, which were left unread")
    if _starts_recording(source, position):
        source.faults.append(f"another recording of {left} bytes is joined on, and was left unread")
    elif _is_trailer(source, position):
        if left >= _FEWEST_AUDIO_BYTES and source.find(rb"[^\0]", position) < position + left:
            after.append(ChunkPlace(TRAILER, position, left))
    elif left < _MOST_STRAY_BYTES and (after or (span.size and span.file_end >= end + left)):
        source.notes.append(f"its last {left} bytes are not audio, and were left unread")
    elif after:
        source.faults.append(f"{left} bytes follow its last chunk, and were left unread")
    else:
        source.notes.append(
            f"{left} bytes follow the length that its header states; they were read as audio"
        )
        return replace(span, size=present, mended=True)
    return replace(span, places=(*span.places, *after))


def mended_file(source: Source, span: Span | None) -> IO[bytes]:
    """A file to seek in whose header tells the truth, and that no other chunk can trip."""
    if span and source.size is None:
        span = real_span(source, span)
    source.make_seekable()
    if not (span and (span.mended or is_wave(source))):
        return source.file
    header = span.header_for(source, span.size or 0)
    chunks = itertools.chain([header], source.chunks(span.offset, span.size))
    return source.resources.enter_context(spooled(chunks))


def audio_bytes(source: Source, span: Span) -> Iterator[bytes]:
    """The bytes of a file's real span, or those of a pipe, whose span shows only at its end."""
    piped = source.size is None
    yield from source.chunks(span.offset, span.size)
    if piped and span.size is not None:
        real = real_span(source, span)
        if real.places != span.places:
            source.lost.append("its tags or other chunks came down the pipe after the audio")
        yield from source.chunks(span.offset + span.size, max((real.size or 0) - span.size, 0))
