"""How `gru` learns. Each round codes fresh clips with the current weights, and learns from that.

The examples are recorded inside the real encoder as it runs.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from torch import Tensor

from adpcm_nn.codecs.adpcm.trace import Log
from adpcm_nn.encoding.channel import LEVEL_SAMPLES, ChannelEncoder, key_level
from adpcm_nn.encoding.options import LISTENING_LAW, choose_codec
from adpcm_nn.encoding.rate_plan import RatePlan
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store
from adpcm_nn.kernels.records import Record
from adpcm_nn.pcm import Pcm
from adpcm_nn.predictors.gru.features import CANDIDATES, INPUTS
from adpcm_nn.predictors.gru.model import Model
from adpcm_nn.predictors.gru.predictor import Gru
from adpcm_nn.training import network
from adpcm_nn.training.recipe import Recipe
from adpcm_nn.training.recordings import SpeechSplit
from adpcm_nn.training.signals import Signals
from adpcm_nn.training.validation import Score, Validation

SEQUENCE = 80
#: Rates to train at, with their shares: whole bits are fixed, fractions are variable.
RATES = {
    3: 0.02,
    4: 0.02,
    0.7: 0.14,
    1.0: 0.22,
    1.25: 0.12,
    1.5: 0.19,
    1.95: 0.22,
    2.9: 0.05,
    5.0: 0.02,
}
#: The sequences from one key frame to the next, with their shares. Packets are mostly cold starts.
KEY_SEQUENCES = {2: 0.3, 4: 0.15, 100: 0.55}
LONGEST_PACKET = 1000
#: Digital silence stays silent only if the scale falls all the way, so there it does matter.
SILENCE_IMPORTANCE = 0.5

# A row of the log: the network's inputs, its candidates, two numbers, and its hidden state.
_CANDIDATES_AT = INPUTS
_RESIDUAL_AT = _CANDIDATES_AT + CANDIDATES
_IMPORTANCE_AT = _RESIDUAL_AT + 1
_HIDDEN_AT = _IMPORTANCE_AT + 1

BATCH_SEQUENCES = 50
#: In fine-tuning, only this share of the clips is varied, so that other audio is not forgotten.
#: A new design has everything to learn again.
FINE_TUNING_VARIETY = 0.25


@kernel
def _log_example(row: Log, shared: Record, code: int, bits: float, target: float) -> None:
    """The trace hook: what the network saw, and what it should have predicted."""
    features = shared.predictor.own.features
    store(row, 0, load(features.inputs))
    store(row, _CANDIDATES_AT, load(features.candidates))
    store(row, _HIDDEN_AT, load(shared.predictor.own.network.hidden))
    row[_RESIDUAL_AT] = (target - features.prediction) / features.envelope
    # A residual far inside the zero cell, or below the output's rounding, hardly matters.
    variance = shared.rule.scale * shared.rule.scale
    row[_IMPORTANCE_AT] = variance / (variance + 0.0225 * shared.step * shared.step + 0.1)


def _logs(random: Generator, pcm: Pcm, samplerate: int, model: Model) -> Iterator[Log]:
    """Code a clip as users would at a random rate, but for the search: a log for each frame."""
    rate = _pick(random, RATES)
    options: Any = {"bits": rate} if type(rate) is int else {"bitrate": rate * samplerate / 1000}
    codec = choose_codec({"effort": 0} | options)
    length, predictor = 1 + SEQUENCE * _pick(random, KEY_SEQUENCES), Gru(model=model)
    if length < LONGEST_PACKET:
        predictor = predictor.for_cold_starts()
    scheme = replace(codec.scheme, predictor=predictor)
    encoder = ChannelEncoder(scheme, codec.strategy(rate), samplerate, hook=_log_example)
    plan = RatePlan(LISTENING_LAW, samplerate)
    columns = _HIDDEN_AT + int(model.unpack()[0]["hidden"])
    for start in range(0, len(pcm) - SEQUENCE, length):
        frame = pcm[start : start + length]
        log = np.empty((len(frame), columns), np.float32)
        # A stream takes the level from before the frame, and a packet from its own first samples.
        level = key_level(pcm[:start] if random.random() < 0.3 else frame[:LEVEL_SAMPLES])
        level = max(level + int(random.integers(-2, 3)), 0)
        encoder.encode(frame, level, plan.frame(frame, rate)[0], log)
        log[maximum_filter1d(frame != 0, SEQUENCE) == 0, _IMPORTANCE_AT] = SILENCE_IMPORTANCE
        yield log


def _pick(random: Generator, shares: dict[Any, float]) -> Any:
    return list(shares)[random.choice(len(shares), p=list(shares.values()))]


def _frame_examples(log: Log) -> dict[str, NDArray[Any]]:
    """A key frame's log, cut into sequences. The network has no part in its first sample."""
    count = (len(log) - 1) // SEQUENCE * SEQUENCE
    rows = log[1 : 1 + count].reshape(-1, SEQUENCE, log.shape[1])
    return {
        "inputs": rows[..., :_CANDIDATES_AT],
        "candidates": rows[..., _CANDIDATES_AT:_RESIDUAL_AT],
        "residual": rows[..., _RESIDUAL_AT],
        "importance": rows[..., _IMPORTANCE_AT],
        "first": log[:count:SEQUENCE, _HIDDEN_AT:],
    }


def _record(
    random: Generator, signals: Signals, model: Model, sequences: int
) -> dict[str, NDArray[np.float32]]:
    """Code random clips at random rates until there are that many `sequences` of examples."""
    examples: dict[str, NDArray[np.float32]] = {}
    filled = 0
    while filled < sequences:
        for log in _logs(random, *signals.draw(random), model):
            for name, rows in _frame_examples(log).items():
                if name not in examples:
                    examples[name] = np.empty((sequences, *rows.shape[1:]), np.float32)
                examples[name][filled : filled + len(rows)] = rows[: sequences - filled]
            filled = min(filled + len(rows), sequences)
    return examples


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
        recorded = _record(random, self._signals, self._model(), sequences)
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
