"""Opens any recording in the table of formats, from a file or a pipe."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import soundfile

from adpcm_nn.codecs.container.header import resembles_magic
from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.audio import Audio, Block, as_int16, excerpt, mixed_to_mono, resampled
from adpcm_nn.files.g726.headers import G726Storage, read_layout
from adpcm_nn.files.g726.reader import open_g726
from adpcm_nn.files.g726.reading_choice import Examination, NotG726, Unclear
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.known_formats import Family, Format
from adpcm_nn.files.readers import containers, headerless, joined, memos, mp3, ogg, stream
from adpcm_nn.files.readers.sound import reason_of
from adpcm_nn.files.source import Source
from adpcm_nn.pcm import FloatCheck, Pcm

if TYPE_CHECKING:
    from adpcm_nn.files.readers.spans import Span

_UNRECOGNISED = (
    "not audio that can be read: it has no header that is known, and does not look like G.726; "
    "if it is another format with no header, name it with --input-format"
)
# libsndfile's code for bytes in none of its formats.
_NOT_RECOGNISED = 1
# More input than an excerpt needs, for the resampler's filter.
_MARGIN_SAMPLES = 1 << 14


class Input:
    """A source whose format is known. Raises FormatError for one that holds no audio."""

    def __init__(self, source: Source, options: InputOptions = AS_STATED) -> None:
        self.source, self.options = source, options
        head, named = source.head(known_formats.SIGNATURE_BYTES), options.named(source.suffix)
        #: None if nothing says what it is.
        self.kind: Format | None = known_formats.identify(head, named)
        if not (head or (named and named.headerless)):
            raise FormatError("it is empty")
        if self.kind is None and resembles_magic(head):
            self.kind = known_formats.ADNN
        self._spans: tuple[Span, Span] | None = None
        if self.kind and self.kind.family is Family.CONTAINER and known_formats.by_signature(head):
            self._spans = containers.spans_of(source, self.kind)
        #: How its G.726 was examined and is read, once `audio` has found that it holds any.
        self.examination: Examination | None = None
        self.layout: G726Storage | None = None

    def _g726(self, layout: G726Storage) -> Audio:
        self.examination = Examination(self.source, layout, self.options)
        self.layout = self.examination.settled()
        return open_g726(self.source, self.layout)

    def _raw_g726(self, kind: Format | None = None) -> Audio:
        headerless.refuse_channels(self.options, "G.726")
        samplerate = headerless.samplerate_of(
            self.source, known_formats.TELEPHONE_RATE, self.options
        )
        bits, packing = (kind.bits, kind.packing) if kind else (None, None)
        return self._g726(G726Storage("raw", bits, packing, samplerate=samplerate))

    def _guessed_g726(self, otherwise: str) -> Audio:
        """Cameras give their G.726 any name."""
        if self.options.channels not in (None, 1):
            raise FormatError(otherwise)
        try:
            return self._raw_g726()
        except (NotG726, Unclear) as error:
            short = isinstance(error, Unclear) and not error.ranking.readings[0].bits > 2
            if self.options.describe_g726 or not (short or isinstance(error, NotG726)):
                raise
            raise FormatError(otherwise) from None

    def _container(self) -> Audio:
        span = self._spans and self._spans[1]
        if layout := read_layout(self.source, self.kind, span):
            return self._g726(layout)
        if containers.is_segmented_voc(self.source):
            return memos.open_memo(self.source, "voc")
        try:
            return containers.open_container(self.source, self._spans)
        except soundfile.LibsndfileError as error:
            if span and self.kind is known_formats.WAV and containers.is_compressed(span):
                return memos.open_memo(self.source, "wav")
            if error.code != _NOT_RECOGNISED:
                raise
        return self._guessed_g726(_UNRECOGNISED)

    def _by_family(self) -> Audio:
        source, kind, options = self.source, self.kind, self.options
        if kind is None:
            # libsndfile knows a few more headers, but takes any byte of ones for MP3.
            unsure = source.size is None or source.head(1) == b"\xff" or options.describe_g726
            return self._guessed_g726(_UNRECOGNISED) if unsure else self._container()
        match kind.family:
            case Family.ADNN:
                return stream.open_stream(source)
            case Family.G726:
                return self._raw_g726(kind)
            case Family.HEADERLESS:
                unstated = kind is known_formats.RAW and not options.format
                if unstated and (options.describe_g726 or not options.samplerate):
                    return self._guessed_g726(headerless.NO_RATE)
                return headerless.open_headerless(source, kind, options)
            case Family.FLAC:
                return joined.open_flac(source)
            case Family.OGG if ogg.holds_vorbis_or_opus(source):
                return ogg.open_ogg(source)
            case Family.MP3:
                with contextlib.suppress(mp3.NoFrames):
                    return mp3.open_mp3(source)
                tagged = source.head(3) == b"ID3"  # FLAC can follow the same tags.
                return self._container() if tagged else self._guessed_g726(_UNRECOGNISED)
            case Family.MEMO | Family.OGG:
                return memos.open_memo(source, kind.name)
            case Family.CAPTURE:
                raise FormatError("this is a packet capture; decode writes out its calls as audio")
            case Family.FOREIGN:
                raise FormatError(f"there is no decoder for {source.suffix}; convert it first")
        return self._container()

    def _check_options(self, audio: Audio) -> None:
        """Say so if an option had nothing to apply to."""
        options, framed = self.options, self.layout or (self.kind and self.kind.headerless)
        if self.kind is known_formats.ADNN and options != AS_STATED:
            raise OptionError(stream.NO_OPTIONS)
        unused = {
            "--input-format": options.format and options.named("") is not self.kind,
            "--input-rate": options.samplerate not in (None, audio.samplerate),
            "--input-channels": options.channels not in (None, audio.channels),
            "--packet-size": options.packet_size and not framed,
        }
        if names := [name for name, given in unused.items() if given]:
            audio.notes.append(
                f"it has a header, which was followed in place of {', '.join(names)}"
            )

    def audio(self) -> Audio:
        """Its audio as it is stored, which for G.711 is octets. Call this once."""

        def checked(blocks: Iterator[Block]) -> Iterator[Block]:
            check = FloatCheck((audio.length or 0) * audio.channels)
            for block in blocks:
                check(block)
                yield block

        try:
            audio = replace(self._by_family(), notes=self.source.notes, faults=self.source.faults)
        except soundfile.LibsndfileError as error:
            raise FormatError(f"not audio that can be read ({reason_of(error)})") from None
        self._check_options(audio)
        # A lossy decoder overshoots on any loud recording. Stored floats may be in other units.
        if audio.encoding in ("FLOAT", "DOUBLE"):
            audio.blocks = checked(audio.blocks)
        return audio


class Recording(NamedTuple):
    pcm: Pcm
    samplerate: int
    #: What the user should be told, such as that the file is cut short.
    remarks: list[str]


def read_recording(
    name: str | Path,
    samplerate: int | None = None,
    most_samples: int | None = None,
    options: InputOptions = AS_STATED,
) -> Recording:
    """A recording, or its opening, as int16 mono. Raises CodecError or OSError."""
    with Source(name) as source:
        audio = Input(source, options).audio()
        samplerate = samplerate or audio.samplerate
        if most_samples is not None:
            needed = math.ceil(most_samples * audio.samplerate / samplerate) + _MARGIN_SAMPLES
            audio = excerpt(audio, 0, needed)
        pcm = as_int16(resampled(mixed_to_mono(audio), samplerate)).read()
        return Recording(pcm[:most_samples, 0], samplerate, [*audio.notes, *audio.faults])


def read_audio(
    name: str | Path, samplerate: int | None = None, most_samples: int | None = None
) -> tuple[Pcm, int]:
    """`read_recording` for a file that is known to be sound."""
    return read_recording(name, samplerate, most_samples)[:2]
