"""Holds the coder to its plan: picks the gain of the step law, leaning against the debt.

The debt is the bits spent beyond the plan, over the sample rate. So spending one bit a sample
too many for a second makes a debt of 1, and an octave more of gain would have saved it.
"""

from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.codecs.adpcm.rates.variable import HIGHEST_GAIN, LOWEST_GAIN, gain_period
from adpcm_nn.codecs.adpcm.rules.uniform_rule import GAIN_STEPS_PER_OCTAVE
from adpcm_nn.encoding.rate_plan import second_of
from adpcm_nn.encoding.strategy import Control
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

# A long credit, as in a stretch that is already lossless, must not turn into a burst.
MOST_CREDIT = 0.4
LOWEST_BIAS = -2.0
HIGHEST_BIAS = 6.0
# When a loud sound stops, the coder's own noise keeps its loudness up, octaves above the planned
# one. A finer step for a moment breaks that circle.
USUAL_LAG = 0.8
CATCH_UP = 0.6
# After so great a drop, what follows is not made to pay for what came before.
NEW_SOUND_LAG = 3.7


@kernel
def _charge(control: Record, state: Record, frame_bits: float) -> None:
    state.debt += (frame_bits - state.counted_bits) / control.samplerate
    state.counted_bits = frame_bits


@dataclass(frozen=True)
class RateControl(Control):
    """After the rate's own cue come the planned gain, loudness and bits of each gain period."""

    #: Octaves for each unit of debt, for each one cubed, and for each one held for a second.
    lean: float = 3.0
    hard_lean: float = 30.0
    learning: float = 4.0
    #: Each change of gain costs bits, so smaller wobbles than this many of its steps are ignored.
    hysteresis: float = 1.0
    #: The octaves by which this codec usually needs a coarser step than the plan's.
    first_bias: float = 0.0

    def constants(self, samplerate: int) -> Fields:
        counted_rate = float(second_of(samplerate))
        period_s = gain_period(samplerate) / counted_rate
        return {**super().constants(samplerate), "samplerate": counted_rate, "period_s": period_s}

    def state(self, samplerate: int) -> Fields:
        return {"debt": 0.0, "bias": self.first_bias, "counted_bits": 0.0, "periods": 0, "gain": 0}

    @kernel
    def choose_side(
        self: Record, state: Record, rule: Record, frame_bits: float, cues: Cues
    ) -> int:
        _charge(self, state, frame_bits)
        place = min(1 + 3 * state.periods, len(cues) - 3)
        lag = max(rule.loudness - cues[place + 1] - USUAL_LAG, 0.0)
        if lag > NEW_SOUND_LAG:
            state.debt = 0.0
            state.bias = self.first_bias
        debt = state.debt = max(state.debt, -MOST_CREDIT)
        state.bias += self.learning * debt * self.period_s
        state.bias = clamp(state.bias, LOWEST_BIAS, HIGHEST_BIAS)
        excess = max(debt, 0.0)
        lean = state.bias + self.lean * debt + self.hard_lean * excess * excess * excess
        steps = GAIN_STEPS_PER_OCTAVE * (cues[place] + lean - CATCH_UP * lag)
        wanted = clamp(steps, LOWEST_GAIN, HIGHEST_GAIN)
        if abs(wanted - state.gain) > self.hysteresis:
            # Rounding toward the gain in use keeps most changes to the cheap single step.
            state.gain += int(wanted - state.gain)
        state.debt -= cues[place + 2] / self.samplerate
        state.periods += 1
        return int(state.gain)

    @kernel
    def close_frame(self: Record, state: Record, frame_bits: float) -> None:
        _charge(self, state, frame_bits)
        state.counted_bits = 0.0
        state.periods = 0
