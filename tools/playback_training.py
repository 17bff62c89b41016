"""The command that train_enhancer.py and train_concealer.py share, on the package's own loop."""

import argparse
import hashlib
import io
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from adpcm_nn.errors import CodecError, reason_for
from adpcm_nn.evaluation.corpus import Corpus
from adpcm_nn.files.destination import refuse_overwriting
from adpcm_nn.training.loop import Schedule, Training
from adpcm_nn.training.recordings import Recording, SpeechSplit, read_all, split

#: The examples to judge by come from this share as many clips, and make this many batches at most.
JUDGED_SHARE, MOST_JUDGED_BATCHES = 0.1, 60


class PlaybackLearner(ABC):
    """A network that learns from clips that are coded once, and is judged by its loss."""

    shipped: Path
    #: The defaults of the command.
    schedule: Schedule
    clips: int
    batch: int
    weights: dict[str, Tensor]

    def __init__(self, speech: SpeechSplit, arguments: argparse.Namespace) -> None:
        self._speech, self.arguments = speech, arguments

    @abstractmethod
    def record(self, random: Generator, recordings: Sequence[Recording], clips: int) -> Any:
        """The examples in that many clips."""

    @abstractmethod
    def loss(self, random: Generator, examples: Any) -> Tensor:
        """The loss of one batch of `examples`."""

    @abstractmethod
    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """The weights as the file holds them."""

    @abstractmethod
    def take(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """The inverse of `arrays`."""

    def _recorded(self, recordings: Sequence[Recording], clips: int) -> Any:
        if found := self.record(np.random.default_rng(self.arguments.seed), recordings, clips):
            return found
        raise CodecError("no clip was long enough: give more speech, in recordings of some seconds")

    @cached_property
    def _examples(self) -> Any:
        return self._recorded(self._speech.training, self.arguments.clips)

    @cached_property
    def _held_examples(self) -> Any:
        clips = max(round(JUDGED_SHARE * self.arguments.clips), 4)
        return self._recorded(self._speech.held_aside, clips)

    def losses(self, random: Generator, batches: int) -> Iterator[Tensor]:
        return (self.loss(random, self._examples) for _ in range(batches))

    def judge(self) -> tuple[float, float]:
        random = np.random.default_rng(0)  # Every round is judged on the same batches.
        torch.manual_seed(0)
        with torch.no_grad():
            batches = range(min(self.arguments.batches, MOST_JUDGED_BATCHES))
            loss = fmean(float(self.loss(random, self._held_examples)) for _ in batches)
        return -loss, loss

    def packed(self) -> bytes:
        np.savez(file := io.BytesIO(), **self.arrays())  # type: ignore[arg-type]
        return file.getvalue()


def parser_for(kind: type[PlaybackLearner], description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def add_count(name: str, default: int, meaning: str) -> None:
        parser.add_argument(name, type=int, default=default, help=f"{meaning} ({default})")

    parser.add_argument("speech", nargs="+", help="recordings, and folders of them")
    parser.add_argument("output", type=Path, help="the weights file to write")
    parser.add_argument("--start-from", metavar="FILE", help='weights to fine-tune, or "shipped"')
    add_count("--clips", kind.clips, "to code and learn from")
    add_count("--rounds", kind.schedule.rounds, "each ends with a checkpoint")
    add_count("--batches", kind.schedule.batches, "in each round")
    add_count("--batch", kind.batch, "examples in each batch")
    add_count("--seed", kind.schedule.seed, "of all random choices")
    peak = f"the peak learning rate ({kind.schedule.rate:g}, or a fifth of that to fine-tune)"
    parser.add_argument("--rate", type=float, help=peak)
    parser.add_argument("-f", "--force", action="store_true", help="replace the output")
    return parser


def _train(kind: type[PlaybackLearner], speech: SpeechSplit, arguments: argparse.Namespace) -> None:
    torch.manual_seed(arguments.seed)
    learner = kind(speech, arguments)
    purpose: dict[str, Any] = vars(arguments) | {"speech": speech.digest(), "start": None}
    output, force, start = map(purpose.pop, ("output", "force", "start_from"))
    if start:
        start = kind.shipped if start == "shipped" else Path(start)
        refuse_overwriting([start], [str(output)])
        purpose["start"] = hashlib.sha256(start.read_bytes()).hexdigest()
        with np.load(start) as arrays:
            learner.take(arrays)
    schedule = kind.schedule._replace(
        rounds=arguments.rounds,
        batches=arguments.batches,
        rate=arguments.rate or kind.schedule.rate / (5 if start else 1),
        seed=arguments.seed,
    )
    for number, loss, is_best in Training(learner, schedule, purpose, output, force).rounds():
        print(f"round {number}: loss held aside {loss:.5f}{'  best' * is_best}", flush=True)


def train(kind: type[PlaybackLearner], arguments: argparse.Namespace) -> None:
    if min(arguments.clips, arguments.rounds, arguments.batches, arguments.batch) < 1:
        raise SystemExit("--clips, --rounds, --batches and --batch must be at least 1")
    try:
        with tempfile.TemporaryFile(dir=arguments.output.parent) as scratch:
            recordings = read_all(Corpus(arguments.speech), scratch, lambda done, total: None)
            _train(kind, split(recordings, None), arguments)
    except (CodecError, OSError) as error:
        raise SystemExit(reason_for(error)) from None
