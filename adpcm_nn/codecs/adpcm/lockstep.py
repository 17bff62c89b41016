"""The state that encoder and decoder share, and the steps that advance it by a sample.

Everything here sees only what the decoder can know: the codes, and a key frame's level.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.copies import copy_into
from adpcm_nn.kernels.records import Fields, Record

LOWEST_SAMPLE = -32768.0
HIGHEST_SAMPLE = 32767.0
# Reconstructed samples lie on this grid, so a decaying one reaches zero and is never denormal.
GRID = 1.0 / 256.0


class Lockstep(NamedTuple):
    """Kernels that take the record of all constants, then the shared state."""

    start: Callable[[Record, Record, float], None]
    expect: Callable[[Record, Record], None]
    advance: Callable[[Record, Record, int], float]


def shared_state(scheme: Scheme, samplerate: int) -> Fields:
    """The shared state as it stands before a key frame."""
    return {
        "predictor": scheme.predictor.state(samplerate),
        "rule": scheme.rate.rule.state(samplerate),
        "prediction": 0.0,
        "step": 0.0,
    }


@kernel
def bounded_prediction(prediction: float) -> float:
    """Whatever a predictor says, NaN included, becomes a number that the codec can work from."""
    return clamp(float(prediction), 2.0 * LOWEST_SAMPLE, 2.0 * HIGHEST_SAMPLE)


@kernel
def to_pcm(reconstructed: float) -> int:
    return math.floor(reconstructed + 0.5)


@cache
def lockstep(scheme: Scheme) -> Lockstep:
    """Join a predictor and a step rule."""
    start_predictor, predict, scale, update = map(
        scheme.predictor.method, ("start", "predict", "scale", "update")
    )
    start_rule, prepare, dequantize, adapt = map(
        scheme.rate.rule.method, ("start", "prepare", "dequantize", "adapt")
    )

    @kernel
    def start(parts: Record, shared: Record, level: float) -> None:
        """Begin a key frame."""
        copy_into(shared, parts.fresh)
        start_predictor(parts.predictor, shared.predictor, level)
        start_rule(parts.rule, shared.rule, level)

    @kernel
    def expect(parts: Record, shared: Record) -> None:
        """Fix the next sample's prediction and step."""
        shared.prediction = bounded_prediction(predict(parts.predictor, shared.predictor))
        predicted_scale = scale(parts.predictor, shared.predictor)
        shared.step = prepare(parts.rule, shared.rule, shared.prediction, predicted_scale)

    @kernel
    def advance(parts: Record, shared: Record, code: int) -> float:
        """Take in the sample's code, and return the reconstructed sample."""
        dequantized = dequantize(parts.rule, shared.rule, code)
        on_grid = GRID * math.floor((shared.prediction + dequantized) / GRID + 0.5)
        reconstructed = clamp(on_grid, LOWEST_SAMPLE, HIGHEST_SAMPLE)
        adapt(parts.rule, shared.rule, code, dequantized)
        update(parts.predictor, shared.predictor, reconstructed, dequantized, shared.step)
        return reconstructed

    return Lockstep(start, expect, advance)
