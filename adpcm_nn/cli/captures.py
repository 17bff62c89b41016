"""What `decode` and `info` do with a packet capture."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adpcm_nn.cli.messages import FAILED, complain, print_table, progress_bar, say
from adpcm_nn.errors import CodecError, FormatError, OptionError
from adpcm_nn.files.destination import check_destination, destination, refuse_overwriting
from adpcm_nn.files.source import STANDARD_STREAM, Source

if TYPE_CHECKING:
    from collections.abc import Iterator

    from adpcm_nn.captures.identification import PayloadHints
    from adpcm_nn.captures.listing import CapturedStream
    from adpcm_nn.files.report import Progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--payload",
        metavar="NAME",
        help="in a capture, the codec of streams that no SDP names, such as PCMA or G726-32",
    )


def _told(arguments: Namespace) -> "PayloadHints":
    from adpcm_nn.captures.identification import PayloadHints
    from adpcm_nn.rtp.media import Media

    if arguments.input_format or arguments.input_channels or arguments.packet_size:
        raise OptionError("a capture says how it is laid out; name a stream's codec with --payload")
    payload = arguments.payload and Media(8000, payload=arguments.payload).payload
    if arguments.input_bits and not payload:
        payload = f"G726-{8 * arguments.input_bits}"
    return PayloadHints(
        payload=payload,
        samplerate=arguments.input_rate,
        packing=arguments.input_packing,
        dialect=arguments.input_dialect,
        model=getattr(arguments, "model", None),
        enhance=getattr(arguments, "enhance", None) is not False,
    )


def _chunks(source: Source, progress: "Progress") -> "Iterator[bytes]":
    done = 0
    for chunk in source.chunks():
        done += len(chunk)
        progress(done, source.size)
        yield chunk


def _title(number: int, facts: dict[str, Any]) -> str:
    return f"stream {number} ({facts['source']} to {facts['destination']}, {facts['payload']})"


def _tell(source: Source, faults: list[str]) -> int:
    for fault in faults:
        say(f"adpcm-nn: {source.name}: {fault}")
    return FAILED if faults else 0


def _write(stream: "CapturedStream", target: str, source: Source, arguments: Namespace) -> float:
    """Returns the seconds written."""
    from adpcm_nn.files.audio import excerpt
    from adpcm_nn.files.pcm_writer import format_for, write_audio
    from adpcm_nn.files.readers.stream import Decoding

    audio = stream.audio()
    audio = excerpt(audio, *Decoding(arguments.start, arguments.duration).span(audio.samplerate))
    with destination(target, arguments.force, like=source.status) as file:
        return write_audio(file, audio, format_for(target)).length / audio.samplerate


def _decode_stream(
    number: int, stream: "CapturedStream", target: str, source: Source, arguments: Namespace
) -> int:
    facts = stream.facts()
    title = _title(number, facts)
    status = _tell(source, [f"{title}: {fault}" for fault in stream.faults])
    if not facts["decodable"]:
        if not status:
            say(f"{title}: passed over, since it is not audio")
        return status
    try:
        seconds = _write(stream, target, source, arguments)
    except CodecError as error:
        return complain(error, f"{source.name}: {title}")
    remarks = f", named by {facts['evidence']}" + (
        f", in the {facts['dialect']} dialect" if facts["dialect"] not in (None, "standard") else ""
    )
    say(f"{title} -> {target}: {seconds:.2f} s, {facts['lost']} packets lost{remarks}")
    return status


def decode(
    source: Source,
    arguments: Namespace,
    target: str | None,
    folder: Path | None,
    progress: "Progress",
) -> int:
    """Write every stream into `folder`, or the only one to `target`."""
    from adpcm_nn.captures.listing import CapturedStream, read_capture

    hints = _told(arguments)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    elif target:
        check_destination(target, arguments.force)
    with read_capture(_chunks(source, progress), scratch=folder) as capture:
        status = _tell(source, capture.faults)
        if not capture.streams:
            raise FormatError(f"there is no RTP stream over UDP in its {capture.frames} frames")
        if target and len(capture.streams) > 1:
            raise OptionError(f"it has {len(capture.streams)} RTP streams; give a folder with -o")
        stem = "stream" if source.name == STANDARD_STREAM else Path(source.name).stem
        digits = len(str(len(capture.streams)))
        for number, stream in enumerate(capture.streams, 1):
            progress(number - 1, len(capture.streams))
            name = f"{stem}-{number:0{digits}}-{stream.ssrc:08x}.wav"
            path = str(folder / name) if folder else str(target)
            refuse_overwriting([source.name], [path])
            found = CapturedStream(capture, stream, hints)
            if target and not (found.coding.media or found.faults):
                raise FormatError(f"its only RTP stream is {found.coding.name}, not audio")
            status |= _decode_stream(number, found, path, source, arguments)
    return status


def info(source: Source, arguments: Namespace) -> int:
    from adpcm_nn.captures.listing import CapturedStream, read_capture

    hints = _told(arguments)
    with progress_bar("reading") as progress, read_capture(_chunks(source, progress)) as capture:
        streams = [CapturedStream(capture, stream, hints).facts() for stream in capture.streams]
    if arguments.json:
        facts = {"format": "capture", "frames": capture.frames, "streams": streams}
        print(json.dumps(facts | {"faults": capture.faults}, indent=2))
    else:
        columns = (
            "source",
            "destination",
            "ssrc",
            "payload",
            "start_s",
            "seconds",
            "packets",
            "lost",
        )
        print_table(
            ("stream", *(column.replace("_", ", ") for column in columns)),
            [
                (str(number), *(str(facts[column]) for column in columns))
                for number, facts in enumerate(streams, 1)
            ],
        )
    for number, each in enumerate(streams, 1):
        _tell(source, [f"{_title(number, each)}: {fault}" for fault in each["faults"]])
    return _tell(source, capture.faults)
