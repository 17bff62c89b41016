"""The options that every encoder takes, checked and turned into a scheme and a strategy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypedDict, Unpack

from adpcm_nn.codecs.adpcm.rates.fixed import FixedRate
from adpcm_nn.codecs.adpcm.rates.variable import VariableRate
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FIRST_LAW, StepLaw
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.encoding.rate_control import RateControl
from adpcm_nn.encoding.shaping import NoiseShaper
from adpcm_nn.encoding.strategy import Control, Search, Strategy
from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import ModelPath, flag, is_number, model_path, whole_number
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.predictors.registry import parse_predictor

#: The bits a sample that a variable rate can aim at, and what `gru` aims at by default.
LOWEST_AVERAGE, HIGHEST_AVERAGE, DEFAULT_AVERAGE = 1, 6, 2

#: The step law that sounded best on training speech. The first law gives the better SNR.
LISTENING_LAW = StepLaw(84, 20)
PRICE_PER_BIT = 0.1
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
LISTENING_SHAPERS = {2.5: NoiseShaper(0.94, 0.25), 3.5: NoiseShaper(0.92, 0.55)}
GENTLE_SHAPERS = {
    1.8: NoiseShaper(0.9, 0.38),
    2.5: NoiseShaper(0.9, 0.6),
    3.5: NoiseShaper(0.9, 0.7),
}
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
        fastest. The default is 1 for `gru` and 0 for the others.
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
class Settings:
    """Checked options for one sample rate and channel count."""

    scheme: Scheme
    bits_per_sample: float
    effort: int
    shaping: bool

    @property
    def for_listening(self) -> bool:
        """Whether all is tuned for the sound. Otherwise the codec stays plain, to be measured."""
        return self.shaping and self.scheme.predictor.for_listening

    def strategy(self) -> Strategy:
        """The control is for streams: it needs the cues of a `RatePlan` at a variable rate."""
        variable = isinstance(self.scheme.rate, VariableRate)
        shapers = LISTENING_SHAPERS if self.for_listening and variable else GENTLE_SHAPERS
        fitting = [shaper for most, shaper in shapers.items() if self.bits_per_sample <= most]
        shaper = fitting[0] if fitting and self.shaping else WHITE
        return Strategy(shaper, RateControl() if variable else Control(), SEARCHES[self.effort])


def with_model(predictor: Predictor, model: ModelPath | None) -> Predictor:
    """`predictor` with the weights in the file `model`, if there is one."""
    return predictor if model is None else predictor.with_model(model_path(model))


def refuse_unknown(options: Mapping[str, object], known: Collection[str]) -> None:
    for name in options.keys() - known:
        raise OptionError(f"unknown option {name!r}: the options are {', '.join(known)}")


def checked_bitrate(bitrate: float, lowest: float, highest: float) -> float:
    if not (is_number(bitrate) and lowest <= bitrate <= highest):
        raise OptionError(
            f"bitrate must be from {lowest:g} to {highest:g} kbit/s for this "
            f"sample rate and channel count, not {bitrate!r}"
        )
    return float(bitrate)


def _average_bits(bitrate: float | None, samples_per_second: int) -> float:
    if bitrate is None:
        return DEFAULT_AVERAGE
    limits = (bits * samples_per_second / 1000 for bits in (LOWEST_AVERAGE, HIGHEST_AVERAGE))
    return 1000 * checked_bitrate(bitrate, *limits) / samples_per_second


def resolve(samplerate: int, channels: int, **options: Unpack[Options]) -> Settings:
    """Check `options` for coding the whole band, and fill in the defaults. Raises OptionError."""
    refuse_unknown(options, Options.__annotations__)
    predictor = parse_predictor(options.get("predictor", "gru"))
    bits, bitrate, quantizer = options.get("bits"), options.get("bitrate"), options.get("quantizer")
    if bits is not None and bitrate is not None:
        raise OptionError("give bits for a fixed rate or bitrate for a variable one, not both")
    fixed_by_default = quantizer == "g726" or predictor.quantizer != "learned"
    if bits is not None or (bitrate is None and fixed_by_default):
        bits = whole_number("bits", 4 if bits is None else bits, 2, 5)
    if quantizer is None:
        unfit = predictor.quantizer == "g726" and not bits
        quantizer = "envelope" if unfit else predictor.quantizer

    effort = options.get("effort")
    if effort is None:
        effort = int(predictor.for_listening and quantizer != "g726")
    effort = whole_number("effort", effort, 0, len(SEARCHES) - 1)
    if effort and quantizer == "g726":
        raise OptionError("effort needs the envelope or learned quantizer, not g726")

    shaping = flag("shaping", options.get("shaping", True)) and quantizer != "g726"
    listening = predictor.for_listening and shaping and quantizer == "learned" and not bits
    predictor = with_model(predictor if listening else predictor.precise(), options.get("model"))
    law = LISTENING_LAW if listening else FIRST_LAW
    rate = FixedRate(quantizer, bits) if bits else VariableRate(quantizer, law)
    average = bits or _average_bits(bitrate, samplerate * channels)
    return Settings(Scheme(predictor, rate), float(average), effort, shaping)
