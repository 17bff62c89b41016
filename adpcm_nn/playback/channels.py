"""Puts a frame's channels together again from their coded samples, as their layouts say."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm.layouts import WEIGHT_ONE, Layout
from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.pcm import FULL_SCALE, Pcm


def borrowed(source: Pcm, weight: int) -> NDArray[np.int32]:
    """`source` times a layout's `weight`, rounded."""
    return (source.astype(np.int32) * weight + WEIGHT_ONE // 2) // WEIGHT_ONE


def coded_mask(layout: Layout, length: int) -> NDArray[np.bool_]:
    """Which of a frame's samples are not in a pause."""
    mask = np.ones(length, np.bool_)
    for pause in layout.pauses:
        mask[pause.start : pause.stop] = False
    return mask


def _with_pauses(coded: Pcm, layout: Layout, length: int, seed: int) -> Pcm:
    samples = np.zeros(length, np.int16)
    samples[coded_mask(layout, length)] = coded
    for start, stop, noise in layout.pauses:
        if noise:
            from adpcm_nn.playback.comfort_noise import ComfortNoise

            # The generator's near seeds give related noise, so they are spread out.
            spread = hash((seed, start))
            samples[start:stop] = ComfortNoise(spread).generate(noise, stop - start)
    return samples


def assemble(frame: Frame, coded: Sequence[Pcm]) -> Pcm:
    """The frame's audio, of shape (n, channels)."""
    pcm = np.empty((frame.length, len(coded)), np.int16)
    for channel, (track, samples) in enumerate(zip(frame.tracks, coded, strict=True)):
        layout = track.layout
        if layout.pauses:
            seed = frame.number * len(coded) + channel
            samples = _with_pauses(samples, layout, frame.length, seed)
        if layout.source is None:
            pcm[:, channel] = samples
        else:
            whole = samples + borrowed(pcm[:, layout.source], layout.weight)
            pcm[:, channel] = whole.clip(-FULL_SCALE, FULL_SCALE - 1)
    return pcm
