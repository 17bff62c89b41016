"""Puts one recording into an archive: coded, or as it is, unless it is there already."""

import contextlib
import filecmp
import hashlib
import itertools
import os
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.errors import CodecError, FormatError
from adpcm_nn.files.adnn_writer import AdnnOutput, write_adnn
from adpcm_nn.files.audio import Audio, Block
from adpcm_nn.files.destination import destination
from adpcm_nn.files.readers.adnn import Decoding, first_header, open_adnn, scan
from adpcm_nn.files.readers.sndfile import WIDTHS
from adpcm_nn.files.report import Tally
from adpcm_nn.files.source import CHUNK_BYTES, Source
from adpcm_nn.streams.scanner import Scanner

if TYPE_CHECKING:
    from adpcm_nn.files.jobs import Job

NOT_SMALLER = "coding would not make it smaller"


class _NotSmaller(Exception):
    """Abandons the coded file."""


def name_hash(name: str) -> int:
    return zlib.crc32(os.fsencode(name)) >> 4  # A number of four bytes holds 28 bits.


def origin_for(source: Source, settings: object, output: AdnnOutput) -> tuple[int, int]:
    """What a stream says it was made from: a file's name, and its bytes and how they were coded."""
    options = dict(output.options)
    if model := output.options.get("model"):
        options["model"] = Path(model).read_bytes()
    digest = hashlib.sha256(repr((settings, sorted(options.items()))).encode())
    for chunk in source.chunks():
        digest.update(chunk)
    return name_hash(Path(source.name).name), int.from_bytes(digest.digest()[:7])


def origin_of(path: str | Path) -> tuple[int, int] | None:
    """None unless it is a `.adnn` file that a folder job has made."""
    with contextlib.suppress(CodecError, OSError):
        if os.fspath(path).endswith(".adnn") and os.path.isfile(path):
            with Source(path) as source:
                return first_header(source).origin
    return None


def _is_whole(target: str, output: AdnnOutput) -> bool:
    with Source(target) as earlier:
        if output.verify:
            decoding = Decoding(model=output.options.get("model"), enhance=False, threads=1)
            deque(open_adnn(earlier, decoding).blocks, maxlen=0)
        return not (earlier.faults or scan(earlier.chunks()).faults)


def _frames(file: BinaryIO) -> Iterator[Frame]:
    scanner = Scanner()
    file.seek(0)
    while chunk := file.read(CHUNK_BYTES):
        yield from scanner.scan(chunk)
    yield from scanner.scan(b"", final=True)


def _has_same_frames(file: BinaryIO, target: str) -> bool:
    with open(target, "rb") as earlier, contextlib.suppress(FormatError):
        return all(
            new == old for new, old in itertools.zip_longest(_frames(file), _frames(earlier))
        )
    return False


def _passed(audio: Audio, target: str) -> Tally:
    """For audio that is not coded. Reading it still brings its faults to light."""
    length = sum(map(len, audio.blocks))
    return Tally(audio.samplerate, length, target=target)


def keep_original(source: Source, audio: Audio, target: str, force: bool, why: str) -> Tally:
    """Copy the source's very bytes to `target`, unless they are there."""
    tally = replace(_passed(audio, target), size=source.make_seekable(), kept_because=why)
    audio.lost.clear()
    if target == source.name:  # It lies inside the archive.
        return tally
    if os.path.exists(target) and os.path.samefile(target, source.name):
        raise CodecError(f"{target} is a link to it, and no copy")
    if not force and os.path.isfile(target) and filecmp.cmp(source.name, target, shallow=False):
        return replace(tally, done_before=True)
    with destination(target, force, source.status) as file:
        file.writelines(source.chunks())
        _to_disk(file)
    return tally


def _to_disk(file: BinaryIO) -> None:
    """The original may be deleted next, and the power may fail after that."""
    file.flush()
    os.fsync(file.fileno())


def _until_larger(audio: Audio, file: BinaryIO, size: int) -> Iterator[Block]:
    """The blocks, less those that come once the file has reached `size`."""
    return (block for block in audio.blocks if file.tell() < size)


def _reason_to_keep(audio: Audio, output: AdnnOutput) -> str | None:
    if audio.has_video:
        return "it has video too"
    if output.options.get("lossless") and audio.depth == "floating-point":
        return None if audio.encoding in WIDTHS else NOT_SMALLER
    return None


def archive(
    source: Source, audio: Audio, job: Job, output: AdnnOutput, force: bool, threads: int | None
) -> Tally:
    """`output` has the origin among its options. Raises CodecError if another is in the way."""
    target, copy, size = job.target, job.copy, source.make_seekable()
    origin, earlier = output.options["origin"], origin_of(target)
    is_there = os.path.lexists(target)
    has_copy = bool(copy and not job.copy_is_input and os.path.isfile(copy))
    copy_is_current = bool(copy and has_copy and filecmp.cmp(source.name, copy, shallow=False))
    is_plain = audio.encoding in WIDTHS

    def in_the_way(name: str, why: str) -> CodecError:
        return CodecError(f"{name} exists, {why}; use -f to replace it")

    if not force:
        if earlier and earlier != origin:
            raise in_the_way(target, "made from other audio or with other options")
        if earlier and not _is_whole(target, output):
            raise in_the_way(target, "but is damaged")
        if earlier:
            return replace(_passed(audio, target), size=os.path.getsize(target), done_before=True)
        if copy and copy_is_current and not (is_plain or is_there):
            return keep_original(source, audio, copy, force, NOT_SMALLER)
    why, length = copy and _reason_to_keep(audio, output), 0
    if not why:
        try:
            with destination(target, True, source.status) as file:
                blocks = _until_larger(audio, file, size) if copy else audio.blocks
                tally = write_adnn(file, replace(audio, blocks=blocks), output, threads)
                if copy and tally.size >= size:
                    raise _NotSmaller
                # One that does not say what it was made from is replaced only by its equal.
                if is_there and not force and not _has_same_frames(file, target):
                    raise in_the_way(target, "made in another way")
                # A copy is ours if it is of a kind that we keep. It must not outlast its audio.
                if copy and has_copy and (not is_plain or os.path.getsize(copy) <= tally.size):
                    if not force:
                        raise in_the_way(copy, "and may hold what this recording was before")
                    os.remove(copy)
                _to_disk(file)
            return tally
        except _NotSmaller:
            why, length = NOT_SMALLER, tally.length
    assert copy is not None
    if job.copy_is_input and copy != job.source:
        raise CodecError(f"{copy} is an input, and is never overwritten; move it away")
    if is_there and not force:
        raise in_the_way(target, "made in another way")
    kept = keep_original(source, audio, copy, force, why)
    if is_there:
        os.remove(target)
    return replace(kept, length=kept.length + length)
