"""What the two ends of an RTP stream agree on: the payload, its number and its packet length."""

import math
from typing import Any, Unpack

from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import number, whole_number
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
FIRST_DYNAMIC_TYPE = 96
#: Receivers should take packets of up to this length (RFC 3551, section 4.2).
LONGEST_PACKET_MS = 200
#: The options that both ends of our payload must share, which its `a=fmtp` line gives.
_SHARED = {"predictor": str, "quantizer": str, "bits": int, "packet_bytes": int}


class MediaOptions(PacketOptions, total=False):
    """The keyword options of `Sender` and `Receiver`.

    payload
        One of `PAYLOAD_NAMES`, in either case. The default is ours, "ADPCM-NN", which also takes
        the options of `PacketEncoder`. The others take only `packet_ms` of those.
    payload_type
        The number in the RTP header. By default it is 0 for PCMU, 8 for PCMA, and otherwise 96.
    dialect
        Whose G.726 arithmetic to use: "standard", or "ffmpeg" if that is at the other end.
    """

    payload: str
    payload_type: int | None
    dialect: str


def options_in(parameters: str) -> Any:
    """The options that our `a=fmtp` line stands for."""
    given = dict(part.strip().partition("=")[::2] for part in parameters.split(";"))
    try:
        return {name: kind(given[name]) for name, kind in _SHARED.items() if name in given}
    except ValueError:
        raise OptionError(f"cannot read the SDP's parameters {parameters!r}") from None


class Media:
    """Checked options. Making one compiles nothing."""

    def __init__(self, samplerate: int, **options: Unpack[MediaOptions]) -> None:
        rest: Any = dict(options)
        self.samplerate = whole_number("samplerate", samplerate, 1000, 384_000)
        self.payload = str(rest.pop("payload", OURS)).upper()
        if self.payload not in PAYLOAD_NAMES:
            raise OptionError(
                f"payload must be one of {', '.join(PAYLOAD_NAMES)}, not {options['payload']!r}"
            )
        self.payload_type = self._checked_type(rest.pop("payload_type", None))
        self.dialect = rest.pop("dialect", "standard")
        if self.dialect != "standard" and "G726" not in self.payload:
            raise OptionError(f"dialect is for G.726 payloads, not for {self.payload}")
        self._standard = STANDARDS.get(self.payload)
        self._options: PacketOptions = rest
        #: Those of our own payload.
        self.settings: PacketSettings | None = None
        if self._standard:
            self.packet_samples = self._standard_packet_samples()
        else:
            self.settings = packet_settings(self.samplerate, self._options)
            self.packet_samples = self.settings.packet_samples

    def _checked_type(self, given: int | None) -> int:
        if given is None:
            known = sdp.PayloadFormat(self.payload, self.samplerate)
            static = (each for each, encoding in sdp.STATIC_TYPES.items() if encoding == known)
            return next(static, FIRST_DYNAMIC_TYPE)
        if whole_number("payload_type", given, 0, 127) in RTCP_TYPES:
            raise OptionError(f"payload types from 64 to 95, such as {given}, clash with RTCP")
        return int(given)

    def _standard_packet_samples(self) -> int:
        for name in self._options.keys() - {"packet_ms"}:
            raise OptionError(f"the payload {self.payload} has no option {name!r}")
        packet_ms = number("packet_ms", self._options.get("packet_ms", 20), 1, LONGEST_PACKET_MS)
        samples = round(packet_ms * self.samplerate / 1000)
        if self._standard and samples * self._standard.bits % 8:
            raise OptionError(f"{packet_ms:g} ms of {self.payload} is not a whole number of bytes")
        return samples

    def _parameters(self) -> str:
        if not self.settings:
            return ""
        predictor = self.settings.codec.scheme.predictor
        parameters = {name: self._options.get(name) for name in _SHARED}
        parameters |= {"predictor": predictor, "model": predictor.weights_hash().hex()}
        return ";".join(f"{name}={value}" for name, value in parameters.items() if value)

    @property
    def largest_payload(self) -> int:
        if self.settings:
            return self.settings.largest_payload or math.ceil(self.settings.payload_bytes)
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
        encoding = sdp.PayloadFormat(self.payload, self.samplerate, parameters=self._parameters())
        return sdp.write(host, port, self.payload_type, encoding, self.packet_ms)

    def encoder(self) -> AudioEncoder:
        if self._standard:
            return StandardEncoder(self._standard, self.dialect)
        return PayloadEncoder(self.samplerate, **self._options)

    def decoder(self, realtime: bool) -> AudioDecoder:
        if self._standard:
            return standard_decoder(
                self._standard, self.samplerate, self.packet_samples, self.dialect, realtime
            )
        return PayloadDecoder(self.samplerate, **self._options)
