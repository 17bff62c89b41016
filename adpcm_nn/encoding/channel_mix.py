"""Finds the channels of a frame that are silent, or mostly a copy of an earlier one.

A channel's bits go on what its predictor cannot foresee, so that is what the channels must share.
An offset or a hum may be nearly all of their power, and costs almost nothing to code twice.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm.layouts import LARGEST_WEIGHT, PLAIN, WEIGHT_ONE, Layout, Pause, borrowed
from adpcm_nn.encoding.rate_plan import estimated_loudness
from adpcm_nn.pcm import FULL_SCALE, Pcm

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
# That noise lies some 12 dB below what cannot be foreseen, at the default rate.
UNDER_THE_NOISE_DB = 30.0
#: A linear predictor this long stands in for the codec's.
ORDER = 16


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


def _unforeseen_powers(samples: Pcm) -> NDArray[np.float64]:
    return 4.0 ** estimated_loudness(samples, STRETCH_SAMPLES, ORDER)


def _is_below(rest: NDArray[Any], powers: NDArray[np.float64] | float, margin_db: float) -> bool:
    return bool((_stretch_powers(rest) <= DITHER_POWER + powers * 0.1 ** (margin_db / 10)).all())


def _nothing_to_code(layout: Layout, samples: Pcm) -> Share:
    return Share(layout._replace(pauses=(Pause(0, len(samples)),)), samples[:0], 0.0)


def _borrowing(block: Pcm, channel: int, source: int, ratio: float, exact: bool) -> Share | None:
    """The channel less `ratio` times the source, if that is worth it and fits 16 bits."""
    samples, weight = block[:, channel], round(WEIGHT_ONE * ratio)
    rest = samples - borrowed(block[:, source], weight)
    if abs(weight) > LARGEST_WEIGHT or np.abs(rest).max() >= FULL_SCALE:
        return None
    layout = Layout(source, weight)
    if not rest.any():
        return _nothing_to_code(layout, samples)
    before = _unforeseen_powers(samples)
    # What the weight's rounding leaves is a copy of the source, so it is only a change of level.
    own_sound = samples - ratio * block[:, source]
    quiet = _is_below(rest, _stretch_powers(samples), INAUDIBLE_DB)
    if not exact and quiet and _is_below(own_sound, before, UNDER_THE_NOISE_DB):
        return _nothing_to_code(layout, samples)
    after = _unforeseen_powers(rest.astype(np.int16))
    gain_db = 10 * np.log10(before.sum() / after.sum())
    if gain_db < LEAST_GAIN_DB:
        return None
    # Steady hiss is left by every pair of microphones. Anything livelier may be a quiet talker,
    # who is heard wherever the loud one pauses.
    if after.max() > after.min() * 10 ** (LIVELY_DB / 10):
        gain_db = min(gain_db, np.quantile(10 * np.log10(before / after), 0.25))
    need = float(np.clip(1 - gain_db / FREE_GAIN_DB, LEAST_NEED, 1))
    return Share(layout, rest.astype(np.int16), need)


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
        if not samples.any() or (not exact and _is_below(samples, 0.0, 0.0)):
            share = _nothing_to_code(PLAIN, samples)
        elif explained[source] > energies[channel] / 2:
            ratio = products[channel, source] / energies[source]
            share = _borrowing(block, channel, source, ratio, exact) or share
        lends[channel] = share.layout == PLAIN
        found.append(share)
    return found
