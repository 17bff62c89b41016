"""The one way from an input to its outputs, for `encode` and `decode` alike."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from adpcm_nn.codecs.container.header import HIGHEST_SAMPLERATE
from adpcm_nn.errors import CodecError, FormatError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.adnn_writer import AdnnOutput, write_adnn
from adpcm_nn.files.archive import add_recording, keep_original, origin_for, replacing_streams
from adpcm_nn.files.audio import Audio, Block, excerpt, linear, mixed_to_mono, resampled
from adpcm_nn.files.audio_reader import format_of, open_audio
from adpcm_nn.files.audio_writer import write_audio
from adpcm_nn.files.destination import check_destination, destination, refuse_overwriting
from adpcm_nn.files.g726.writer import G726Output, write_g726
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.jobs import Job
from adpcm_nn.files.known_formats import Format
from adpcm_nn.files.readers.adnn import WHOLE, Decoding, scan
from adpcm_nn.files.report import Progress, Report, Tally, reporting
from adpcm_nn.files.source import Source
from adpcm_nn.option_checks import whole_number


class Part(NamedTuple):
    """One recording of a source. Only a capture has several."""

    audio: Audio
    #: What follows the source's name in its output's, and what messages call it.
    label: str = ""
    title: str = ""


#: Gives the recordings in a capture. It is told the folder for the outputs, or None if there
#: can be only one.
CaptureReader = Callable[[Source, Path | None], Generator[Part]]


@dataclass(frozen=True)
class Conversion:
    """What is done to each input."""

    #: A name is that of a format for `write_audio`.
    output: AdnnOutput | G726Output | str
    #: Whether the output is the coded side.
    encodes: bool = False
    decoding: Decoding = WHOLE
    samplerate: int | None = None
    mono: bool = False
    force: bool = False
    read_capture: CaptureReader | None = None
    #: The options that `read_capture` goes by, since an archive has to notice when they change.
    capture_options: object = None

    def __post_init__(self) -> None:
        if self.samplerate is not None:
            whole_number("samplerate", self.samplerate, 1, HIGHEST_SAMPLERATE)


def parts_of(
    source: Source,
    kind: Format,
    options: InputOptions,
    decoding: Decoding,
    read_capture: CaptureReader | None,
    folder: Path | None,
) -> Generator[Part]:
    """The recordings in a source. Each must be read before the next is asked for."""
    if not (kind is known_formats.CAPTURE and read_capture):
        yield Part(open_audio(source, kind, options, decoding))
        return
    with contextlib.closing(read_capture(source, folder)) as parts:
        for part in parts:
            audio = replace(part.audio, notes=source.notes, lost=source.lost, faults=source.faults)
            yield part._replace(audio=excerpt(audio, *decoding.span(audio.samplerate)))


def _up_to_any_error(audio: Audio) -> Iterator[Block]:
    """What came down a pipe before something bad did cannot be had again, and is kept."""
    count = 0
    try:
        for block in audio.blocks:
            count += len(block)
            yield block
    except CodecError as error:
        if not count:
            raise
        audio.faults.append(f"only its first {count / audio.samplerate:.2f} s are kept: {error}")


def _prepared(audio: Audio, how: Conversion) -> Audio:
    converted = mixed_to_mono(audio) if how.mono else audio
    converted = resampled(converted, how.samplerate or audio.samplerate)
    lossless = isinstance(how.output, AdnnOutput) and how.output.options.get("lossless")
    if lossless and converted is not audio:
        raise OptionError("--mono or --samplerate would change its samples, so not with --lossless")
    return converted


def _write(file: BinaryIO, audio: Audio, how: Conversion) -> Tally:
    if isinstance(how.output, AdnnOutput):
        return write_adnn(file, audio, how.output, how.decoding.threads)
    if isinstance(how.output, G726Output):
        return write_g726(file, audio, how.output)
    # Only a lossless stream is given back in its own encoding, and G.711 under its own name.
    if not (audio.restored or how.output.islower()):
        audio = replace(linear(audio), encoding="PCM_16")
    return write_audio(file, audio, how.output)


def _needs_no_decoding(
    source: Source, kind: Format, audio: Audio, job: Job, how: Conversion
) -> bool:
    if how.encodes or not how.decoding.is_whole:
        return False
    if kind is known_formats.WAV:
        return (audio.encoding, how.output) == ("PCM_16", "WAV")
    same_name = source.suffix == Path(job.target).suffix and source.suffix[1:] in kind.names.split()
    return bool(job.in_folder and same_name and kind.family is known_formats.Family.COMPRESSED)


def _convert_part(source: Source, kind: Format, audio: Audio, job: Job, how: Conversion) -> Tally:
    if source.is_pipe:
        audio = replace(audio, blocks=_up_to_any_error(audio))
    audio = _prepared(audio, how)
    if isinstance(how.output, AdnnOutput) and "origin" in how.output.options:
        if not (kind.headerless or audio.codes):  # Its header was followed, and not the options.
            job = job._replace(options=AS_STATED)
        return add_recording(source, audio, job, how.output, how.force, how.decoding.threads)
    if _needs_no_decoding(source, kind, audio, job, how):
        if not (job.in_folder and source.status):
            raise FormatError("this is plain audio already; did you mean to encode it?")
        return keep_original(source, audio, job.target, how.force, "it is in that format already")
    with destination(job.target, how.force, source.status, source.is_pipe) as file:
        tally = _write(file, audio, how)
        start, duration = how.decoding.start, how.decoding.duration
        if start and duration != 0 and not tally.length and kind is not known_formats.CAPTURE:
            raise OptionError(f"the audio ends before {start:g} s")
    return tally


def _convert_parts(
    source: Source, kind: Format, job: Job, how: Conversion, progress: Progress
) -> Iterator[Tally]:
    is_capture, target, origin = kind is known_formats.CAPTURE, Path(job.target), None
    if isinstance(how.output, AdnnOutput) and job.in_folder and source.status:
        reading = how.capture_options if is_capture else job.options.given()
        origin = origin_for(source, (reading, how.samplerate, how.mono), how.output)
        options = how.output.options | {"origin": origin}
        how = replace(how, output=replace(how.output, options=options))
    folder = target.parent if job.in_folder else None
    parts = parts_of(source, kind, job.options, how.decoding, how.read_capture, folder)
    with contextlib.closing(parts), replacing_streams(job, origin, how.force):
        for audio, label, title in parts:
            if label and job.in_folder:
                labelled = target.with_stem(f"{target.stem}-{label}")
                job = job._replace(target=str(labelled), copy=None)
                refuse_overwriting([job.source], [job.target])
            try:
                tally = _convert_part(source, kind, reporting(audio, progress), job, how)
            except CodecError as error:
                if not title:
                    raise
                source.faults.append(f"{title}: {error}")
                continue
            if audio.other_tracks and not tally.kept_because:
                count = 1 + audio.other_tracks
                source.faults.append(f"only the first of its {count} sound tracks was read")
            tally.target, tally.title = tally.target or job.target, title
            tally.facts[:0] = audio.facts
            if how.encodes:
                tally.coded_bytes = tally.size
            elif how.decoding.is_whole and not is_capture:
                tally.coded_bytes = source.size
            yield tally


def _copy_stream(source: Source, job: Job, how: Conversion) -> Tally:
    """A `.adnn` file among an archive's inputs is checked, and goes in as it is."""
    if not (job.copy and source.status) or job.copy_is_input:
        raise FormatError("this is already a .adnn stream; decode it first")
    found = scan(source.from_start())
    source.faults += found.faults
    nothing = Audio(found.headers[0].samplerate, 1, iter(()))
    return keep_original(source, nothing, job.copy, how.force, "it is a .adnn file already")


def convert(job: Job, how: Conversion, progress: Progress = lambda done, total: None) -> Report:
    """Either name may be "-". Raises CodecError or OSError, and then leaves no file behind."""
    with Source(job.source) as source, source.ending_on_signal():
        if not job.in_folder:
            check_destination(job.target, how.force)
        kind = format_of(source, job.options)
        if job.in_folder:
            job.make_folders()
        if how.encodes and kind is known_formats.ADNN:
            outputs = [_copy_stream(source, job, how)]
        else:
            outputs = list(_convert_parts(source, kind, job, how, progress))
        if source.has_changed:
            source.faults.append("it changed while it was being read")
    written, read = sum(each.size for each in outputs), source.bytes_known
    if isinstance(how.output, AdnnOutput) and written > read:
        source.notes.append(f"the output is larger than the input, which has {read:,} bytes")
    return Report(outputs, read, source.notes, source.lost, source.faults, source.stopping)
