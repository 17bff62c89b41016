"""The options of a stream, checked and turned into its header and its codec."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from adpcm_nn.codecs.adpcm.rates.lossless import LosslessRate
from adpcm_nn.codecs.adpcm.rates.variable import VariableRate
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FIRST_LAW
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.container import header as limits
from adpcm_nn.codecs.container.frames import frame_overhead
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.codecs.container.tags import pack_tags
from adpcm_nn.encoding import band_choice
from adpcm_nn.encoding.settings import (
    DEFAULT_AVERAGE,
    HIGHEST_AVERAGE,
    Options,
    Settings,
    checked_bitrate,
    refuse_unknown,
    resolve,
)
from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import flag, seconds_as_samples, whole_number
from adpcm_nn.playback import enhancer
from adpcm_nn.streams.schedule import Schedule, schedule

# The coder cannot be held below this many bits a sample. Each key frame takes this many more.
LEAST_PAYLOAD_BITS = 0.4
KEY_SIDE_BITS = 20
# The enhancer adds nothing above this many bits a sample, and needs time after each key frame.
MOST_ENHANCED_BITS = 3
SHORTEST_ENHANCED_KEY_S = 0.1


class StreamOptions(Options, total=False):
    """The keyword options of `encode`, `Encoder` and `trace`: those of `Options`, and these.

    key_interval
        The seconds between key frames, 1 by default, or 0 for none after the first.
    band
        The highest frequency to code, in Hz. By default it follows from the bitrate.
    enhance
        Whether decoders should run the enhancer. By default they do for `gru`, where it helps.
    lossless
        True keeps int16 samples exactly. With "mu" or "a" the samples are G.711 octets, and with
        "8bit" they are multiples of 256.
    dtx
        True leaves pauses out, to come back as matching noise.
    tags
        Text to keep with the audio, such as {"title": "..."}.
    """

    key_interval: float
    band: float | None
    enhance: bool | None
    lossless: bool | str
    dtx: bool
    tags: Mapping[str, str] | None


@dataclass(frozen=True)
class StreamSettings:
    header: Header
    codec: Settings
    schedule: Schedule
    #: At a variable rate, what a channel's payload should average.
    payload_bits_per_sample: float
    #: Whether the bits that one channel does not need go to the others.
    shares_bits: bool
    dtx: bool


def lossless_source(options: StreamOptions) -> str | None:
    given = options.get("lossless", False)
    if given in limits.LOSSLESS_SOURCES:
        return str(given)
    if given not in (True, False):
        raise OptionError(f'lossless must be True, False, "8bit", "mu" or "a", not {given!r}')
    return "16bit" if given else None


def _lossless(samplerate: int, options: Any, codec_options: Any) -> Settings:
    for name in ("bits", "bitrate", "band", "dtx", "effort", "enhance"):
        if options.get(name):
            raise OptionError(f"lossless coding keeps every sample, so it takes no {name}")
    plain = {"shaping": False, "effort": 0, "bitrate": DEFAULT_AVERAGE * samplerate / 1000}
    settings = resolve(samplerate, 1, **codec_options | plain)
    scheme = settings.scheme
    return replace(settings, scheme=Scheme(scheme.predictor, LosslessRate(scheme.rate.quantizer)))


def _lossy(samplerate: int, channels: int, band: Any, codec_options: Any) -> tuple[int, Settings]:
    """The rate to code at, and the codec for it."""
    coded_rate, kbps = samplerate, codec_options.get("bitrate")
    if band is not None:
        lowest = limits.LOWEST_NARROWED_RATE // 2
        coded_rate = min(2 * whole_number("band", band, lowest, 1 << 30), samplerate)
    # A bitrate that the whole band can take stands in for the real one, which needs the band.
    some_kbps = DEFAULT_AVERAGE * coded_rate * channels / 1000
    stand_in = codec_options | ({} if kbps is None else {"bitrate": some_kbps})
    settings = resolve(coded_rate, channels, **stand_in)
    if settings.scheme.bits:
        return coded_rate, settings
    if kbps is None:
        kbps = min(some_kbps, band_choice.HIGHEST_DEFAULT_KBPS * channels)
    lowest_kbps = band_choice.lowest_kbps(samplerate, channels)
    kbps = checked_bitrate(kbps, lowest_kbps, HIGHEST_AVERAGE * coded_rate * channels / 1000)
    if band is None:
        coded_rate = band_choice.coded_rate(samplerate, channels, kbps, settings.for_listening)
    return coded_rate, replace(settings, bits_per_sample=1000 * kbps / (coded_rate * channels))


def _enhances(options: StreamOptions, settings: Settings, header: Header) -> bool:
    possible = enhancer.supports(header.coded_rate)
    if (asked := options.get("enhance")) is not None:
        if flag("enhance", asked) and not possible:
            raise OptionError(f"the enhancer does not work at {header.coded_rate} Hz")
        return bool(asked)
    key_s = header.frames_per_key * header.frame_samples / header.coded_rate
    return (
        possible
        and settings.for_listening
        and header.quantizer == "learned"
        and settings.bits_per_sample <= MOST_ENHANCED_BITS
        and not 0 < key_s < SHORTEST_ENHANCED_KEY_S
    )


def _checked_tags(tags: Any) -> dict[str, str]:
    if not isinstance(tags, Mapping) or not all(
        isinstance(t, str) for t in (*tags, *tags.values())
    ):
        raise OptionError("tags must map names to text, as in {'title': 'A call'}")
    if len(pack_tags(tags)) > limits.LONGEST_TAGS:
        raise OptionError(f"tags may take {limits.LONGEST_TAGS} bytes at most")
    return dict(tags)


def _payload_bits(header: Header, bits_per_sample: float) -> float:
    """What the container leaves of a variable rate."""
    samples = header.frame_samples * header.channels
    payload = bits_per_sample - 8 * frame_overhead(header) / samples
    side = KEY_SIDE_BITS / (header.frame_samples * header.frames_per_key or float("inf"))
    if (missing := LEAST_PAYLOAD_BITS + side - payload) > 0:
        needed = (bits_per_sample + missing) * header.coded_rate * header.channels / 1000
        raise OptionError(
            f"this band and key interval need {needed + 0.05:.1f} kbit/s or more: "
            "raise the bitrate or the key interval, or narrow the band"
        )
    return payload


def stream_settings(samplerate: int, channels: int, options: StreamOptions) -> StreamSettings:
    """Check `options` and fill in the defaults. Raises OptionError."""
    refuse_unknown(options, StreamOptions.__annotations__)
    codec_options = {name: options.get(name) for name in options if name in Options.__annotations__}
    if lossless := lossless_source(options):
        coded_rate, codec = samplerate, _lossless(samplerate, options, codec_options)
    else:
        coded_rate, codec = _lossy(samplerate, channels, options.get("band"), codec_options)
    predictor, rate = codec.scheme.predictor, codec.scheme.rate
    if len(str(predictor)) > limits.LONGEST_PREDICTOR or not str(predictor).isascii():
        raise OptionError(
            "a predictor's name and options must be at most "
            f"{limits.LONGEST_PREDICTOR} ASCII characters"
        )
    if (dtx := flag("dtx", options.get("dtx", False))) and coded_rate < 8000:
        raise OptionError("dtx needs a sample rate of 8000 Hz or more")
    key_interval = options.get("key_interval", 1.0)
    key_samples = seconds_as_samples("key_interval", key_interval, coded_rate)
    frames = schedule(max(key_samples, int(key_interval > 0)), coded_rate, channels)
    tags = _checked_tags(options.get("tags") or {})
    header = Header(
        samplerate, channels, frames.frame_samples, frames.frames_per_key,
        rate.quantizer, codec.scheme.bits, str(predictor), predictor.weights_hash(),
        law=rate.law if isinstance(rate, VariableRate) else FIRST_LAW,
        narrowed_rate=coded_rate if coded_rate < samplerate else None,
        has_layouts=dtx or (channels > 1 and not codec.scheme.bits),
        lossless=lossless, tag_bytes=len(pack_tags(tags)), tags=tags,
    )  # fmt: skip
    header = replace(header, enhance=_enhances(options, codec, header))
    payload = _payload_bits(header, codec.bits_per_sample) if isinstance(rate, VariableRate) else 0
    return StreamSettings(header, codec, frames, payload, options.get("bitrate") is not None, dtx)
