"""`read`, `write` and `info` as soundfile has them, and the fuller facts of the `info` verb."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adpcm_nn.codecs.container.header import MAGIC, resembles_magic
from adpcm_nn.errors import CodecError, DamageError, OptionError
from adpcm_nn.files import known_formats, riff
from adpcm_nn.files.audio import as_int16, to_float
from adpcm_nn.files.audio_reader import format_of, open_audio
from adpcm_nn.files.destination import destination
from adpcm_nn.files.g726.reader import Unclear
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.known_formats import Format
from adpcm_nn.files.readers.adnn import Decoding, details_of, scan, tags_of
from adpcm_nn.files.source import Source
from adpcm_nn.option_checks import ModelPath
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.decoder import Decoder, Samples, sample_type
from adpcm_nn.streams.encoder import encode
from adpcm_nn.streams.options import StreamOptions

File = str | os.PathLike[str] | IO[bytes]


class Info(NamedTuple):
    samplerate: int
    channels: int
    #: The samples of each channel.
    frames: int
    #: In seconds.
    duration: float
    tags: dict[str, str]


def _path_of(file: File, method: str) -> Path | None:
    """None for an open file."""
    if isinstance(file, str | os.PathLike):
        return Path(file)
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise CodecError(f"expected a path or an open binary file, not {type(file).__name__}")
    return None


@contextlib.contextmanager
def _opened(file: Any) -> Iterator[IO[bytes] | Source]:
    """A `.adnn` file, or the source of any other recording. One that cannot seek is the first."""
    with contextlib.ExitStack() as stack:
        if path := _path_of(file, "read"):
            file = stack.enter_context(open(path, "rb"))
        head = MAGIC
        if hasattr(file, "seekable") and file.seekable():
            head = file.read(len(MAGIC))
            file.seek(file.tell() - len(head))
        if resembles_magic(head) or len(head) < len(MAGIC):
            yield file
            return
        if not path:
            suffix = Path(str(getattr(file, "name", ""))).suffix
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input" + suffix)
            with open(path, "wb") as copy:
                shutil.copyfileobj(file, copy)
        yield stack.enter_context(Source(path))


def read(
    file: File,
    *,
    start: float = 0.0,
    duration: float | None = None,
    conceal: bool = False,
    model: ModelPath | Predictor | None = None,
    enhance: bool = True,
    dtype: DTypeLike = "int16",
    threads: int | None = None,
) -> tuple[Samples, int]:
    """The samples of a `.adnn` file, (n,) or (n, channels), and their sample rate.

    The options and the errors are those of `Decoder`. Any other recording is read too, since an
    archive may hold originals. An open file is read from where it stands, and left open.
    """
    decoder = Decoder(
        start=start, duration=duration, conceal=conceal, model=model, enhance=enhance, dtype=dtype,
        threads=threads,
    )  # fmt: skip
    with _opened(file) as opened:
        if not isinstance(opened, Source):
            return decoder.read(opened)
        audio = open_audio(opened, format_of(opened), decoding=Decoding(start, duration))
        if (wanted := sample_type(dtype)) == "uint8" and not audio.law:
            raise OptionError("only G.711 is read as uint8 octets")
        keeps_type = wanted == "uint8" or (wanted != "int16" and audio.depth)
        pcm = (audio if keeps_type else as_int16(audio)).read()
    if audio.faults and not conceal:
        raise DamageError(audio.faults[0])
    pcm = np.asarray(to_float(pcm) if wanted.startswith("float") else pcm, wanted)
    return pcm[:, 0] if audio.channels == 1 else pcm, audio.samplerate


def info(file: File) -> Info:
    """What a `.adnn` file holds, without decoding it. Any other recording is read to its end."""
    with _opened(file) as opened:
        if isinstance(opened, Source):
            audio = open_audio(opened, format_of(opened))
            samplerate, channels, tags = audio.samplerate, audio.channels, audio.tags
            frames = sum(map(len, audio.blocks)) if audio.length is None else audio.length
        else:
            found = scan(opened, skim=True)
            samplerate, channels = found.headers[0].samplerate, found.headers[0].channels
            frames, tags = found.length, tags_of(found.headers[0])
    return Info(samplerate, channels, frames, frames / samplerate, tags)


def write(
    file: File,
    pcm: ArrayLike,
    samplerate: int,
    *,
    channels: int | None = None,
    threads: int | None = None,
    **options: Unpack[StreamOptions],
) -> None:
    """Write what `encode` gives. A file that exists is replaced, whole or not at all."""
    path = _path_of(file, "write")
    if path and known_formats.by_extension(path.suffix) not in (None, known_formats.ADNN):
        raise OptionError(f"write makes .adnn files, and the name {path} says otherwise")
    stream: Any = file
    with destination(path, force=True) if path else contextlib.nullcontext(stream) as output:
        output.write(encode(pcm, samplerate, channels=channels, threads=threads, **options))


Facts = dict[str, Any]


def _shape(samplerate: int, channels: int, samples: int, size: int) -> Facts:
    seconds = samples / samplerate
    return {
        "samplerate": samplerate,
        "channels": channels,
        "samples": samples,
        "seconds": round(seconds, 6),
        "bytes": size,
        "kbps": round(size * 8 / 1000 / seconds, 3) if samples else None,
    }


def _facts(source: Source, kind: Format, options: InputOptions) -> Facts:
    if kind is known_formats.ADNN:
        found = scan(source.from_start())
        source.faults += found.faults
        header = found.headers[0]
        shape = _shape(header.samplerate, header.channels, found.length, found.size)
        return shape | details_of(found)
    try:
        audio = open_audio(source, kind, options)
    except Unclear as error:
        samplerate = options.samplerate or known_formats.TELEPHONE_RATE
        facts = {"format": "g726", "container": "raw", "samplerate": samplerate, "channels": 1}
        return facts | error.ranking.facts() | {"bytes": source.size, "tags": {}}
    details, samples = audio.details(), sum(map(len, audio.blocks))
    shape = _shape(audio.samplerate, audio.channels, samples, source.bytes_known)
    if audio.other_tracks:
        source.notes.append(f"this is the first of its {1 + audio.other_tracks} sound tracks")
    chunks = {"wav_chunks": riff.chunk_names(audio.chunks) or None}
    return {"encoding": audio.encoding} | shape | details | chunks | {"tags": audio.tags}


def describe(source: Source, kind: Format, options: InputOptions = AS_STATED) -> Facts:
    """Facts about the file, ready for JSON. "faults" lists any damage."""
    facts = {"format": kind.name} | _facts(source, kind, options)
    return facts | {"notes": source.notes, "faults": source.faults}
