"""The state that encoder and decoder share, and the steps that advance it by a sample.

Everything here sees only what the decoder can know: the codes, and a key frame's level.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import call, kernel
from adpcm_nn.kernels.records import Fields, Record, copy_into, hidden, make_records
from adpcm_nn.predictors import linking

LOWEST_SAMPLE = -32768.0
HIGHEST_SAMPLE = 32767.0
# Reconstructed samples lie on this grid, so a decaying one reaches zero and is never denormal.
GRID = 1.0 / 256.0


class Lockstep(NamedTuple):
    """Kernels that take the record of all constants, then the shared state."""

    start: Callable[[Record, Record, float], None]
    expect: Callable[[Record, Record], None]
    advance: Callable[[Record, Record, int], float]
    #: `advance` less the predictor's update, which a search does in its `PathSteps`.
    reconstruct: Callable[[Record, Record, int], tuple[float, float]]


def shared_state(
    scheme: Scheme, samplerate: int, link: linking.LinkedPredictor, shown: bool
) -> Fields:
    """The shared state as it stands before a key frame.

    Unless the predictor's part is `shown`, a loop's code is the same for every predictor.
    """
    fields = {
        "rule": scheme.rate.rule.state(samplerate),
        "forecast": linking.FORECAST,
        "prediction": 0.0,
        "step": 0.0,
        "bytes": 0,
        "common_bytes": link.common_bytes,
        "copier": link.copier,
        "predictor": link.state[0] if shown else hidden(link.state),
    }
    return fields | {"bytes": make_records(fields).itemsize}


@kernel
def copy_shared(target: Record, source: Record, left_out: int) -> None:
    """All but the last `left_out` bytes."""
    copy_into(target, source, source.bytes - left_out)
    if source.copier:
        call(source.copier, (target.predictor, source.predictor))


@kernel
def bounded_prediction(prediction: float) -> float:
    """Whatever a predictor says, NaN included, becomes a number that the codec can work from."""
    return clamp(float(prediction), 2.0 * LOWEST_SAMPLE, 2.0 * HIGHEST_SAMPLE)


@kernel
def to_pcm(reconstructed: float) -> int:
    return math.floor(reconstructed + 0.5)


@cache
def lockstep(scheme: Scheme) -> Lockstep:
    """Join the linked predictor and a step rule."""
    start_rule, prepare, dequantize, adapt = map(
        scheme.rate.rule.method, ("start", "prepare", "dequantize", "adapt")
    )

    @kernel
    def start(parts: Record, shared: Record, level: float) -> None:
        """Begin a key frame."""
        copy_shared(shared, parts.fresh, 0)
        linking.start(parts.predictor, shared.predictor, level)
        start_rule(parts.rule, shared.rule, level)

    @kernel
    def expect(parts: Record, shared: Record) -> None:
        """Fix the next sample's prediction and step."""
        linking.foresee(parts.predictor, shared.predictor, shared.forecast)
        shared.prediction = bounded_prediction(shared.forecast.prediction)
        shared.step = prepare(parts.rule, shared.rule, shared.prediction, shared.forecast.scale)

    @kernel
    def reconstruct(parts: Record, shared: Record, code: int) -> tuple[float, float]:
        """The reconstructed sample and the dequantized residual. The step rule learns from them."""
        dequantized = dequantize(parts.rule, shared.rule, code)
        on_grid = GRID * math.floor((shared.prediction + dequantized) / GRID + 0.5)
        reconstructed = clamp(on_grid, LOWEST_SAMPLE, HIGHEST_SAMPLE)
        adapt(parts.rule, shared.rule, code, dequantized)
        return reconstructed, dequantized

    @kernel
    def advance(parts: Record, shared: Record, code: int) -> float:
        """Take in the sample's code, and return the reconstructed sample."""
        reconstructed, dequantized = reconstruct(parts, shared, code)
        linking.update(parts.predictor, shared.predictor, reconstructed, dequantized, shared.step)
        return reconstructed

    return Lockstep(start, expect, advance, reconstruct)
