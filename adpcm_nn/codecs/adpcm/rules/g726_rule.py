"""The `g726` step rule: the standard's adaptive quantizer, for use with any predictor."""

import math
from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.codecs.g726 import quantizer as g726_quantizer
from adpcm_nn.codecs.g726.filter import STANDARD
from adpcm_nn.codecs.g726.quantizer import LARGEST_Y, SMALLEST_Y
from adpcm_nn.kernels.arithmetic import clamp, exp2
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record


@dataclass(frozen=True)
class G726Rule(StepRule):
    """It leaves out the tone detector, which reads the standard predictor's second pole."""

    bits: int

    def constants(self, samplerate: int) -> Fields:
        # Near zero a cell is about 2**(4 - bits) scales wide, and 16-bit units are 4 times finer.
        return {**g726_quantizer.rate_tables(self.bits), "cell_octave": 6.0 - self.bits}

    def state(self, samplerate: int) -> Fields:
        return {**g726_quantizer.scale_adapter(), "scale": 0.0}

    @kernel
    def start(self: Record, state: Record, level: float) -> None:
        # A residual is typically 4 scales, which are 16 times as many 16-bit units.
        y = min(max(4 * g726_quantizer.logarithm(int(level / 16.0)), SMALLEST_Y), LARGEST_Y)
        state.y = state.yu = y
        state.yl = 64 * y
        state.ap = 256

    @kernel
    def prepare(self: Record, state: Record, prediction: float, predicted_scale: float) -> float:
        state.scale = exp2(state.y / 512.0 + 4.0)
        return exp2(state.y / 512.0 + self.cell_octave)

    @kernel
    def quantize(self: Record, state: Record, residual: float) -> int:
        quarter = math.floor(clamp(0.25 * residual + 0.5, -32767.0, 32767.0))
        rank, negative = g726_quantizer.quantize(self, state, quarter)
        return g726_quantizer.code_of(self, rank, negative)

    @kernel
    def dequantize(self: Record, state: Record, code: int) -> float:
        rank, negative = g726_quantizer.parts_of(self, code)
        return g726_quantizer.magnitude_of(self, state, rank) * (4.0 + 8.0 * negative)

    @kernel
    def adapt(self: Record, state: Record, code: int, dequantized: float) -> None:
        rank, _ = g726_quantizer.parts_of(self, code)
        g726_quantizer.adapt(self, state, rank, False, False, STANDARD)
