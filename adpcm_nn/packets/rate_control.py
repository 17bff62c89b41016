"""Rate control for packets: how coarse the step of each should be. All levels are in octaves.

Loud packets get a finer step for their level than quiet ones. The control leans against its debt,
which is the bytes spent beyond the budget, counted in seconds of that budget.
"""

import math
from typing import NamedTuple

import numpy as np

from adpcm_nn.dsp.all_pole import FIT_ROWS, Floats, burg
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.pcm import Pcm

ORDER = 10
#: The residual is measured in pieces of this many samples, and the first piece is the start.
PIECE = 20
#: The predictor is fitted to the packet and this many samples before it.
CONTEXT = 80
#: The codec predicts from coded samples, so even a pure tone's residual is this near its level.
MOST_GAIN = 5.0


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
    opening = _octaves(signal[:PIECE])
    whole = _octaves(scratch[1, : len(signal)])
    return (
        opening,
        max(_octaves(residual[:PIECE]), opening - MOST_GAIN),
        whole,
        max(total / len(samples), whole - MOST_GAIN),
    )


# A packet's emphasis, for each octave that its residual and its signal are above usual.
RESIDUAL_SLOPE, SIGNAL_SLOPE = 0.08, 0.15
#: Its limit, and the octaves by which an emphasis of 1 makes the step finer.
MOST_EMPHASIS, FAVOUR = 0.9, 0.45
#: Near one bit a sample, loud packets gain more than quiet ones can give up: this many octaves.
FAVOUR_COST = 0.1
# The usual level is a running mean. A stream mostly opens on a pause, so it starts from the level
# of ordinary speech, with the weight of this many seconds.
USUAL_S, PRESUMED_S = 4.0, 1.0
PRESUMED = Levels(0.0, 0.0, signal=8.5, residual=6.0)
# A debt or credit this large shows that the level has changed, so the mean then has a short memory.
HURRIED_DEBT_S, HURRIED_S = 0.25, 0.5
#: Digital silence says nothing of the speaker's level.
SILENT_LEVEL = 1.0
#: About what a key packet's side information and cold start take from its codes.
KEY_BYTES = 3.0
#: Octaves for each second of debt.
LEAN = 2.0
# These bound the burst after a silence, and the famine after sound that is costly to code.
MOST_CREDIT_S, MOST_DEBT_S = 0.3, 0.4
# The bias is a running mean of how much more the sound costs than its residual says, which for a
# tone is several octaves. A surprise of this size shows a new sound, and is taken in this quickly.
BIAS_S, LOWEST_BIAS = 1.0, -1.0
LARGE_SURPRISE, SURPRISED_S = 1.5, 0.02
#: At a constant size, the bias takes in at least this share of each surprise.
FOLLOWING = 0.5
#: Sound whose emphasis stays within this many octaves for this long is not speech.
STEADY, STEADY_S = 0.3, 0.6


def _coarseness_at(bits_per_sample: float) -> float:
    """The octaves from the residual to the step at which codes cost about that many bits."""
    return 2.1 - bits_per_sample + max(-math.log2(bits_per_sample), 0.0) / 2


def _level(levels: Levels) -> float:
    return RESIDUAL_SLOPE * levels.residual + SIGNAL_SLOPE * levels.signal


class PacketRateControl:
    """For each packet, call `measure`, then `coarseness`, then `learn`."""

    def __init__(self, settings: PacketSettings) -> None:
        self._samples = settings.coded_samples
        self._packet_s = settings.packet_s
        self._varies = not settings.constant_size
        self._recent = np.zeros(CONTEXT + self._samples)
        self._scratch = np.zeros((FIT_ROWS + 1, len(self._recent)))
        self._measure = entry_point(_measure)
        self._steady_level = self._steady_s = 0.0
        self._forget()
        self.measure(np.zeros(self._samples, np.int16))  # Compiles.

    def _forget(self) -> None:
        self._usual, self._age_s = _level(PRESUMED), PRESUMED_S
        self._debt_s = self._bias = 0.0

    def measure(self, samples: Pcm) -> Levels:
        """When a tone, a hum or a noise ends, all that it taught is forgotten."""
        levels = Levels(*self._measure(self._recent, samples, self._scratch))
        if abs(_level(levels) - self._steady_level) > STEADY:
            if self._steady_s > STEADY_S:
                self._forget()
            self._steady_level, self._steady_s = _level(levels), 0.0
        self._steady_s += self._packet_s
        return levels

    def aim(self, payload_bytes: float, key_share: float, repair_share: float) -> None:
        """Set the average size, given the shares of key packets and of bytes for repair copies."""
        self._payload_bytes = payload_bytes
        self._repair_share = repair_share
        bits_per_sample = 8 * payload_bytes / self._samples
        favour_cost = self._varies * FAVOUR_COST / max(bits_per_sample, 0.5) ** 2
        self._base = self._coarseness_for(payload_bytes, key_share) + favour_cost

    def _coarseness_for(self, size: float, key_share: float) -> float:
        own_bytes = (1 - self._repair_share) * size - key_share * KEY_BYTES
        return _coarseness_at(8 * max(own_bytes, size / 4) / self._samples)

    def emphasis(self, levels: Levels) -> float:
        """How much more than usual a packet with these levels matters."""
        return min(max(_level(levels) - self._usual, -MOST_EMPHASIS), MOST_EMPHASIS)

    def coarseness(self, levels: Levels) -> float:
        """The octaves from such a packet's residual to its step."""
        # However badly the last sound was predicted, this one costs little more than unpredicted.
        bias = min(self._bias, max(levels.signal, levels.start) - levels.residual + 1)
        steady = self._base + bias + LEAN * self._debt_s
        return steady - self._varies * FAVOUR * self.emphasis(levels)

    def learn(self, levels: Levels, coarseness: float, size: int, key: bool) -> None:
        """Count a payload of `size` bytes, whose step was that far from its residual."""
        self._age_s = min(self._age_s + self._packet_s, USUAL_S)
        if max(levels.signal, levels.start) > SILENT_LEVEL:
            surprise = coarseness - self._coarseness_for(size, key) - self._bias
            rate = 1 / BIAS_S + min(abs(surprise) / LARGE_SURPRISE, 1) ** 4 / SURPRISED_S
            share = min(max(rate * self._packet_s, 0 if self._varies else FOLLOWING), 1)
            self._bias = max(self._bias + share * surprise, LOWEST_BIAS)
            hurried = abs(self._debt_s) > HURRIED_DEBT_S
            memory_s = min(self._age_s, HURRIED_S) if hurried else self._age_s
            self._usual += self.emphasis(levels) * self._packet_s / memory_s
        debt_s = self._debt_s + self._varies * (size / self._payload_bytes - 1) * self._packet_s
        self._debt_s = min(max(debt_s, -MOST_CREDIT_S), MOST_DEBT_S)
