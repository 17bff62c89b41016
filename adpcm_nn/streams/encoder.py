"""Samples to a `.adnn` stream."""

import math
from collections.abc import Iterable
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from adpcm_nn.codecs.container.frames import End, pack_end, pack_frame
from adpcm_nn.codecs.container.header import HIGHEST_SAMPLERATE, MOST_CHANNELS
from adpcm_nn.codecs.container.tags import pack_tags
from adpcm_nn.encoding.exact_input import exact_int16
from adpcm_nn.encoding.settings import HIGHEST_AVERAGE
from adpcm_nn.errors import CodecError
from adpcm_nn.option_checks import is_number, whole_number
from adpcm_nn.pcm import FloatCheck, Pcm, to_int16
from adpcm_nn.playback.band import Resampler
from adpcm_nn.playback.channels import assemble
from adpcm_nn.streams.frame_encoder import Encoded, FrameEncoder
from adpcm_nn.streams.options import StreamOptions, lossless_source, stream_settings
from adpcm_nn.streams.output import converted, widener
from adpcm_nn.streams.workers import thread_count

#: An array with more columns than this and than it has rows is taken to be the wrong way round.
MOST_USUAL_CHANNELS = 8


class Encoder:
    """Encodes a `.adnn` stream chunk by chunk. Any chunking and thread count give the same bytes.

    `channels` is taken from the first samples unless it is given. `threads` defaults to all cores.
    For the other options see `adpcm_nn.streams.options.StreamOptions`. A bad one raises
    OptionError.
    """

    #: What a decoder makes, without the enhancer, of the bytes that the latest call returned.
    #: It is int16, of shape (n, channels).
    reconstructed: Pcm
    #: The samples that those stand for.
    coded: Pcm

    def __init__(
        self,
        samplerate: int,
        *,
        channels: int | None = None,
        threads: int | None = None,
        **options: Unpack[StreamOptions],
    ) -> None:
        self.samplerate = whole_number("samplerate", samplerate, 1, HIGHEST_SAMPLERATE)
        self._threads, self._options = thread_count(threads), options
        self._lossless = lossless_source(options)
        self._floats = FloatCheck()
        self._begun = self._finished = False
        self._channels_if_empty = self._length = 0
        self.coded = self.reconstructed = np.zeros((0, 1), np.int16)
        if channels is None:
            stream_settings(self.samplerate, self._fewest_channels(), options)
        else:
            self._begin(whole_number("the number of channels", channels, 1, MOST_CHANNELS))

    def _fewest_channels(self) -> int:
        """Until the channels are known, a high bitrate may be meant for many."""
        kbps, band = self._options.get("bitrate") or 0, self._options.get("band") or math.inf
        if not (is_number(kbps) and is_number(band) and 0 < kbps < math.inf and band > 0):
            return 1
        highest_kbps = HIGHEST_AVERAGE * min(self.samplerate, 2 * band) / 1000
        return min(math.ceil(kbps / highest_kbps), MOST_CHANNELS)

    def _begin(self, channels: int) -> None:
        self._settings = stream_settings(self.samplerate, channels, self._options)
        self.header = header = self._settings.header
        self._frames = FrameEncoder(self._settings, self._threads)
        self._widener, self._narrower = widener(header), None
        if rate := header.narrowed_rate:
            frame_s = header.frame_samples / rate
            self._narrower = Resampler(self.samplerate, rate, channels, frame_s, early=False)
        self._unsent = header.pack() + pack_tags(header.tags)
        self._nothing = self.coded = self.reconstructed = np.zeros((0, channels), np.int16)
        self._unmatched = [self._nothing]
        self._begun = True

    def _samples(self, pcm: ArrayLike) -> Pcm:
        """The caller's samples as our own int16 of shape (n, channels)."""
        samples = (
            exact_int16(pcm, self._lossless) if self._lossless else to_int16(pcm, self._floats)
        )
        samples = samples[:, None] if samples.ndim == 1 else samples
        if samples.ndim != 2 or samples.shape[1] > MOST_CHANNELS:
            raise CodecError(
                "samples must have shape (n,) or (n, channels), with up to "
                f"{MOST_CHANNELS} channels, not {samples.shape}"
            )
        rows, columns = samples.shape
        if not samples.size:
            self._channels_if_empty = columns
        elif not self._begun:
            if columns > max(rows, MOST_USUAL_CHANNELS):
                raise CodecError(
                    f"samples must have shape (n, channels), and {samples.shape} looks the wrong "
                    f"way round: transpose them, or give channels={columns}"
                )
            self._begin(columns)
        elif columns != self.header.channels:
            raise CodecError(
                f"the stream has {self.header.channels} channels, and this chunk has {columns}"
            )
        return samples.copy()

    def encode(self, pcm: ArrayLike) -> bytes:
        """The bytes that these samples complete, which come a frame at a time.

        `pcm` is int16, or floats from -1 to 1, of shape (n,) or (n, channels).
        """
        self._check_open()
        samples = self._samples(pcm)
        if not self._begun:
            return b""
        return self._advance(samples if samples.size else self._nothing, final=False)

    def flush(self) -> bytes:
        """End the stream, and return its last bytes."""
        self._check_open()
        if not self._begun:
            self._begin(self._channels_if_empty or 1)
        self._finished = True
        data = self._advance(self._nothing, final=True)
        return data + pack_end(self.header, End(self._frames.length, self._length))

    def _check_open(self) -> None:
        if self._finished:
            raise CodecError("the stream has been flushed; start a new Encoder")

    def _encode_frames(self, samples: Pcm, final: bool) -> Iterable[Encoded]:
        self._length += len(samples)
        if self._narrower:
            coded_length = -(-self._length * self.header.coded_rate // self.samplerate)
            samples = self._narrower.resample(samples, coded_length if final else None)
        return self._frames.encode(samples, final=final)

    def _advance(self, samples: Pcm, final: bool) -> bytes:
        data, self._unsent, audio = [self._unsent], b"", [self._nothing]
        for frame, _, exact in self._encode_frames(samples, final):
            data.append(pack_frame(self.header, frame))
            audio.append(assemble(frame, exact))
        reconstructed = np.concatenate(audio)
        if self._widener:
            reconstructed = self._widener.resample(reconstructed, self._length if final else None)
        self.reconstructed = converted(reconstructed, self.header)
        self._unmatched.append(samples)
        self.coded = self._nothing
        if count := len(reconstructed):
            unmatched = np.concatenate(self._unmatched)
            self.coded = converted(unmatched[:count], self.header)
            self._unmatched = [unmatched[count:].copy()]
        return b"".join(data)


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
    encoder = Encoder(samplerate, channels=channels, threads=threads, **options)
    return encoder.encode(pcm) + encoder.flush()
