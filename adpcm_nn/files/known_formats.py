"""The one table of the formats that the commands know, by their names and their first bytes."""

import contextlib
import mimetypes
import re
import zlib
from dataclasses import dataclass
from enum import Enum, auto

from adpcm_nn.errors import OptionError

TELEPHONE_RATE = 8000
#: Enough of a file for every signature below.
SIGNATURE_BYTES = 64
#: In gzip, a file's name and a table of codes come first.
GZIP_MAGIC, GZIP_SIGNATURE_BYTES = b"\x1f\x8b", 1024


class Family(Enum):
    """Which reader a format needs."""

    ADNN = auto()
    #: A header and one run of audio. That is mostly PCM, but the header may name any codec.
    CONTAINER = auto()
    COMPRESSED = auto()
    #: No header, in an encoding that libsndfile knows.
    HEADERLESS = auto()
    #: No header.
    G726 = auto()
    CAPTURE = auto()
    #: A recording that nothing here decodes.
    FOREIGN = auto()


@dataclass(frozen=True)
class Format:
    family: Family
    #: The extensions, with spaces between. The first is the format's name.
    names: str
    #: A pattern that the file's first bytes match.
    signature: bytes | None = None
    #: What the name says of a file that has no header. The encoding is spelled as soundfile does.
    encoding: str | None = None
    samplerate: int | None = None
    bits: int | None = None
    packing: str | None = None
    #: FFmpeg's name for a format that it cannot tell by its bytes.
    demuxer: str | None = None

    @property
    def name(self) -> str:
        return self.names.partition(" ")[0]

    @property
    def headerless(self) -> bool:
        return bool(self.encoding or self.demuxer)


def _headerless(names: str, encoding: str, samplerate: int | None = TELEPHONE_RATE) -> Format:
    return Format(Family.HEADERLESS, names, encoding=encoding, samplerate=samplerate)


def _g726(names: str, packing: str, bits: int | None = None) -> Format:
    return Format(Family.G726, names, None, "G726", TELEPHONE_RATE, bits, packing)


ADNN = Format(Family.ADNN, "adnn", rb"ADNN")
WAV = Format(Family.CONTAINER, "wav wave", rb"(RIF[FX]|RF64|BW64)....WAVE")
AU = Format(Family.CONTAINER, "au snd", rb"\.snd|dns\.")
RAW = _headerless("raw pcm s16le", "PCM_16", None)
CAPTURE = Format(
    Family.CAPTURE,
    "pcap pcapng cap",
    rb"\xa1\xb2(\xc3\xd4|\x3c\x4d)|(\xd4\xc3|\x4d\x3c)\xb2\xa1|\n\r\r\n....(\x1a\x2b|\x4d\x3c)",
)
# Asterisk's rates above 8 kHz, by the number in the extension.
_LINEAR_RATES = {12: 12000, 16: 16000, 24: 24000, 32: 32000, 44: 44100, 48: 48000, 96: 96000}

FORMATS = (
    ADNN,
    WAV,
    AU,
    Format(Family.CONTAINER, "bwf rf64 bw64 wav16 wav49"),  # WAV that encode does not write.
    Format(Family.CONTAINER, "w64", rb"riff\x2e\x91\xcf\x11"),
    Format(Family.CONTAINER, "aiff aif aifc", rb"FORM....AIF[FC]"),
    Format(Family.CONTAINER, "caf", rb"caff\0"),
    Format(Family.CONTAINER, "sph nist", rb"NIST_1A"),
    Format(Family.CONTAINER, "sf ircam", rb"\x64\xa3[\1-\4]\0|\0[\1-\4]\xa3\x64"),
    Format(Family.CONTAINER, "svx 8svx", rb"FORM....(8SVX|16SV)"),
    Format(Family.CONTAINER, "avr", rb"2BIT"),
    Format(Family.CONTAINER, "paf", rb" paf\0|fap \0"),
    Format(Family.CONTAINER, "pvf", rb"PVF1\n"),
    Format(Family.CONTAINER, "wve", rb"ALawSoundFile"),
    Format(Family.CONTAINER, "htk"),
    _headerless("ul ulaw g711u pcmu mu ulw mulaw", "ULAW"),
    _headerless("al alaw g711a pcma alw", "ALAW"),
    _headerless("sln slin", "PCM_16"),
    *(_headerless(f"sln{number}", "PCM_16", rate) for number, rate in _LINEAR_RATES.items()),
    RAW,
    _headerless("vox", "VOX_ADPCM"),
    _headerless("gsm", "GSM610"),
    _g726("g726", "msb"),
    _g726("g726le", "lsb"),
    *(_g726(f"g726-{8 * bits}", "lsb", bits) for bits in (2, 3, 4, 5)),
    Format(Family.COMPRESSED, "flac", rb"fLaC"),
    Format(Family.COMPRESSED, "ogg oga opus spx", rb"OggS\0"),
    Format(Family.COMPRESSED, "mp3 mp2 mpga", rb"ID3[\2-\4]\0"),
    # The brands are those of sound and film; HEIC and AVIF pictures have the same kind of header.
    Format(
        Family.COMPRESSED, "m4a m4b mp4 mov 3gp 3ga 3g2", rb"....ftyp(M4[AB]|mp4|iso|3g|qt|dash)"
    ),
    Format(Family.COMPRESSED, "amr awb", rb"#!AMR"),
    Format(Family.COMPRESSED, "webm weba mka mkv", rb"\x1a\x45\xdf\xa3"),
    Format(Family.COMPRESSED, "wma asf", rb"\x30\x26\xb2\x75\x8e\x66"),
    Format(Family.COMPRESSED, "voc", rb"Creative Voice File"),
    Format(Family.COMPRESSED, "ilbc lbc", rb"#!iLBC"),
    *(Format(Family.COMPRESSED, name) for name in ("aac", "ac3", "ape", "avi", "dss", "shn", "wv")),
    *(
        Format(Family.COMPRESSED, name, demuxer=name)
        for name in ("g728", "g729", "aptx", "dfpwm", "rso")
    ),
    Format(Family.COMPRESSED, "g722 722", demuxer="g722"),
    Format(Family.COMPRESSED, "sbc msbc", demuxer="sbc"),
    Format(Family.COMPRESSED, "g723 g723_1 tco rco", demuxer="g723_1"),
    CAPTURE,
    Format(Family.FOREIGN, "g711 g719 silk siren7 siren14 ds2 dvf msv"),
)
#: Whatever else FFmpeg knows.
OTHER_MEDIA = Format(Family.COMPRESSED, "media")
#: G.726 under a name that says nothing of it.
UNNAMED_G726 = Format(Family.G726, "g726", None, "G726", TELEPHONE_RATE)
_BY_NAME = {name: each for each in FORMATS for name in each.names.split()}


def by_extension(suffix: str) -> Format | None:
    """The format of a name that ends in `suffix`, such as ".WAV"."""
    return _BY_NAME.get(suffix[1:].lower())


def headerless_named(name: str) -> Format:
    """The format for --input-format."""
    found = _BY_NAME.get(name.lower().lstrip("."))
    if not (found and found.headerless):
        names = ", ".join(each.name for each in FORMATS if each.headerless)
        raise OptionError(f"--input-format is for files with no header: {names}; not {name!r}")
    return found


def by_signature(head: bytes) -> Format | None:
    if head.startswith(GZIP_MAGIC):  # Only captures are kept so.
        with contextlib.suppress(zlib.error):
            inner = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, SIGNATURE_BYTES)
            return CAPTURE if re.match(CAPTURE.signature or b"", inner, re.DOTALL) else None
    return next(
        (each for each in FORMATS if each.signature and re.match(each.signature, head, re.DOTALL)),
        None,
    )


def media_type(suffix: str) -> str:
    """The system's idea of an extension that is not in the table: "audio", "text", "" and so on."""
    kind = mimetypes.guess_type("name" + suffix)[0] or ""
    # Playlists, scores and TypeScript are filed under audio and video, and hold no recording.
    if re.search("mpegurl|scpls|midi", kind, re.IGNORECASE) or suffix.lower() == ".ts":
        return "text"
    return "" if kind == "application/octet-stream" else kind.partition("/")[0]


def is_text(data: bytes, suffix: str) -> bool:
    """Quiet G.711 has no control characters either, but half its bytes are not UTF-8."""
    named_so = media_type(suffix) in ("text", "application", "image")
    wide = named_so and data.startswith((b"\xff\xfe", b"\xfe\xff")) and b"\0" in data
    text = data.decode("utf-16" if wide else "utf-8", "replace")
    spaced = bool(re.search(r"[ \n]", text))
    if re.search(r"[\0-\x08\x0b\x0e-\x19\x1c-\x1f\x7f]", text):
        return False
    if text.count("\ufffd") > len(text) / 10:  # Text in an older encoding has to be named so.
        return named_so and spaced
    return named_so or spaced or len(data) < 80  # That is 10 ms of G.711.
