"""Describe recordings, and check that each is whole. Folders are searched."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import Any

from adpcm_nn.cli import captures, options
from adpcm_nn.cli.messages import (
    FAILED,
    complain,
    counted,
    print_table,
    printable,
    progress_bar,
    say,
    say_about,
    say_passed_over,
)
from adpcm_nn.errors import CodecError, reason_for
from adpcm_nn.files import known_formats
from adpcm_nn.files.folders import find_recordings
from adpcm_nn.files.input_options import InputOptions
from adpcm_nn.files.source import Source

Facts = dict[str, Any]


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE_OR_FOLDER... [options]"
    parser.add_argument("names", nargs="+", metavar="FILE_OR_FOLDER", help="- is standard input")
    parser.add_argument("--json", action="store_true", help="print JSON; for several files, a list")
    captures.add_arguments(parser, writes=False)
    options.add_input(parser, listed=True, short_names=True)


def _describe(name: str, given: InputOptions, arguments: Namespace) -> Facts:
    from adpcm_nn.files.api import describe
    from adpcm_nn.files.audio_reader import format_of

    with Source(name) as source:
        kind = format_of(source, given)
        if kind is known_formats.CAPTURE:
            return captures.describe(source, arguments)
        return describe(source, kind, given)


def _print(facts: Facts) -> None:
    if facts["format"] == "capture":
        captures.print_streams(facts["streams"])
        return
    plain = [item for item in facts.items() if not isinstance(item[1], list | dict | None)]
    whole = ("whole", "no" if facts["faults"] else "yes")
    for name, value in (*plain, whole, *facts["tags"].items()):
        print(printable(f"{name:<14} {value}"))
    if "candidates" in facts:
        print()
        print_table(
            ("reading", "kbit/s", "score, dB", "illegal codes"),
            [
                (
                    f"--bits {each['bits']} --packing {each['packing']}",
                    f"{each['bits'] * facts['samplerate'] / 1000:g}",
                    f"{each['score_db']:.1f}",
                    f"{each['illegal_codes']:.1%}",
                )
                for each in facts["candidates"]
            ],
        )


def _tell_of_one(name: str, given: InputOptions, arguments: Namespace) -> int:
    try:
        facts = _describe(name, given, arguments)
    except CodecError as error:
        return complain(error, name)
    if arguments.json:
        print(json.dumps(facts, indent=2))
    else:
        _print(facts)
    say_about(name, *facts["notes"], *facts["faults"])
    return FAILED if facts["faults"] else 0


def _row(facts: Facts) -> list[str]:
    cells = [facts.get(name) for name in ("format", "samplerate", "channels")]
    seconds = f"{facts['seconds']:.2f}" if "seconds" in facts else ""
    state = "whole" if facts["whole"] else "damaged" if "format" in facts else "unreadable"
    return [facts["file"], *(str(cell or "") for cell in cells), seconds, state]


def _tell_of_many(given: InputOptions, arguments: Namespace) -> int:
    found = find_recordings(arguments.names, given, everything=True)
    if not (found.recordings or found.left_out):
        raise CodecError(f"{', '.join(arguments.names)} has no recordings")
    described: dict[str, Facts] = {str(p): {"faults": [why]} for p, why in found.left_out.items()}
    with progress_bar("checking") as progress:
        for done, path in enumerate(found.recordings):
            progress(done, len(found.recordings))
            try:
                described[str(path)] = _describe(str(path), found.options[path], arguments)
            except (CodecError, OSError) as error:
                described[str(path)] = {"faults": [reason_for(error)]}
    files = [{"file": name, "whole": not it["faults"], **it} for name, it in described.items()]
    if arguments.json:
        print(json.dumps(files, indent=2))
    else:
        print_table(("file", "format", "Hz", "channels", "seconds", "state"), map(_row, files))
    say_passed_over(found)
    for facts in (faulty := [each for each in files if not each["whole"]]):
        say_about(facts["file"], "; ".join(facts["faults"]))
    say(f"adpcm-nn: {len(files) - len(faulty)} of {counted(len(files), 'file')} whole")
    return FAILED if faulty else 0


def run(arguments: Namespace) -> int:
    (first, *others), given = arguments.names, options.input_options(arguments)
    if others or os.path.isdir(first):
        return _tell_of_many(given, arguments)
    return _tell_of_one(first, given, arguments)
