"""The options of a stream, checked and turned into its header and its codec."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from adpcm_nn.codecs.adpcm.rates.variable import VariableRate
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FIRST_LAW
from adpcm_nn.codecs.container import header as limits
from adpcm_nn.codecs.container.frames import frame_overhead
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.codecs.container.tags import pack_tags
from adpcm_nn.encoding import band_choice
from adpcm_nn.encoding.options import DEFAULT_AVERAGE, HIGHEST_AVERAGE, Codec, Options, choose_codec
from adpcm_nn.encoding.strategy import Strategy
from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import (
    flag,
    is_number,
    number,
    refuse_unknown,
    seconds_as_samples,
    whole_number,
)
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback import enhancer

# The coder cannot be held below this many bits a sample. Each key frame takes this many more.
LEAST_PAYLOAD_BITS = 0.4
KEY_SIDE_BITS = 20
# By default, sound that needs the whole band gets this many bits a sample.
WHOLE_BAND_BITS = 2
# The enhancer adds nothing above this many bits a sample, and needs time after each key frame.
MOST_ENHANCED_BITS = 3
SHORTEST_ENHANCED_KEY_S = 0.1


class StreamOptions(Options, total=False):
    """The keyword options of `encode`, `Encoder` and `trace`: those of `Options`, and these.

    key_interval
        The seconds between key frames, 1 by default, or 0 for none after the first.
    band
        The highest frequency to keep, in Hz. By default all is kept: the band that the bitrate
        can carry is coded, and the rest is described by its levels.
    enhance
        Whether decoders should run the enhancer. By default they do where it helps.
    lossless
        True keeps int16 samples exactly. With "mu" or "a" the samples are G.711 octets, and with
        "8bit" they are multiples of 256.
    dtx
        True leaves pauses out, to come back as matching noise.
    tags
        Text to keep with the audio, such as {"title": "..."}.
    origin
        Two numbers by which an archive knows what the stream was made from.
    """

    key_interval: float
    band: float | None
    enhance: bool | None
    lossless: bool | str
    dtx: bool
    tags: Mapping[str, str] | None
    origin: tuple[int, int] | None


@dataclass(frozen=True)
class StreamSettings:
    header: Header
    codec: Codec
    strategy: Strategy
    #: At a variable rate, what a channel's payload should average.
    payload_bits_per_sample: float
    #: Whether the bits that one channel does not need go to the others.
    shares_bits: bool
    dtx: bool
    #: How many of the first samples have a say in the choice of band.
    opening: int


def _lossless_source(options: StreamOptions) -> str | None:
    given = options.get("lossless", False)
    if given not in (True, False, *limits.LOSSLESS_SOURCES):
        raise OptionError(f'lossless must be True, False, "8bit", "mu" or "a", not {given!r}')
    for name in ("bits", "bitrate", "band", "dtx", "effort", "enhance"):
        if given and options.get(name):
            raise OptionError(f"lossless coding keeps every sample, so it takes no {name}")
    return given if isinstance(given, str) else "16bit" if given else None


def _fewest_channels(kbps: Any, widest_rate: int) -> int:
    """Until the channels are known, a high bitrate may be meant for many."""
    if not (is_number(kbps) and 0 < kbps < math.inf):
        return 1
    return min(math.ceil(1000 * kbps / (HIGHEST_AVERAGE * widest_rate)), limits.MOST_CHANNELS)


def _checked_kbps(kbps: float | None, samplerate: int, widest_rate: int, channels: int) -> float:
    kbps_per_bit = widest_rate * channels / 1000
    if kbps is None:
        kbps = min(DEFAULT_AVERAGE * kbps_per_bit, band_choice.HIGHEST_DEFAULT_KBPS * channels)
    lowest = band_choice.lowest_kbps(samplerate, channels)
    unit = "kbit/s for this sample rate and channel count"
    return number("bitrate", kbps, lowest, HIGHEST_AVERAGE * kbps_per_bit, unit)


def _framing(key_interval: float, coded_rate: int, channels: int) -> tuple[int, int]:
    """The samples of a frame, which is at most a second long, and the frames to each key frame."""
    key_samples = seconds_as_samples("key_interval", key_interval, coded_rate)
    longest = limits.longest_frame(coded_rate, channels)
    if not key_interval:
        return longest, 0
    frames_per_key = max(-(-key_samples // longest), 1)
    return max(key_samples // frames_per_key, limits.SHORTEST_FRAME_SAMPLES), frames_per_key


def _enhances(asked: bool | None, codec: Codec, header: Header, bits_per_sample: float) -> bool:
    key_s = header.frames_per_key * header.frame_samples / header.coded_rate
    helps = bits_per_sample <= MOST_ENHANCED_BITS and not 0 < key_s < SHORTEST_ENHANCED_KEY_S
    return enhancer.is_wanted(asked, header.coded_rate, codec.shaping and helps)


def _checked_tags(tags: Any) -> dict[str, str]:
    if not isinstance(tags, Mapping) or not all(
        isinstance(t, str) for t in (*tags, *tags.values())
    ):
        raise OptionError("tags must map names to text, as in {'title': 'A call'}")
    if len(pack_tags(tags)) > limits.LONGEST_TAGS:
        raise OptionError(f"tags may take {limits.LONGEST_TAGS} bytes at most")
    return dict(tags)


def _checked_origin(origin: Any) -> tuple[int, int] | None:
    if origin is None:
        return None
    if not (isinstance(origin, tuple) and len(origin) == 2):
        raise OptionError(f"origin must be a pair of numbers, not {origin!r}")
    name, content = (whole_number("origin", each, 0, (1 << 56) - 1) for each in origin)
    return name, content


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


def stream_settings(
    samplerate: int, channels: int | None, options: StreamOptions, pcm: Pcm | None = None
) -> StreamSettings:
    """Check `options` and fill in the defaults. Raises OptionError.

    `channels` may be unknown, and so may `pcm`, the audio that the stream opens with.
    """
    settings = _settings(samplerate, channels, options)
    header = settings.header
    if pcm is not None and band_choice.lies_above(
        pcm[: settings.opening], header.coded_rate / header.samplerate
    ):
        lowest = WHOLE_BAND_BITS * header.samplerate * header.channels / 1000
        whole = options | {"band": samplerate, "bitrate": options.get("bitrate") or lowest}
        with contextlib.suppress(OptionError):  # A low bitrate can only describe it.
            return _settings(samplerate, channels, whole)
    return settings


def _settings(samplerate: int, channels: int | None, options: StreamOptions) -> StreamSettings:
    refuse_unknown(options, StreamOptions.__annotations__)
    samplerate = whole_number("samplerate", samplerate, 1, limits.HIGHEST_SAMPLERATE)
    lossless = _lossless_source(options)
    codec = choose_codec(options, lossless=bool(lossless))
    predictor, rate = codec.scheme.predictor, codec.scheme.rate
    coded_rate, band, kbps = samplerate, options.get("band"), options.get("bitrate")
    if band is not None and not lossless:
        lowest = limits.LOWEST_NARROWED_RATE // 2
        coded_rate = min(2 * whole_number("band", band, lowest, 1 << 30), samplerate)
    channels = _fewest_channels(kbps, coded_rate) if channels is None else channels
    channels = whole_number("the number of channels", channels, 1, limits.MOST_CHANNELS)
    average, top = float(codec.scheme.bits or 0), None
    if isinstance(rate, VariableRate):
        kbps = _checked_kbps(kbps, samplerate, coded_rate, channels)
        if band is None:
            coded_rate = band_choice.coded_rate(samplerate, channels, kbps, codec.shaping)
        if band is None and coded_rate < samplerate and codec.shaping:
            top = band_choice.top_for(samplerate, coded_rate, kbps / channels)
        average = 1000 * kbps / (coded_rate * channels)
    if len(str(predictor)) > limits.LONGEST_PREDICTOR or not str(predictor).isascii():
        raise OptionError(
            "a predictor's name and options must be at most "
            f"{limits.LONGEST_PREDICTOR} ASCII characters"
        )
    if (dtx := flag("dtx", options.get("dtx", False))) and coded_rate < 8000:
        raise OptionError("dtx needs a sample rate of 8000 Hz or more")
    framing = _framing(options.get("key_interval", 1.0), coded_rate, channels)
    tags = _checked_tags(options.get("tags") or {})
    header = Header(
        samplerate, channels, *framing,
        rate.quantizer, codec.scheme.bits, str(predictor), predictor.weights_hash(),
        law=rate.law if isinstance(rate, VariableRate) else FIRST_LAW,
        narrowed_rate=coded_rate if coded_rate < samplerate else None, top=top,
        has_layouts=dtx or (channels > 1 and not codec.scheme.bits),
        lossless=lossless, tag_bytes=len(pack_tags(tags)), tags=tags,
        origin=_checked_origin(options.get("origin")),
    )  # fmt: skip
    header = replace(header, enhance=_enhances(options.get("enhance"), codec, header, average))
    payload = _payload_bits(header, average) if isinstance(rate, VariableRate) else 0
    shares_bits = options.get("bitrate") is not None
    opening = header.output_length(header.frame_samples) if top else 0
    strategy = codec.strategy(average)
    return StreamSettings(header, codec, strategy, payload, shares_bits, dtx, opening)
