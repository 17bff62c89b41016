"""What the variable rates share: the uniform rule's signed codes, range coded."""

from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Rate
from adpcm_nn.codecs.adpcm.rules import residual_model
from adpcm_nn.codecs.adpcm.rules.residual_model import ESCAPE, PROBABILITY_BITS
from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.codecs.adpcm.rules.uniform_rule import StepLaw, UniformRule, symbol_of
from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

# An escaped code is sent in offset binary. The finest step is above 1/2, so this holds a
# residual of several times full scale.
ESCAPED_CODE_BITS = 20
ESCAPED_CODE_OFFSET = 1 << ESCAPED_CODE_BITS - 1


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
