"""What the `gru` network sees and steers: quick filters, envelopes and the long-term half.

Every input is a ratio to an envelope, so the network never sees the recording's level. The
numbers here are part of what a weights file means; those worth tuning are in its design.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from adpcm_nn.kernels.arithmetic import clamp, squash, within
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import (
    load,
    piece,
    push,
    rough_log2,
    store,
    total,
    vector,
)
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.gru import pitch
from adpcm_nn.predictors.gru.long_term import (
    FACTS,
    MAGNITUDE,
    NOISE,
    RESIDUAL,
    SAMPLE,
    model_filter,
)
from adpcm_nn.predictors.linear.linear_filter import advance_rls

#: Corrections to the slow filter's prediction, which the network weighs.
CANDIDATES = 16
# The inputs are the candidates, how well each has done lately, log ratios, and other cues.
_SCORES_AT = 16
_RATIOS_AT = 32
_CUES_AT = 48
INPUTS = 56

SMALLEST_MAGNITUDE = 0.05
SMALLEST_VARIANCE = 0.0025
#: The facts of the latest samples wait for the long-term half in a ring of this length.
RING = 16


def features(design: Mapping[str, Any], samplerate: int) -> Fields:
    """Fresh state for the filter lengths in a model's `design`."""
    sizes = {"errors": 4, "inputs": INPUTS}
    sizes |= dict.fromkeys(("candidates", "agreement", "power"), CANDIDATES)
    return {
        "medium": model_filter(design, "medium"),
        "fast": model_filter(design, "fast"),
        # The slow filter's weights are applied to the latest samples here.
        "history": model_filter(design, "slow")["history"],
        "prediction": 0.0,
        "waiting": np.tile(np.eye(FACTS)[NOISE], (RING, 1)),
        "count": 0,
        **{name: np.zeros(size, np.float32) for name, size in sizes.items()},
        **dict.fromkeys(("envelope", "fast_envelope", "slow_envelope", "peak", "loudness"), 0.0),
        "youth": 1.0,
        "last_lag": 0,
        "narrowness": min(math.sqrt(8000 / samplerate), 1.0),
    }


@kernel
def start(state: Record, level: float) -> None:
    state.envelope = state.fast_envelope = state.slow_envelope = level
    state.peak = state.loudness = level


@kernel
def _score_candidates(design: Record, state: Record, residual: float) -> None:
    """Regress the slow filter's residual on each candidate, over the last few samples."""
    outcome = clamp(residual / state.envelope, -16.0, 16.0)
    candidates = load(state.candidates)
    rate = design.agreement_rate
    agreement = load(state.agreement)
    power = load(state.power)
    agreement += rate * (candidates * outcome + pitch.TRICKLE - agreement)
    power += rate * (candidates * candidates + pitch.TRICKLE - power)
    store(state.agreement, agreement)
    store(state.power, power)
    store(state.inputs, _SCORES_AT, within(agreement / (power + 0.05), -2.0, 2.0))


@kernel
def _follow_envelopes(state: Record, magnitude: float, sample: float) -> None:
    state.fast_envelope += 0.3 * (magnitude - state.fast_envelope)
    state.envelope += 0.08 * (magnitude - state.envelope)
    state.slow_envelope += 0.015 * (magnitude - state.slow_envelope)
    state.peak = max(0.9995 * state.peak, state.slow_envelope)
    state.loudness += 0.05 * (abs(sample) + SMALLEST_MAGNITUDE - state.loudness)
    state.youth = max(0.99 * state.youth, 1e-6)


@kernel
def _offer_candidates(state: Record, past: Record, residual: float, slope: float) -> None:
    echo = past.echo
    errors = state.errors
    prediction = state.prediction
    # Brings a value of the signal's size down to the residual's.
    shrink = state.envelope / (state.envelope + 0.5 * state.loudness)
    # fmt: off
    candidates = vector(state.inputs, (
        echo[2], echo[3], echo[4], echo[5], echo[6], past.past_residual, past.pitch.consensus,
        state.medium.prediction - prediction, state.fast.prediction - prediction,
        residual, errors[0], errors[1], errors[2], errors[3], shrink * prediction, shrink * slope,
    ))
    # fmt: on
    candidates = within(candidates * (1.0 / state.envelope), -24.0, 24.0)
    store(state.candidates, candidates)
    store(state.inputs, 0, 2.0 * squash(0.3 * candidates))


@kernel
def _offer_sizes(state: Record, past: Record, magnitude: float, step: float, scale: float) -> None:
    """What tells how large the next error will be: recent errors, and those a period back."""
    unit = 1.0 / state.envelope
    lag = past.pitch.lag
    magnitudes = load(past.past_magnitudes)
    echo_power = load(past.echo) * load(past.echo)
    # fmt: off
    sizes = vector(state.inputs, (
        magnitude, state.fast_envelope, state.slow_envelope, state.peak, state.loudness,
        step, scale,
        unit * past.slow.spread, unit * state.medium.spread, unit * state.fast.spread,
        0.5 * total(piece(magnitudes, 1, 2)), 0.5 * total(piece(magnitudes, 2, 2)),
        0.125 * total(piece(magnitudes, 1, 8)),
        0.25 * unit * total(piece(echo_power, 0, 4)), 0.25 * unit * total(piece(echo_power, 1, 4)),
        lag / 64.0 * state.envelope,
    ))
    # fmt: on
    store(state.inputs, _RATIOS_AT, 0.4 * rough_log2(within(sizes * unit, 2.0**-7, 2.0**9)))


@kernel
def _offer_cues(state: Record, past: Record, sample: float, slope: float) -> None:
    unit = 0.5 / state.loudness
    strength = past.pitch.strength
    # fmt: off
    cues = vector(state.inputs, (
        2.0 * strength - 1.0, 0.1 / (1.05 - strength),
        0.25 * min(abs(past.pitch.lag - state.last_lag), 4),
        unit * sample, unit * slope, unit * (state.prediction - sample),
        state.youth, 2.0 * state.narrowness - 1.5,
    ))
    # fmt: on
    store(state.inputs, _CUES_AT, within(cues, -3.0, 3.0))
    state.last_lag = past.pitch.lag


@kernel
def take_in(
    design: Record, state: Record, sample: float, dequantized: float, step: float, scale: float
) -> None:
    """Take in a reconstructed sample whose error was expected to be of size `scale`."""
    residual = sample - state.prediction
    # What the quantizer hid: even noise across a cell, or all of a residual smaller than that.
    hidden = min(step * step * (1.0 / 12.0), scale * scale) + SMALLEST_VARIANCE
    magnitude = math.sqrt(dequantized * dequantized + hidden)
    store(state.errors, push(load(state.errors), dequantized))
    store(state.history, push(load(state.history), sample))
    _score_candidates(design, state, residual)
    _follow_envelopes(state, magnitude, sample)

    # Weighting each sample by its inverse variance keeps pitch pulses from bending the filters.
    noise = (
        design.scale_share * scale * scale
        + design.envelope_share * state.slow_envelope * state.slow_envelope
        + design.hidden_share * hidden
    )
    advance_rls(state.medium, sample, noise, design.medium_forgetting, sample, 0.0)
    advance_rls(state.fast, sample, noise, design.fast_forgetting, sample, 0.0)
    state.count += 1
    store(
        state.waiting,
        state.count % RING,
        vector(state.waiting, (sample, residual, magnitude, noise)),
    )


@kernel
def facts_of(state: Record, age: int) -> Any:
    """Those of the sample that is `age` before the latest. Before the first, all is silence."""
    row = state.waiting[(state.count - age) % RING]
    return row[SAMPLE], row[RESIDUAL], row[MAGNITUDE], row[NOISE]


@kernel
def offer(state: Record, past: Record, step: float, scale: float) -> None:
    """Set the network's inputs and candidates. `past` is the long-term half."""
    latest = facts_of(state, 0)
    slope = latest[SAMPLE] - facts_of(state, 1)[SAMPLE]
    state.prediction = total(load(past.slow.weights) * load(state.history))
    _offer_candidates(state, past, latest[RESIDUAL], slope)
    _offer_sizes(state, past, latest[MAGNITUDE], step, scale)
    _offer_cues(state, past, latest[SAMPLE], slope)
