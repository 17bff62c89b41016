"""The two ways in which an online predictor can see the signal.

`codec` works at any level: it centres the signal on zero and weighs each sample by the inverse
of the residual's recent variance. `paper` follows the papers: full scale is mapped onto [0, 1),
every sample counts the same, and nothing is assumed about the starting weights.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.base import Predictor, option
from adpcm_nn.predictors.linear.linear_filter import tapered

#: Maps 16-bit samples onto a range of width 1.
UNIT = 2.0**-16
SMALLEST_VARIANCE = 0.01
#: How far least squares lets its covariance grow. The papers have no limit; this only keeps it
#: finite.
HEADROOM = {"codec": 100.0, "paper": 1e6}
# The rates and the mix with the best segSNR for `rls` on training speech.
FAST_RATE, SLOW_RATE, FAST_SHARE = 0.08, 0.02, 0.3
# The peak falls by a factor of e in 60 ms at 8 kHz, which spans any pitch period.
PEAK_DECAY = 0.998
# Errors with this ratio of peak power to variance, 37 dB, earn half trust. A tenth of it lets
# bursts through, and ten times it clips tones.
TRUSTED_RATIO = 5000.0
# Over training speech, the weight of the latest sample has this many times the usual starting
# variance, and each older one has this share of the variance before it.
LEARNED_SHARE, LEARNED_TAPER = 50.0, 0.82


def setup_option() -> Any:
    return option("codec", "how the signal is scaled and weighted", among=("codec", "paper"))


def prior_option() -> Any:
    about = "how sure the weights are at first; auto is learned in packets, and otherwise even"
    return option("auto", about, among=("auto", "even", "learned"))


def starting_shares(prior: str, setup: str, taps: int, others: int) -> tuple[Any, float]:
    """Multiples of the usual starting variance, and the headroom that they leave.

    They are for the weights of `taps` past samples, and then of some `others`.
    """
    if prior != "learned":
        return np.ones(taps + others), HEADROOM[setup]
    shares = np.append(tapered(taps, LEARNED_SHARE, LEARNED_TAPER), np.ones(others))
    return shares, HEADROOM[setup] * len(shares) / math.fsum(shares)


def sizes() -> Fields:
    """Running variances of the residual, and the signal's recent peak."""
    return {"fast": 0.0, "slow": 0.0, "peak": 0.0}


@kernel
def follow_sizes(state: Record, reconstructed: float, dequantized: float) -> float:
    """Take in a sample, and return the variance by which to weigh it."""
    square = dequantized * dequantized + SMALLEST_VARIANCE
    state.fast += FAST_RATE * (square - state.fast)
    state.slow += SLOW_RATE * (square - state.slow)
    state.peak = max(PEAK_DECAY * state.peak, abs(reconstructed), 1.0)
    return float(FAST_SHARE * state.fast + (1.0 - FAST_SHARE) * state.slow)


@dataclass(frozen=True)
class OnlinePredictor(Predictor):
    """One whose constants have `paper`, and whose state has `sizes` and the next `prediction`."""

    def for_cold_starts(self) -> Self:
        options: Any = vars(self)
        is_open = (options.get("prior"), options["setup"]) == ("auto", "codec")
        return replace(self, **options | {"prior": "learned"}) if is_open else self

    @kernel
    def start(self, state: Record, level: float) -> None:
        state.sizes.fast = level * level
        state.sizes.slow = level * level
        state.sizes.peak = level

    @kernel
    def predict(self: Record, state: Record) -> float:
        # While an overloaded quantizer catches up with an onset, the reconstruction grows
        # exponentially. A filter learns that, and unrestrained would run on far past the signal.
        # The restraint eases when the errors are tiny, as between the beats of two tones.
        peak = state.sizes.peak
        trust = peak * peak / (peak * peak + TRUSTED_RATIO * state.sizes.fast)
        limit = math.inf if self.paper else (1.0 + trust) * peak
        return float(min(max(state.prediction, -limit), limit))
