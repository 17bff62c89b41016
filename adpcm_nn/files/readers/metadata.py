"""What a container holds beside its audio. That is kept, or else named."""

import re
from collections.abc import Iterator
from dataclasses import replace

from adpcm_nn.codecs.container.header import LONGEST_TAGS
from adpcm_nn.files import riff
from adpcm_nn.files.audio import Audio
from adpcm_nn.files.g726.headers import SIGNATURE
from adpcm_nn.files.readers.sndfile import WIDTHS
from adpcm_nn.files.readers.spans import Span, is_wave
from adpcm_nn.files.source import Source

#: No more of a file's chunks than this is read. It may yet deflate to fit among the tags.
MOST_CHUNK_BYTES = 4 * LONGEST_TAGS
#: AIFF's and CAF's chunks of text, which become tags.
_TEXT_CHUNKS = {b"NAME", b"AUTH", b"(c) ", b"ANNO", b"COMT", b"APPL", b"info"}
#: These name loudspeakers, which for one channel or two goes without saying.
_LAYOUT_CHUNKS = {b"chan", b"CHAN"}
_SPHERE_FIELD = re.compile(r"^(?!sample_|channel_count|channels_)(\w+) -\w+ (.+)", re.MULTILINE)


def _aiff_comments(body: bytes) -> Iterator[str]:
    """After a count, each has a time and a marker in six bytes, then its size and its text."""
    position = 2
    while position + 8 < len(body):
        start, size = position + 8, int.from_bytes(body[position + 6 : position + 8])
        yield riff.tag_text(body[start : start + size].rstrip(b"\0"))
        position = start + size + size % 2


def _header_tags(source: Source, span: Span) -> dict[str, str]:
    """The text that libsndfile leaves out of CAF, AIFF, SPHERE and AU."""
    magic = source.head(4)
    if magic == b"caff":
        texts = riff.tag_text(span.body(source, b"info")[4:]).split("\0")
        pairs = zip(texts[::2], texts[1::2], strict=False)
        return {"software" if key == "encoder" else key: text for key, text in pairs if text}
    if span.chunking:
        comments = ";".join(_aiff_comments(span.body(source, b"COMT")))
        name = "comments" if span.body(source, b"ANNO") else "comment"
        return {name: comments} if comments else {}
    head = source.head(min(span.offset, LONGEST_TAGS))
    if magic == b"NIST":
        return dict(_SPHERE_FIELD.findall(riff.tag_text(head.partition(b"end_head")[0])))
    text = riff.tag_text(head[24:].strip(b"\0").replace(b"\0", b"\n")).strip()
    return {"comment": text} if text else {}


def _wrapper(source: Source, span: Span, audio: Audio) -> riff.Wrapper | None:
    if audio.encoding not in ("PCM_16", "PCM_U8", "ULAW", "ALAW"):
        return None
    width = WIDTHS[audio.encoding] * audio.channels
    size = (span.size or 0) // width * width
    # Enough to show whether it is too much to keep.
    most = MOST_CHUNK_BYTES + 1
    tail = b"" if source.size is None else source.read_at(span.offset + size, most)
    return riff.Wrapper(source.head(min(span.offset, most)), tail, size)


def with_metadata(audio: Audio, source: Source, span: Span) -> Audio:
    wave, room = is_wave(source), MOST_CHUNK_BYTES
    chunks, left = list[riff.Chunk](), list[riff.Chunk]()
    implied = riff.DERIVED | _TEXT_CHUNKS | (_LAYOUT_CHUNKS if audio.channels <= 2 else set())
    for name, offset, size in span.places:
        if wave and size <= room and riff.CHUNK_NAME.match(name) and name not in riff.DERIVED:
            chunks.append(riff.Chunk(name, source.read_at(offset, size)))
            room -= size
        elif name not in implied:
            left.append(riff.Chunk(name, b""))
    tags = audio.tags | _header_tags(source, span) | riff.read_tags(chunks, span.byte_order)
    if span.byte_order != "<":  # Their numbers would be the wrong way round in what we write.
        chunks, left = [], left + chunks
    if names := riff.chunk_names(left):
        source.lost.append(f"its {names} cannot be kept")
    return replace(
        audio,
        # Our own signature is no tag of the recording's.
        tags={tag: text for tag, text in tags.items() if not SIGNATURE.match(text.encode())},
        chunks=riff.worth_keeping(chunks, audio.channels),
        wrapper=_wrapper(source, span, audio) if wave else None,
    )
