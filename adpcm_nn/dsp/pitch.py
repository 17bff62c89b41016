"""The pitch period at one end of a stretch of audio, for concealing and stretching it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def best_period(
    signal: NDArray[Any], at_end: bool, matched: int, shortest: int, longest: int, stride: int
) -> tuple[int, float]:
    """The lag at which the first or last `matched` samples recur best, and how well, up to 1.

    It looks at every `stride`th sample and lag. Of equal lags it takes the longest. An entry point.
    """
    edge = len(signal) - 1 if at_end else 0
    inward = -1 if at_end else 1
    best_lag, best_match = 1, -1.0
    for step in range(shortest // stride, longest // stride + 1):
        lag = stride * step
        product = 0.0
        energy = other_energy = 1.0
        for index in range(matched // stride):
            place = edge + inward * stride * index
            sample = float(signal[np.uintp(place)])
            other = float(signal[np.uintp(place + inward * lag)])
            product += sample * other
            energy += sample * sample
            other_energy += other * other
        match = product / math.sqrt(energy * other_energy)
        if match >= best_match:
            best_lag = lag
            best_match = match
    return best_lag, best_match


def search_stride(samplerate: float) -> int:
    """Keeps the search small at high sample rates."""
    return max(int(samplerate) // 16000, 1)
