"""The step rule at a variable rate: even steps that follow the loudness only part of the way.

    log2(step) = gain / GAIN_STEPS_PER_OCTAVE + companding * loudness

`loudness` is a running mean of log2(scale). The encoder's rate control sends `gain`, and moves
it with the recording's level so that the whole law does not depend on that level.
"""

from dataclasses import dataclass
from typing import NamedTuple

from adpcm_nn.codecs.adpcm.rules import envelope, residual_model
from adpcm_nn.codecs.adpcm.rules.residual_model import (
    CENTROIDS,
    CONTEXTS,
    CONTEXTS_PER_OCTAVE,
    ESCAPE,
    LOWEST_OCTAVE,
    PROBABILITY_BITS,
)
from adpcm_nn.codecs.adpcm.rules.step_rule import SearchableRule
from adpcm_nn.kernels.arithmetic import clamp, exp2, log2
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

GAIN_STEPS_PER_OCTAVE = 8
# Just after a key frame the scale is large because the predictor knows nothing yet, not
# because the sound is loud. The loudness ignores that many samples.
SETTLING_SAMPLES = 24
# A finer step than this (log2) would be lost when the output is rounded to 16 bits.
FINEST_STEP_OCTAVE = -0.25
COARSEST_STEP_OCTAVE = 17.0


class StepLaw(NamedTuple):
    """How the step follows the sound, in the whole numbers that a header holds."""

    #: A power of 0 would give steady noise and the best SNR, and one of 100 a steady rate.
    companding_percent: int
    #: The time constant of the loudness, in tenths of a millisecond.
    loudness_tenths_ms: int

    @property
    def companding(self) -> float:
        return self.companding_percent / 100


#: The law of every version 1 stream.
FIRST_LAW = StepLaw(70, 20)


@kernel
def symbol_of(code: int) -> int:
    """The place of a signed code in the order 0, +1, -1, +2..., or the escape."""
    return min(2 * abs(code) - (code > 0), ESCAPE)


@dataclass(frozen=True)
class UniformRule(SearchableRule):
    """Codes are signed counts of steps. The scale is the predictor's if `learned`."""

    learned: bool
    law: StepLaw

    def constants(self, samplerate: int) -> Fields:
        loudness_ms = self.law.loudness_tenths_ms / 10
        return {
            "learned": self.learned,
            "companding": self.law.companding,
            "loudness_rate": 1.0 / (1.0 + loudness_ms * samplerate / 1000.0),
            **residual_model.tables()._asdict(),
        }

    def state(self, samplerate: int) -> Fields:
        return {
            "envelopes": envelope.envelopes(),
            "gain": 0,
            "loudness": 0.0,
            "settling": SETTLING_SAMPLES,
            "scale": 0.0,
            "scale_octave": 0.0,
            "step": 0.0,
            "context": 0,
        }

    @kernel
    def start(self: Record, state: Record, level: float) -> None:
        envelope.start(state.envelopes, level)

    @kernel
    def prepare(self: Record, state: Record, prediction: float, predicted_scale: float) -> float:
        state.scale = envelope.student_scale(state.envelopes, self.learned, predicted_scale)
        state.scale_octave = log2(state.scale)
        step_octave = state.gain / GAIN_STEPS_PER_OCTAVE + self.companding * state.loudness
        step_octave = clamp(step_octave, FINEST_STEP_OCTAVE, COARSEST_STEP_OCTAVE)
        context = CONTEXTS_PER_OCTAVE * (state.scale_octave - step_octave - LOWEST_OCTAVE)
        state.context = int(clamp(context + 0.5, 0.0, CONTEXTS - 1.0))
        state.step = exp2(step_octave)
        return float(state.step)

    @kernel
    def quantize(self: Record, state: Record, residual: float) -> int:
        magnitude = int(abs(residual) / state.step + (0.5 - self.dead_zone[state.context]))
        return magnitude if residual > 0.0 else -magnitude

    @kernel
    def dequantize(self: Record, state: Record, code: int) -> float:
        magnitude = abs(code)
        steps = self.centroids[state.context, magnitude] if magnitude < CENTROIDS else magnitude
        return float(state.step * (steps if code > 0 else -steps))

    @kernel
    def adapt(self: Record, state: Record, code: int, dequantized: float) -> None:
        unseen = state.step * self.zero_magnitude[state.context]
        envelope.follow(state.envelopes, abs(dequantized) if code else unseen)
        if state.settling:
            state.settling -= 1
        else:
            state.loudness += self.loudness_rate * (state.scale_octave - state.loudness)

    @kernel
    def neighbour(self: Record, state: Record, code: int, direction: int) -> int:
        return code + direction

    @kernel
    def code_bits(self: Record, state: Record, code: int) -> float:
        row = self.cumulative[state.context]
        symbol = symbol_of(code)
        return PROBABILITY_BITS - log2(row[symbol + 1] - row[symbol])

    @kernel
    def context(self: Record, state: Record) -> int:
        return int(state.context)

    @kernel
    def recall(self: Record, state: Record, context: int) -> None:
        state.context = context
