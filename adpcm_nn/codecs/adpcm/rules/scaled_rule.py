"""The `envelope` and `learned` step rules at a fixed rate: set points times a moving scale."""

from dataclasses import dataclass

import numpy as np

from adpcm_nn.codecs.adpcm.rules import envelope
from adpcm_nn.codecs.adpcm.rules.step_rule import SearchableRule
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, total, where, zeros
from adpcm_nn.kernels.records import Fields, Record

# Points lie at reach * u / sqrt(1 - flare * u^2) for evenly spaced u in (-1, 1). With flare 1
# that is the least-error spacing for a Student-t residual. The pairs (reach, flare), by bits,
# were tuned for closed-loop SNR and segSNR on training speech.
ENVELOPE_SHAPES = {2: (2.2, 0.8), 3: (2.8, 0.85), 4: (3.0, 0.96), 5: (3.3, 0.97)}
LEARNED_SHAPES = {2: (1.95, 0.75), 3: (2.25, 0.75), 4: (2.5, 0.86), 5: (2.7, 0.94)}
MOST_POINTS = 32


@dataclass(frozen=True)
class ScaledRule(SearchableRule):
    """Codes count the points upward. The scale is the predictor's if `learned`."""

    bits: int
    learned: bool

    def constants(self, samplerate: int) -> Fields:
        reach, flare = (LEARNED_SHAPES if self.learned else ENVELOPE_SHAPES)[self.bits]
        count = 1 << self.bits
        even = np.arange(1 - count, count, 2) / count
        points = reach * even / np.sqrt(1.0 - flare * (even * even))
        # Padded alike at every width, so that one compiled loop serves them all.
        thresholds = np.full(MOST_POINTS, np.inf)
        thresholds[: count - 1] = (points[:-1] + points[1:]) / 2
        return {
            "learned": self.learned,
            "count": count,
            "points": np.resize(points, MOST_POINTS),
            "thresholds": thresholds,
            "cell": 2 * points[count // 2],
        }

    def state(self, samplerate: int) -> Fields:
        return {"envelopes": envelope.envelopes(), "scale": 0.0}

    @kernel
    def start(self: Record, state: Record, level: float) -> None:
        envelope.start(state.envelopes, level)

    @kernel
    def prepare(self: Record, state: Record, prediction: float, predicted_scale: float) -> float:
        scale = predicted_scale if self.learned else envelope.scale(state.envelopes)
        state.scale = clamp(scale, envelope.SMALLEST_SCALE, envelope.LARGEST_SCALE)
        return float(state.scale * self.cell)

    @kernel
    def quantize(self: Record, state: Record, residual: float) -> int:
        passed = load(self.thresholds) * state.scale <= residual
        return int(total(where(passed, zeros(self.thresholds) + 1.0, 0.0)))

    @kernel
    def dequantize(self: Record, state: Record, code: int) -> float:
        return float(state.scale * self.points[code])

    @kernel
    def adapt(self: Record, state: Record, code: int, dequantized: float) -> None:
        envelope.follow(state.envelopes, abs(dequantized))

    @kernel
    def neighbour(self: Record, state: Record, code: int, direction: int) -> int:
        """At the end of the scale, it is the one on the other side."""
        return code + direction if 0 <= code + direction < self.count else code - direction

    @kernel
    def code_bits(self: Record, state: Record, code: int) -> float:
        return 0.0

    @kernel
    def context(self: Record, state: Record) -> int:
        return 0

    @kernel
    def recall(self: Record, state: Record, context: int) -> None:
        pass
