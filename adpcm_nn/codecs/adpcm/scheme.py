"""The choices that together make a codec."""

from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Rate
from adpcm_nn.codecs.adpcm.rates.fixed import FixedRate
from adpcm_nn.errors import OptionError
from adpcm_nn.predictors.base import Predictor

#: In the order of their numbers in a header.
QUANTIZERS = ("envelope", "learned", "g726")


@dataclass(frozen=True)
class Scheme:
    """A predictor and a rate: all that a decoder needs to know."""

    predictor: Predictor
    rate: Rate

    def __post_init__(self) -> None:
        quantizer = self.rate.quantizer
        if quantizer not in QUANTIZERS:
            raise OptionError(
                f"quantizer must be one of {', '.join(QUANTIZERS)}, not {quantizer!r}"
            )
        if quantizer == "g726" and not self.bits:
            raise OptionError("the g726 quantizer has a fixed rate: give bits, not bitrate")
        if quantizer == "learned" and type(self.predictor).scale is Predictor.scale:
            raise OptionError(
                "the learned quantizer needs a predictor that gives a scale, "
                f"and {self.predictor.name} does not"
            )

    @property
    def bits(self) -> int | None:
        """The bits a sample, if the rate is fixed."""
        return self.rate.bits if isinstance(self.rate, FixedRate) else None
