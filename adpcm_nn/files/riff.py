"""What libsndfile does not give us: a WAV file's chunks and tags, and headers around any bytes."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

UNKNOWN_SIZE = 0xFFFFFFFF
EXTENSIBLE = 0xFFFE
#: Some writers borrow QuickTime's names, which start with a copyright sign, or pad with zeros.
CHUNK_NAME = re.compile(rb"[ -~\xa9][ -~]{2}[ -~\0]")
#: The chunk of each tag, by soundfile's names. Any other tag goes by its chunk's own name.
TAG_CHUNKS = {
    "title": b"INAM",
    "copyright": b"ICOP",
    "software": b"ISFT",
    "artist": b"IART",
    "comment": b"ICMT",
    "date": b"ICRD",
    "album": b"IPRD",
    "tracknumber": b"ITRK",
    "genre": b"IGNR",
}
_TAG_NAMES = {name: tag for tag, name in TAG_CHUNKS.items()} | {b"IPRT": "tracknumber"}
#: Padding, and what is worked out from the samples, in WAV, AIFF and CAF. Padding may hold
#: what an editor has deleted, and an envelope of peaks may outlast a redaction.
DERIVED = {
    b"data", b"fact", b"ds64", b"JUNK", b"junk", b"PAD ", b"FLLR", b"PEAK", b"levl", b"MD5 ",
    b"COMM", b"FVER", b"VHDR", b"desc", b"free", b"kuki", b"pakt", b"peak",
}  # fmt: skip


class Chunk(NamedTuple):
    name: bytes
    body: bytes

    @property
    def is_info(self) -> bool:
        return self.name == b"LIST" and self.body.startswith(b"INFO")


def chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def chunks_in(data: bytes, byte_order: str = "<") -> Iterator[Chunk]:
    """Those that `data` starts with. The last may be cut short."""
    position = 0
    while position + 8 <= len(data) and CHUNK_NAME.match(data, position):
        name, size = struct.unpack_from(byte_order + "4sI", data, position)
        yield Chunk(name, data[position + 8 : position + 8 + size])
        position += 8 + size + size % 2


def chunk_names(chunks: Iterable[Chunk]) -> str:
    """For a message, as "bext, cue chunks". It leaves out the format and the tags."""
    others = (each.name for each in chunks if each.name != b"fmt " and not each.is_info)
    names = list(dict.fromkeys(name.decode("latin-1").strip() for name in others))
    return f"{', '.join(names)} chunk{'s' * (len(names) > 1)}" if names else ""


def channel_mask(chunks: Iterable[Chunk], channels: int) -> int:
    """Which loudspeakers so many channels are for, or 0 if that is unsaid or goes unsaid."""
    fields = next((each.body for each in chunks if each.name == b"fmt "), b"")
    tag, stated, mask = struct.unpack_from("<HH16xI", fields.ljust(24, b"\0"))
    usual = (channels, mask) in ((1, 4), (2, 3))
    return int(mask) if (tag, stated) == (EXTENSIBLE, channels) and not usual else 0


def worth_keeping(chunks: Iterable[Chunk], channels: int) -> list[Chunk]:
    """Less those that a writer makes anew from the audio and its tags."""
    chunks = [each for each in chunks if each.name not in DERIVED]
    names = [name for name, _ in _tag_items(chunks, "<")]
    tags_suffice = len(set(names)) == len(names) and all(map(tag_chunk, names))
    return [
        each
        for each in chunks
        if not (each.is_info and tags_suffice)
        and (each.name != b"fmt " or channel_mask([each], channels))
    ]


class Wrapper(NamedTuple):
    """A WAV file with its `size` bytes of audio taken out."""

    head: bytes
    tail: bytes
    size: int

    def chunks(self) -> Iterator[Chunk]:
        if not self.head.startswith(b"RIFX"):  # Its numbers would be read the wrong way round.
            yield from chunks_in(self.head[12:])
            yield from chunks_in(self.tail.removeprefix(bytes(self.size % 2)))


def pack_header(chunks: bytes, data_size: int | None) -> bytes:
    """All of a WAV file that comes before its data. An odd size counts a byte of padding."""
    whole_size = UNKNOWN_SIZE if data_size is None else 12 + len(chunks) + data_size + data_size % 2
    sizes = (whole_size, data_size) if whole_size < UNKNOWN_SIZE else (UNKNOWN_SIZE, UNKNOWN_SIZE)
    return (
        struct.pack("<4sI4s", b"RIFF", sizes[0], b"WAVE")
        + chunks
        + struct.pack("<4sI", b"data", sizes[1])
    )


def pack_au_header(
    encoding: int, samplerate: int, channels: int, size: int | None, notes: bytes = bytes(8)
) -> bytes:
    size = UNKNOWN_SIZE if size is None else min(size, UNKNOWN_SIZE)
    fields = struct.pack(">5I", 24 + len(notes), size, encoding, samplerate, channels)
    return b".snd" + fields + notes


def tag_chunk(tag: str) -> bytes | None:
    """The name under which WAV keeps a tag, if it has a place for it."""
    return tag.encode() if re.fullmatch("[A-Z][A-Z0-9 ]{3}", tag) else TAG_CHUNKS.get(tag)


def pack_tags(tags: Mapping[str, str]) -> bytes:
    """The chunk for those of the tags that WAV has a place for, if there are any."""
    named = ((tag_chunk(tag), text) for tag, text in tags.items())
    items = b"".join(chunk(name, text.encode() + b"\0") for name, text in named if name)
    return items and chunk(b"LIST", b"INFO" + items)


def tag_text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:  # The format names no encoding, and Windows uses its own.
        return raw.decode("cp1252", "replace")


def _tag_items(chunks: Iterable[Chunk], byte_order: str) -> Iterator[tuple[str, str]]:
    for info in chunks:
        for name, body in chunks_in(info.body[4:], byte_order) if info.is_info else ():
            if text := body.partition(b"\0")[0]:
                yield _TAG_NAMES.get(name) or name.decode("latin-1"), tag_text(text)


def read_tags(chunks: Iterable[Chunk], byte_order: str) -> dict[str, str]:
    """The values of a repeated tag are joined by semicolons, as FFmpeg joins them."""
    values: dict[str, list[str]] = {}
    for tag, text in _tag_items(chunks, byte_order):
        values.setdefault(tag, []).append(text)
    return {tag: ";".join(texts) for tag, texts in values.items()}
