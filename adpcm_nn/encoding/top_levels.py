"""Describes the band above the coded one: a filter for each of its bands measures their levels."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm import top_band
from adpcm_nn.codecs.adpcm.top_band import LEVELS, LOWEST_DB, MOST_BANDS, STEP_DB, Levels, Top
from adpcm_nn.dsp.recent import copy_of
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.kernels.lanes import load, store, zeros
from adpcm_nn.kernels.records import Record, copy_records, make_records
from adpcm_nn.pcm import Pcm

#: Levels before they are rounded.
Measured = NDArray[np.float64]

#: Butterworth band-passes of this many sections keep a vowel 100 dB out of the bands.
SECTIONS = 4
#: A level is sent as predicted unless it is this many steps away, which saves a fifth of the bits.
DEAD_ZONE = 0.75


@lru_cache(maxsize=16)
def _filters(samplerate: int, coded_rate: int, bands: int) -> NDArray[Any]:
    """By the bilinear transform. A section is gain (1 - z^-2) / (1 + first z^-1 + second z^-2)."""
    edges = top_band.band_edges_hz(samplerate, coded_rate, bands) / samplerate
    warped = np.tan(np.pi * np.minimum(edges, 0.4999))
    low, high = (np.resize(side, MOST_BANDS) for side in (warped[:-1], warped[1:]))
    angles = np.pi * (np.arange(SECTIONS // 2) + 0.5 + SECTIONS / 2) / SECTIONS
    middles = np.exp(1j * angles)[:, None] * (high - low) / 2
    spreads = np.sqrt(middles**2 - low * high)
    poles = np.concatenate([middles + spreads, middles - spreads])
    mapped = (1 + poles) / (1 - poles)
    return make_records(
        {
            "gain": (high - low) / np.abs(1 - poles) ** 2,
            "first": -2 * mapped.real,
            "second": np.abs(mapped) ** 2,
            **{name: np.zeros((SECTIONS, MOST_BANDS)) for name in ("next", "later")},
            "powers": np.zeros(MOST_BANDS),
        }
    )


@kernel
def _measure_powers(state: Record, pcm: Pcm) -> None:
    energy = zeros(state.powers)
    for index in range(len(pcm)):
        # The wobble keeps the filters from decaying into denormals in silence.
        signal = zeros(state.powers) + (pcm[index] + 1e-9 * (index & 2))
        for section in range(SECTIONS):
            scaled = signal * load(state.gain, section)
            signal = scaled + load(state.next, section)
            following = load(state.later, section) - signal * load(state.first, section)
            store(state.next, section, following)
            store(state.later, section, 0.0 - scaled - signal * load(state.second, section))
        energy += signal * signal
    store(state.powers, energy / max(len(pcm), 1))


def _measure(states: Record, pcm: Pcm, wanted: Measured) -> None:
    state = states[0]
    rows, bands = wanted.shape
    for row in range(rows):
        _measure_powers(state, pcm[row * len(pcm) // rows : (row + 1) * len(pcm) // rows])
        for band in range(bands):
            level_db = 10.0 * math.log10(state.powers[band] + 1e-9)
            wanted[row, band] = clamp(1.0 + (level_db - LOWEST_DB) / STEP_DB, 0.0, LEVELS - 1.0)


def _round(wanted: Measured, dead_zone: float, levels: Levels) -> None:
    for place in range(levels.size):
        row, band = divmod(place, levels.shape[1])
        levels[row, band] = math.floor(wanted[row, band] + 0.5)
        if place and abs(wanted[row, band] - top_band.predicted(levels, row, band)) < dead_zone:
            levels[row, band] = top_band.predicted(levels, row, band)


def packed(wanted: Measured, most_bytes: float) -> bytes:
    """The levels nearest to those `wanted`, made rougher until they fit."""
    levels, dead_zone = np.empty(wanted.shape, np.int64), DEAD_ZONE
    while True:
        entry_point(_round)(wanted, dead_zone, levels)
        data = top_band.pack_levels(levels)
        if len(data) <= most_bytes or dead_zone > LEVELS:
            return data
        dead_zone *= 1.4


class TopMeter:
    """Measures one channel in order. It keeps the GIL."""

    def __init__(self, samplerate: int, coded_rate: int, top: Top) -> None:
        self._state, self._top = copy_records(_filters(samplerate, coded_rate, top.bands)), top

    def measure(self, pcm: Pcm, coded_length: int) -> Measured:
        """`pcm` is at its own sample rate."""
        wanted = np.empty(self._top.shape(coded_length))
        entry_point(_measure)(self._state, copy_of(pcm), wanted)
        return wanted
