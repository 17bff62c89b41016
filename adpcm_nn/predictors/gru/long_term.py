"""The costly half of `gru`: the slow filter, the pitch, and what happened one period back.

A model's `delay` is how many samples late this half hears each one. No period is as short as that,
so it still has all that it needs of one period back. An encoder's search settles its codes within
the delay, and so works this half out once for all its paths.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import convert, load, store, zeros
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.gru import pitch
from adpcm_nn.predictors.linear.linear_filter import advance_rls, linear_filter, tapered

#: The echo starts this many samples short of one period back.
ECHO_LEAD = 4
LONGEST_DELAY = pitch.SHORTEST_LAG - ECHO_LEAD - 1
#: What it is told of each sample. The noise is the variance that the filters see it through.
SAMPLE, RESIDUAL, MAGNITUDE, NOISE = range(FACTS := 4)
COVARIANCE_HEADROOM = 4.0


def model_filter(design: Mapping[str, Any], speed: str) -> Fields:
    """The "slow", "medium" or "fast" filter of a model's `design`."""
    taps, dtype = int(design[f"{speed}_taps"]), np.dtype(f"float{design['precision']}")
    uncertainties = tapered(taps, design["uncertainty"], design["taper"]).astype(dtype)
    return linear_filter(uncertainties, COVARIANCE_HEADROOM)


def long_term(design: Mapping[str, Any], samplerate: int) -> Fields:
    sizes = {"taps": int(design["slow_taps"]), "echo": 8, "past_magnitudes": 16}
    return {
        "slow": model_filter(design, "slow"),
        **{name: pitch.delay_line(samplerate) for name in ("samples", "residuals", "magnitudes")},
        "pitch": pitch.tracker(samplerate),
        **{name: np.zeros(size, np.float32) for name, size in sizes.items()},
        "past_residual": 0.0,
    }


@kernel
def _look_one_period_back(state: Record, lag: int) -> None:
    """The echo is what the slow filter would now leave of the samples around there."""
    store(state.taps, convert(load(state.slow.weights), state.taps))
    nearest = lag - ECHO_LEAD
    even = zeros(state.echo)
    odd = zeros(state.echo)
    for tap in range(0, len(state.taps), 2):
        even += pitch.delayed(state.samples, nearest + 1 + tap, even) * state.taps[tap]
        odd += pitch.delayed(state.samples, nearest + 2 + tap, odd) * state.taps[tap + 1]
    store(state.echo, pitch.delayed(state.samples, nearest, even) - (even + odd))
    store(state.past_magnitudes, pitch.delayed(state.magnitudes, nearest, state.past_magnitudes))
    state.past_residual = state.residuals.values[pitch.start_of(state.residuals, lag)]


@kernel
def hear(design: Record, state: Record, facts: Any) -> None:
    """Take in the sample that is `design.delay` before the latest."""
    sample = facts[SAMPLE]
    pitch.delay(state.samples, sample)
    pitch.delay(state.residuals, facts[RESIDUAL])
    pitch.delay(state.magnitudes, facts[MAGNITUDE])
    emphasised = sample - design.emphasis * state.slow.history[0]
    pitch.track(design, state.pitch, emphasised, state.residuals)
    advance_rls(state.slow, sample, facts[NOISE], design.slow_forgetting, sample, 0.0)
    _look_one_period_back(state, state.pitch.lag - design.delay)
