"""What the encoder measures in a packet before it codes it. All levels are in octaves."""

import math
from typing import NamedTuple

import numpy as np

from adpcm_nn.dsp.all_pole import FIT_ROWS, Floats, burg
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.pcm import Pcm

ORDER = 10
#: The residual is measured in pieces of this many samples, and the first piece is the start.
PIECE = 20
#: The predictor is fitted to the packet and this many samples before it.
CONTEXT = 80


class Levels(NamedTuple):
    #: The RMS of the first samples, and of their residual.
    start: float
    start_residual: float
    #: The same for the whole packet. That of the residual is a geometric mean over its pieces.
    signal: float
    residual: float


@kernel
def _octaves(signal: Floats) -> float:
    energy = 0.0
    for sample in signal:
        energy += sample * sample
    return 0.5 * math.log2(energy / len(signal) + 0.05)


def _measure(recent: Floats, samples: Pcm, scratch: Floats) -> tuple[float, float, float, float]:
    """`recent` is the context and the packet before, and moves on by `samples`."""
    for index in range(len(recent)):
        kept = index < CONTEXT
        recent[index] = recent[index + len(samples)] if kept else samples[index - CONTEXT]
    burg(recent, scratch[FIT_ROWS][: ORDER + 1], scratch)
    signal = recent[CONTEXT:]
    residual = scratch[0, CONTEXT:]
    total = 0.0
    for start in range(0, len(samples), PIECE):
        piece = residual[start : start + PIECE]
        total += len(piece) * _octaves(piece)
    mean = 0.0
    for sample in recent:
        mean += sample / len(recent)
    for index in range(len(signal)):
        scratch[1, index] = signal[index] - mean
    return (
        _octaves(signal[:PIECE]),
        _octaves(residual[:PIECE]),
        _octaves(scratch[1, : len(signal)]),
        total / len(samples),
    )


class Analyser:
    """Measures the packets of one channel in order."""

    def __init__(self, packet_samples: int) -> None:
        self._recent = np.zeros(CONTEXT + packet_samples)
        self._scratch = np.zeros((FIT_ROWS + 1, len(self._recent)))
        self._measure = entry_point(_measure)
        self.measure(np.zeros(packet_samples, np.int16))  # Compiles.

    def measure(self, samples: Pcm) -> Levels:
        return Levels(*self._measure(self._recent, samples, self._scratch))
