"""The lossless step rule: a code counts values from the one nearest the prediction."""

from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rules import alphabets, envelope
from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record


@dataclass(frozen=True)
class ExactRule(StepRule):
    """The rate sets `alphabet` for each frame. The scale is the predictor's if `learned`."""

    learned: bool

    def constants(self, samplerate: int) -> Fields:
        return {"learned": self.learned, "alphabets": alphabets.tables()}

    def state(self, samplerate: int) -> Fields:
        numbers = {"alphabet": 0, "centre": 0, "prediction": 0.0, "scale": 0.0}
        return {"envelopes": envelope.envelopes(), **numbers}

    @kernel
    def start(self: Record, state: Record, level: float) -> None:
        envelope.start(state.envelopes, level)

    @kernel
    def prepare(self: Record, state: Record, prediction: float, predicted_scale: float) -> float:
        state.scale = envelope.student_scale(state.envelopes, self.learned, predicted_scale)
        state.prediction = prediction
        state.centre = alphabets.nearest(self.alphabets, state.alphabet, prediction)
        # The step is the gap from the centre's value to the next but one below, halved.
        place = max(state.centre, 2)
        above = alphabets.value(self.alphabets, state.alphabet, place)
        return 0.5 * (above - alphabets.value(self.alphabets, state.alphabet, place - 2))

    @kernel
    def quantize(self: Record, state: Record, residual: float) -> int:
        sample = state.prediction + residual
        return int(alphabets.nearest(self.alphabets, state.alphabet, sample) - state.centre)

    @kernel
    def dequantize(self: Record, state: Record, code: int) -> float:
        sample = alphabets.value(self.alphabets, state.alphabet, state.centre + code)
        return float(sample - state.prediction)

    @kernel
    def adapt(self: Record, state: Record, code: int, dequantized: float) -> None:
        envelope.follow(state.envelopes, abs(dequantized))
