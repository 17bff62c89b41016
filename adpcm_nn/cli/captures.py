"""A packet capture as a source of recordings, and what `info` says of one."""

from argparse import ArgumentParser, Namespace
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adpcm_nn.cli.messages import print_table, progress_bar
from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.files.source import Source

if TYPE_CHECKING:
    from adpcm_nn.captures.identification import PayloadHints
    from adpcm_nn.files.conversion import Part

_COLUMNS = ("source", "destination", "ssrc", "payload", "start_s", "seconds", "packets", "lost",
            "keys")  # fmt: skip


def add_arguments(parser: ArgumentParser, writes: bool = True) -> None:
    group = parser.add_argument_group("packet captures")
    if writes:
        group.add_argument(
            "--stereo", action="store_true", help="put a call's two directions in one file, aligned"
        )
    group.add_argument(
        "--payload",
        metavar="NAME",
        help="the codec of streams that no SDP names, such as PCMA, G726-32 or opus",
    )


def _hints(arguments: Namespace) -> PayloadHints:
    from adpcm_nn.captures.identification import PayloadHints
    from adpcm_nn.captures.other_codecs import OTHER_CODECS
    from adpcm_nn.option_checks import live_samplerate
    from adpcm_nn.rtp.media import PAYLOAD_NAMES

    if arguments.input_format or arguments.input_channels or arguments.packet_size:
        raise OptionError("a capture says how it is laid out; name a stream's codec with --payload")
    payload = arguments.payload and arguments.payload.upper()
    names = (*PAYLOAD_NAMES, *OTHER_CODECS)
    if payload and payload not in names:
        raise OptionError(f"payload must be one of {', '.join(names)}, not {arguments.payload!r}")
    if arguments.input_rate is not None:
        live_samplerate("input-rate", arguments.input_rate)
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


def _chunks(source: Source) -> Iterator[bytes]:
    done = 0
    with progress_bar("reading") as progress:
        for chunk in source.chunks():
            done += len(chunk)
            progress(done, source.size)
            yield chunk


def _title(number: int, facts: dict[str, Any]) -> str:
    return f"stream {number} ({facts['source']} to {facts['destination']}, {facts['payload']})"


def _remarks(streams: list[dict[str, Any]]) -> list[str]:
    remarks = [f"{sum(facts['lost'] for facts in streams)} packets lost"]
    for facts in streams:
        remarks.append(f"named by {facts['evidence']}")
        if facts["dialect"] not in (None, "standard"):
            remarks.append(f"in the {facts['dialect']} dialect")
    return list(dict.fromkeys(remarks))


def parts(arguments: Namespace, source: Source, folder: Path | None) -> Generator[Part]:
    """Each stream that is audio, or with --stereo each call. Several of them need a folder."""
    from adpcm_nn.captures.listing import CapturedStream, calls_in, read_capture, stereo
    from adpcm_nn.files.conversion import Part

    hints = _hints(arguments)
    with read_capture(_chunks(source), scratch=folder) as capture:
        if not (count := len(capture.streams)):
            nothing = f"there is no RTP stream over UDP in its {capture.frames} frames"
            raise FormatError("; ".join([*capture.faults, *capture.notes, nothing]))
        source.faults += capture.faults
        source.notes += capture.notes
        numbers: dict[CapturedStream, int] = {}
        for number, stream in enumerate(capture.streams, 1):
            found = CapturedStream(capture, stream, hints)
            title = _title(number, found.facts())
            source.faults += (f"{title}: {fault}" for fault in found.faults)
            if found.rates:
                numbers[found] = number
            elif not found.faults:
                source.lost.append(f"{title}: passed over, since it is not audio")
            if len(numbers) > 1 and not (folder or arguments.stereo):
                raise OptionError(f"it has {count} RTP streams; give a folder with -o, or --stereo")
        if not (numbers or source.faults or folder):
            raise FormatError("it has RTP, but no audio")
        calls = calls_in(numbers) if arguments.stereo else [[each] for each in numbers]
        if len(calls) > 1 and not folder:
            raise OptionError(f"it has {len(calls)} calls; give a folder with -o")
        for call in calls:
            first = call[0]
            audio = stereo(call) if arguments.stereo else first.audio()
            yield Part(
                replace(audio, facts=_remarks([each.facts() for each in call])),
                f"{numbers[first]:0{len(str(count))}}-{first.stream.ssrc:08x}",
                " and ".join(_title(numbers[each], each.facts()) for each in call),
            )


def describe(source: Source, arguments: Namespace) -> dict[str, Any]:
    """Ready for JSON. A stream's own faults are no damage to the file, and go in the notes."""
    from adpcm_nn.captures.listing import CapturedStream, read_capture

    hints = _hints(arguments)
    with read_capture(_chunks(source)) as capture:
        streams = [CapturedStream(capture, stream, hints).facts() for stream in capture.streams]
    notes = capture.notes + [
        f"{_title(number, each)}: {fault}"
        for number, each in enumerate(streams, 1)
        for fault in each["faults"]
    ]
    facts = {"format": "capture", "frames": capture.frames, "streams": streams}
    return facts | {"notes": notes, "faults": capture.faults}


def print_streams(streams: list[dict[str, Any]]) -> None:
    print_table(
        ("stream", *(column.replace("_", ", ") for column in _COLUMNS)),
        [
            (str(number), *(str(facts[column]) for column in _COLUMNS))
            for number, facts in enumerate(streams, 1)
        ],
    )
