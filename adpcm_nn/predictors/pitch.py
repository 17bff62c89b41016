"""Pitch tracking, a sample at a time, from running correlations over every lag."""

import math
from typing import Any

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import largest, load, maximum, store, total, where, window, zeros
from adpcm_nn.kernels.records import Fields, Record

SHORTEST_LAG = 16
#: Lags are searched this many at a time.
GROUP = 16
#: How far past the longest lag a delay line reaches, for filters applied one period back.
MARGIN = 64
# Added to running sums so that in silence they settle above the denormal range.
TRICKLE = 1e-6


def delay_line(lags: int) -> Fields:
    """Past values, newest first from `head`, stored twice so that any stretch is contiguous."""
    return {"values": np.zeros(2 * (SHORTEST_LAG + lags + MARGIN), np.float32), "head": 0}


@kernel
def delay(line: Record, value: float) -> None:
    length = len(line.values) // 2
    line.head = (line.head if line.head else length) - 1
    line.values[line.head] = line.values[line.head + length] = value


@kernel
def delayed(line: Record, lag: int, like: Any) -> Any:
    """The values `lag`, `lag` + 1... samples before the next one."""
    return window(line.values, line.head + lag - 1, like)


def tracker(lags: int) -> Fields:
    """Finds the lag at which a signal best matches its own past."""
    return {
        "signal": delay_line(lags),
        "inverse_norms": delay_line(lags),
        "correlations": np.zeros(lags, np.float32),
        "first_lags": np.arange(SHORTEST_LAG, SHORTEST_LAG + GROUP, dtype=np.float32),
        "energy": 0.0,
        "lag": SHORTEST_LAG,
        "strength": 0.0,
        "consensus": 0.0,
    }


@kernel
def track(state: Record, value: float, decay: float, voters: Record) -> None:
    """Take in the next `value`, and set `lag`, its `strength` (0 to 1) and the `consensus`.

    The consensus is the mean of the delay line `voters` over all lags, each weighted by the
    eighth power of its match. It covers fractional lags and multiples of the period.
    """
    state.energy = decay * state.energy + value * value + TRICKLE
    inverse_norm = 1.0 / math.sqrt(state.energy)
    lags = load(state.first_lags)
    best, best_lags, votes, weights = zeros(lags), lags, zeros(lags), zeros(lags)
    for first in range(0, len(state.correlations), GROUP):
        lag = SHORTEST_LAG + first
        products = delayed(state.signal, lag, lags) * value + TRICKLE * TRICKLE
        correlations = window(state.correlations, first, lags) * decay + products
        store(state.correlations, first, correlations)
        match = maximum(correlations * delayed(state.inverse_norms, lag, lags) * inverse_norm, 0.01)
        best_lags = where(match > best, lags, best_lags)
        best = maximum(match, best)
        lags += GROUP
        weight = match * match
        weight *= weight
        weight *= weight
        votes += weight * delayed(voters, lag, lags)
        weights += weight
    state.strength = largest(best)
    state.lag = int(largest(where(best >= state.strength, best_lags, 0.0)))
    state.consensus = total(votes) / (total(weights) + 1e-5)
    delay(state.signal, value)
    delay(state.inverse_norms, inverse_norm)
