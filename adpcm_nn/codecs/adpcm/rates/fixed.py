"""A fixed rate: the same number of bits for every sample, and no side information."""

from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Cues, Rate
from adpcm_nn.codecs.adpcm.rules.g726_rule import G726Rule
from adpcm_nn.codecs.adpcm.rules.scaled_rule import ScaledRule
from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.codecs.bitstream import bit_packing
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record


@kernel
def _rewind(state: Record) -> None:
    state.held = state.held_bits = state.position = 0


@dataclass(frozen=True)
class FixedRate(Rate):
    """Codes of `bits` bits each, the first in the high bits of the first byte."""

    bits: int

    @property
    def rule(self) -> StepRule:
        if self.quantizer == "g726":
            return G726Rule(self.bits)
        return ScaledRule(self.bits, self.quantizer == "learned")

    def state(self, samplerate: int) -> Fields:
        return bit_packing.cursor()

    @kernel
    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        _rewind(state)

    @kernel
    def write(self, state: Record, data: Bytes, rule: Record, code: int) -> None:
        bit_packing.put(state, data, code, self.bits, False)

    @kernel
    def finish_writing(self, state: Record, data: Bytes, rule: Record) -> int:
        return bit_packing.finish(state, data, False)

    @kernel
    def start_reading(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        _rewind(state)

    @kernel
    def read(self, state: Record, data: Bytes, rule: Record) -> int:
        return bit_packing.take(state, data, self.bits, False)

    @kernel
    def bits_so_far(self, state: Record, writing: bool) -> float:
        return float(8 * state.position + (state.held_bits if writing else -state.held_bits))
