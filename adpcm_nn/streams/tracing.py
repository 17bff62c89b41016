"""`trace`: what happens to each sample inside the coding loop."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adpcm_nn.codecs.adpcm import trace as hook
from adpcm_nn.codecs.adpcm.channel import ChannelDecoder
from adpcm_nn.codecs.adpcm.rules.alphabets import as_linear
from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.comfort_noise import frame_audio
from adpcm_nn.streams.encoder import whole_signal
from adpcm_nn.streams.frame_encoder import FrameEncoder
from adpcm_nn.streams.options import StreamOptions
from adpcm_nn.streams.runs import thread_count

Series = NDArray[np.float64]


@dataclass(frozen=True)
class Trace:
    """A value for each coded sample, in arrays of shape (n,) or (n, channels), in 16-bit units.

    If a narrower band was coded, the samples are those at `samplerate`. Where a channel borrows
    from another or pauses, all but `reconstructed` describe only what was left to code.
    """

    samplerate: int
    #: The stream, as `encode` gives it.
    data: bytes
    prediction: Series
    #: The sample less the prediction.
    residual: Series
    #: The size of residual that was expected, and the width of the quantizer's cells.
    scale: Series
    step: Series
    code: NDArray[np.int64]
    #: What the sample cost, with any side information. They add up to the frames' payloads.
    bits: Series
    #: The exact decode, without the enhancer.
    reconstructed: Pcm


def _track_log(decoder: ChannelDecoder, frame: Frame, channel: int, coded: Pcm) -> Series:
    """The decoder's log of one channel of a frame, with the residual in one more column."""
    level, layout, payload, _ = frame.tracks[channel]
    decoder.decode(payload, len(coded), level)
    rows = np.zeros((frame.length, hook.COLUMNS + 1))
    residual = coded - decoder.log[:, hook.PREDICTION].astype(np.float64)
    rows[layout.coded_mask(frame.length)] = np.column_stack([decoder.log, residual])
    # A payload ends on a whole byte, and leaves out any zeros at its end.
    spent, size = rows[:, hook.BITS].sum(), 8 * len(payload)
    if spent > size:
        rows[:, hook.BITS] *= size / spent
    else:
        rows[-1, hook.BITS] += size - spent
    return rows


def trace(
    pcm: ArrayLike,
    samplerate: int,
    *,
    channels: int | None = None,
    threads: int | None = None,
    **options: Unpack[StreamOptions],
) -> Trace:
    """Encode `pcm` as `encode` would with these options, and return what the loop saw and did."""
    samples, settings = whole_signal(pcm, samplerate, channels, options)
    header, scheme = settings.header, settings.codec.scheme
    encoder = FrameEncoder(settings, thread_count(threads))
    encoded = list(encoder.encode(samples, final=True))
    decoders = [ChannelDecoder(scheme, header.coded_rate, traced=True) for _ in samples.T]
    logs = [np.zeros((0, header.channels, hook.COLUMNS + 1))]
    audio = [np.zeros((0, header.channels), np.int16)]
    for frame, plans, exact in encoded:
        tracks = [_track_log(decoders[n], frame, n, plan.samples) for n, plan in enumerate(plans)]
        logs.append(np.stack(tracks, axis=1))
        audio.append(frame_audio(frame, exact))
    shown: Any = 0 if header.channels == 1 else slice(None)
    columns = np.moveaxis(np.concatenate(logs)[:, shown], -1, 0).copy()
    return Trace(
        samplerate=header.coded_rate,
        data=encoder.pack(encoded, final=True),
        prediction=columns[hook.PREDICTION],
        residual=columns[hook.COLUMNS],
        scale=columns[hook.SCALE],
        step=columns[hook.STEP],
        code=columns[hook.CODE].astype(np.int64),
        bits=columns[hook.BITS],
        reconstructed=as_linear(np.concatenate(audio), header.lossless)[:, shown],
    )
