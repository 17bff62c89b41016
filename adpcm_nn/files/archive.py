"""Puts one recording into an archive: coded, or as it is, unless it is there already."""

import contextlib
import hashlib
import itertools
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.errors import CodecError, FormatError
from adpcm_nn.files.adnn_writer import AdnnOutput, write_adnn
from adpcm_nn.files.audio import Audio
from adpcm_nn.files.destination import destination
from adpcm_nn.files.jobs import Job
from adpcm_nn.files.naming import name_hash, origin_of, same_bytes
from adpcm_nn.files.readers.adnn import Decoding, open_adnn, scan
from adpcm_nn.files.readers.sndfile import WIDTHS
from adpcm_nn.files.report import Tally
from adpcm_nn.files.source import CHUNK_BYTES, Source
from adpcm_nn.streams.scanner import Scanner

NOT_SMALLER = "coding would not make it smaller"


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


def _is_whole(target: str, output: AdnnOutput) -> bool:
    with Source(target) as earlier:
        if output.verify:
            decoding = Decoding(model=output.options.get("model"), enhance=False, threads=1)
            deque(open_adnn(earlier, decoding).blocks, maxlen=0)
        return not (earlier.faults or scan(earlier.from_start()).faults)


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
    deque(audio.blocks, maxlen=0)
    return Tally(audio.samplerate, target=target)


def keep_original(source: Source, audio: Audio, target: str, force: bool, why: str) -> Tally:
    """Copy the source's very bytes to `target`, unless they are there."""
    tally = replace(_passed(audio, target), size=source.make_seekable(), kept_because=why)
    audio.lost.clear()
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


def _to_disk(file: BinaryIO) -> None:
    """The original may be deleted next, and the power may fail after that."""
    file.flush()
    os.fsync(file.fileno())


def _in_the_way(name: str, why: str) -> CodecError:
    """It may be the only copy of an earlier recording of that name, so the user has to say."""
    return CodecError(f"{name} exists, {why}; use -f to replace it, or move it away")


class Entry:
    """One recording's place in an archive: `job.target` if it is coded, and else `job.copy`."""

    def __init__(self, source: Source, job: Job, output: AdnnOutput, force: bool) -> None:
        """`output` has the recording's origin among its options."""
        self._source, self._job, self._output, self._force = source, job, output, force
        self._has_coded = os.path.lexists(job.target)
        self._has_copy = bool(job.copy not in (None, job.source) and os.path.isfile(str(job.copy)))

    def add(self, audio: Audio, threads: int | None) -> Tally:
        """Raises CodecError if something else is in the way."""
        job, is_compressed = self._job, audio.encoding not in WIDTHS
        if is_compressed and job.copy_is_input:  # It may be a copy that we made, and out of date.
            raise CodecError(f"{job.copy} is an input, and is never overwritten; move it away")
        if not self._force and (earlier := origin_of(job.target)):
            return self._done_before(audio, earlier)
        if job.copy and (audio.has_video or audio.other_tracks):
            return self._keep(audio, f"it has {'video' if audio.has_video else 'other tracks'} too")
        if job.copy and is_compressed and audio.depth and self._output.options.get("lossless"):
            return self._keep(audio, "--lossless cannot code its samples")
        if is_compressed and self._has_copy and not (self._force or self._has_coded):
            return self._keep(audio, NOT_SMALLER)  # As an earlier run found.
        try:
            return self._code(audio, threads)
        except _NotSmaller:
            return self._keep(audio, NOT_SMALLER)

    def _done_before(self, audio: Audio, earlier: tuple[int, int]) -> Tally:
        target = self._job.target
        if earlier != self._output.options["origin"]:
            raise _in_the_way(target, "made from other audio or with other options")
        if not _is_whole(target, self._output):
            raise _in_the_way(target, "but is damaged")
        return replace(_passed(audio, target), size=os.path.getsize(target), done_before=True)

    def _could_be_kept(self, audio: Audio, coded_size: int) -> bool:
        """Whether the file in the copy's place may be an earlier run's, and not the user's own."""
        is_small = os.path.getsize(str(self._job.copy)) <= coded_size
        return not self._job.copy_is_input and (audio.encoding not in WIDTHS or is_small)

    def _code(self, audio: Audio, threads: int | None) -> Tally:
        (target, copy), size = (self._job.target, self._job.copy), self._source.bytes_known
        with destination(target, True, self._source.status) as file:
            # Once the file is too large, the rest is only read.
            blocks = (block for block in audio.blocks if not copy or file.tell() < size)
            tally = write_adnn(file, replace(audio, blocks=blocks), self._output, threads)
            if copy and tally.size >= size:
                raise _NotSmaller
            # A stream that does not say what it was made from gives way only to its equal.
            if self._has_coded and not self._force and not _has_same_frames(file, target):
                raise _in_the_way(target, "and may hold another recording")
            if self._has_copy and self._could_be_kept(audio, tally.size):
                if not self._force:
                    raise _in_the_way(str(copy), "and may hold what this recording was before")
                os.remove(str(copy))
            _to_disk(file)
        return tally

    def _keep(self, audio: Audio, why: str) -> Tally:
        target, copy = self._job.target, str(self._job.copy)
        if self._job.copy_is_input:
            raise CodecError(f"{copy} is an input, and is never overwritten; move it away")
        if self._has_coded and target != copy:
            if not self._force:
                raise _in_the_way(target, "and may hold another recording")
            os.remove(target)
        return keep_original(self._source, audio, copy, self._force, why)
