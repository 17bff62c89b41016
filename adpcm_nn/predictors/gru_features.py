"""What the `gru` network sees and steers: adaptive filters, pitch trackers and envelopes.

Every input is a ratio to the residual's envelope, so the network never sees the level.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from adpcm_nn.kernels.arithmetic import clamp, squash
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, maximum, minimum, rough_log2, store, total, vector, window
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors import pitch
from adpcm_nn.predictors.rls import advance_filter, rls_filter

#: Corrections to the slow filter's prediction, which the network weighs.
CANDIDATES = 16
#: The candidates, how well each has done lately, 16 log ratios and 8 other cues.
INPUTS = 2 * CANDIDATES + 16 + 8

SMALLEST_MAGNITUDE = 0.05


def features(design: Mapping[str, Any], samplerate: int) -> Fields:
    """Fresh state for the filter lengths and lag range in a model's `design`."""
    lags = int(design["lags"])
    filters = {
        speed: rls_filter(int(design[f"{speed}_taps"]), float(design["uncertainty"]))
        for speed in ("slow", "medium", "fast")
    }
    lines = {name: pitch.delay_line(lags) for name in ("samples", "residuals", "magnitudes")}
    scalars = "envelope fast_envelope slow_envelope peak signal_envelope"
    return {
        **filters,
        **lines,
        "residual_pitch": pitch.tracker(lags),
        "waveform_pitch": pitch.tracker(lags),
        "echoes": np.zeros(16, np.float32),
        "taps": np.zeros(int(design["slow_taps"]), np.float32),
        "candidates": np.zeros(CANDIDATES, np.float32),
        "agreement": np.zeros(CANDIDATES, np.float32),
        "power": np.zeros(CANDIDATES, np.float32),
        "inputs": np.zeros(INPUTS, np.float32),
        **dict.fromkeys(scalars.split(), 0.0),
        "errors": np.zeros(2),
        "youth": 1.0,
        "narrowness": min(math.sqrt(8000 / samplerate), 1.0),
    }


@kernel
def start(state: Record, level: float) -> None:
    state.envelope = state.fast_envelope = state.slow_envelope = level
    state.peak = state.signal_envelope = level


@kernel
def _echo(state: Record, lag: int) -> Any:
    """The present slow filter's residuals at lags `lag` - 4 to `lag` + 3."""
    residuals = window(state.samples.values, state.samples.head + lag - 5, 8)
    for tap in range(len(state.slow.weights)):
        residuals -= pitch.delayed(state.samples, lag - 3 + tap, residuals) * state.slow.weights[tap]
    return residuals


@kernel
def _score_candidates(design: Record, state: Record, residual: float) -> None:
    """Regress the slow filter's residual on each candidate, over the last few samples."""
    outcome = clamp(residual / state.envelope, -16.0, 16.0)
    candidates, rate = load(state.candidates), design.agreement_rate
    agreement, power = load(state.agreement), load(state.power)
    agreement += rate * (candidates * outcome + pitch.TRICKLE - agreement)
    power += rate * (candidates * candidates + pitch.TRICKLE - power)
    store(state.agreement, agreement)
    store(state.power, power)
    store(state.inputs, CANDIDATES, minimum(maximum(agreement / (power + 0.05), -2.0), 2.0))


@kernel
def _follow_envelopes(state: Record, magnitude: float, sample: float) -> None:
    state.fast_envelope += 0.3 * (magnitude - state.fast_envelope)
    state.envelope += 0.08 * (magnitude - state.envelope)
    state.slow_envelope += 0.015 * (magnitude - state.slow_envelope)
    state.peak = max(0.9995 * state.peak, state.slow_envelope)
    state.signal_envelope += 0.05 * (abs(sample) + SMALLEST_MAGNITUDE - state.signal_envelope)
    state.youth = max(0.99 * state.youth, 1e-6)


@kernel
def update(
    design: Record, state: Record, sample: float, dequantized: float, step: float, scale: float
) -> None:
    """Take in a reconstructed sample whose error was expected to be of size `scale`."""
    # What the quantizer hid: even noise across a cell, or all of a residual smaller than that.
    hidden = min(step * step / 12.0, scale * scale) + SMALLEST_MAGNITUDE * SMALLEST_MAGNITUDE
    magnitude = math.sqrt(dequantized * dequantized + hidden)
    residual = sample - state.slow.prediction
    _score_candidates(design, state, residual)
    _follow_envelopes(state, magnitude, sample)

    # Weighting each sample by its inverse variance keeps pitch pulses from bending the filters.
    noise = (
        design.scale_share * scale * scale
        + design.error_share * magnitude * magnitude
        + design.envelope_share * state.slow_envelope * state.slow_envelope
        + design.hidden_share * hidden
    )
    previous = state.slow.history[0]
    advance_filter(state.slow, sample, noise, design.slow_forgetting)
    advance_filter(state.medium, sample, noise, design.medium_forgetting)
    advance_filter(state.fast, sample, noise, design.fast_forgetting)

    pitch.delay(state.samples, sample)
    pitch.delay(state.residuals, residual)
    pitch.delay(state.magnitudes, magnitude)
    by_residual, by_waveform = state.residual_pitch, state.waveform_pitch
    pitch.track(by_residual, residual / state.slow_envelope, design.residual_decay, state.residuals)
    emphasised = sample - design.emphasis * previous
    pitch.track(by_waveform, emphasised, design.waveform_decay, state.residuals)
    first, second = _echo(state, by_residual.lag), _echo(state, by_waveform.lag)
    echoes, inputs, unit = state.echoes, state.inputs, 1.0 / state.envelope
    store(echoes, 0, first)
    store(echoes, 8, second)

    prediction = state.slow.prediction
    # fmt: off
    candidates = unit * vector(inputs, (
        echoes[2], echoes[3], echoes[4], echoes[5], echoes[6],
        echoes[11], echoes[12], echoes[13],
        by_residual.consensus, by_waveform.consensus,
        state.medium.prediction - prediction, state.fast.prediction - prediction,
        residual, dequantized, state.errors[0],
        prediction * state.envelope / (state.envelope + 0.5 * state.signal_envelope),
    ))
    ahead = window(state.magnitudes.values, state.magnitudes.head + by_waveform.lag - 3, 4)
    behind = window(state.magnitudes.values, state.magnitudes.head + by_waveform.lag + 1, 4)
    other = window(state.magnitudes.values, state.magnitudes.head + by_residual.lag - 3, 4)
    ratios = unit * vector(inputs, (
        magnitude, state.fast_envelope, state.slow_envelope, state.peak, state.signal_envelope,
        step, scale,
        state.slow.spread * unit, state.medium.spread * unit, state.fast.spread * unit,
        0.25 * total(ahead), 0.25 * total(behind), 0.25 * total(other),
        0.125 * total(first * first) * unit, 0.125 * total(second * second) * unit,
        by_waveform.lag * state.envelope / 64.0,
    ))
    per_signal = 0.5 / state.signal_envelope
    cues = vector(inputs, (
        2.0 * by_residual.strength - 1.0, 2.0 * by_waveform.strength - 1.0,
        clamp(abs(by_residual.lag - by_waveform.lag) * 0.5, 0.0, 1.0),
        sample * per_signal, (sample - previous) * per_signal, (prediction - sample) * per_signal,
        state.youth, 2.0 * state.narrowness - 1.5,
    ))
    # fmt: on
    candidates = minimum(maximum(candidates, -24.0), 24.0)
    store(state.candidates, candidates)
    store(inputs, 0, 2.0 * squash(0.3 * candidates))
    store(inputs, 2 * CANDIDATES, 0.4 * rough_log2(minimum(maximum(ratios, 2.0**-7), 2.0**9)))
    store(inputs, 2 * CANDIDATES + 16, minimum(maximum(cues, -3.0), 3.0))
    state.errors[0] = dequantized
