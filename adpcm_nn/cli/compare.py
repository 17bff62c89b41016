"""Compare codecs on your own audio: bitrate against quality."""

import json
import os
import textwrap
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import adpcm_nn
from adpcm_nn.cli import options
from adpcm_nn.cli.messages import print_table, printable, progress_bar, say, say_of_files
from adpcm_nn.files.destination import check_destination, destination, is_stream, refuse_overwriting
from adpcm_nn.files.folders import find_recordings

if TYPE_CHECKING:
    from adpcm_nn.evaluation.comparison import Comparison

NETWORK = ("loss", "burst", "packet_ms", "expected_loss", "redundancy", "wait", "dtx")


def _decoded(text: str) -> dict[str, Path]:
    name, has_name, folder = text.partition("=")
    if not has_name or not folder or Path(text).is_dir():
        name, folder = "", text
    if not Path(folder).expanduser().is_dir():
        raise ArgumentTypeError(f"{folder} is not a folder")
    return {name: Path(folder).expanduser()}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="FILE_OR_FOLDER")
    add = parser.add_argument
    add(
        "-c",
        "-p",
        "--codec",
        action="append",
        default=[],
        metavar="NAME[@RATE]",
        help="a predictor or a rival, as in prnn, gru@16kbps, g726@4bit or opus; "
        "or all; may be repeated (default: gru, prnn, any plug-ins, opus and g726)",
    )
    add("--anchor", metavar="NAME[@RATE]", help="give BD-rates against this (default: opus)")
    add(
        "--decoded",
        action="append",
        type=_decoded,
        default=[],
        metavar="NAME[@KBPS]=FOLDER",
        help="add audio that another codec decoded, as in amr@12.2kbps=out; may be repeated",
    )
    for flag, metavar, about in (
        ("--bits", "N,...", "fixed rates for codecs named without one"),
        ("--bitrate", "KBPS,...", "variable rates for them"),
    ):
        add(flag, type=options.numbers, default=[], metavar=metavar, help=about)
    about = "compare at 8000, 16000, 24000 or 48000 (default: what most of the files need)"
    add("--samplerate", type=int, metavar="HZ", help=about)
    add(
        "--measures",
        metavar="NAME,...",
        help="all, or any of pesq, stoi, visqol, distill-mos, plcmos "
        "(default: pesq,stoi, and above 16 kHz visqol)",
    )
    options.add_tuning(parser, several_models=True)
    options.add_threads(parser)

    add = parser.add_argument_group("packets (any of these sends the audio in them)").add_argument
    add("--loss", type=float, metavar="PERCENT", help="lose this share of the packets")
    add("--burst", type=float, metavar="N", help="lose them in runs of this mean length")
    add("--packet-ms", type=float, metavar="MS", help="their length (default: 20)")
    add("--expected-loss", type=float, metavar="PERCENT", help="the loss to prepare for")
    add("--redundancy", action="store_true", help="put a repair copy of each in the next")
    add("--wait", action="store_true", help="wait for the next packet before concealing a loss")
    add("--dtx", action="store_true", help="send next to nothing in pauses")

    add = parser.add_argument_group("results").add_argument
    add("--per-file", action="store_true", help="also print a row for each file")
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--csv", metavar="FILE", help="write the means and the rows for each file")
    add("--html", metavar="FILE", help="write a page with plots, players and a blind test")
    add("--export", metavar="FOLDER", help="write each codec's decoded audio")
    options.add_force(parser)
    options.add_input(parser)


def _print_tables(comparison: Comparison, per_file: bool) -> None:
    from adpcm_nn.evaluation import tables

    for sentence in tables.conditions(comparison):
        print(textwrap.fill(printable(sentence), 100, break_on_hyphens=False))
    print()
    shown = [tables.measures_table(comparison.files, ("file", "codec"))] if per_file else []
    shown += [tables.measures_table(comparison.results), tables.bd_table(comparison)]
    for headings, rows in shown:
        if rows:
            print_table(headings, rows)
            print(flush=True)


def run(arguments: Namespace) -> int:
    from adpcm_nn.evaluation import tables

    outputs = [name for name in (arguments.csv, arguments.html) if name]
    if outputs.count("-") + arguments.json > 1:
        raise adpcm_nn.OptionError("only one of --json, --csv and --html can go to standard output")
    reading = options.input_options(arguments)
    folders = [folder for each in arguments.decoded for folder in each.values()]
    recordings = find_recordings([*arguments.paths, *folders], reading).recordings
    refuse_overwriting([*recordings, *(arguments.model or ()), *arguments.plugin], outputs)
    for name in outputs:
        check_destination(name, arguments.force)
    with progress_bar("comparing") as progress:
        comparison = adpcm_nn.compare(
            arguments.paths,
            codecs=[*(arguments.codec or ["usual"]), *arguments.decoded],
            anchor=arguments.anchor,
            bit_counts=arguments.bits,
            bitrates=arguments.bitrate,
            samplerate=arguments.samplerate,
            measures=arguments.measures,
            clips=bool(arguments.html),
            export=arguments.export,
            force=arguments.force,
            threads=arguments.threads,
            input_options=reading,
            progress=progress,
            **options.given(arguments, (*options.TUNING, *NETWORK)),
        )
    if arguments.csv:
        with destination(arguments.csv, arguments.force) as file:
            file.write(tables.csv_report(comparison).encode(errors="backslashreplace"))
    if arguments.html:
        from adpcm_nn.evaluation.page import html_report

        # The page holds the recordings, so it is as private as the most private of them.
        heard = [os.stat(path) for path in recordings if path.is_file()]
        like = min(heard, key=lambda status: status.st_mode & 0o077, default=None)
        with destination(arguments.html, arguments.force, like=like) as file:
            file.write(html_report(comparison).encode(errors="backslashreplace"))
        if not is_stream(arguments.html):
            os.utime(arguments.html)  # But it does not take their date.
    notes = comparison.notes
    if arguments.json:
        print(json.dumps(comparison.as_dict(), indent=2))
    elif "-" not in outputs:
        _print_tables(comparison, arguments.per_file)
        notes = [*notes, *tables.legend(comparison)]
    say_of_files(comparison.skipped, comparison.remarks)
    for note in notes:
        for line in textwrap.wrap(note, 100, break_on_hyphens=False):
            say(line)
    return 0
