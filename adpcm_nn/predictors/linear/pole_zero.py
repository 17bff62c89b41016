"""`pole-zero`: the predictor of G.721 and G.726, for use with any step rule."""

import math
from dataclasses import dataclass

from adpcm_nn.codecs.g726 import filter as g726_filter
from adpcm_nn.codecs.g726.filter import STANDARD
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.base import Predictor, option


@dataclass(frozen=True)
class PoleZero(Predictor):
    """The two poles and six zeros of G.721 and G.726, in their integer arithmetic."""

    name = "pole-zero"

    leak: int = option(8, "the zeros leak by 2**-leak; G.726 uses 9 at 40 kbit/s", within=(8, 9))

    def state(self, samplerate: int) -> Fields:
        return g726_filter.pole_zero_filter()

    @kernel
    def predict(self, state: Record) -> float:
        return float(4 * state.se)

    @kernel
    def update(self, state: Record, reconstructed: float, dequantized: float, step: float) -> None:
        magnitude = min(int(0.25 * abs(dequantized) + 0.5), 32767)
        # The standard keeps the sign of a zero residual, and so does a float.
        negative = -1 if math.copysign(1.0, dequantized) < 0.0 else 0
        g726_filter.advance(state, magnitude, negative, self.leak, False, STANDARD)
