"""Pitch tracking, a sample at a time, from a running correlation at every lag."""

import math
from typing import Any

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import largest, load, maximum, store, total, where, window, zeros
from adpcm_nn.kernels.records import Fields, Record

SHORTEST_LAG = 16
#: Lags are searched this many at a time.
GROUP = 16
MOST_LAGS = 320
# The search covers this span above the shortest lag: down to 50 Hz at 8 kHz.
SPAN_MS = 18
#: How far past the longest lag a delay line reaches, for filters applied one period back.
MARGIN = 64
#: Added to running sums so that in silence they settle above the denormal range.
TRICKLE = 1e-6


def _lags(samplerate: int) -> int:
    return min(math.ceil(SPAN_MS * samplerate / 1000 / GROUP) * GROUP, MOST_LAGS)


def delay_line(samplerate: int) -> Fields:
    """Past values, newest first from `head`, stored twice so that any stretch is contiguous."""
    values = np.zeros(2 * (SHORTEST_LAG + MOST_LAGS + MARGIN), np.float32)
    return {"head": 0, "length": SHORTEST_LAG + _lags(samplerate) + MARGIN, "values": values}


@kernel
def delay(line: Record, value: float) -> None:
    line.head = (line.head if line.head else line.length) - 1
    line.values[np.uintp(line.head)] = line.values[np.uintp(line.head + line.length)] = value


@kernel
def start_of(line: Record, lag: int) -> int:
    """Where in `line.values` to find those `lag`, `lag` + 1... samples before the next one."""
    return int(line.head + lag - 1)


@kernel
def delayed(line: Record, lag: int, like: Any) -> Any:
    """As many values as `like` has lanes, from `lag` samples before the next one backward."""
    return window(line.values, start_of(line, lag), like)


def tracker(samplerate: int) -> Fields:
    """Finds the lag at which a signal best matches its own past."""
    return {
        "signal": delay_line(samplerate),
        "inverse_norms": delay_line(samplerate),
        "correlations": np.zeros(MOST_LAGS, np.float32),
        "first_lags": np.arange(SHORTEST_LAG, SHORTEST_LAG + GROUP, dtype=np.float32),
        "lags": _lags(samplerate),
        "energy": 0.0,
        "lag": SHORTEST_LAG,
        "strength": 0.0,
        "consensus": 0.0,
    }


@kernel
def track(state: Record, value: float, decay: float, voters: Record, lead: int) -> None:
    """Take in the next `value`, and set `lag`, its `strength` (0 to 1) and the `consensus`.

    The consensus is the mean of the delay line `voters` over all lags, each weighted by the
    eighth power of its match. It covers fractional lags and multiples of the period. It is for
    the sample that is `lead` after the next.
    """
    state.energy = decay * state.energy + value * value + TRICKLE
    inverse_norm = 1.0 / math.sqrt(state.energy)
    lags = load(state.first_lags)
    best = zeros(lags)
    best_lags = lags
    votes = zeros(lags)
    weights = zeros(lags)
    for first in range(0, state.lags, GROUP):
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
        votes += weight * delayed(voters, lag - lead, lags)
        weights += weight
    state.strength = largest(best)
    state.lag = int(largest(where(best >= state.strength, best_lags, SHORTEST_LAG)))
    state.consensus = total(votes) / (total(weights) + 1e-5)
    delay(state.signal, value)
    delay(state.inverse_norms, inverse_norm)
