"""Train the gru predictor on your own speech: by default, fine-tune the shipped model."""

import contextlib
import re
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from adpcm_nn.cli import options
from adpcm_nn.cli.messages import progress_bar, say, say_of_files
from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.destination import check_destination, is_stream, refuse_overwriting

if TYPE_CHECKING:
    from adpcm_nn.training.loop import Training
    from adpcm_nn.training.recipe import Recipe
    from adpcm_nn.training.recordings import SpeechSplit
    from adpcm_nn.training.validation import Score, Validation

SHIPPED = "shipped"


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ArgumentTypeError(f"not a regular expression: {error}") from None


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("speech", nargs="+", metavar="SPEECH", help="recordings, and folders of them")
    add("output", type=Path, metavar="MODEL", help="the weights file to write")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--start-from", metavar="MODEL", help="fine-tune this file (default: shipped)")
    start("--from-scratch", action="store_true", help="start from random weights")
    add(
        "--design",
        metavar="NAME=VALUE,...",
        help="change sizes or constants, as in hidden=48; from scratch, unless with --start-from",
    )
    add("--rounds", type=int, metavar="N", help="(default: 8, or 150 from scratch)")
    add("--batches", type=int, metavar="N", help="in each round (default: 500)")
    add(
        "--rate", type=float, help="the peak learning rate (default: 0.0003, or 0.004 from scratch)"
    )
    add("--seed", type=int, metavar="N", help="(default: 1)")
    aside = parser.add_mutually_exclusive_group().add_argument
    aside(
        "--validation",
        action="append",
        metavar="SPEECH",
        help="judge by this speech (default: a tenth of the speakers, held aside)",
    )
    aside(
        "--speaker",
        type=_pattern,
        metavar="REGEX",
        help="finds the speaker in a recording's path (default: its folder, or its name's start)",
    )
    options.add_force(parser)
    options.add_input(parser)


def _recipe(arguments: Namespace) -> Recipe:
    from adpcm_nn.predictors.gru.model import Model, shipped_model
    from adpcm_nn.training.recipe import Recipe, design_changes

    start = None
    if arguments.start_from not in (None, SHIPPED):
        start = Model.read(arguments.start_from)
        refuse_overwriting([arguments.start_from], [str(arguments.output)])
    elif arguments.start_from or not (arguments.from_scratch or arguments.design):
        start = shipped_model()
    given = options.given(arguments, ("rounds", "batches", "rate", "seed"))
    return Recipe.of(start, design_changes(arguments.design or ""), **given)


def _speech(arguments: Namespace, stack: contextlib.ExitStack) -> SpeechSplit:
    from adpcm_nn.evaluation.corpus import Corpus
    from adpcm_nn.training.recordings import SpeechSplit, read_all, split

    reading = options.input_options(arguments)
    corpora = [Corpus(each, reading) for each in (arguments.speech, arguments.validation) if each]
    refuse_overwriting((path for each in corpora for path in each.paths), [str(arguments.output)])
    if arguments.validation:  # It may lie inside the folder to learn from.
        held = {path.resolve() for path in corpora[1].paths}
        corpora[0].paths = [path for path in corpora[0].paths if path.resolve() not in held]
    parts = []
    for corpus in corpora:
        # Beside the output, since the system's temporary folder may be in memory.
        scratch = stack.enter_context(tempfile.TemporaryFile(dir=arguments.output.parent))
        with progress_bar("reading") as progress:
            parts.append(read_all(corpus, scratch, progress))
        say_of_files(corpus.skipped, corpus.remarks)
    if arguments.validation:
        return SpeechSplit(parts[0], parts[1], "the speech given for validation")
    return split(parts[0], arguments.speaker)


def _print_row(label: str, score: Score, shipped: Score, remark: str = "") -> None:
    pesq = "-" if score.pesq is None else f"{score.pesq:.2f}"
    figures = f"{score.kbps:6.2f}  {score.segsnr_db:6.2f}  {pesq:>4}"
    print(
        f"{label:>8}  {figures}  {score.merit_db - shipped.merit_db:+9.2f} dB{remark}", flush=True
    )


def _train(training: Training, validation: Validation, rounds: int) -> None:
    from adpcm_nn.predictors.gru.model import shipped_model

    shipped = validation.judge(shipped_model())
    say(f"judging at {validation.samplerate} Hz and {validation.kbps:g} kbit/s")
    print("   round  kbit/s  segSNR  PESQ  over shipped")
    _print_row(SHIPPED, shipped, shipped)
    for number, score, is_best in training.rounds():
        if number or score != shipped:
            label = f"{number}/{rounds}" if number else "start"
            _print_row(label, score, shipped, "  best" * is_best)


def run(arguments: Namespace) -> int:
    output = arguments.output
    if is_stream(str(output)) or known_formats.by_extension(output.suffix):
        raise OptionError(f"the last name is the model to write, such as my.model, not {output}")
    check_destination(output, force=True)
    recipe = _recipe(arguments)
    if not all(map(find_spec, ("torch", "scipy"))):
        raise CodecError('training needs PyTorch and SciPy: pip install "adpcm-nn[train]"')
    from adpcm_nn.training.learner import GruLearner
    from adpcm_nn.training.loop import Schedule, Training, checkpoint_path

    check_destination(output, arguments.force or checkpoint_path(output).exists())
    with contextlib.ExitStack() as stack:
        speech = _speech(arguments, stack)
        learner = GruLearner(recipe, speech)
        schedule = Schedule(recipe.rounds, recipe.batches, recipe.rate, recipe.seed)
        purpose = recipe.summary() | {"speech": speech.digest()}
        training = Training(learner, schedule, purpose, output, arguments.force)
        minutes = [sum(each.seconds for each in part) / 60 for part in speech[:2]]
        say(
            "learning from {:.1f} minutes, and holding {:.1f} aside: ".format(*minutes)
            + speech.description
        )
        if training.state.rounds_done:
            say(f"going on after round {training.state.rounds_done}")
        _train(training, learner.validation, recipe.rounds)
    if best_round := training.state.best_round:
        say(f"{output} has the weights of round {best_round}; use them with --model")
    else:
        say(f"no round did better than the starting weights, so {output} has those")
    return 0
