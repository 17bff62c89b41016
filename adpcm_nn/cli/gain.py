"""Measure open-loop prediction gain, as the papers define it."""

import json
from argparse import ArgumentParser, Namespace

from adpcm_nn.cli import options
from adpcm_nn.cli.messages import print_table, progress_bar, say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="FILE_OR_FOLDER")
    parser.add_argument(
        "-p",
        "--predictor",
        action="append",
        default=[],
        help="a name with options; may be repeated (default: all)",
    )
    parser.add_argument(
        "--pretrain",
        action="store_true",
        help="train networks epochwise on the first 300 samples, as the papers do",
    )
    parser.add_argument(
        "--seeds",
        type=int,
        default=1,
        metavar="N",
        help="average networks over N sets of starting weights",
    )
    parser.add_argument(
        "--loudest",
        type=int,
        metavar="N",
        help="use only the loudest N samples of each file (the papers have 10000)",
    )
    parser.add_argument(
        "--samplerate",
        type=int,
        metavar="HZ",
        help="resample first (default: keep each file's rate)",
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON, with a row for each file too"
    )
    options.add_model(parser, several=True)
    options.add_plugin(parser)
    options.add_input(parser)


def run(arguments: Namespace) -> int:
    from adpcm_nn.evaluation.corpus import Corpus
    from adpcm_nn.evaluation.gain import PREVIOUS
    from adpcm_nn.evaluation.gain_survey import Method, survey
    from adpcm_nn.evaluation.models import name_with_model, with_models
    from adpcm_nn.plugins import parse_predictor, predictor_classes

    names = [name for name in arguments.predictor or predictor_classes() if name != PREVIOUS]
    predictors = {
        name_with_model(predictor, label): predictor.precise()
        for variants in with_models(list(map(parse_predictor, names)), arguments.model)
        for label, predictor in variants.items()
    }
    corpus = Corpus(arguments.paths, options.input_options(arguments))
    method = Method(arguments.samplerate, arguments.loudest, arguments.pretrain, arguments.seeds)
    with progress_bar("predicting") as progress:
        found = survey(corpus, predictors, method, progress)
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        rows = [
            (
                row["predictor"],
                f"{row['gain_db']:.2f}",
                "-" if row["ci95"] is None else f"+-{row['ci95']:.2f}",
            )
            for row in found["results"]
        ]
        print_table(("predictor", "gain, dB", "95% interval"), rows)
    for line in (
        *(f"skipped {row['file']}: {row['reason']}" for row in found["skipped"]),
        *found["notes"],
    ):
        say(line)
    return 0
