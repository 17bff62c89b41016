"""A frame: the sound for a window's length on each side of one moment, and its pitch.

`length` is the window's, which is 32 ms at 8 and 16 kHz. Other lengths are shares of it.
"""

import math
from typing import Any

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store, window, zeros
from adpcm_nn.kernels.records import Fields, Record

LONGEST_WINDOW = 512
#: The tracks of a frame. `BRIGHT` is the sound less `EMPHASIS` times its previous sample.
SOUND, BRIGHT, STEP, SCALE = range(TRACKS := 4)
EMPHASIS = 0.7


def window_length(samplerate: int) -> int:
    """A power of two that lasts 18 to 37 ms."""
    return LONGEST_WINDOW if samplerate >= 14000 else LONGEST_WINDOW // 2


def hop_length(length: int) -> int:
    """From one frame to the next: 10 ms."""
    return 5 * length // 16


def fade_length(length: int) -> int:
    """A fade at the edge of a block: 1 ms."""
    return length // 32


def frame_state() -> Fields:
    return {
        "tracks": np.zeros((2 * LONGEST_WINDOW, TRACKS), np.float32),
        "bright": np.zeros(2 * LONGEST_WINDOW, np.float32),  # That track again, in a row.
        "sums": np.zeros(64, np.float32),  # As many lags as fit the registers at once.
        "products": np.zeros(LONGEST_WINDOW // 2, np.float32),
    }


@kernel
def best_lag(frame: Record, length: int, start: int, direction: int) -> tuple[int, float]:
    """How far in `direction` the half window from `start` recurs best, and how well (up to 1)."""
    bright = frame.bright
    span = length // 2
    first = start if direction > 0 else start - span + 1
    for shift in range(0, span, len(frame.sums)):
        products = zeros(frame.sums)
        for index in range(span):
            products += window(bright, first + shift + index, products) * bright[start + index]
        store(frame.products, shift, products)
    own = frame.products[start - first] + 1e-10
    energy = 1.0001 * own
    edge = start + span - 1 if direction > 0 else start
    best = length // 16
    most = 0.0
    for lag in range(1, span):
        entering = bright[edge + direction * lag]
        leaving = bright[edge + direction * (lag - span)]
        energy += entering * entering - leaving * leaving
        product = frame.products[start - first + direction * lag]
        if product * abs(product) > most * energy >= 0.0 and lag >= length // 16:
            best = lag
            most = product * product / energy
    return best, math.sqrt(most / own)


@kernel
def copy_frame(frame: Record, work: Any, count: int) -> None:
    """Take the tracks from the first `count` rows of `work`."""
    for index in range(count):
        store(frame.tracks, index, window(work[index], 0, TRACKS))
        frame.bright[index] = work[index, BRIGHT]


@kernel
def make_up_future(frame: Record, length: int, known: int, fade: int, lag: int) -> None:
    """Fade into repeating the last pitch period where the block ends, after `known` samples."""
    for index in range(known - fade, 2 * length):
        tracks = load(frame.tracks, index - lag)
        if index < known:
            tracks += (load(frame.tracks, index) - tracks) * ((known - index - 0.5) / fade)
        store(frame.tracks, index, tracks)
        frame.bright[index] = frame.tracks[index, BRIGHT]
