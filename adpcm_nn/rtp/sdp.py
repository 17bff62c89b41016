"""Session descriptions (RFC 8866): writes ours, and finds the payload types in other people's."""

import contextlib
import ipaddress
import re
from typing import NamedTuple


class PayloadFormat(NamedTuple):
    """What a payload type stands for."""

    #: In capitals.
    name: str
    clock_rate: int
    channels: int = 1
    #: Its `a=fmtp` line.
    parameters: str = ""


class Section(NamedTuple):
    """One `m=` line and what follows it: where someone wants to receive a stream, and how."""

    #: Packed, and empty if it is a name or missing.
    host: bytes
    port: int
    audio: bool
    encrypted: bool
    encodings: dict[int, PayloadFormat]


#: The audio types of RFC 3551, table 4.
STATIC_TYPES = {
    0: PayloadFormat("PCMU", 8000),
    3: PayloadFormat("GSM", 8000),
    4: PayloadFormat("G723", 8000),
    5: PayloadFormat("DVI4", 8000),
    6: PayloadFormat("DVI4", 16000),
    7: PayloadFormat("LPC", 8000),
    8: PayloadFormat("PCMA", 8000),
    9: PayloadFormat("G722", 8000),
    10: PayloadFormat("L16", 44100, 2),
    11: PayloadFormat("L16", 44100),
    12: PayloadFormat("QCELP", 8000),
    13: PayloadFormat("CN", 8000),
    14: PayloadFormat("MPA", 90000),
    15: PayloadFormat("G728", 8000),
    16: PayloadFormat("DVI4", 11025),
    17: PayloadFormat("DVI4", 22050),
    18: PayloadFormat("G729", 8000),
}
COMFORT_NOISE_TYPE = 13
#: Those of table 5.
STATIC_VIDEO_TYPES = (25, 26, 28, 31, 32, 33, 34)

_CONNECTION = re.compile(r"^c=IN IP[46] +([^\s/]+)", re.MULTILINE)
_MEDIA = re.compile(r"(\w+) +(\d{1,5})\S* +(\S*RTP\S*)", re.ASCII)
_RTPMAP = re.compile(
    r"^a=rtpmap: *(\d{1,3}) +([\w.-]{1,40})/([1-9]\d{3,5})(?:/(\d{1,2}))?\s",
    re.MULTILINE | re.ASCII,
)
_FMTP = re.compile(r"^a=fmtp: *(\d{1,3}) +([ -~]{1,400})", re.MULTILINE | re.ASCII)


def write(host: str, port: int, encodings: dict[int, PayloadFormat], packet_ms: float) -> str:
    """The first of the `encodings` is the audio's."""
    address = f"IN IP{6 if ':' in host else 4} {host}"
    lines = [
        "v=0",
        f"o=- 0 0 {address}",
        "s=adpcm-nn",
        f"c={address}",
        "t=0 0",
        f"m=audio {port} RTP/AVP {' '.join(map(str, encodings))}",
    ]
    for number, encoding in encodings.items():
        lines.append(f"a=rtpmap:{number} {encoding.name}/{encoding.clock_rate}")
        lines += [f"a=fmtp:{number} {encoding.parameters}"] * bool(encoding.parameters)
    lines += [f"a=ptime:{packet_ms:g}", "a=rtcp-mux"]
    return "".join(f"{line}\r\n" for line in lines)


def _host(text: str) -> bytes | None:
    if hosts := _CONNECTION.findall(text):
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(hosts[-1]).packed
        return b""
    return None


def read(message: bytes) -> list[Section]:
    """The RTP sections of the descriptions anywhere in `message`, such as a SIP request."""
    sections = []
    for description in re.split(r"^v=0\s", message.decode("latin-1") + "\n", flags=re.MULTILINE):
        session, *parts = description.split("\nm=")
        session_host = _host(session) or b""
        for part in parts:
            if media := _MEDIA.match(part):
                parameters = dict(_FMTP.findall(part))
                encodings = {
                    int(number): PayloadFormat(
                        name.upper(), int(rate), int(channels or 1), parameters.get(number, "")
                    )
                    for number, name, rate, channels in _RTPMAP.findall(part)
                }
                kind, port, protocol = media.groups()
                host = _host(part) or session_host
                sections.append(
                    Section(host, int(port), kind == "audio", "SAVP" in protocol, encodings)
                )
    return sections
