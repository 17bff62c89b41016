"""Recursive least squares: the learning rule of RLS filters, ERLS and the Kalman filter.

A learner is a record with `weights` and their covariance, the inverse of the weighted
correlation matrix of the inputs. The inputs of a network are the gradient of its output.

So that each sample takes one pass over the matrix, the covariance is kept in three pieces:

    inflation * (matrix - pending * pending^T)

Calls to `observe` and `correct` alternate.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store, total, window, zeros
from adpcm_nn.kernels.records import Fields, Record

# Silence or a tone leaves directions unexcited, whose covariance forgetting would grow without
# bound. It is paused while the trace is this many times its starting value.
TRACE_GROWTH_LIMIT = 4.0


# Inflation is moved into the matrix when it reaches this. A power of two, so no bits change.
MOST_INFLATION = 2.0**16


def learner(weights: ArrayLike, uncertainty: float) -> Fields:
    """A learner that starts at `weights`, each with a variance of `uncertainty`."""
    start = np.asarray(weights, np.float64)
    return {
        "weights": start,
        "matrix": uncertainty * np.eye(len(start)),
        "diagonal": np.full(len(start), float(uncertainty)),
        "gain": np.zeros(len(start)),
        "pending": np.zeros(len(start)),
        "inflation": 1.0,
        "uncertainty": float(uncertainty),
    }


@kernel
def _restart_covariance(state: Record) -> None:
    for row in range(len(state.weights)):
        store(state.matrix, row, zeros(state.weights))
        state.matrix[row, row] = state.diagonal[row] = state.uncertainty
    store(state.gain, zeros(state.gain))
    state.inflation = 1.0


@kernel
def _deflate(state: Record) -> None:
    for row in range(len(state.weights)):
        store(state.matrix, row, load(state.matrix, row) * MOST_INFLATION)
    store(state.diagonal, load(state.diagonal) * MOST_INFLATION)
    state.inflation /= MOST_INFLATION


@kernel
def observe(state: Record, inputs: Any) -> float:
    """Take in the next inputs (an array); return the output's variance due to the weights."""
    pending, gain = load(state.pending), zeros(state.gain)
    for index in range(len(state.weights)):
        row = load(state.matrix, index) - pending * state.pending[index]
        store(state.matrix, index, row)
        gain += row * inputs[index]
    gain *= state.inflation
    store(state.gain, gain)
    spread: float = total(gain * window(inputs, 0, gain))
    if not spread >= 0.0:  # Rounding has cost the matrix its positive definiteness.
        _restart_covariance(state)
        return 0.0
    if state.inflation > MOST_INFLATION:
        _deflate(state)
    return spread


@kernel
def correct(state: Record, error: float, variance: float, forgetting: float) -> None:
    """Learn from the `error` of the output for the inputs last observed.

    `variance` is that of the error: the noise's, plus what `observe` returned. Old evidence is
    then weighted down by `forgetting`.
    """
    gain = load(state.gain)
    store(state.weights, load(state.weights) + gain * (error / variance))
    # Scaling both factors of the rank-one update alike keeps the matrix exactly symmetric.
    pending = gain * (1.0 / math.sqrt(variance * state.inflation))
    store(state.pending, pending)
    diagonal = load(state.diagonal)
    store(state.diagonal, diagonal - pending * pending)
    limit = TRACE_GROWTH_LIMIT * state.uncertainty * len(state.weights)
    if state.inflation * total(diagonal) < limit:
        state.inflation /= forgetting
