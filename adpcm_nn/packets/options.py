"""The options of the packet layer, checked and with their defaults filled in."""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from typing import Any

from adpcm_nn.codecs.adpcm.rates.variable import VariableRate
from adpcm_nn.encoding import band_choice
from adpcm_nn.encoding.options import (
    DEFAULT_AVERAGE,
    HIGHEST_AVERAGE,
    LOWEST_AVERAGE,
    Codec,
    Options,
    choose_codec,
)
from adpcm_nn.encoding.strategy import Strategy
from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import (
    flag,
    is_number,
    live_samplerate,
    number,
    refuse_unknown,
    seconds_as_samples,
    whole_number,
)
from adpcm_nn.packets.band import WHOLE_BAND, Split
from adpcm_nn.packets.payload_format import LAW, SideCode, side_code
from adpcm_nn.playback import enhancer

SHORTEST_PACKET_MS, LONGEST_PACKET_MS = 2.5, 60
# Beside its codes, a key payload needs this many bytes for its side information and its end.
OVERHEAD_BYTES = 2
# What redundancy adds to that, beside a quarter of a bit a sample.
REPAIR_BYTES = 5
SMALLEST_PAYLOAD_BYTES, LARGEST_PACKET_BYTES = 3, 65535
DEFAULT_EXPECTED_LOSS = 3
#: Up to this many bits a sample, the encoder shapes the noise.
SHAPED_BITS = 3.5
#: Up to this many bits a sample, a harder search is heard, and is the default.
HARD_SEARCH_BITS, HARD_SEARCH_EFFORT = 1.1, 3
#: For packets longer than this, keys are the kind whose side information is cheapest.
MOSTLY_KEYS_S = 0.015


class PacketOptions(Options, total=False):
    """The keyword options of both ends of a link, beside those of `encode`.

    packet_ms
        From 2.5 to 60. The default is 20.
    bitrate
        The average in kbit/s, counting every byte.
    packet_bytes
        Makes every packet exactly this long, in place of `bitrate` or `bits`.
    max_packet_bytes
        No packet is longer. The default is about twice the average.
    expected_loss
        The percentage of packets that the network loses, by default 3. Less spaces the key packets
        out. From 5 up, packets also carry a coarse copy of the one before.
    redundancy
        Every packet carries that copy, and a `PacketDecoder` waits one packet for it.
    key_interval
        The seconds between key packets, or 0 for only those requested. By default the encoder
        places them to suit `expected_loss`.
    dtx
        Send nothing in pauses but a rare description of the background noise.
    split
        The frequency in Hz above which the sound is described by its levels, and not coded. By
        default it follows from the bitrate that the link starts with.
    enhance
        False makes the decoder give exactly the encoder's `reconstructed`. By default the enhancer
        runs where it helps.
    release_gil
        Lets other threads run during a call. It suits a gateway, but not an audio callback.
    """

    packet_ms: float
    packet_bytes: int | None
    max_packet_bytes: int | None
    expected_loss: float
    redundancy: bool
    key_interval: float | None
    dtx: bool
    split: int | None
    enhance: bool | None
    release_gil: bool


@dataclass(frozen=True)
class Framing:
    """A packet's length, its band, and the bytes that come before its codes."""

    samplerate: int
    packet_samples: int
    split: Split | None
    header_bytes: int

    @property
    def packet_s(self) -> float:
        return self.packet_samples / self.samplerate

    @property
    def coded_rate(self) -> int:
        return self.split.coded_rate if self.split else self.samplerate

    @property
    def coded_samples(self) -> int:
        return self.split.coded_samples if self.split else self.packet_samples

    @property
    def top_bytes(self) -> int:
        return self.split.top_bytes if self.split else 0

    @property
    def overhead_bytes(self) -> int:
        return self.header_bytes + self.top_bytes

    @property
    def delay_samples(self) -> int:
        return self.split.delay_samples if self.split else 0

    @property
    def smallest_payload(self) -> int:
        """Below half a bit a sample, little is left of speech."""
        return max(OVERHEAD_BYTES + self.coded_samples // 16, SMALLEST_PAYLOAD_BYTES)

    def packets_in(self, seconds: float) -> int:
        """The nearest whole number of packets, and at least one."""
        return max(round(seconds / self.packet_s), 1)

    def kbps_of(self, payload_bytes: float) -> float:
        return (payload_bytes + self.overhead_bytes) / self.packet_s / 125

    def payload_bytes_at(self, bitrate: float) -> float:
        """Raises OptionError."""
        smallest = math.ceil(10 * self.kbps_of(self.smallest_payload) - 1e-9) / 10
        lowest = max(LOWEST_AVERAGE * self.coded_rate / 1000, smallest)
        highest = max(HIGHEST_AVERAGE * self.samplerate / 1000, 2 * lowest)
        unit = "kbit/s for this sample rate and packet length"
        kbps = number("bitrate", bitrate, lowest, highest, unit)
        return kbps * 125 * self.packet_samples / self.samplerate - self.overhead_bytes

    def payload_limit(self, name: str, size: int | None) -> int | None:
        """From the option of that name, which is the size of a whole packet."""
        if size is None:
            return None
        least = self.smallest_payload + self.overhead_bytes
        return whole_number(name, size, least, LARGEST_PACKET_BYTES) - self.overhead_bytes


@dataclass(frozen=True)
class PacketSettings(Framing):
    """Checked options. A payload's size leaves out the `overhead_bytes`."""

    codec: Codec
    strategy: Strategy
    #: The bits a sample of a constant size that was given so, or is the predictor's default.
    bits: int | None
    #: The bits of every code with the g726 quantizer. The others choose a step to suit the size.
    fixed_bits: int | None
    constant_size: bool
    payload_bytes: float
    largest_payload: int | None
    expected_loss: float
    redundancy: bool
    #: The packets from one key packet to the next. With None the encoder chooses.
    key_packets: float | None
    dtx: bool
    enhance: bool
    release_gil: bool
    #: A hash of what the two ends must share.
    identity: bytes

    @property
    def kbps(self) -> float:
        return self.kbps_of(self.payload_bytes)

    @property
    def label(self) -> str:
        """The codec in a few words."""
        rate = f"{self.kbps:.4g} kbit/s{'' if self.constant_size else ' average'}"
        return f"{self.codec.scheme.predictor}, {rate}{', DTX' * self.dtx}"

    @property
    def side_code(self) -> SideCode:
        signature = self.identity[0] if self.fixed_bits else None
        return side_code(self.constant_size, self.packet_s > MOSTLY_KEYS_S, signature)


def _key_packets(key_interval: float | None, samplerate: int, samples: int) -> float | None:
    if key_interval is None:
        return None
    key_samples = seconds_as_samples("key_interval", key_interval, samplerate)
    return max(round(key_samples / samples), 1) if key_interval else math.inf


def _split(options: PacketOptions, codec: Codec, samplerate: int, samples: int) -> Split | None:
    """A constant number of bits for each sample, and the plain mode, code the whole band."""
    coded_rate = samplerate
    if (split_hz := options.get("split")) is not None:
        coded_rate = 2 * whole_number("split", split_hz, band_choice.NARROWBAND // 2, WHOLE_BAND)
    elif codec.shaping and not codec.scheme.bits:
        size: Any = options.get("packet_bytes")
        kbps: Any = size * samplerate / samples / 125 if is_number(size) else options.get("bitrate")
        if not (is_number(kbps) and 0 < kbps < math.inf):
            kbps = min(DEFAULT_AVERAGE * samplerate / 1000, band_choice.HIGHEST_DEFAULT_KBPS)
        coded_rate = band_choice.packet_rate(samplerate, kbps)
    return Split.at(samplerate, samples, coded_rate) if coded_rate < samplerate else None


def _usual_size(codec: Codec, framing: Framing, redundancy: bool) -> float:
    """The payload when no size or bitrate is given. Repair copies then come on top."""
    samples = framing.coded_samples
    size = (codec.scheme.bits or DEFAULT_AVERAGE) * samples / 8
    if codec.scheme.rate.quantizer == "g726":  # Its repair copy cannot be coarser.
        return OVERHEAD_BYTES + math.ceil(size + redundancy * (1 + size))
    size = max(size if codec.scheme.bits else size - framing.header_bytes, framing.smallest_payload)
    size += redundancy * (REPAIR_BYTES + samples / 32)
    return math.ceil(size) if codec.scheme.bits else size


def packet_settings(
    samplerate: int, options: PacketOptions, header_bytes: int = 0
) -> PacketSettings:
    """Check `options`, which count `header_bytes` in every size. Raises OptionError."""
    refuse_unknown(options, PacketOptions.__annotations__)
    samplerate = live_samplerate("samplerate", samplerate)
    packet_ms = number(
        "packet_ms", options.get("packet_ms", 20), SHORTEST_PACKET_MS, LONGEST_PACKET_MS
    )
    samples = round(packet_ms * samplerate / 1000)
    redundancy = flag("redundancy", options.get("redundancy", False))
    bitrate, bits = options.get("bitrate"), options.get("bits")
    is_exact = options.get("packet_bytes") is not None
    if is_exact and (bitrate is not None or bits is not None):
        raise OptionError("give one of packet_bytes, bitrate and bits")
    codec = choose_codec(options, sized=is_exact)
    scheme = codec.scheme
    framing = Framing(
        samplerate, samples, _split(options, codec, samplerate, samples), header_bytes
    )
    exact = framing.payload_limit("packet_bytes", options.get("packet_bytes"))
    largest = framing.payload_limit("max_packet_bytes", options.get("max_packet_bytes"))
    size = exact if bitrate is None else framing.payload_bytes_at(bitrate)
    # `set_bitrate` may lower a variable rate later, and would then need the noise to be shaped.
    average = (
        DEFAULT_AVERAGE if size is None else min(8 * size / framing.coded_samples, SHAPED_BITS)
    )
    if average <= HARD_SEARCH_BITS and options.get("effort") is None:
        codec = dataclasses.replace(codec, effort=HARD_SEARCH_EFFORT)
    if size is None:
        size = _usual_size(codec, framing, redundancy)
    # Range coding into the same bytes sounds far better than codes of a fixed width.
    fixed_bits = scheme.bits if scheme.rate.quantizer == "g726" else None
    constant_size = exact is not None or scheme.bits is not None
    if constant_size and largest is not None and size > largest:
        whole = size + framing.overhead_bytes
        raise OptionError(f"packets of {whole:g} bytes exceed max_packet_bytes")
    shared = (
        samplerate,
        samples,
        framing.coded_rate,
        constant_size,
        scheme.bits,
        scheme.rate.quantizer,
        scheme.predictor,
    )
    identity = " ".join(map(str, shared)).encode() + scheme.predictor.weights_hash()
    if not fixed_bits:
        rate = VariableRate(scheme.rate.quantizer, LAW)
        codec = dataclasses.replace(codec, scheme=dataclasses.replace(scheme, rate=rate))
    return PacketSettings(
        **vars(framing),
        codec=codec,
        strategy=codec.strategy(scheme.bits or average),
        bits=scheme.bits,
        fixed_bits=fixed_bits,
        constant_size=constant_size,
        payload_bytes=size,
        largest_payload=largest,
        expected_loss=number(
            "expected_loss", options.get("expected_loss", DEFAULT_EXPECTED_LOSS), 0, 100
        ),
        redundancy=redundancy,
        key_packets=_key_packets(options.get("key_interval"), samplerate, samples),
        dtx=flag("dtx", options.get("dtx", False)),
        enhance=enhancer.is_wanted(options.get("enhance"), framing.coded_rate, codec.shaping),
        release_gil=flag("release_gil", options.get("release_gil", False)),
        identity=hashlib.blake2s(identity).digest(),
    )
