"""Puts one recording into an archive: coded, or as it is, unless it is there already."""

import contextlib
import hashlib
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from adpcm_nn.errors import CodecError
from adpcm_nn.files.adnn_writer import AdnnOutput, write_adnn
from adpcm_nn.files.audio import Audio
from adpcm_nn.files.destination import destination
from adpcm_nn.files.jobs import Job
from adpcm_nn.files.naming import name_hash, origin_of, same_bytes
from adpcm_nn.files.readers.adnn import Decoding, open_adnn, scan
from adpcm_nn.files.readers.sndfile import WIDTHS
from adpcm_nn.files.report import Tally
from adpcm_nn.files.source import Source

_NOT_SMALLER = "coding would not make it smaller"
_OUTDATED = "and was not made from this recording with these options"


class _NotSmaller(Exception):
    """Abandons the coded file."""


def origin_for(source: Source, settings: object, output: AdnnOutput) -> tuple[int, int]:
    """What a stream says it was made from: a file's name, and its bytes and how they were coded."""
    options = dict(output.options)
    if model := output.options.get("model"):
        options["model"] = Path(model).read_bytes()
    digest = hashlib.sha256(repr((settings, sorted(options.items()))).encode())
    for chunk in source.chunks():
        digest.update(chunk)
    return name_hash(Path(source.name).name), int.from_bytes(digest.digest()[:7])


def _in_the_way(name: str, why: str) -> CodecError:
    """It may be the only copy of an earlier recording of that name, so the user has to say."""
    return CodecError(f"{name} exists, {why}; use -f to replace it, or move it away")


def _to_disk(file: BinaryIO) -> None:
    """The original may be deleted next, and the power may fail after that."""
    file.flush()
    os.fsync(file.fileno())


@contextlib.contextmanager
def replacing_streams(job: Job, origin: tuple[int, int] | None, force: bool) -> Iterator[None]:
    """A capture that has changed may no longer have all the streams that were archived from it."""
    outdated = [name for name in job.streams if origin and origin_of(name) != origin]
    if outdated and not force:
        raise _in_the_way(outdated[0], _OUTDATED)
    yield
    for name in outdated:
        if origin_of(name) != origin:
            os.remove(name)


def keep_original(source: Source, audio: Audio, target: str, force: bool, why: str) -> Tally:
    """Copy the source's very bytes to `target`, unless they are there."""
    deque(audio.blocks, maxlen=0)  # This brings its faults to light.
    audio.lost.clear()
    tally = Tally(audio.samplerate, size=source.make_seekable(), target=target, kept_because=why)
    if target == source.name:  # It lies inside the archive.
        return tally
    if os.path.exists(target) and os.path.samefile(target, source.name):
        raise CodecError(f"{target} is a link to it, and no copy")
    if not force and os.path.isfile(target):
        if not same_bytes(source.name, target):
            raise _in_the_way(target, "with other contents")
        return replace(tally, done_before=True)
    with destination(target, force, source.status) as file:
        file.writelines(source.chunks())
        _to_disk(file)
    return tally


def _done_before(audio: Audio, target: str, output: AdnnOutput) -> Tally:
    if origin_of(target) != output.options["origin"]:
        raise _in_the_way(target, _OUTDATED)
    with Source(target) as earlier:
        if output.verify:
            decoding = Decoding(model=output.options.get("model"), enhance=False, threads=1)
            deque(open_adnn(earlier, decoding).blocks, maxlen=0)
        if earlier.faults or scan(earlier.from_start()).faults:
            raise _in_the_way(target, "but is damaged")
    deque(audio.blocks, maxlen=0)
    return Tally(audio.samplerate, size=os.path.getsize(target), done_before=True)


def add_recording(
    source: Source, audio: Audio, job: Job, output: AdnnOutput, force: bool, threads: int | None
) -> Tally:
    """Code it as `job.target`, or keep it as `job.copy`. Raises CodecError if neither can be."""
    copy, is_compressed = job.copy or job.target, audio.encoding not in WIDTHS
    is_an_input = CodecError(f"{copy} is an input, and is never overwritten; move it away")
    has_copy = copy not in (job.target, job.source) and not job.copy_is_input
    has_copy &= os.path.isfile(copy)
    # A copy could not be read without the options that say what it is.
    may_keep = copy != job.target and not job.options.given()

    def code() -> Tally:
        limit = source.bytes_known if may_keep else float("inf")
        with destination(job.target, force, source.status) as file:
            # Once the file is too large, the rest is only read.
            blocks = (block for block in audio.blocks if file.tell() < limit)
            tally = write_adnn(file, replace(audio, blocks=blocks), output, threads)
            if tally.size >= limit:
                raise _NotSmaller
            # PCM is kept only if it is tiny, so a larger file of its name is the user's own.
            if has_copy and (is_compressed or os.path.getsize(copy) <= tally.size):
                if not force:
                    raise _in_the_way(copy, "and may hold what this recording was before")
                os.remove(copy)
            _to_disk(file)
        return tally

    def keep(why: str) -> Tally:
        if job.copy_is_input:
            raise is_an_input
        if os.path.lexists(job.target):
            os.remove(job.target)
        return keep_original(source, audio, copy, force, why)

    if is_compressed and job.copy_is_input:  # It may be a copy that we made, and out of date.
        raise is_an_input
    if not force and os.path.lexists(job.target):
        return _done_before(audio, job.target, output)
    if may_keep and (audio.has_video or audio.other_tracks):
        return keep(f"it has {'video' if audio.has_video else 'other tracks'} too")
    if may_keep and is_compressed and audio.depth and output.options.get("lossless"):
        return keep("--lossless cannot code its samples")
    if may_keep and is_compressed and has_copy and not force:  # As an earlier run found.
        return keep(_NOT_SMALLER)
    try:
        return code()
    except _NotSmaller:
        return keep(_NOT_SMALLER)
