"""The loop that trains every network here: learn for a round, judge, and keep the best weights."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from adpcm_nn.errors import CodecError
from adpcm_nn.files.destination import check_destination, destination
from adpcm_nn.training import optimiser


class Learner(Protocol):
    """What differs from one network to the next."""

    weights: dict[str, Tensor]

    def losses(self, random: Generator, batches: int) -> Iterator[Tensor]:
        """The loss of each batch of a round. The weights move between one and the next."""

    def judge(self) -> tuple[float, Any]:
        """The weights' merit on speech that was held aside, and the figures to show for it."""

    def packed(self) -> bytes:
        """The weights as their file."""


class Schedule(NamedTuple):
    rounds: int
    batches: int
    #: The peak learning rate.
    rate: float
    seed: int
    warm_up_batches: int = 100
    #: The learning rate falls to zero over this share of the batches.
    cooling_share: float = 1.0
    largest_gradient: float = 1.0

    def rate_after(self, batches: int) -> float:
        warming = (batches + 1) / self.warm_up_batches
        cooling = (1 - batches / (self.rounds * self.batches)) / self.cooling_share
        return self.rate * min(warming, 1.0) * min(cooling, 1.0)


class Round(NamedTuple):
    """Round 0 is the weights that fine-tuning starts from."""

    number: int
    figures: Any
    is_best: bool


def checkpoint_path(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


@dataclass
class Checkpoint:
    """The state of an unfinished training, which is kept in a file beside its output."""

    #: The recipe and the speech. Only the same ones can continue it.
    purpose: dict[str, Any]
    weights: dict[str, Tensor]
    #: The optimiser's.
    memory: dict[str, Any] = field(default_factory=dict)
    rounds_done: int = 0
    #: The best weights file so far, in hexadecimal, with its round and its merit.
    best: str = ""
    best_round: int = 0
    best_merit: float = float("-inf")
    #: The hashes of the files that this training has written, and so may replace.
    written: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        with destination(path, force=True) as file:
            torch.save(vars(self), file)

    @classmethod
    def load(cls, path: Path, purpose: dict[str, Any]) -> Checkpoint:
        """Raises CodecError unless the file is a checkpoint for the same `purpose`."""
        try:
            found = cls(**torch.load(path, weights_only=True))
        except Exception:  # torch raises all sorts for a file that is not its own.
            raise CodecError(
                f"{path} is not a readable checkpoint; use -f to start again"
            ) from None
        if changed := [name for name in purpose if found.purpose.get(name) != purpose[name]]:
            raise CodecError(
                f"{path} is from an unfinished training that differs in its {', '.join(changed)}; "
                "repeat that command to finish it, or use -f to start again"
            )
        return found


@contextlib.contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Gradients that die away would otherwise be very slow to compute with."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Training:
    """Keeps the best weights so far in `output`, and goes on from its checkpoint if there is one.

    `purpose` tells this training from any other. If it has a "start", the learner's first weights
    are judged too. Without `force` no file is replaced but those that the same training wrote.
    """

    def __init__(
        self,
        learner: Learner,
        schedule: Schedule,
        purpose: dict[str, Any],
        output: Path,
        force: bool,
    ) -> None:
        self._learner, self._schedule, self._output = learner, schedule, output
        self.state = Checkpoint(purpose, learner.weights)
        if checkpoint_path(output).exists():
            with contextlib.suppress(CodecError) if force else contextlib.nullcontext():
                self._resume(Checkpoint.load(checkpoint_path(output), purpose))
        held = hashlib.sha256(output.read_bytes()).hexdigest() if output.is_file() else None
        check_destination(output, force or held in self.state.written)

    def _resume(self, saved: Checkpoint) -> None:
        for name, weight in self._learner.weights.items():
            weight.data.copy_(saved.weights[name])
        self.state, saved.weights = saved, self._learner.weights

    def _learn(self) -> None:
        schedule, state = self._schedule, self.state
        # Each round has its own seed, so a training that was resumed ends with the same weights.
        random = np.random.default_rng([schedule.seed, state.rounds_done])
        torch.manual_seed(schedule.seed + state.rounds_done)
        losses = self._learner.losses(random, schedule.batches)
        for done, loss in enumerate(losses, state.rounds_done * schedule.batches):
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(state.weights.values(), schedule.largest_gradient)
            if not norm.isfinite():
                raise CodecError("the training has diverged; try a lower --rate")
            optimiser.descend(state.weights, state.memory, schedule.rate_after(done))
        state.rounds_done += 1

    def _judge(self) -> Round:
        state = self.state
        merit, figures = self._learner.judge()
        if is_best := merit > state.best_merit:
            data = self._learner.packed()
            state.best, state.best_round, state.best_merit = data.hex(), state.rounds_done, merit
            state.written.append(hashlib.sha256(data).hexdigest())
        return Round(state.rounds_done, figures, is_best)

    def _write_best(self) -> None:
        with destination(self._output, force=True) as file:
            file.write(bytes.fromhex(self.state.best))

    def rounds(self) -> Iterator[Round]:
        """Run the rounds that are left, on one core."""
        torch.set_num_threads(1)
        if self.state.purpose.get("start") and not self.state.best:
            yield self._judge()
        while self.state.rounds_done < self._schedule.rounds:
            with _flushing_denormals():
                self._learn()
            latest = self._judge()
            self.state.save(checkpoint_path(self._output))
            self._write_best()
            yield latest
        self._write_best()
        checkpoint_path(self._output).unlink()
