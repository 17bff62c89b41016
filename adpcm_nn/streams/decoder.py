"""A `.adnn` stream to samples."""

import io
import os
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from adpcm_nn.codecs.adpcm.rules.alphabets import as_linear, as_octets
from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.errors import CodecError, DamageError, FormatError, OptionError
from adpcm_nn.option_checks import ModelPath, flag, model_path, seconds_as_samples
from adpcm_nn.pcm import FULL_SCALE, Pcm
from adpcm_nn.plugins import find_plugin
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.frame_decoder import FrameDecoder
from adpcm_nn.streams.runs import thread_count
from adpcm_nn.streams.scanner import Scanner
from adpcm_nn.streams.seeking import PIECE_BYTES, pieces

Samples = NDArray[Any]
SAMPLE_TYPES = ("int16", "float32", "float64", "uint8")


class Damage(NamedTuple):
    """A fault in a stream, and the span of audio that it cost, which may be empty."""

    reason: str
    start_s: float
    end_s: float

    def __str__(self) -> str:
        span = f" from {self.start_s:.2f} s to {self.end_s:.2f} s"
        return self.reason + (span if self.end_s > self.start_s else "")


def sample_type(dtype: DTypeLike) -> str:
    for name in SAMPLE_TYPES:
        if np.dtype(name) == dtype:
            return name
    raise OptionError(f"dtype must be one of {', '.join(SAMPLE_TYPES)}, not {dtype!r}")


def _checked(data: bytes) -> bytes:
    if isinstance(data, str | os.PathLike | io.IOBase):
        raise CodecError(f"expected a stream's bytes, not {data!r}; adpcm_nn.read takes a file")
    return data


class Decoder:
    """Decodes a `.adnn` stream chunk by chunk, to samples of shape (n,) or (n, channels).

    `start` and `duration`, in seconds, choose a part, and only that part is decoded. `model` is
    the weights file, or the `Predictor`, if the stream was made with one of your own.
    `enhance=False` gives the exact samples even if the stream asks for the enhancer. `dtype` is
    "int16", a float type with 1 for full scale, or "uint8" for the octets of lossless G.711.
    `threads` defaults to all cores. Streams that follow one another decode one after another.

    Bytes that are not a stream raise FormatError. A damaged or cut stream raises DamageError,
    unless `conceal` is set: then gaps are filled in, and listed in `damage`.
    """

    def __init__(
        self,
        *,
        start: float = 0.0,
        duration: float | None = None,
        conceal: bool = False,
        model: ModelPath | Predictor | None = None,
        enhance: bool = True,
        dtype: DTypeLike = "int16",
        threads: int | None = None,
    ) -> None:
        self.damage: list[Damage] = []
        self._span_s = {"start": start, "duration": 1e12 if duration is None else duration}
        self._wanted(1)
        self._conceal, self._enhance = flag("conceal", conceal), flag("enhance", enhance)
        self._model = model if isinstance(model, Predictor | None) else model_path(model)
        self._dtype, self._threads = sample_type(dtype), thread_count(threads)
        self._scanner = Scanner()
        self._stream: FrameDecoder | None = None
        self._faults_told = 0
        self._closed = False

    @property
    def header(self) -> Header | None:
        """None until enough bytes have come."""
        return self._scanner.header

    @property
    def samplerate(self) -> int | None:
        return self.header.samplerate if self.header else None

    @property
    def finished(self) -> bool:
        """Whether the part that `duration` asked for is complete, so that reading can stop."""
        return self._stream is not None and self._stream.finished

    def decode(self, data: bytes) -> Samples:
        """The samples that these bytes complete."""
        return self._joined(*self.blocks(data))

    def flush(self) -> Samples:
        """Say that no more bytes come, and return any samples that were held back."""
        return self._joined(*self.blocks(b"", final=True))

    def read(self, file: IO[bytes]) -> tuple[Samples, int]:
        """All of `blocks_in` at once, and the sample rate."""
        pcm = self._joined(*self.blocks_in(file))
        assert self.samplerate is not None
        return pcm, self.samplerate

    def blocks_in(self, file: IO[bytes], piece_bytes: int = PIECE_BYTES) -> Iterator[Samples]:
        """`blocks` for the rest of an open file, of which it reads little more than it needs."""
        for piece in pieces(file, self._scanner, self._span_s["start"], piece_bytes):
            yield from self.blocks(piece)
            if self.finished:
                return
        yield from self.blocks(b"", final=True)

    def _joined(self, *blocks: Samples) -> Samples:
        channels = self.header.channels if self.header else 1
        pcm = np.concatenate([np.zeros((0, channels), self._dtype), *blocks])
        return pcm[:, 0] if channels == 1 else pcm

    def blocks(self, data: bytes, *, final: bool = False) -> Iterator[Samples]:
        """`decode`, and with `final` also `flush`, in bounded pieces of shape (n, channels)."""
        if self.finished or self._closed:
            return
        self._closed = final
        for event in self._scanner.events(_checked(data), final=final):
            if isinstance(event, Header):
                self._stream = self._open(event)
            elif stream := self._stream:
                made = stream.take(event) if isinstance(event, Frame) else stream.close(event)
                yield from map(self._converted, made)
            if self.finished:
                break
        if (stream := self._stream) and not self.finished:
            is_cut = final and not self._scanner.ended
            made = stream.close(self._scanner.end_so_far()) if is_cut else stream.drain()
            yield from map(self._converted, made)
        for fault in self._scanner.faults[self._faults_told :]:
            self._faults_told += 1
            self._report(Damage(fault, 0.0, 0.0))
        if final and self.header and not (self._scanner.ended or self.finished):
            seconds = self._scanner.length / self.header.samplerate
            self._report(Damage(f"the stream is cut short or damaged after {seconds:.2f} s", 0, 0))

    def _converted(self, values: Pcm) -> Samples:
        assert self._stream is not None
        source = self._stream.header.lossless
        if self._dtype == "uint8":
            if source != "mu" and source != "a":
                raise OptionError("only a lossless stream of G.711 decodes to uint8 octets")
            return as_octets(values, source)
        pcm = as_linear(values, source)
        return pcm if self._dtype == "int16" else pcm.astype(self._dtype) / FULL_SCALE

    def _wanted(self, samplerate: int) -> range:
        start, length = (seconds_as_samples(*item, samplerate) for item in self._span_s.items())
        return range(start, start + length)

    def _open(self, header: Header) -> FrameDecoder:
        assert self.header is not None
        if self._dtype == "uint8" and header.lossless != self.header.lossless:
            raise FormatError("these streams are not all in one G.711 law, so decode them to int16")
        scheme, offset = header.scheme(find_plugin, self._model), self._scanner.length
        whole = self._wanted(header.samplerate)
        wanted = range(max(whole.start - offset, 0), max(whole.stop - offset, 0))
        report = partial(self._report_span, header, offset)
        return FrameDecoder(
            header, scheme, wanted, report, enhance=self._enhance, threads=self._threads
        )

    def _report_span(self, header: Header, offset: int, reason: str, start: int, end: int) -> None:
        self._report(
            Damage(reason, *((offset + each) / header.samplerate for each in (start, end)))
        )

    def _report(self, damage: Damage) -> None:
        if not self._conceal:
            raise DamageError(str(damage))
        if self.damage and self.damage[-1].end_s == damage.start_s > 0:
            damage = self.damage.pop()._replace(end_s=damage.end_s)
        self.damage.append(damage)


def decode(
    data: bytes,
    *,
    start: float = 0.0,
    duration: float | None = None,
    conceal: bool = False,
    model: ModelPath | Predictor | None = None,
    enhance: bool = True,
    dtype: DTypeLike = "int16",
    threads: int | None = None,
) -> tuple[Samples, int]:
    """The samples of a `.adnn` file's bytes, (n,) or (n, channels), and their sample rate.

    The options and the errors are those of `Decoder`.
    """
    decoder = Decoder(
        start=start, duration=duration, conceal=conceal, model=model, enhance=enhance, dtype=dtype,
        threads=threads,
    )  # fmt: skip
    return decoder.read(io.BytesIO(_checked(data)))
