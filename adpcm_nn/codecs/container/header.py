"""The header of a `.adnn` stream, in each version. docs/format.md gives the layout."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from adpcm_nn.codecs.adpcm.rates.base import Rate
from adpcm_nn.codecs.adpcm.rates.fixed import FixedRate
from adpcm_nn.codecs.adpcm.rates.lossless import LosslessRate
from adpcm_nn.codecs.adpcm.rates.variable import VariableRate
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FIRST_LAW, StepLaw
from adpcm_nn.codecs.adpcm.scheme import QUANTIZERS, Scheme
from adpcm_nn.codecs.adpcm.top_band import MOST_BANDS, SHORTEST_ROW, Top
from adpcm_nn.codecs.bitstream.fields import FieldReader, NeedMore, number, sized
from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.option_checks import ModelPath
from adpcm_nn.predictors.base import FindPlugin, Predictor, named_predictor

MAGIC = b"ADNN"
NEWEST_VERSION = 2
#: What a lossless stream was made from, in the order of their numbers.
LOSSLESS_SOURCES = ("16bit", "8bit", "mu", "a")

HIGHEST_SAMPLERATE = 4_000_000
LOWEST_NARROWED_RATE = 8000
MOST_CHANNELS = 1024
#: In one frame, over all its channels. A frame is also at most a second, or else this short.
MOST_FRAME_SAMPLES = 1 << 21
SHORTEST_FRAME_SAMPLES = 64
LONGEST_PREDICTOR = 500
LONGEST_FIELDS = 200
LONGEST_HEADER = LONGEST_PREDICTOR + LONGEST_FIELDS + 100
LONGEST_TAGS = 1 << 20

# Version 2's fields, each with how many numbers it holds.
_FIELDS = {"B": 1, "C": 0, "D": 2, "E": 0, "L": 2, "T": 1, "X": 1, "n": 1, "s": 2}


class DamagedHeader(FormatError):
    """The bytes fail their checksum, as opposed to asking for something unknown."""


def checksum(data: bytes | bytearray, start: int = 0) -> bytes:
    return zlib.crc32(data, start).to_bytes(4, "little")


@dataclass(frozen=True)
class Header:
    """All that a decoder needs to know before the first frame."""

    samplerate: int
    channels: int
    #: At the coded rate.
    frame_samples: int
    #: Every so many frames, one is a key frame. 0 means that only the first is.
    frames_per_key: int
    quantizer: str
    #: None is a variable rate.
    bits: int | None
    predictor: str
    weights_hash: bytes
    version: int = NEWEST_VERSION
    law: StepLaw = FIRST_LAW
    #: The lower sample rate that was coded, if only a narrower band was.
    narrowed_rate: int | None = None
    #: How the band above that is described, if it is.
    top: Top | None = None
    #: Whether each payload starts with its channel's layout.
    has_layouts: bool = False
    #: Whether the stream asks for the enhancer.
    enhance: bool = False
    #: None, or one of LOSSLESS_SOURCES.
    lossless: str | None = None
    #: The size of the block of tags that follows the header, and what it holds.
    tag_bytes: int = 0
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)
    #: In an archive, hashes of the source file's name, and of its bytes and the options.
    origin: tuple[int, int] | None = None
    #: In the empty stream that closes a long one, the size of that one in bytes.
    size_before: int | None = None
    #: The bytes that were read, less the checksum. They may hold fields that were skipped.
    as_read: bytes = field(default=b"", compare=False, repr=False)

    @property
    def coded_rate(self) -> int:
        return self.narrowed_rate or self.samplerate

    @property
    def band_hz(self) -> int:
        """The highest frequency that is coded."""
        return self.coded_rate // 2

    @property
    def rate(self) -> Rate:
        if self.lossless:
            return LosslessRate(self.quantizer)
        if self.bits:
            return FixedRate(self.quantizer, self.bits)
        return VariableRate(self.quantizer, self.law)

    def scheme(self, find_plugin: FindPlugin, model: ModelPath | Predictor | None) -> Scheme:
        """What decodes the stream. `model` is used only if it was not made with our weights."""
        wanted = self.weights_hash
        try:
            if isinstance(model, Predictor) and str(model) == self.predictor:
                predictor = model
            else:
                predictor = named_predictor(self.predictor, find_plugin)
            predictor = predictor.with_shipped_weights(wanted)
            if predictor.weights_hash() != wanted and not isinstance(model, Predictor | None):
                predictor = predictor.with_model(model)
            scheme = Scheme(predictor, self.rate)
        except OptionError as error:
            raise FormatError(f"cannot decode this stream: {error}") from None
        if predictor.weights_hash() != wanted:
            remedy = (
                f"{model} is model {predictor.weights_hash().hex()}"
                if model
                else "give its weights file as the model (--model)"
            )
            raise FormatError(f"this stream needs the unknown model {wanted.hex()}: {remedy}")
        return scheme

    def output_length(self, coded_length: int) -> int:
        return coded_length * self.samplerate // self.coded_rate

    def is_key(self, frame_number: int) -> bool:
        return self.key_before(frame_number) == frame_number

    def key_before(self, frame_number: int) -> int:
        """The number of the latest key frame, which may be this frame."""
        return frame_number - frame_number % self.frames_per_key if self.frames_per_key else 0

    def _fields(self) -> bytes:
        present = {
            "B": [self.narrowed_rate] if self.narrowed_rate else None,
            "C": [] if self.has_layouts else None,
            "D": self.top,
            "E": [] if self.enhance else None,
            "L": self.law if self.law != FIRST_LAW else None,
            "T": [self.tag_bytes] if self.tag_bytes else None,
            "X": [LOSSLESS_SOURCES.index(self.lossless)] if self.lossless else None,
            "n": [self.size_before] if self.size_before else None,
            "s": self.origin,
        }
        return b"".join(
            name.encode() + sized(b"".join(map(number, numbers)))
            for name, numbers in present.items()
            if numbers is not None
        )

    def _body(self) -> bytes:
        coding = QUANTIZERS.index(self.quantizer) << 4 | (self.bits or 0)
        shape = (self.samplerate, self.channels, self.frame_samples, self.frames_per_key)
        body = MAGIC + b"".join(map(number, (self.version, *shape, coding)))
        body += sized(self.predictor.encode()) + sized(self.weights_hash)
        return body + (sized(self._fields()) if self.version > 1 else b"")

    @cached_property
    def seed(self) -> int:
        """Frames' checksums run on from this, the header's own, so they fail under another."""
        return zlib.crc32(self.as_read or self._body())

    def pack(self) -> bytes:
        return self._body() + checksum(self._body())


def _within(what: str, value: int, lowest: int, highest: int) -> int:
    if not lowest <= value <= highest:
        raise FormatError(f"the .adnn header's {what} of {value} is outside {lowest} to {highest}")
    return value


def _known_fields(data: bytes) -> dict[str, list[int]]:
    """A field named by a lower-case letter may be skipped. A reader must know any other."""
    reader, fields = FieldReader(data), {}
    try:
        while reader.position < len(data):
            name, value = reader.take(1).decode("latin-1"), FieldReader(reader.sized())
            if name in _FIELDS:
                fields[name] = [value.number() for _ in range(_FIELDS[name])]
            elif not "a" <= name <= "z":
                raise FormatError(
                    f"the .adnn header's field {name!a} needs a newer release of adpcm-nn"
                )
    except NeedMore:
        raise FormatError("a field of the .adnn header is too short") from None
    return fields


def _meaning_of(fields: dict[str, list[int]], samplerate: int) -> dict[str, Any]:
    meaning: dict[str, Any] = {"has_layouts": "C" in fields, "enhance": "E" in fields}
    if "B" in fields:
        meaning["narrowed_rate"] = _within(
            "coded rate", fields["B"][0], LOWEST_NARROWED_RATE, samplerate - 1
        )
    if "D" in fields:
        if "B" not in fields:
            raise FormatError("the .adnn header describes a top band, but codes the whole band")
        bands, row_samples = fields["D"]
        meaning["top"] = Top(
            _within("count of top bands", bands, 1, MOST_BANDS),
            _within("row length", row_samples, SHORTEST_ROW, MOST_FRAME_SAMPLES),
        )
    if "L" in fields:
        power, time = fields["L"]
        meaning["law"] = StepLaw(
            _within("companding", power, 0, 100), _within("loudness time", time, 0, 10_000)
        )
    if "T" in fields:
        meaning["tag_bytes"] = _within("size of tags", fields["T"][0], 4, LONGEST_TAGS)
    if "n" in fields:
        meaning["size_before"] = fields["n"][0]
    if "s" in fields:
        meaning["origin"] = tuple(fields["s"])
    if "X" in fields:
        source = _within("lossless source", fields["X"][0], 0, len(LOSSLESS_SOURCES) - 1)
        meaning["lossless"] = LOSSLESS_SOURCES[source]
    return meaning


def read_header(reader: FieldReader) -> Header:
    """The header at the reader's position, without its tags. Raises FormatError, or NeedMore."""
    start = reader.position
    if not MAGIC.startswith(reader.data[start : start + len(MAGIC)]):
        raise DamagedHeader("not a .adnn stream")
    reader.take(len(MAGIC))
    if not 1 <= (version := reader.take(1)[0]) <= NEWEST_VERSION:
        advice = "needs a newer release of adpcm-nn" if version else "does not exist"
        raise DamagedHeader(
            f".adnn format version {version} {advice}; this one reads up to {NEWEST_VERSION}"
        )
    try:
        samplerate, channels, frame_samples, frames_per_key, coding = (
            reader.number() for _ in range(5)
        )
        predictor, weights_hash = reader.sized(LONGEST_PREDICTOR), reader.sized(32)
        fields = reader.sized(LONGEST_FIELDS) if version > 1 else b""
        as_read = bytes(reader.data[start : reader.position])
        if checksum(as_read) != reader.take(4):
            raise FormatError
    except FormatError:
        raise DamagedHeader("the .adnn header is damaged") from None

    _within("sample rate", samplerate, 1, HIGHEST_SAMPLERATE)
    _within("channel count", channels, 1, MOST_CHANNELS)
    meaning = _meaning_of(_known_fields(fields), samplerate)
    longest = longest_frame(meaning.get("narrowed_rate", samplerate), channels)
    _within("frame length", frame_samples, 1, max(longest, SHORTEST_FRAME_SAMPLES))
    quantizer, bits = divmod(coding, 16)
    _within("quantizer", quantizer, 0, len(QUANTIZERS) - 1)
    _within("bit count", bits or 2, 2, 5)
    name = predictor.decode("latin-1")
    if not (name.isascii() and name.isprintable()):
        raise FormatError("the .adnn header's predictor is not printable ASCII")
    return Header(
        samplerate, channels, frame_samples, frames_per_key, QUANTIZERS[quantizer], bits or None,
        name, weights_hash, version, as_read=as_read, **meaning,
    )  # fmt: skip


def longest_frame(coded_rate: int, channels: int) -> int:
    return min(max(coded_rate, SHORTEST_FRAME_SAMPLES), MOST_FRAME_SAMPLES // channels)


def resembles_magic(data: bytes | bytearray) -> bool:
    """Whether `data` starts as a `.adnn` stream does, but for one flipped bit at most."""
    difference = int.from_bytes(data[: len(MAGIC)]) ^ int.from_bytes(MAGIC)
    return difference.bit_count() <= 1
