"""How much audio a container really holds, when its header's size is too large or too small."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

from adpcm_nn.files import known_formats
from adpcm_nn.files.readers.spans import ChunkPlace, Span, walk
from adpcm_nn.files.source import Source, spooled

# Fewer stray bytes than this are padding, and less than 10 ms of any audio.
_FEWEST_AUDIO_BYTES = 16
# A header that allows for this little after the audio means it for a chunk, however malformed.
_MOST_STRAY_BYTES = 4096
#: Tags or text that follow a file's chunks are kept as a chunk of this name.
TRAILER = b"tail"
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_TAG_START = re.compile(rb"ID3[\2-\4]|APETAGEX")
_TEXT = re.compile(rb"[\t\r\n -~]+\0*")


def _chunks_from(source: Source, span: Span, position: int) -> tuple[list[ChunkPlace], int]:
    """The chunks that start at `position`, and where they end."""
    assert span.chunking and source.size is not None
    places = []
    for chunk in walk(source, span.chunking, position):
        room = max(source.size, span.file_end if span.file_end < 1 << 31 else 0)
        if not _CHUNK_NAME.match(chunk.name) or chunk.offset + chunk.size > room:
            break
        if _starts_recording(source, chunk.offset - span.chunking.header_bytes):
            break
        places.append(chunk)
        position = chunk.offset + chunk.size + -chunk.size % span.chunking.alignment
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
    """A file to seek in whose header tells the truth. Mostly that is the source's own."""
    if span and source.size is None:
        span = real_span(source, span)
    source.make_seekable()
    if not (span and span.mended):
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
