"""Open-loop prediction gain, as both papers define it: the predictor sees the true samples."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.codecs.adpcm.channel import LEVELS
from adpcm_nn.codecs.adpcm.lockstep import bounded_prediction
from adpcm_nn.encoding.channel import OPENING_LEVEL
from adpcm_nn.errors import CodecError
from adpcm_nn.kernels.compiler import compiled
from adpcm_nn.kernels.records import copy_records, make_records
from adpcm_nn.option_checks import whole_number
from adpcm_nn.pcm import to_mono_int16
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.predictors import linking
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.predictors.linear.linear_filter import LARGEST_WEIGHT
from adpcm_nn.predictors.online.online_network import OnlineNetwork

Array = NDArray[Any]

#: The name of the baseline that predicts each sample to equal the one before.
PREVIOUS = "previous"
PRETRAINING_SAMPLES = 300
#: The papers' epochs of pretraining, by learning rule.
EPOCHS = {"gd": 200, "erls": 5, "dekf": 5}


@compiled
def _open_loop(links: Array, states: Array, level: float, samples: Array, out: Array) -> None:
    link = links[0]
    state = states[0]
    if level > 0.0:
        linking.start(link, state, level)
    for index in range(len(samples)):
        linking.foresee(link, state, link.forecast)
        out[index] = link.forecast.prediction
        residual = samples[index] - bounded_prediction(out[index])
        linking.update(link, state, samples[index], residual, 0.0)


class OpenLoop:
    """A predictor's state, advanced on whatever samples it is given."""

    def __init__(self, predictor: Predictor, samplerate: int) -> None:
        self._link = linking.link(predictor, samplerate)
        self._loop = linking.blaming(predictor, _open_loop)
        self._addresses = make_records({**self._link.addresses, "forecast": linking.FORECAST})
        self.restart()

    def restart(self) -> None:
        self.state = copy_records(self._link.state)
        self._level = LEVELS[OPENING_LEVEL]

    def run(self, samples: ArrayLike) -> NDArray[np.float64]:
        """The prediction that was made of each sample, before it was held to any range."""
        signal = np.array(samples, np.float64)
        predictions = np.empty_like(signal)
        hidden = self.state.view((np.void, self.state.itemsize))
        self._loop(self._addresses, hidden, self._level, signal, predictions)
        self._level = 0.0
        return predictions

    def pretrain(self, samples: Array, epochs: int) -> None:
        """Train a network epochwise: add up an epoch's changes, and apply them at its end.

        The sum of 300 steps can overshoot. An epoch that leaves the network's error higher is
        therefore undone, and later ones take half as much of their sum.
        """
        best = weights = self.state["network"]["weights"].copy()
        lowest, share, change = math.inf, 1.0, 0 * best
        for _ in range(epochs + 1):
            self.state["epochwise"], self.state["network"]["weights"] = True, weights
            self.run(samples)
            if (cost := float(self.state["cost"][0])) < lowest:
                best, lowest, change = weights, cost, self.state["learning"]["change"].copy()
            else:
                share /= 2
            weights = (best + share * change).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
            self.restart()
        self.state["network"]["weights"] = best


def gain_db(samples: Array, predictions: Array) -> float:
    """Baltersee and Chambers, equation 34: the ratio of variances, so an offset does not count."""
    errors = samples - np.nan_to_num(predictions).clip(-65536, 65536)
    return 10 * math.log10(np.var(samples) / max(float(np.var(errors)), 1e-12))


def prediction_gain(
    pcm: ArrayLike,
    samplerate: int = 8000,
    *,
    predictor: str | Predictor = "prnn",
    pretrain: bool = False,
    epochs: int | None = None,
    seeds: int = 1,
) -> float:
    """The prediction gain in dB on one channel of int16 samples, or floats from -1 to 1.

    `predictor` may also be "previous", the baseline. One with `setup=paper` gets the signal
    stretched to fill [0, 1). With `pretrain`, a network first trains epochwise on the opening
    300 samples, which no decoder could do, for the papers' number of `epochs` or yours. The
    result is the mean over that many `seeds` of a network's starting weights.
    Raises CodecError if the signal never varies.
    """
    samples, seeds = to_mono_int16(pcm).astype(np.float64), whole_number("seeds", seeds, 1, 1000)
    if not len(samples) or samples.min() == samples.max():
        raise CodecError("the audio is silent or empty")
    if predictor == PREVIOUS:
        return gain_db(samples, np.append(0, samples[:-1]))
    chosen = parse_predictor(predictor)
    if isinstance(predictor, str):
        chosen = chosen.precise()
    if getattr(chosen, "setup", None) == "paper":
        samples = (samples - samples.min()) * (65535 / np.ptp(samples)) - 32768
    if not isinstance(chosen, OnlineNetwork):
        return gain_db(samples, OpenLoop(chosen, samplerate).run(samples))
    gains = []
    for seed in range(chosen.seed, chosen.seed + seeds):
        loop = OpenLoop(dataclasses.replace(chosen, seed=seed), samplerate)
        if pretrain:
            loop.pretrain(
                samples[:PRETRAINING_SAMPLES],
                EPOCHS[chosen.learning]
                if epochs is None
                else whole_number("epochs", epochs, 0, 100_000),
            )
        gains.append(gain_db(samples, loop.run(samples)))
    return float(np.mean(gains))
