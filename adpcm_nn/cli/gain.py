"""Measure open-loop prediction gain, as the papers define it."""

import json
from argparse import ArgumentParser, Namespace

from adpcm_nn.cli import options
from adpcm_nn.cli.messages import print_table, progress_bar, say, say_of_files


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="FILE_OR_FOLDER")
    about = "a name with options; may be repeated (default: all)"
    add("-p", "--predictor", action="append", default=[], help=about)
    about = "train networks epochwise on the first 300 samples, as the papers do"
    add("--pretrain", action="store_true", help=about)
    for flag, metavar, about in (
        ("--seeds", "N", "average networks over N sets of starting weights"),
        ("--loudest", "N", "use only the loudest N samples of each file (the papers have 10000)"),
        ("--samplerate", "HZ", "resample first (default: keep each file's rate)"),
    ):
        add(flag, type=int, metavar=metavar, help=about)
    add("--json", action="store_true", help="print JSON, with a row for each file too")
    options.add_model(parser, several=True)
    options.add_plugin(parser)
    options.add_threads(parser)
    options.add_input(parser)


def run(arguments: Namespace) -> int:
    from adpcm_nn.evaluation.corpus import Corpus
    from adpcm_nn.evaluation.gain_survey import survey

    corpus = Corpus(arguments.paths, options.input_options(arguments))
    given = options.given(arguments, ("model", "samplerate", "threads", "pretrain", "seeds"))
    with progress_bar("predicting") as progress:
        found = survey(
            corpus, arguments.predictor, progress, loudest_samples=arguments.loudest, **given
        )
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        rows = [
            (
                row["predictor"],
                f"{row['gain_db']:.2f}",
                "-" if row["ci95"] is None else f"+-{row['ci95']:.2f}",
                row["weights"] or "-",
            )
            for row in found["results"]
        ]
        print_table(("predictor", "gain, dB", "95% interval", "weights"), rows)
    say_of_files(found["skipped"])
    for note in found["notes"]:
        say(note)
    return 0
