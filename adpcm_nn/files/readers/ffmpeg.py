"""Reading through FFmpeg's libraries: all that is compressed."""

import contextlib
import itertools
import os
import re
from collections.abc import Generator, Iterable, Iterator
from typing import IO, Any

import av
import numpy as np

from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import BLOCK_SAMPLES, Audio, Block, gathered
from adpcm_nn.files.readers.joins import stream_starts
from adpcm_nn.files.riff import tag_text
from adpcm_nn.files.source import Source, spooled

# Playlists and the like would open other files and addresses. Raw AMR and GSM fit too much.
_BARRED = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sap", "sbg", "sdp", "vobsub"}
_DEMUXERS = ",".join(av.formats_available - _BARRED - {"amrnb", "amrwb", "gsm"})
#: FFmpeg is this sure, out of 100, of a signature or of a long run of frames.
_CONVINCING_SCORE, _CONVINCING_PACKETS = 51, 16
_MP3_FRAME = rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"
_PIPED_SAMPLE_BYTES = 60_000
#: Timestamps waver by a frame or two. A longer gap is filled, up to this much in a file.
SHORTEST_GAP_S, MOST_SILENCE_S = 0.05, 6 * 3600
# Encoders pad, and headers round.
_SLACK_S = 0.25
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_TAG_NAMES = {"encoder": "software", "track": "tracknumber"}
#: These describe the container, and not the recording.
_BOOKKEEPING = {
    "major_brand", "minor_version", "compatible_brands", "handler_name", "vendor_id", "duration",
    "itunsmpb",
}  # fmt: skip


def container_of(file: IO[bytes], mode: str = "r", name: str | None = None) -> Any:
    """By descriptor, because Ctrl-C would be lost in a callback. It can open nothing else."""
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    options = {"fd": str(file.fileno()), "protocol_whitelist": "fd"}
    options |= {"format_whitelist": _DEMUXERS} if mode == "r" else {}
    return av.open("fd:", mode, format=name, container_options=options)


def recognises(source: Source) -> bool:
    """Quiet PCM and G.711 are full of bytes that look like a frame, but do not decode as one."""
    with contextlib.ExitStack() as stack, contextlib.suppress(av.FFmpegError):
        file = source.file
        if source.size is None:
            file = stack.enter_context(spooled([source.head(_PIPED_SAMPLE_BYTES)]))
        container = stack.enter_context(container_of(file))
        # It stops looking at MPEG's two kinds of stream before it has seen enough to be sure.
        is_mpeg = container.format.name in ("mpeg", "mpegts")
        sure = is_mpeg or container.probe_score >= _CONVINCING_SCORE
        if sure and container.streams.audio:
            packets = itertools.islice(container.demux(audio=0), _CONVINCING_PACKETS)
            return sum(len(packet.decode()) for packet in packets) > 0
    return False


def _decoded(container: Any, faults: list[str]) -> Generator[Any]:
    """The frames of the first sound track. Damage and a cut go in `faults`."""
    stream, name = container.streams.audio[0], container.format.name
    if name == "flac":
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    damaged, reached_s, cut, junk, sizes = 0, 0.0, False, False, dict[bytes, int]()
    try:
        for packet in container.demux():
            if packet.pts is not None:
                end = (packet.pts + (packet.duration or 0)) * packet.time_base
                reached_s = max(reached_s, float(end))
            if packet.stream.index != stream.index:
                continue
            if name == "mp3" and packet.size:
                # Frames with the same header are the same size. Tags and padding may come last.
                header = bytes(memoryview(packet)[:3])
                cut = packet.size < sizes.setdefault(header, packet.size)
                damaged, junk = damaged + junk, not header.startswith((b"\xff", b"TAG"))
            try:
                yield from packet.decode()
                damaged += packet.is_corrupt
            except av.FFmpegError:
                damaged += not junk
    except av.FFmpegError as error:
        faults.append(f"it is damaged after {reached_s:.2f} s ({error.strerror})")
    stated_s = (container.duration or 0) / av.time_base
    slack_s = 0.001 if name == "flac" else _SLACK_S
    if faults:
        return
    if container.duration_estimation_method == "stream" and 0 < reached_s < stated_s - slack_s:
        faults.append(f"the file is cut short: it has {reached_s:.2f} of its {stated_s:.2f} s")
    elif damaged or cut:
        faults.append(f"{damaged + cut} of its packets are damaged or cut short")


def _samplerate(container: Any, frame: Any) -> int:
    """Opus decodes at 48 kHz, but Ogg says what rate went in (RFC 7845, section 5.1)."""
    context = container.streams.audio[0].codec_context
    if (container.format.name, context.codec.canonical_name) != ("ogg", "opus"):
        return int(frame.sample_rate)
    went_in = int.from_bytes(context.extradata[12:16], "little") or 48000
    return next((rate for rate in _OPUS_RATES if rate >= went_in), 48000)


class _FrameJoiner:
    """Turns frames into blocks like the first frame's, with silence where their times skip."""

    def __init__(self, container: Any, first: Any) -> None:
        self.samplerate, self.channels = _samplerate(container, first), first.layout.nb_channels
        self.silence_s = 0.0
        self._layout = first.layout
        self._format, self._dtype = ("s16", "i2") if first.format.bits <= 16 else ("flt", "f4")

    def _converted(self, container: Any, frames: Iterable[Any]) -> Iterator[Any]:
        for _, run in itertools.groupby(
            frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
        ):
            first = next(run)
            samplerate, channels = _samplerate(container, first), first.layout.nb_channels
            if samplerate > self.samplerate or channels > self.channels:
                raise FormatError(
                    f"it changes from {self.channels} channel(s) at {self.samplerate} Hz "
                    f"to {channels} at {samplerate} Hz, and was read only up to there"
                )
            resampler = av.AudioResampler(self._format, self._layout, self.samplerate, threads=1)
            for frame in itertools.chain([first], run, [None]):
                yield from resampler.resample(frame)

    def _silence(self, seconds: float) -> Iterator[Block]:
        self.silence_s += seconds
        if self.silence_s > MOST_SILENCE_S:
            raise FormatError(
                f"its timestamps skip over {MOST_SILENCE_S // 3600} hours, "
                "and it was read only up to there"
            )
        count, most = round(seconds * self.samplerate), BLOCK_SAMPLES // self.channels
        for start in range(0, count, most):
            yield np.zeros((min(count - start, most), self.channels), self._dtype)

    def blocks(self, container: Any, frames: Iterable[Any]) -> Iterator[Block]:
        """For one stream. Raises FormatError where it cannot go on."""
        stream, due_s = container.streams.audio[0], None
        # FFmpeg leaves the padding on a Vorbis stream that has only one page.
        padded = stream.codec_context.name == "vorbis" and container.format.name == "ogg"
        end = (stream.start_time or 0) + (stream.duration or 0) if padded else 0
        for frame in self._converted(container, frames):
            # AVI has no timestamps, and those worked out from its header are often wrong.
            time_s, count = None if container.format.name == "avi" else frame.time, frame.samples
            if due_s is None or (time_s is not None and time_s < due_s - 1):
                due_s = time_s or 0.0  # The clock starts here, or starts again.
            elif time_s is not None and time_s > due_s + SHORTEST_GAP_S:
                yield from self._silence(time_s - due_s)
                due_s = time_s
            if 0 < (left := end - round(due_s * self.samplerate)) < count:
                count = left
            due_s += count / self.samplerate
            samples = np.frombuffer(frame.planes[0], self._dtype, count * self.channels)
            yield samples.reshape(count, self.channels)


def tags_of(container: Any) -> dict[str, str]:
    found = container.streams.audio[0].metadata | container.metadata
    tags = {
        # PyAV escapes stray bytes.
        _TAG_NAMES.get(key.lower(), key.lower()): tag_text(text.encode(errors="surrogateescape"))
        for key, text in found.items()
        if text and key.lower() not in _BOOKKEEPING and (key, text) != ("language", "und")
    }
    if "creation_time" in tags and "date" not in tags:
        tags["date"] = tags.pop("creation_time")
    return tags


def _note_the_rest(container: Any, source: Source) -> bool:
    """Say what the file holds beside its first sound track, and return whether that is video."""
    stills = [bool(s.disposition & s.disposition.attached_pic) for s in container.streams.video]
    rest = {
        "video": not all(stills),
        "picture": any(stills),
        "subtitles": container.streams.subtitles,
        "chapters": container.chapters(),
    }
    if names := [name for name, present in rest.items() if present]:
        source.lost.append(f"only its sound was read, and not its {' or '.join(names)}")
    return not all(stills)


def _open_container(stack: contextlib.ExitStack, file: IO[bytes], demuxer: str | None) -> Any:
    try:
        container = stack.enter_context(container_of(file, name=demuxer))
    except av.FFmpegError as error:
        raise FormatError(
            f"not audio that can be read: it is damaged, or of an unknown kind ({error.strerror})"
        ) from None
    if not container.streams.audio:
        raise FormatError("it has no sound")
    if container.streams.audio[0].codec_context is None:
        raise FormatError("there is no decoder for its sound")
    return container


def _streams(source: Source, file: IO[bytes], demuxer: str | None) -> Generator[Any]:
    """A container for each stream in the file, which lasts until the next is asked for."""
    with contextlib.ExitStack() as stack:
        container = _open_container(stack, file, demuxer)
        starts = stream_starts(source, container.format.name) if file is source.file else [0]
        if len(starts) == 1:
            yield container
            return
    source.notes.append(f"it is {len(starts)} streams joined, which are read one after another")
    for start, end in itertools.pairwise([*starts, source.make_seekable()]):
        with contextlib.ExitStack() as stack:
            part = stack.enter_context(spooled(source.chunks(start, end - start)))
            yield _open_container(stack, part, demuxer)


def open_media(source: Source, file: IO[bytes], demuxer: str | None = None) -> Audio:
    """`file` holds the source's bytes, and can seek."""

    def blocks() -> Iterator[Block]:
        try:
            yield from joiner.blocks(container, itertools.chain([first], frames))
            for further in streams:
                yield from joiner.blocks(further, _decoded(further, source.faults))
        except FormatError as error:
            source.faults.append(str(error))
        if joiner.silence_s and not source.faults:
            # FLAC counts its samples, so there a gap is frames that were lost.
            remarks = source.faults if codec.name == "flac" else source.notes
            remarks.append(f"its timestamps skip {joiner.silence_s:.2f} s, which is left silent")

    if source.suffix == ".mp3" and re.match(_MP3_FRAME, source.head(2)):
        demuxer = "mp3"  # FFmpeg is not told the name, and cannot tell a few frames without it.
    streams = _streams(source, file, demuxer)
    source.resources.callback(streams.close)
    container = next(streams)
    frames = _decoded(container, source.faults)
    source.resources.callback(frames.close)
    if (first := next(frames, None)) is None:
        raise FormatError("none of its sound can be decoded")
    context, joiner = container.streams.audio[0].codec_context, _FrameJoiner(container, first)
    codec, floats = context.codec, first.format.name.startswith(("flt", "dbl"))
    depth = "floating-point" if floats else f"{context.bits_per_raw_sample or 32}-bit"
    itu = codec.long_name.startswith("G.7")
    return Audio(
        joiner.samplerate,
        joiner.channels,
        gathered(blocks(), BLOCK_SAMPLES // 4),
        encoding=codec.long_name.split()[0] if itu else codec.canonical_name.upper(),
        depth=depth if first.format.bits > 16 else None,
        has_video=_note_the_rest(container, source),
        other_tracks=len(container.streams.audio) - 1,
        tags=tags_of(container),
    )
