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
        "weights": np.zeros(MOST_LAGS, np.float32),
        "first_lags": np.arange(SHORTEST_LAG, SHORTEST_LAG + GROUP, dtype=np.float32),
        "lags": _lags(samplerate),
        "energy": 0.0,
        "total_weight": 0.0,
        "countdown": 0,
        "lag": SHORTEST_LAG,
        "strength": 0.0,
        "consensus": 0.0,
    }


@kernel
def _correlate(state: Record, first: int, value: float, decay: float) -> Any:
    """Bring the correlations of a group of lags up to date, and return them."""
    like = load(state.first_lags)
    products = delayed(state.signal, SHORTEST_LAG + first, like) * value + TRICKLE * TRICKLE
    correlations = window(state.correlations, first, like) * decay + products
    store(state.correlations, first, correlations)
    return correlations


@kernel
def _choose(state: Record, value: float, decay: float, inverse_norm: float) -> None:
    """Set `lag`, its `strength` (0 to 1), and each lag's weight: the eighth power of its match."""
    lags = load(state.first_lags)
    best = zeros(lags)
    best_lags = lags
    weights = zeros(lags)
    for first in range(0, state.lags, GROUP):
        inverse_norms = delayed(state.inverse_norms, SHORTEST_LAG + first, lags)
        match = maximum(_correlate(state, first, value, decay) * inverse_norms * inverse_norm, 0.01)
        best_lags = where(match > best, lags, best_lags)
        best = maximum(match, best)
        lags += GROUP
        weight = match * match
        weight *= weight
        weight *= weight
        store(state.weights, first, weight)
        weights += weight
    state.strength = largest(best)
    state.lag = int(largest(where(best >= state.strength, best_lags, SHORTEST_LAG)))
    state.total_weight = total(weights)


@kernel
def track(design: Record, state: Record, value: float, voters: Record) -> None:
    """Take in the next `value`, and every `design.pitch_stride` samples choose the lag anew.

    The `consensus` is the weighted mean of the delay line `voters` over all lags, so it covers
    fractional lags and multiples of the period. It is for `design.delay` samples after the next.
    """
    decay = design.pitch_decay
    state.energy = decay * state.energy + value * value + TRICKLE
    inverse_norm = 1.0 / math.sqrt(state.energy)
    state.countdown -= 1
    is_due = state.countdown < 0
    if is_due:
        state.countdown = design.pitch_stride - 1
        _choose(state, value, decay, inverse_norm)
    votes = zeros(state.first_lags)
    for first in range(0, state.lags, GROUP):
        if not is_due:
            _correlate(state, first, value, decay)
        lag = SHORTEST_LAG + first - design.delay
        votes += window(state.weights, first, votes) * delayed(voters, lag, votes)
    state.consensus = total(votes) / (state.total_weight + 1e-5)
    delay(state.signal, value)
    delay(state.inverse_norms, inverse_norm)
