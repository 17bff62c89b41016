"""What the two ends of an RTP stream agree on: the payload, its number and its packet length."""

import math
from collections.abc import Callable
from typing import Any, Unpack

from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import live_samplerate, number, whole_number
from adpcm_nn.packets.band import WHOLE_BAND
from adpcm_nn.packets.options import PacketOptions, PacketSettings, packet_settings
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.packets.payload_encoder import PayloadEncoder
from adpcm_nn.packets.payloads import (
    STANDARDS,
    AudioDecoder,
    AudioEncoder,
    StandardEncoder,
    standard_decoder,
)
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.rtp_packet import RTCP_TYPES

OURS = "ADPCM-NN"
PAYLOAD_NAMES = (OURS, *STANDARDS)
FIRST_DYNAMIC_TYPE, USUAL_EVENT_TYPE = 96, 101
#: Receivers should take packets of up to this length (RFC 3551, section 4.2).
LONGEST_PACKET_MS = 200
#: What the `a=fmtp` line of our payload says of its scheme, by the names of the options.
_SHARED: dict[str, Callable[[str], object]] = {
    "predictor": str,
    "quantizer": str,
    "bits": int,
    "packet_bytes": int,
    "split": int,
    "shaping": "0".__ne__,
}


class MediaOptions(PacketOptions, total=False):
    """The keyword options of `Sender` and `Receiver`.

    payload
        One of `PAYLOAD_NAMES`, in either case. The default is ours, "ADPCM-NN", which also takes
        the options of `PacketEncoder`. The others take only `packet_ms` of those.
    payload_type
        The number in the RTP header. By default it is 0 for PCMU, 8 for PCMA, and otherwise 96.
    event_type
        The number of the telephone events that carry keys, by default 101.
    dialect
        Whose G.726 arithmetic to use: "standard", or "ffmpeg" if that is at the other end.
    """

    payload: str
    payload_type: int | None
    event_type: int | None
    dialect: str


def options_in(encoding: sdp.PayloadFormat) -> Any:
    """The options that our `a=fmtp` line stands for."""
    parameters = encoding.parameters
    given = dict(part.strip().partition("=")[::2] for part in parameters.split(";"))
    try:
        options: Any = {name: kind(given[name]) for name, kind in _SHARED.items() if name in given}
    except ValueError:
        raise OptionError(f"cannot read the SDP's parameters {parameters!r}") from None
    options.setdefault("split", WHOLE_BAND)
    if not options.keys() & {"bits", "packet_bytes"}:
        options["bitrate"] = encoding.clock_rate * 4 / 1000  # Any bitrate makes the rate variable.
    return options


def _type(name: str, options: dict[str, Any], default: int) -> int:
    """Takes the option out."""
    if (given := options.pop(name, None)) is None:
        return default
    if whole_number(name, given, 0, 127) in RTCP_TYPES:
        raise OptionError(f"payload types from 64 to 95, such as {given}, clash with RTCP")
    return int(given)


class Media:
    """Checked options. Making one compiles nothing."""

    def __init__(self, samplerate: int, **options: Unpack[MediaOptions]) -> None:
        rest: Any = dict(options)
        self.samplerate = live_samplerate("samplerate", samplerate)
        self.payload = str(rest.pop("payload", OURS)).upper()
        if self.payload not in PAYLOAD_NAMES:
            raise OptionError(
                f"payload must be one of {', '.join(PAYLOAD_NAMES)}, not {options['payload']!r}"
            )
        known = sdp.PayloadFormat(self.payload, self.samplerate)
        static = (each for each, encoding in sdp.STATIC_TYPES.items() if encoding == known)
        self.payload_type = _type("payload_type", rest, next(static, FIRST_DYNAMIC_TYPE))
        usual = USUAL_EVENT_TYPE + (self.payload_type == USUAL_EVENT_TYPE)
        self.event_type = _type("event_type", rest, usual)
        if self.event_type == self.payload_type:
            raise OptionError(f"event_type and payload_type are both {self.event_type}")
        self.dialect = rest.pop("dialect", "standard")
        if self.dialect != "standard" and "G726" not in self.payload:
            raise OptionError(f"dialect is for G.726 payloads, not for {self.payload}")
        self.standard = STANDARDS.get(self.payload)
        self._options: PacketOptions = rest
        #: Those of our own payload.
        self.settings: PacketSettings | None = None
        if self.standard:
            self.packet_samples = self._standard_packet_samples()
        else:
            self.settings = packet_settings(self.samplerate, self._options)
            self.packet_samples = self.settings.packet_samples

    def _standard_packet_samples(self) -> int:
        for name in self._options.keys() - {"packet_ms"}:
            raise OptionError(f"the payload {self.payload} has no option {name!r}")
        packet_ms = number("packet_ms", self._options.get("packet_ms", 20), 1, LONGEST_PACKET_MS)
        samples = round(packet_ms * self.samplerate / 1000)
        if self.standard and samples * self.standard.bits % 8:
            raise OptionError(f"{packet_ms:g} ms of {self.payload} is not a whole number of bytes")
        return samples

    def _parameters(self) -> str:
        if not self.settings:
            return ""
        settings, scheme, bits = self.settings, self.settings.codec.scheme, self.settings.bits
        parameters = {
            "predictor": scheme.predictor,
            "quantizer": scheme.rate.quantizer,
            "bits": bits,
            "packet_bytes": settings.constant_size and not bits and self.largest_payload,
            "split": settings.split and settings.coded_rate // 2,
            "shaping": not settings.codec.shaping and "0",
            "model": scheme.predictor.weights_hash().hex(),
        }
        return ";".join(f"{name}={value}" for name, value in parameters.items() if value)

    @property
    def largest_payload(self) -> int:
        if self.settings:
            settings = self.settings
            limit = None if settings.constant_size else settings.largest_payload
            return (limit or math.ceil(settings.payload_bytes)) + settings.top_bytes
        return self.packet_samples * STANDARDS[self.payload].bits // 8

    @property
    def packet_ms(self) -> float:
        return 1000 * self.packet_samples / self.samplerate

    @property
    def identity(self) -> bytes:
        """Equal for two ends if each can play the other's stream."""
        ours = self.settings.identity if self.settings else b""
        return (
            f"{self.payload} {self.payload_type} {self.samplerate} {self.dialect} ".encode() + ours
        )

    def sdp(self, host: str, port: int) -> str:
        """The session description of this stream, sent to that address."""
        audio = sdp.PayloadFormat(self.payload, self.samplerate, parameters=self._parameters())
        events = sdp.PayloadFormat("telephone-event", self.samplerate, parameters="0-15")
        encodings = {self.payload_type: audio, self.event_type: events}
        return sdp.write(host, port, encodings, self.packet_ms)

    def encoder(self) -> AudioEncoder:
        if self.standard:
            return StandardEncoder(self.standard, self.dialect)
        return PayloadEncoder(self.samplerate, **self._options)

    def decoder(self, realtime: bool) -> AudioDecoder:
        if self.standard:
            return standard_decoder(
                self.standard, self.samplerate, self.packet_samples, self.dialect, realtime
            )
        return PayloadDecoder(self.samplerate, **self._options)
