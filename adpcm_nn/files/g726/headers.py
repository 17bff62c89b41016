"""How G.726 lies in a file: its bit order, and the WAV and Sun AU headers around it."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.files import known_formats, riff
from adpcm_nn.files.input_options import HIGHEST_SAMPLERATE
from adpcm_nn.files.known_formats import TELEPHONE_RATE
from adpcm_nn.files.readers.camera_framing import CameraFraming
from adpcm_nn.files.readers.spans import Span
from adpcm_nn.files.riff import UNKNOWN_SIZE
from adpcm_nn.files.source import Source

#: The bit order of the containers that we write.
PACKINGS = {"wav": "msb", "au": "lsb"}
#: A header's count of samples is believed if fewer codes than this are left over, as padding.
MOST_PADDING = 256

FFMPEG_TAG, LIBSNDFILE_TAG = 0x0045, 0x0040
WAVE_PACKINGS = {FFMPEG_TAG: "msb", LIBSNDFILE_TAG: "lsb", 0x0014: "msb", 0x0064: "msb"}
AU_BITS = {23: 4, 25: 3, 26: 5}

SIGNATURE = re.compile(rb"adpcm-nn G\.726 (standard|ffmpeg|libsndfile)(?: samples (\d{1,15}))?")


@dataclass(frozen=True)
class G726Storage:
    """Where a file's G.726 lies, and how to read it. None is unknown."""

    container: str
    bits: int | None = None
    packing: str | None = None
    dialect: str = "standard"
    #: Whether the header names its writer, so that the bits and the dialect are beyond doubt.
    certain: bool = False
    samplerate: int = TELEPHONE_RATE
    span: Span = field(default_factory=lambda: Span(0, None))
    samples: int | None = None
    framing: CameraFraming | None = None


def _checked(layout: G726Storage, channels: int) -> G726Storage:
    if channels != 1:
        raise FormatError(f"the header says {channels} channels, and G.726 has one")
    if layout.bits not in (2, 3, 4, 5):
        raise FormatError(
            f"the header says {layout.bits} bits a sample, and G.726 has 2, 3, 4 or 5"
        )
    if not 0 < layout.samplerate <= HIGHEST_SAMPLERATE:
        raise FormatError(
            f"the header's sample rate of {layout.samplerate} is outside 1 to {HIGHEST_SAMPLERATE}"
        )
    return layout


def _read_wave(source: Source, span: Span) -> G726Storage | None:
    fields = span.body(source, b"fmt ")[:16].ljust(16, b"\0")
    tag, channels, samplerate, byte_rate, block_align, bits = struct.unpack(
        span.byte_order + "HHIIHH", fields
    )
    if tag not in WAVE_PACKINGS:
        return None
    if bits not in (2, 3, 4, 5) and samplerate and 8 * byte_rate % samplerate == 0:
        bits = 8 * byte_rate // samplerate  # Some cameras give the width of the decoded samples.
    notes, fact = span.body(source, b"LIST"), span.body(source, b"fact")
    if ours := SIGNATURE.search(notes):
        dialect, certain = ours[1].decode(), True
    elif tag == LIBSNDFILE_TAG:
        dialect, certain = "libsndfile", block_align == 64
    elif tag == FFMPEG_TAG and (b"Lavf" in notes or b"ISFT" not in notes):
        dialect, certain = "ffmpeg", False  # FFmpeg also copies other encoders' streams into WAV.
    else:
        dialect, certain = "standard", False
    samples = struct.unpack_from(span.byte_order + "I", fact)[0] if len(fact) >= 4 else None
    layout = G726Storage(
        "wav", bits, WAVE_PACKINGS[tag], dialect, certain, samplerate, span, samples
    )
    return _checked(layout, channels)


def _read_au(span: Span, head: bytes) -> G726Storage | None:
    encoding, samplerate, channels = struct.unpack_from(span.byte_order + "3I", head, 12)
    if encoding not in AU_BITS:
        return None
    # Sun's own tools have libsndfile's arithmetic, and only libsndfile leaves out the annotation.
    offset = span.offset
    layout = G726Storage(
        "au", AU_BITS[encoding], "lsb", "libsndfile", offset == 24, samplerate, span
    )
    notes = head[24:offset].rstrip(b"\0")
    if ours := SIGNATURE.match(notes):
        layout = replace(
            layout,
            dialect=ours[1].decode(),
            certain=True,
            samples=int(ours[2]) if ours[2] else None,
        )
    elif (
        (encoding, samplerate, offset % 8) == (23, TELEPHONE_RATE, 0)
        and offset > 24
        and re.match(rb"\w+=|$", notes)
    ):
        layout = replace(layout, dialect="ffmpeg")
    return _checked(layout, channels)


def read_layout(
    source: Source, kind: known_formats.Format | None, span: Span | None
) -> G726Storage | None:
    """The layout of G.726 in a WAV or AU file whose audio is at `span`, or else None."""
    if span and kind is known_formats.WAV:
        layout = _read_wave(source, span)
    elif span and kind is known_formats.AU:
        layout = _read_au(span, source.head(span.offset))
    else:
        return None
    if layout and layout.bits and layout.samples is not None:
        spare = 8 * (span.size or 0) // layout.bits - layout.samples
        if span.size is None or not 0 <= spare < MOST_PADDING:
            layout = replace(layout, samples=None)
    return layout


def default_dialect(container: str, bits: int) -> str:
    """FFmpeg is the only common reader of these WAV files, and garbles standard 40 kbit/s."""
    return "ffmpeg" if (container, bits) == ("wav", 5) else "standard"


def pack_header(
    container: str,
    bits: int,
    dialect: str,
    samples: int | None,
    samplerate: int = TELEPHONE_RATE,
    tags: Mapping[str, str] | None = None,
) -> bytes:
    """The header for `samples` codes. It is as long when their number is not known yet."""
    size = None if samples is None else -(-samples * bits // 8)
    signature = f"adpcm-nn G.726 {dialect}"
    if container == "wav":
        # The bytes after which codes and bytes line up again.
        block_align = bits if bits % 2 else 1
        fields = struct.pack(
            "<HHIIHHH", FFMPEG_TAG, 1, samplerate, samplerate * bits // 8, block_align, bits, 0
        )
        fact = struct.pack("<I", samples if samples is not None and samples < UNKNOWN_SIZE else 0)
        notes = riff.pack_tags({**(tags or {}), "software": signature})
        return riff.pack_header(
            riff.chunk(b"fmt ", fields) + riff.chunk(b"fact", fact) + notes, size
        )
    if container == "au":
        encodings = {width: encoding for encoding, width in AU_BITS.items()}
        if bits not in encodings:
            raise OptionError("AU files hold G.726 at 3, 4 or 5 bits; for 2 bits use .wav or .g726")
        count = "" if samples is None else f" samples {samples}"
        notes = (signature + count).encode().ljust(56, b"\0")
        return riff.pack_au_header(encodings[bits], samplerate, 1, size, notes)
    return b""


Octets = NDArray[np.uint8]
_ORDERS: dict[str, Literal["big", "little"]] = {"msb": "big", "lsb": "little"}


def _places(bits: int, packing: str) -> Octets:
    """The shift of each of a code's bits, in the order in which they are sent."""
    return np.arange(bits, dtype=np.uint8)[:: -1 if packing == "msb" else 1]


def unpack(data: bytes, bits: int, packing: str) -> Octets:
    """The whole codes in `data`, one in each byte."""
    digits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder=_ORDERS[packing])
    codes = np.zeros(len(digits) // bits, np.uint8)
    for column, place in enumerate(_places(bits, packing)):
        codes |= digits[column : len(codes) * bits : bits] << place
    return codes


def pack(codes: Octets, bits: int, packing: str) -> bytes:
    """The last byte is padded with zeros."""
    digits = codes[:, None] >> _places(bits, packing) & 1
    return np.packbits(digits.ravel(), bitorder=_ORDERS[packing]).tobytes()
