"""The choices that together make a codec."""

from dataclasses import dataclass

from adpcm_nn.codecs.layers import Packer, RangeCoder
from adpcm_nn.codecs.step_rule import StepRule
from adpcm_nn.predictors.base import Predictor


@dataclass(frozen=True)
class Scheme:
    """A predictor, a step rule and a code layer: all that a decoder needs to know."""

    predictor: Predictor
    rule: StepRule
    layer: Packer | RangeCoder

    @property
    def variable_rate(self) -> bool:
        return isinstance(self.layer, RangeCoder)
