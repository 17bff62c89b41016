"""Samples to a `.adnn` stream."""

from collections.abc import Callable
from functools import cache
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from adpcm_nn.codecs.adpcm.rules.alphabets import as_linear, from_octets
from adpcm_nn.codecs.container.header import MOST_CHANNELS
from adpcm_nn.errors import CodecError
from adpcm_nn.pcm import FULL_SCALE, FloatCheck, Pcm, to_int16
from adpcm_nn.playback.comfort_noise import frame_audio
from adpcm_nn.playback.widening import StreamWidener
from adpcm_nn.streams.frame_encoder import FrameEncoder
from adpcm_nn.streams.options import StreamOptions, StreamSettings, stream_settings
from adpcm_nn.streams.runs import thread_count

#: An array with more columns than this and than it has rows is taken to be the wrong way round.
MOST_USUAL_CHANNELS = 8


def _exact_int16(samples: ArrayLike, source: str) -> Pcm:
    """The samples as the core codes them for a lossless `source`, if they can be kept exactly."""
    is_bytes = isinstance(samples, bytes | bytearray | memoryview)
    if source in ("mu", "a"):
        octets = np.frombuffer(samples, np.uint8) if is_bytes else np.asarray(samples)  # type: ignore[arg-type]
        if octets.dtype != np.uint8 and octets.size:
            raise CodecError(f"lossless={source!r} takes G.711 octets (uint8), not {octets.dtype}")
        return from_octets(octets.astype(np.uint8), source)
    pcm = to_int16(samples)
    floats = not is_bytes and np.asarray(samples).dtype.kind == "f"
    if floats and not np.array_equal(np.asarray(samples), pcm / FULL_SCALE):
        raise CodecError("these samples have more than 16 bits, so they cannot be kept exactly")
    if source == "8bit" and (pcm & 0xFF).any():
        raise CodecError("lossless='8bit' takes samples that are multiples of 256")
    return pcm


def _as_columns(
    pcm: ArrayLike, lossless: str | None, channels: int | None, check: FloatCheck
) -> Pcm:
    """The caller's samples as int16 of shape (n, channels), whether or not those are known."""
    samples = _exact_int16(pcm, lossless) if lossless else to_int16(pcm, check)
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.ndim != 2 or samples.shape[1] > MOST_CHANNELS:
        raise CodecError(
            "samples must have shape (n,) or (n, channels), with up to "
            f"{MOST_CHANNELS} channels, not {samples.shape}"
        )
    rows, columns = samples.shape
    if not samples.size:
        return np.zeros((0, channels or columns or 1), np.int16)
    if not channels and columns > max(rows, MOST_USUAL_CHANNELS):
        raise CodecError(
            f"samples must have shape (n, channels), and {samples.shape} looks the wrong "
            f"way round: transpose them, or give channels={columns}"
        )
    if channels not in (None, columns):
        raise CodecError(f"the stream has {channels} channels, and this chunk has {columns}")
    return samples


class Encoder:
    """Encodes a `.adnn` stream chunk by chunk. Any chunking and thread count give the same bytes.

    `channels` is taken from the first samples unless it is given. `threads` defaults to all cores.
    For the other options see `adpcm_nn.streams.options.StreamOptions`. A bad one raises
    OptionError.
    """

    def __init__(
        self,
        samplerate: int,
        *,
        channels: int | None = None,
        threads: int | None = None,
        **options: Unpack[StreamOptions],
    ) -> None:
        settings = stream_settings(samplerate, channels, options)
        self.header, self.samplerate = settings.header, settings.header.samplerate
        self._threads, self._options, self._floats = thread_count(threads), options, FloatCheck()
        self._settings, self._channels = settings, channels
        self._frames: FrameEncoder | None = None
        #: What has come while the band is yet to be chosen.
        self._opening: list[Pcm] = []
        self._opening_samples = 0
        self._nothing = np.zeros((0, channels or 1), np.int16)
        self._rebuild: Callable[[], Pcm] = self._nothing.copy
        self._finished = False

    def _begin(self, opening: Pcm) -> FrameEncoder:
        settings = stream_settings(self.samplerate, opening.shape[1], self._options, opening)
        self.header = header = settings.header
        self._widener = StreamWidener(header) if header.narrowed_rate else None
        return FrameEncoder(settings, self._threads)

    @property
    def reconstructed(self) -> Pcm:
        """What a decoder makes, without the enhancer, of the bytes that the latest call returned.

        It is int16, of shape (n, channels).
        """
        return as_linear(self._rebuild(), self.header.lossless)

    def encode(self, pcm: ArrayLike) -> bytes:
        """The bytes that these samples complete, which come a frame at a time.

        `pcm` is int16, or floats from -1 to 1, of shape (n,) or (n, channels).
        """
        samples = _as_columns(pcm, self.header.lossless, self._channels, self._floats)
        if len(samples) and not self._channels:
            self._settings = stream_settings(self.samplerate, samples.shape[1], self._options)
            self._channels = samples.shape[1]
        self._nothing = np.zeros((0, samples.shape[1]), np.int16)
        return self._advance(samples.copy(), final=False)

    def flush(self) -> bytes:
        """End the stream, and return its last bytes."""
        return self._advance(self._nothing, final=True)

    def _advance(self, samples: Pcm, final: bool) -> bytes:
        if self._finished:
            raise CodecError("the stream has been flushed; start a new Encoder")
        if not self._frames:
            self._opening += [samples] * bool(self._channels or final)
            self._opening_samples += len(samples)
            if not self._opening or (self._opening_samples < self._settings.opening and not final):
                return b""
            samples, self._opening = np.concatenate(self._opening), []
            self._frames = self._begin(samples)
        self._finished = final
        encoded = list(self._frames.encode(samples, final=final))
        blocks = [frame_audio(each.frame, each.exact) for each in encoded]
        audio = np.concatenate([self._nothing, *blocks])
        self._rebuild = lambda: audio
        if self._widener:
            for each, block in zip(encoded, blocks, strict=True):
                self._widener.describe_frame(each.frame, block)
            length = self._frames.length if final else None
            self._rebuild = cache(self._widener.deferred(audio, length))
        return self._frames.pack(encoded, final=final)


def whole_signal(
    pcm: ArrayLike, samplerate: int, channels: int | None, options: StreamOptions
) -> tuple[Pcm, StreamSettings]:
    """Checked samples of shape (n, channels), and the settings to code them with."""
    settings = stream_settings(samplerate, channels, options)
    samples = _as_columns(pcm, settings.header.lossless, channels, FloatCheck())
    if samples.shape[1] != settings.header.channels or settings.opening:
        settings = stream_settings(samplerate, samples.shape[1], options, samples)
    return samples, settings


def encode(
    pcm: ArrayLike,
    samplerate: int,
    *,
    channels: int | None = None,
    threads: int | None = None,
    **options: Unpack[StreamOptions],
) -> bytes:
    """The bytes of a `.adnn` file for `pcm`: int16, or floats from -1 to 1, (n,) or (n, channels).

    The options are those of `Encoder`. Raises OptionError for a bad one, and CodecError for
    samples that cannot be coded, such as NaN.
    """
    samples, settings = whole_signal(pcm, samplerate, channels, options)
    frames = FrameEncoder(settings, thread_count(threads))
    return frames.pack(frames.encode(samples, final=True), final=True)
