"""Recursive least squares: the learning rule of RLS filters, ERLS and the Kalman filter.

A learner keeps the covariance of some weights, which is the inverse of the weighted correlation
matrix of their inputs. For a network, the inputs are the gradient of its output.

So that each sample takes one pass over the matrix, the covariance is kept in three pieces:

    inflation * (matrix - pending * pending^T)

Calls to `observe` and `correct` alternate.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store, total, window, zeros
from adpcm_nn.kernels.records import Fields, Record

# Inflation is moved into the matrix when it reaches this. A power of two, so no bits change.
MOST_INFLATION = 2.0**16


def learner(uncertainties: NDArray[Any], headroom: float) -> Fields:
    """A learner for weights that start with these variances, in their precision.

    Silence or a tone leaves directions unexcited, whose covariance forgetting would grow without
    bound. So it is paused while the trace is `headroom` times its starting value.
    """
    return {
        "matrix": np.diag(uncertainties),
        "diagonal": uncertainties,
        "gain": np.zeros_like(uncertainties),
        "pending": np.zeros_like(uncertainties),
        "inflation": 1.0,
        "trace_limit": headroom * math.fsum(uncertainties),
        "uncertainties": uncertainties,
    }


@kernel
def _restart_covariance(state: Record) -> None:
    for row in range(len(state.gain)):
        store(state.matrix, row, zeros(state.gain))
        state.matrix[row, row] = state.uncertainties[row]
        state.diagonal[row] = state.uncertainties[row]
    store(state.gain, zeros(state.gain))
    state.inflation = 1.0


@kernel
def _may_grow(state: Record) -> bool:
    return bool(state.inflation * total(load(state.diagonal)) < state.trace_limit)


@kernel
def wander(state: Record, drift: float) -> None:
    """Let the weights take a random walk: add `drift` times their starting variances."""
    if drift and _may_grow(state):
        for row in range(len(state.gain)):
            state.diagonal[row] += state.uncertainties[row] * (drift / state.inflation)
            state.matrix[row, row] += state.uncertainties[row] * (drift / state.inflation)


@kernel
def _deflate(state: Record) -> None:
    for row in range(len(state.gain)):
        store(state.matrix, row, load(state.matrix, row) * MOST_INFLATION)
    store(state.diagonal, load(state.diagonal) * MOST_INFLATION)
    state.inflation /= MOST_INFLATION


@kernel
def observe(state: Record, inputs: Any, first: int) -> float:
    """Take in `inputs[first:]`, and return the output's variance due to the weights."""
    pending = load(state.pending)
    gain = zeros(state.gain)
    for index in range(len(state.gain)):
        row = load(state.matrix, index) - pending * state.pending[index]
        store(state.matrix, index, row)
        gain += row * inputs[np.uintp(first + index)]
    gain *= state.inflation
    store(state.gain, gain)
    spread: float = total(gain * window(inputs, first, gain))
    if not spread >= 0.0:  # Rounding has cost the matrix its positive definiteness.
        _restart_covariance(state)
        return 0.0
    if state.inflation > MOST_INFLATION:
        _deflate(state)
    return spread


@kernel
def correct(state: Record, error: float, variance: float, forgetting: float) -> Any:
    """The change to the weights for the `error` of the output, on the inputs last observed.

    `variance` is that of the error: the noise's, plus what `observe` returned. Old evidence is
    then weighted down by `forgetting`.
    """
    gain = load(state.gain)
    # Scaling both factors of the rank-one update alike keeps the matrix exactly symmetric.
    pending = gain * (1.0 / math.sqrt(variance * state.inflation))
    store(state.pending, pending)
    if _may_grow(state):
        state.inflation /= forgetting
    store(state.diagonal, load(state.diagonal) - pending * pending)
    return gain * (error / variance)
