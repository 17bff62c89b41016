"""Adaptive linear filters: on their own as `lms` and `rls`, after a network, and inside `gru`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.kernels.arithmetic import within
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, push, store, total
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.linear import least_squares

#: A gentle low-pass predictor that suits most speech until there is evidence.
SPEECH_WEIGHTS = (1.2, -0.4)
# Plain LMS diverges when its rate is too high for the signal. This keeps it finite.
LARGEST_WEIGHT = 64.0


def tapered(taps: int, first: float, taper: float) -> NDArray[np.float64]:
    """The starting variance of each weight. In speech, an older sample has a smaller weight."""
    return np.cumprod([first] + [taper] * (taps - 1))


def linear_filter(
    uncertainties: NDArray[Any], headroom: float, first_weights: ArrayLike = SPEECH_WEIGHTS
) -> Fields:
    """A filter with its inputs, newest first, and what least squares knows of its weights."""
    taps = len(uncertainties)
    return {
        "weights": np.pad(np.asarray(first_weights, uncertainties.dtype), (0, taps))[:taps],
        "history": np.zeros_like(uncertainties),
        "prediction": 0.0,
        "spread": 0.0,
        "learner": least_squares.learner(uncertainties, headroom),
    }


@kernel
def feed(state: Record, newest: float, bias: float) -> None:
    """Take in an input and predict. A `bias` other than 0 is the constant input of the last tap."""
    store(state.history, push(load(state.history), newest))
    if bias:
        state.history[-1] = bias
    state.prediction = total(load(state.weights) * load(state.history))


@kernel
def learn_lms(state: Record, target: float, rate: float) -> None:
    change = load(state.history) * (rate * (target - state.prediction))
    store(state.weights, within(load(state.weights) + change, -LARGEST_WEIGHT, LARGEST_WEIGHT))


@kernel
def advance_rls(
    state: Record, target: float, noise: float, forgetting: float, newest: float, bias: float
) -> None:
    """Learn from `target`, seen through noise of variance `noise`, then `feed`."""
    error = target - state.prediction
    change = least_squares.correct(state.learner, error, noise + state.spread, forgetting)
    store(state.weights, load(state.weights) + change)
    feed(state, newest, bias)
    state.spread = least_squares.observe(state.learner, state.history, 0)
