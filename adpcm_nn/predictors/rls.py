"""`rls`: a linear filter on past samples, fitted by recursive least squares."""

from dataclasses import dataclass

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, push, store, total
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors import least_squares

# A gentle low-pass predictor that suits most speech until there is evidence.
FIRST_WEIGHTS = (1.2, -0.4)


def rls_filter(taps: int, uncertainty: float) -> Fields:
    """A least-squares learner with the history of samples that it weighs, newest first."""
    weights = np.pad(FIRST_WEIGHTS, (0, taps))[:taps]
    return {**least_squares.learner(weights, uncertainty), "history": np.zeros(taps), "spread": 0.0, "prediction": 0.0}


@kernel
def advance_filter(state: Record, sample: float, noise: float, forgetting: float) -> None:
    error = sample - state.prediction
    least_squares.correct(state, error, noise + state.spread, forgetting)
    history = push(load(state.history), sample)
    store(state.history, history)
    state.prediction = total(load(state.weights) * history)
    state.spread = least_squares.observe(state, state.history)
