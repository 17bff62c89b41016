"""How `gru` learns. Each round codes fresh clips with the current weights, and learns from that."""

from collections.abc import Iterator

import torch
from numpy.random import Generator
from torch import Tensor

from adpcm_nn.predictors.gru.model import Model
from adpcm_nn.training import examples, network
from adpcm_nn.training.recipe import Recipe
from adpcm_nn.training.recordings import SpeechSplit
from adpcm_nn.training.signals import Signals
from adpcm_nn.training.validation import Score, Validation

BATCH_SEQUENCES = 50
#: In fine-tuning, only this share of the clips is varied, so that other audio is not forgotten.
#: A new design has everything to learn again.
FINE_TUNING_VARIETY = 0.25


def _first_weights(recipe: Recipe) -> network.Weights:
    torch.manual_seed(recipe.seed)
    if not recipe.start:
        return network.first_weights(recipe.design)
    _, arrays = recipe.start.unpack()
    return {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}


class GruLearner:
    def __init__(self, recipe: Recipe, speech: SpeechSplit) -> None:
        self._design = recipe.design
        is_new = not recipe.start or recipe.start.unpack()[0] != recipe.design
        self._signals = Signals(speech.training, 1.0 if is_new else FINE_TUNING_VARIETY)
        self.validation = Validation(speech.held_aside)
        self.weights = _first_weights(recipe)

    def _model(self) -> Model:
        arrays = {name: weight.detach().numpy() for name, weight in self.weights.items()}
        return Model.pack(self._design, arrays)

    def losses(self, random: Generator, batches: int) -> Iterator[Tensor]:
        sequences = batches * BATCH_SEQUENCES
        recorded = examples.record(random, self._signals, self._model(), sequences)
        for rows in random.permutation(sequences).reshape(batches, -1):
            batch = {name: torch.from_numpy(array[rows]) for name, array in recorded.items()}
            correction, octave = network.outputs(
                self.weights, batch["inputs"], batch["candidates"], batch["first"]
            )
            bits = network.bits(batch["residual"] - correction, octave)
            yield (batch["importance"] * bits).mean()

    def judge(self) -> tuple[float, Score]:
        score = self.validation.judge(self._model())
        return score.merit_db, score

    def packed(self) -> bytes:
        return self._model().data
