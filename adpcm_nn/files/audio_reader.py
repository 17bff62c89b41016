"""Opens any recording in the table of formats, from a file or a pipe."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from adpcm_nn.codecs.container.header import resembles_magic
from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.audio import Audio, Block, as_int16, excerpt, mixed_to_mono, resampled
from adpcm_nn.files.g726 import headers as g726_headers
from adpcm_nn.files.g726.reader import Examination, open_g726, open_raw_g726
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.known_formats import Family, Format
from adpcm_nn.files.readers import sndfile
from adpcm_nn.files.readers.adnn import WHOLE, Decoding, open_adnn
from adpcm_nn.files.readers.headerless import open_headerless
from adpcm_nn.files.readers.metadata import with_metadata
from adpcm_nn.files.readers.spans import Span, mended_file, real_span, stated_span
from adpcm_nn.files.source import Source
from adpcm_nn.pcm import FloatCheck, Pcm

_OTHER_CONTAINER = Format(Family.CONTAINER, "sound")
#: A file whose start is printable for this long is text.
_TEXT_BYTES = 4096
# More input than an excerpt needs, for the resampler's filter.
_MARGIN_SAMPLES = 1 << 14


def _looks_like_g726(source: Source, options: InputOptions) -> bool:
    """Cameras give their G.726 any name."""
    if options.describe_g726 or options.channels not in (None, 1):
        return options.describe_g726
    return Examination(source, g726_headers.G726Storage("raw"), options).finds_g726()


def _rare_format(source: Source) -> Format | None:
    """One that is not in the table, but that a library knows by its bytes."""
    from adpcm_nn.files.readers import ffmpeg

    if sndfile.recognises(source):
        return _OTHER_CONTAINER
    return known_formats.OTHER_MEDIA if ffmpeg.recognises(source) else None


def format_of(source: Source, options: InputOptions = AS_STATED) -> Format:
    """By its signature, else by its name, else by its data. Raises FormatError if none tells."""
    head, named = source.head(known_formats.SIGNATURE_BYTES), options.named(source.suffix)
    if head.startswith(known_formats.GZIP_MAGIC):
        head = source.head(known_formats.GZIP_SIGNATURE_BYTES)
    if signed := known_formats.by_signature(head):
        return signed
    if named is known_formats.RAW and not options.format:
        unstated = options.describe_g726 or not options.samplerate
        return (
            known_formats.UNNAMED_G726 if unstated and _looks_like_g726(source, options) else named
        )
    if not (head or (named and named.headerless)):
        raise FormatError("it is empty")
    # --input-format may cover a whole folder, in which a rare header still outranks it.
    unvouched = options.format and source.size and not known_formats.by_extension(source.suffix)
    if named and named.family not in (Family.CONTAINER, Family.CAPTURE):
        return (unvouched and _rare_format(source)) or named
    if resembles_magic(head):
        return known_formats.ADNN
    if not options.describe_g726:
        if known_formats.is_text(source.head(_TEXT_BYTES), source.suffix):  # Some passes for G.726.
            raise FormatError("not audio that can be read: it is text")
        if rare := _rare_format(source):
            return rare
    if options.guess and _looks_like_g726(source, options):
        return known_formats.UNNAMED_G726
    raise FormatError(
        "not audio that can be read: it has no header that is known"
        + ", and does not look like G.726" * options.guess
        + "; if it is a recording with no header, name its format with --input-format"
    )


def is_playable(path: Path, kind: Format | None) -> bool:
    """Whether ordinary players open a file that a search of a folder has found."""
    if kind not in (known_formats.WAV, known_formats.AU):
        return bool(
            kind and kind.family in (Family.CONTAINER, Family.COMPRESSED) and not kind.demuxer
        )
    try:
        with Source(path) as source:
            return g726_headers.read_layout(source, kind, stated_span(source)) is None
    except FormatError, OSError:
        return False


def _open_compressed(
    source: Source, kind: Format, options: InputOptions, span: Span | None = None
) -> Audio:
    from adpcm_nn.files.readers.ffmpeg import open_media

    return open_media(source, mended_file(source, span), kind.demuxer)


def _open_container(source: Source, kind: Format, options: InputOptions) -> Audio:
    """Its header names the codec, and so the reader."""
    if kind not in (known_formats.WAV, known_formats.AU):  # Only these flow through a pipe.
        source.make_seekable()
    stated = stated_span(source)
    span = real_span(source, stated) if stated and source.size is not None else stated
    if layout := g726_headers.read_layout(source, kind, span):
        audio = open_g726(source, layout, options)
    else:
        audio = sndfile.open_sound(source, span) or _open_compressed(source, kind, options, span)
    return with_metadata(audio, source, span) if span else audio


def _refuse(source: Source, kind: Format, options: InputOptions) -> Audio:
    if kind is known_formats.CAPTURE:
        raise FormatError("this is a packet capture; decode writes out its calls as audio")
    raise FormatError(f"there is no decoder for {source.suffix}; convert it first")


_READERS: dict[Family, Callable[[Source, Format, InputOptions], Audio]] = {
    Family.CONTAINER: _open_container,
    Family.COMPRESSED: _open_compressed,
    Family.HEADERLESS: open_headerless,
    Family.G726: open_raw_g726,
    Family.CAPTURE: _refuse,
    Family.FOREIGN: _refuse,
}


def _note_unused(options: InputOptions, kind: Format, audio: Audio) -> None:
    unused = {
        "--input-format": options.format and options.named("") is not kind,
        "--input-rate": options.samplerate not in (None, audio.samplerate),
        "--input-channels": options.channels not in (None, audio.channels),
        "--packet-size": options.packet_size and not (audio.codes or kind.encoding),
    }
    if names := [name for name, given in unused.items() if given]:
        audio.notes.append(f"it has a header, which was followed in place of {', '.join(names)}")


def _in_full_scale(audio: Audio) -> Iterator[Block]:
    check = FloatCheck((audio.length or 0) * audio.channels)
    for block in audio.blocks:
        check(block)
        yield block


def open_audio(
    source: Source, kind: Format, options: InputOptions = AS_STATED, decoding: Decoding = WHOLE
) -> Audio:
    """The source's audio as it is stored, which for G.711 is octets. Call this once."""
    if kind is known_formats.ADNN:
        if options != AS_STATED:
            raise OptionError("a .adnn stream says how to decode it; --bits and such are for G.726")
        return open_adnn(source, decoding)
    audio = _READERS[kind.family](source, kind, options)
    audio.notes, audio.lost, audio.faults = source.notes, source.lost, source.faults
    _note_unused(options, kind, audio)
    by_name = known_formats.by_extension(source.suffix)
    if options.format and kind.headerless and by_name not in (None, kind, known_formats.RAW):
        audio.notes.append(f"read as {kind.name} as asked, not as its name says")
    # A lossy decoder overshoots on any loud recording. Stored floats may be in other units.
    if audio.encoding in ("FLOAT", "DOUBLE"):
        audio = replace(audio, blocks=_in_full_scale(audio))
    return excerpt(audio, *decoding.span(audio.samplerate))


class MonoRecording(NamedTuple):
    pcm: Pcm
    samplerate: int
    #: What the user should be told, such as that the file is cut short.
    remarks: list[str]


def read_recording(
    name: str | Path,
    samplerate: int | None = None,
    most_samples: int | None = None,
    options: InputOptions = AS_STATED,
) -> MonoRecording:
    """A recording, or its opening, as int16 mono. Raises CodecError or OSError."""
    with Source(name) as source:
        audio = open_audio(source, format_of(source, options), options)
        samplerate = samplerate or audio.samplerate
        if most_samples is not None:
            needed = math.ceil(most_samples * audio.samplerate / samplerate) + _MARGIN_SAMPLES
            audio = excerpt(audio, 0, needed)
        pcm = as_int16(resampled(mixed_to_mono(audio), samplerate)).read()
        return MonoRecording(pcm[:most_samples, 0], samplerate, [*audio.notes, *audio.faults])


def read_audio(
    name: str | Path, samplerate: int | None = None, most_samples: int | None = None
) -> tuple[Pcm, int]:
    """`read_recording` for a file that is known to be sound."""
    return read_recording(name, samplerate, most_samples)[:2]
