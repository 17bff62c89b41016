"""Measure open-loop prediction gain, as the papers define it."""

import json
from argparse import ArgumentParser, Namespace
from statistics import fmean

import adpcm_nn
from adpcm_nn.cli import options
from adpcm_nn.cli.messages import print_table, progress_bar, say
from adpcm_nn.errors import CodecError, OptionError, explain
from adpcm_nn.formats.folders import audio_files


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
    options.add_model(parser)
    options.add_plugin(parser)


def run(arguments: Namespace) -> int:
    from adpcm_nn.evaluation.gain import PREVIOUS
    from adpcm_nn.evaluation.measures import MOST_SAMPLES, loudest
    from adpcm_nn.evaluation.summary import half_interval
    from adpcm_nn.files.pcm_reader import read_audio
    from adpcm_nn.predictors.registry import parse_predictor, predictor_classes
    from adpcm_nn.streaming.settings import whole_number, with_model

    for name in ("loudest", "samplerate"):
        if getattr(arguments, name) is not None:
            whole_number(name, getattr(arguments, name), 2, 4_000_000)
    chosen = [
        parse_predictor(name)
        for name in arguments.predictor or predictor_classes()
        if name != PREVIOUS
    ]
    predictors = {
        str(each): with_model(each, arguments.model) if each.name == "gru" else each
        for each in chosen
    }
    files, rows, skipped = audio_files(arguments.paths), [], []
    with progress_bar("predicting") as progress:
        for done, path in enumerate(files):
            progress(done, len(files))
            try:
                pcm, samplerate = read_audio(path, arguments.samplerate, MOST_SAMPLES)
                if len(pcm) == MOST_SAMPLES:
                    say(f"only the first {len(pcm) / samplerate:g} s of {path} are measured")
                pcm = pcm[loudest(pcm, arguments.loudest or len(pcm))]
                for name in (PREVIOUS, *predictors):
                    gain_db = adpcm_nn.prediction_gain(
                        pcm,
                        samplerate,
                        predictor=predictors.get(name, name),
                        pretrain=arguments.pretrain,
                        seeds=arguments.seeds,
                    )
                    rows.append({"predictor": name, "file": str(path), "gain_db": gain_db})
            except OptionError:
                raise
            except (CodecError, OSError) as error:
                skipped.append(
                    {
                        "file": str(path),
                        "reason": getattr(error, "strerror", None) or explain(error),
                    }
                )
    problems = [f"{row['file']}: {row['reason']}" for row in skipped]
    if not rows:
        raise CodecError(problems[0] if problems else "there are no audio files to measure")
    gains = {
        name: [row["gain_db"] for row in rows if row["predictor"] == name]
        for name in (PREVIOUS, *predictors)
    }
    results = [
        {"predictor": name, "gain_db": fmean(each), "ci95": half_interval(each), "files": len(each)}
        for name, each in gains.items()
    ]
    if arguments.json:
        print(json.dumps({"results": results, "files": rows, "skipped": skipped}, indent=2))
    else:
        print_table(
            ("predictor", "gain, dB", "95% interval"),
            [
                (
                    row["predictor"],
                    f"{row['gain_db']:.2f}",
                    "-" if row["ci95"] is None else f"+-{row['ci95']:.2f}",
                )
                for row in results
            ],
        )
    for problem in problems:
        say(f"skipped {problem}")
    return 0
