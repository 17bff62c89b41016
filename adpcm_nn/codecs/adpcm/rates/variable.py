"""The variable rates: the uniform rule's signed codes, range coded, and a gain beside them."""

from dataclasses import dataclass

import numpy as np

from adpcm_nn.codecs.adpcm.rates.base import Cues, Rate
from adpcm_nn.codecs.adpcm.rules import residual_model
from adpcm_nn.codecs.adpcm.rules.residual_model import ESCAPE, PROBABILITY_BITS
from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.codecs.adpcm.rules.uniform_rule import StepLaw, UniformRule, symbol_of
from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

# An escaped code is sent in offset binary. The finest step is above 1/2, so this holds a
# residual of several times full scale.
ESCAPED_CODE_BITS = 20
ESCAPED_CODE_OFFSET = 1 << ESCAPED_CODE_BITS - 1

GAIN_BITS = 8
LOWEST_GAIN = -128
HIGHEST_GAIN = 127

# A key frame's loudness goes in quarter octaves, upward from 2**-5.
LOUDNESS_BITS = 7
LOUDNESS_STEPS_PER_OCTAVE = 4.0
LOWEST_LOUDNESS = -5.0

# A gain is sent as: the same, one up, one down, or a new value in full.
SAME, UP, DOWN, NEW = range(4)
CHANGE_BITS = 5
CHANGE_CUMULATIVE = np.array([0, 24, 28, 31, 32])


@dataclass(frozen=True)
class RangeCodedRate(Rate):
    """The rule's context picks the frequencies. A subclass says how the gain is sent."""

    law: StepLaw

    @property
    def rule(self) -> StepRule:
        return UniformRule(self.quantizer == "learned", self.law)

    def constants(self, samplerate: int) -> Fields:
        return {"cumulative": residual_model.tables().cumulative}

    def state(self, samplerate: int) -> Fields:
        return range_coder.coder()

    @kernel
    def write(self: Record, state: Record, data: Bytes, rule: Record, code: int) -> None:
        symbol = symbol_of(code)
        below = self.cumulative[rule.context, symbol]
        frequency = self.cumulative[rule.context, symbol + 1] - below
        range_coder.write(state, data, below, frequency, PROBABILITY_BITS)
        if symbol == ESCAPE:
            range_coder.write_bits(state, data, code + ESCAPED_CODE_OFFSET, ESCAPED_CODE_BITS)

    @kernel
    def finish_writing(self, state: Record, data: Bytes, rule: Record) -> int:
        return range_coder.finish_writing(state, data)

    @kernel
    def read(self: Record, state: Record, data: Bytes, rule: Record) -> int:
        symbol = range_coder.read(state, data, self.cumulative[rule.context], PROBABILITY_BITS)
        if symbol == ESCAPE:
            return range_coder.read_bits(state, data, ESCAPED_CODE_BITS) - ESCAPED_CODE_OFFSET
        return (symbol + 1) >> 1 if symbol & 1 else -(symbol >> 1)

    @kernel
    def bits_so_far(self, state: Record, writing: bool) -> float:
        return range_coder.bits_so_far(state, writing)


def gain_period(samplerate: int) -> int:
    """The samples from one gain to the next: 20 ms, but never so few that gains outweigh codes."""
    return max(samplerate // 50, 160)


@kernel
def _start_key(state: Record, rule: Record, loudness_index: int) -> None:
    rule.loudness = loudness_index / LOUDNESS_STEPS_PER_OCTAVE + LOWEST_LOUDNESS
    state.gain = state.samples_to_gain = 0


@dataclass(frozen=True)
class VariableRate(RangeCodedRate):
    """That of streams. The encoder's first cue is the loudness that a key frame starts from."""

    def constants(self, samplerate: int) -> Fields:
        return {**super().constants(samplerate), "gain_period": gain_period(samplerate)}

    def state(self, samplerate: int) -> Fields:
        return {**super().state(samplerate), "gain": 0, "samples_to_gain": 0}

    @kernel
    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        range_coder.start_writing(state)
        if key:
            steps = (cues[0] - LOWEST_LOUDNESS) * LOUDNESS_STEPS_PER_OCTAVE
            index = int(clamp(steps + 0.5, 0.0, (1 << LOUDNESS_BITS) - 1.0))
            range_coder.write_bits(state, data, index, LOUDNESS_BITS)
            _start_key(state, rule, index)

    @kernel
    def start_reading(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        range_coder.start_reading(state, data)
        if key:
            _start_key(state, rule, range_coder.read_bits(state, data, LOUDNESS_BITS))

    @kernel
    def side_due(self: Record, state: Record) -> bool:
        due: bool = state.samples_to_gain == 0
        state.samples_to_gain = (self.gain_period if due else state.samples_to_gain) - 1
        return due

    @kernel
    def write_side(self, state: Record, data: Bytes, side: int) -> None:
        difference = side - state.gain
        change = NEW if abs(difference) > 1 else difference % 3
        below = CHANGE_CUMULATIVE[change]
        range_coder.write(state, data, below, CHANGE_CUMULATIVE[change + 1] - below, CHANGE_BITS)
        if change == NEW:
            range_coder.write_bits(state, data, side - LOWEST_GAIN, GAIN_BITS)
        state.gain = side

    @kernel
    def read_side(self, state: Record, data: Bytes) -> int:
        change = range_coder.read(state, data, CHANGE_CUMULATIVE, CHANGE_BITS)
        if change == NEW:
            state.gain = range_coder.read_bits(state, data, GAIN_BITS) + LOWEST_GAIN
        state.gain += (change == UP) - (change == DOWN)
        return int(state.gain)

    @kernel
    def apply_side(self, rule: Record, side: int) -> None:
        rule.gain = side
