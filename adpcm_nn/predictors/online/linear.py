"""`lms` and `rls`: a linear filter on the past samples."""

from dataclasses import dataclass

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.base import option
from adpcm_nn.predictors.linear.linear_filter import SPEECH_WEIGHTS
from adpcm_nn.predictors.online import linear_stage, setups


@dataclass(frozen=True)
class _Linear(setups.OnlinePredictor):
    taps: int = option(24, "past samples that the filter weighs", within=(1, 128))
    bias: bool = option(False, "add a constant input")
    setup: str = setups.setup_option()

    def state(self, samplerate: int) -> Fields:
        prior = getattr(self, "prior", "even")
        stage = linear_stage.stage(self.taps, self.setup, self.bias, SPEECH_WEIGHTS, prior)
        return {"stage": stage, "sizes": setups.sizes(), "prediction": 0.0}

    @kernel
    def update(self, state: Record, reconstructed: float, dequantized: float, step: float) -> None:
        variance = setups.follow_sizes(state.sizes, reconstructed, dequantized)
        state.prediction = linear_stage.advance(
            self, state.stage, reconstructed, variance, reconstructed
        )


@dataclass(frozen=True)
class Lms(_Linear):
    """A linear filter that learns by least mean squares, plain or normalised."""

    name = "lms"

    rate: float = option(0.35, "the adaptation constant", within=(0.0, 2.0))
    normalised: bool = option(True, "divide the rate by the inputs' energy")

    def constants(self, samplerate: int) -> Fields:
        rule = "nlms" if self.normalised else "lms"
        return linear_stage.settings(rule, self.setup, bias=self.bias, rate=self.rate)


@dataclass(frozen=True)
class Rls(_Linear):
    """A linear filter that learns by recursive least squares."""

    name = "rls"

    forgetting: float = option(0.989, "the forgetting factor", within=(0.8, 1.0))
    prior: str = setups.prior_option()

    def constants(self, samplerate: int) -> Fields:
        return linear_stage.settings("rls", self.setup, bias=self.bias, forgetting=self.forgetting)
