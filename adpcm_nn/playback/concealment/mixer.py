"""Mixes the guesses at a gap, and noise, with a learned gain for each band of each frame.

tools/train_concealer.py makes the weights. They are not frozen: nothing stored depends on them.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adpcm_nn.dsp.all_pole import Floats
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.playback.concealment.bands import BANDS, Bands, Singles, add_product
from adpcm_nn.playback.concealment.features import SOURCES, Features
from adpcm_nn.playback.concealment.guesses import GUESSES, MODELLED, Gap

#: The mix gives way to the modelled guess for this long at each edge, since that has no seam.
SEAM_MS = 1.5
# It gives way altogether as the pitch's match goes from the first of these to the second. The
# network holds back, since speech soon changes. Speech never repeats so well, and a tone goes on.
STEADY_MATCHES = (0.998, 0.9999)
LARGEST_GAIN = 2.0
# Keeps the gains, and their products, out of the slow denormal range.
LOWEST_LOGIT = -20.0
WEIGHTS = Path(__file__).with_name("weights.npz")


class Weights(NamedTuple):
    """Two rectified layers and a logistic one: their matrices, then their biases."""

    setting: Singles
    frames: Singles
    hidden: Singles
    output: Singles
    first: Singles
    second: Singles
    last: Singles


@cache
def weights() -> Weights:
    with np.load(WEIGHTS) as stored:
        return Weights(*(stored[name].astype(np.float32) for name in Weights._fields))


def _layer(inputs: Singles, matrix: Singles, bias: Singles, floor: float, outputs: Singles) -> None:
    for row in range(len(inputs)):
        output = outputs[row]
        for unit in range(len(bias)):
            output[unit] = bias[unit]
        add_product(output, inputs[row], matrix)
        for unit in range(len(bias)):
            output[unit] = max(output[unit], floor)


def _through(inputs: Singles, matrix: Singles, bias: Singles, floor: float) -> Singles:
    outputs = np.empty((len(inputs), len(bias)), np.float32)
    entry_point(_layer)(inputs, matrix, bias, floor, outputs)
    return outputs


def _add_frames(
    bands: Bands, features: Features, gains: Singles, work: Singles, mixed: Singles
) -> None:
    """`gains` come in as logits: (frame, source, band)."""
    mixed.fill(0.0)
    spectrum, by_bin = work[0], work[1]
    for frame in range(len(gains)):
        samples = mixed[frame * bands.hop : (frame + 2) * bands.hop]
        spectrum.fill(0.0)
        for source in range(SOURCES):
            by_band = gains[frame, source]
            for band in range(BANDS):
                by_band[band] = LARGEST_GAIN / (1.0 + math.exp(-by_band[band]))
            by_bin.fill(0.0)
            add_product(by_bin, by_band, bands.spread)
            # A guess may reach above the last bin, so all of it takes the last band's gain, and
            # the bins add only the difference.
            whole = by_band[BANDS - 1] if source < GUESSES else 0.0
            for part in range(len(spectrum)):
                spectrum[part] += (by_bin[part] - whole) * features.spectra[frame, source, part]
            for index in range(len(samples) if source < GUESSES else 0):
                sample = features.signals[source, frame * bands.hop + index]
                samples[index] += whole * bands.window[index] * bands.window[index] * sample
        add_product(samples, spectrum, bands.synthesis)


def _give_way(modelled: Floats, two_sided: bool, seam: float, least: float, mixed: Singles) -> None:
    for index in range(len(mixed)):
        from_edge = min(index, len(mixed) - 1 - index) if two_sided else index
        mixed[index] += max(1.0 - from_edge / seam, least) * (modelled[index] - mixed[index])


def mix(bands: Bands, gap: Gap, features: Features) -> Singles:
    """The samples for the gap."""
    network = weights()
    (shared,) = _through(features.setting[None], network.setting, network.first, -math.inf)
    hidden = _through(features.frames, network.frames, shared, 0.0)
    hidden = _through(hidden, network.hidden, network.second, 0.0)
    logits = _through(hidden, network.output, network.last, LOWEST_LOGIT)
    work = np.empty((2, bands.spread.shape[1]), np.float32)
    framed = np.empty(features.signals.shape[1], np.float32)
    entry_point(_add_frames)(bands, features, logits.reshape(-1, SOURCES, BANDS), work, framed)
    mixed = framed[bands.hop :][: gap.guesses.shape[1]]
    seam = SEAM_MS * bands.per_ms
    two_sided = len(gap.after) > 0
    match = min(match for _, match in gap.pitches[: 1 + two_sided])
    lowest, highest = STEADY_MATCHES
    steadiness = min(max((match - lowest) / (highest - lowest), 0.0), 1.0)
    entry_point(_give_way)(gap.guesses[MODELLED], two_sided, seam, steadiness, mixed)
    return mixed
