"""The options that every encoder takes, checked and turned into a codec.

The codec is chosen first. What a bitrate may be depends on what carries it, so streams and packets
each check theirs afterwards.
"""

from dataclasses import dataclass
from typing import TypedDict

from adpcm_nn.codecs.adpcm.rates.base import Rate
from adpcm_nn.codecs.adpcm.rates.fixed import FixedRate
from adpcm_nn.codecs.adpcm.rates.lossless import LosslessRate
from adpcm_nn.codecs.adpcm.rates.variable import VariableRate
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FIRST_LAW, StepLaw
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.encoding.rate_control import RateControl
from adpcm_nn.encoding.shaping import NoiseShaper
from adpcm_nn.encoding.strategy import Control, Search, Strategy
from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import ModelPath, flag, model_path, whole_number
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.predictors.base import Predictor

#: The bits a sample that a variable rate can aim at, and what `gru` aims at by default.
LOWEST_AVERAGE, HIGHEST_AVERAGE, DEFAULT_AVERAGE = 1, 6, 2

#: The step law that sounded best on training speech. The first law gives the better SNR.
LISTENING_LAW = StepLaw(84, 20)
PRICE_PER_BIT = 0.1
#: The rate plan is for a learned scale. With an envelope, its bits need a step this much coarser.
ENVELOPE_BIAS = 0.3
#: The search at each effort.
SEARCHES = (
    Search(1),
    Search(3, 0.28, PRICE_PER_BIT),
    Search(4, 0.6, PRICE_PER_BIT),
    Search(8, 1.0, PRICE_PER_BIT),
    Search(16, 1.5, PRICE_PER_BIT),
)
# Noise shaping up to each number of bits a sample. It buys PESQ with segSNR, so it is strongest
# where the noise is loudest. From 4 bits up the noise is left white.
VARIABLE_RATE_SHAPERS = {2.5: NoiseShaper(0.94, 0.25), 3.5: NoiseShaper(0.92, 0.55)}
FIXED_RATE_SHAPERS = {2.5: NoiseShaper(0.9, 0.6), 3.5: NoiseShaper(0.9, 0.7)}
WHITE = NoiseShaper(0.0, 0.0)


class Options(TypedDict, total=False):
    """The keyword options of `encode`, `Encoder`, `PacketEncoder` and `PacketDecoder`.

    predictor
        A name with options, such as "prnn:modules=3", or a `Predictor`. The default is "gru".
    bits
        2 to 5: a fixed rate of that many bits a sample.
    bitrate
        A variable rate that averages this many kbit/s, over all channels. With neither, `gru`
        averages 2 bits a sample and the other predictors use 4 bits.
    quantizer
        The step rule: "learned", "envelope" or "g726". The default is the predictor's best.
    effort
        0 to 4: how hard the encoder searches for good codes, looking up to 2 ms ahead. 0 is the
        fastest. The default is 1.
    shaping
        False codes for the best SNR rather than the best sound.
    model
        A weights file, such as one from `adpcm-nn train`.
    """

    predictor: str | Predictor
    bits: int | None
    bitrate: float | None
    quantizer: str | None
    effort: int | None
    shaping: bool
    model: ModelPath | None


@dataclass(frozen=True)
class Codec:
    """A scheme, and how its encoder goes about it."""

    scheme: Scheme
    effort: int
    #: Whether all is tuned for the sound. Otherwise the codec stays plain, for the best SNR.
    shaping: bool

    def strategy(self, bits_per_sample: float) -> Strategy:
        """The control is for streams: it needs the cues of a `RatePlan` at a variable rate."""
        variable = isinstance(self.scheme.rate, VariableRate)
        shapers = VARIABLE_RATE_SHAPERS if variable else FIXED_RATE_SHAPERS
        fitting = [shaper for most, shaper in shapers.items() if bits_per_sample <= most]
        shaper = fitting[0] if fitting and self.shaping else WHITE
        bias = 0.0 if self.scheme.rate.quantizer == "learned" else ENVELOPE_BIAS
        control = RateControl(first_bias=bias) if variable else Control()
        return Strategy(shaper, control, SEARCHES[self.effort])


def choose_codec(options: Options, *, sized: bool = False, lossless: bool = False) -> Codec:
    """Raises OptionError. `sized` says that something other than `bitrate` sets a variable rate."""
    predictor = parse_predictor(options.get("predictor", "gru"))
    bits, quantizer = None if lossless else options.get("bits"), options.get("quantizer")
    variable = sized or lossless or options.get("bitrate") is not None
    if bits is not None and variable:
        raise OptionError("give bits for a fixed rate or bitrate for a variable one, not both")
    fixed_by_default = quantizer == "g726" or predictor.quantizer != "learned"
    if bits is not None or (fixed_by_default and not variable):
        bits = whole_number("bits", 4 if bits is None else bits, 2, 5)
    if quantizer is None:
        unfit = predictor.quantizer == "g726" and not bits
        quantizer = "envelope" if unfit else predictor.quantizer

    effort = 0 if lossless else options.get("effort")
    if effort is None:
        effort = int(quantizer != "g726")
    effort = whole_number("effort", effort, 0, len(SEARCHES) - 1)
    if effort and quantizer == "g726":
        raise OptionError("effort needs the envelope or learned quantizer, not g726")

    shaping = flag("shaping", options.get("shaping", True)) and quantizer != "g726" and not lossless
    listening = shaping and not bits
    predictor = predictor if listening else predictor.precise()
    if (model := options.get("model")) is not None:
        predictor = predictor.with_model(model_path(model))
    rate: Rate = VariableRate(quantizer, LISTENING_LAW if listening else FIRST_LAW)
    if bits or lossless:
        rate = FixedRate(quantizer, bits) if bits else LosslessRate(quantizer)
    return Codec(Scheme(predictor, rate), effort, shaping)
