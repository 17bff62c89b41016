"""Trains in rounds. Each codes fresh clips with the current weights, and learns from that."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from adpcm_nn.errors import CodecError
from adpcm_nn.files.destination import check_destination, destination
from adpcm_nn.predictors.gru.model import HASH_BYTES, Model
from adpcm_nn.training import examples, network, optimiser
from adpcm_nn.training.checkpoint import Checkpoint, checkpoint_path
from adpcm_nn.training.recipe import Recipe
from adpcm_nn.training.recordings import Split
from adpcm_nn.training.signals import Signals
from adpcm_nn.training.validation import Score, Validation

BATCH_SEQUENCES = 50
WARM_UP_BATCHES = 100


class Round(NamedTuple):
    """Round 0 is the model that fine-tuning starts from."""

    number: int
    score: Score
    is_best: bool


def _first_weights(recipe: Recipe) -> network.Weights:
    torch.manual_seed(recipe.seed)
    if not recipe.start:
        return network.first_weights(recipe.design)
    _, arrays = recipe.start.unpack()
    return {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}


@contextlib.contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Gradients that die away would otherwise be very slow to compute with."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Trainer:
    """Keeps the best weights so far in `output`, and goes on from its checkpoint if there is one.

    Without `force` it replaces no file but those that the same training wrote.
    """

    def __init__(self, recipe: Recipe, speech: Split, output: Path, force: bool) -> None:
        self._recipe, self._output = recipe, output
        self._signals = Signals(speech.training, is_fine_tuning=recipe.start is not None)
        self.validation = Validation(speech.held_aside)
        purpose = recipe.summary() | {"speech": speech.digest()}
        self.state = Checkpoint(purpose, _first_weights(recipe))
        if checkpoint_path(output).exists():
            try:
                self.state = Checkpoint.load(checkpoint_path(output), purpose)
            except CodecError:
                if not force:
                    raise
        held = hashlib.sha256(output.read_bytes()).digest() if output.is_file() else b""
        check_destination(output, force or held[:HASH_BYTES].hex() in self.state.written)

    def _model(self) -> Model:
        arrays = {name: weight.detach().numpy() for name, weight in self.state.weights.items()}
        return Model.pack(self._recipe.design, arrays)

    def _learn(self) -> None:
        recipe, state = self._recipe, self.state
        random = np.random.default_rng([recipe.seed, state.rounds_done])
        sequences = recipe.batches * BATCH_SEQUENCES
        recorded = examples.record(random, self._signals, self._model(), sequences)
        total = recipe.rounds * recipe.batches
        batches = random.permutation(sequences).reshape(recipe.batches, -1)
        for done, rows in enumerate(batches, state.rounds_done * recipe.batches):
            batch = {name: torch.from_numpy(array[rows]) for name, array in recorded.items()}
            correction, octave = network.outputs(
                state.weights, batch["inputs"], batch["candidates"], batch["first"]
            )
            bits = network.bits(batch["residual"] - correction, octave)
            (batch["importance"] * bits).mean().backward()
            if not torch.nn.utils.clip_grad_norm_(state.weights.values(), 1.0).isfinite():
                raise CodecError("the training has diverged; try a lower --rate")
            schedule = min((done + 1) / WARM_UP_BATCHES, 1.0) * (1 - done / total)
            optimiser.descend(state.weights, state.memory, recipe.rate * schedule)
        state.rounds_done += 1

    def _judge(self) -> Round:
        state, model = self.state, self._model()
        score = self.validation.judge(model)
        if is_best := score.merit_db > state.best_merit_db:
            state.best = model.data.hex()
            state.best_round = state.rounds_done
            state.best_merit_db = score.merit_db
            state.written.append(model.hash.hex())
        return Round(state.rounds_done, score, is_best)

    def _write_best(self) -> None:
        with destination(self._output, force=True) as file:
            file.write(bytes.fromhex(self.state.best))

    def rounds(self) -> Iterator[Round]:
        """Run the rounds that are left, on one core."""
        torch.set_num_threads(1)
        if self._recipe.start and not self.state.best:
            yield self._judge()
        while self.state.rounds_done < self._recipe.rounds:
            with _flushing_denormals():
                self._learn()
            latest = self._judge()
            self.state.save(checkpoint_path(self._output))
            self._write_best()
            yield latest
        self._write_best()
        checkpoint_path(self._output).unlink()
