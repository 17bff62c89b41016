"""Finds the channels of a frame that are silent, or mostly a copy of an earlier one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm.layouts import LARGEST_WEIGHT, PLAIN, WEIGHT_ONE, Layout, Pause
from adpcm_nn.pcm import FULL_SCALE, Pcm
from adpcm_nn.playback.channels import borrowed

# A channel borrows only if that removes this much of it. Less, and two talkers would be mixed.
LEAST_GAIN_DB = 10.0
# What is left needs fewer bits, the smaller it is: none, were it this much smaller.
FREE_GAIN_DB = 27.0
LEAST_NEED = 0.15
LIVELY_DB = 15.0
# It is dropped if in every short stretch it is no more than dither, or far below the codec's noise.
STRETCH_SAMPLES = 256
DITHER_POWER = 1.0
INAUDIBLE_DB = 40.0


class Share(NamedTuple):
    """What there is to code of one channel."""

    layout: Layout
    samples: Pcm
    #: The bits that it needs, where an ordinary channel needs 1.
    need: float


def _stretch_powers(samples: NDArray[Any]) -> NDArray[np.float64]:
    starts = np.arange(0, len(samples), STRETCH_SAMPLES)
    sums = np.add.reduceat(np.square(samples, dtype=np.float64), starts)
    return np.asarray(sums / np.diff(starts, append=len(samples)) + 1e-9)


def _negligible(rest: Pcm, whole: Pcm) -> bool:
    allowed = DITHER_POWER + _stretch_powers(whole) * 0.1 ** (INAUDIBLE_DB / 10)
    return bool((_stretch_powers(rest) <= allowed).all())


def _borrowing(block: Pcm, channel: int, source: int, ratio: float) -> Share | None:
    """The channel less `ratio` times the source, if that is worth it and fits 16 bits."""
    samples, weight = block[:, channel], round(WEIGHT_ONE * ratio)
    if abs(weight) > LARGEST_WEIGHT:
        return None
    rest = samples - borrowed(block[:, source], weight)
    before, after = _stretch_powers(samples), _stretch_powers(rest)
    gain_db = 10 * np.log10(before.sum() / after.sum())
    if gain_db < LEAST_GAIN_DB or np.abs(rest).max() >= FULL_SCALE:
        return None
    # Steady hiss is left by every pair of microphones. Anything livelier may be a quiet talker,
    # who is heard wherever the loud one pauses.
    if after.max() > after.min() * 10 ** (LIVELY_DB / 10):
        gain_db = min(gain_db, np.quantile(10 * np.log10(before / after), 0.25))
    need = float(np.clip(1 - gain_db / FREE_GAIN_DB, LEAST_NEED, 1))
    return Share(Layout(source, weight), rest.astype(np.int16), need)


def shares(block: Pcm, *, exact: bool) -> list[Share]:
    """One for each channel of `block`. If `exact`, only what is all zeros is dropped."""
    wide = block.astype(np.float64)
    products = wide.T @ wide  # Whole numbers below 2**53, so exact in any order.
    energies = np.maximum(products.diagonal(), 1)
    found: list[Share] = []
    lends = np.zeros(len(products))
    for channel, samples in enumerate(block.T):
        share = Share(PLAIN, samples, 1.0)
        explained = lends * products[channel] ** 2 / energies
        source = int(explained.argmax())
        if explained[source] > energies[channel] / 2:
            ratio = products[channel, source] / energies[source]
            share = _borrowing(block, channel, source, ratio) or share
        if not share.samples.any() or (not exact and _negligible(share.samples, samples)):
            layout = share.layout._replace(pauses=(Pause(0, len(samples)),))
            share = Share(layout, samples[:0], 0.0)
        lends[channel] = share.layout == PLAIN
        found.append(share)
    return found
