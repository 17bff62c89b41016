"""Describes background noise in a few bytes, and makes noise like it from them."""

import math
from collections.abc import Sequence

import numpy as np

from adpcm_nn.codecs.adpcm.layouts import Noise, Pause, assemble, read_noise
from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.dsp.all_pole import FIT_ROWS, REFLECTIONS, Floats, burg, dot
from adpcm_nn.dsp.recent import copy_of
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.kernels.records import Record, make_records
from adpcm_nn.pcm import FULL_SCALE, Pcm

NARROWBAND_ORDER, LARGEST_ORDER = 10, 16
# Real noise, hum above all, often has lower peaks than Gaussian noise of its level.
LARGEST_DEVIATIONS = 2.8
# The share of a change of level or offset that is made in each sample.
GLIDE = 1 / 64

_MULTIPLIER, _INCREMENT, _MODULUS = 1664525, 1013904223, 1 << 32


def _measure(pcm: Pcm, polynomial: Floats, work: Floats) -> tuple[int, float]:
    """The offset and the RMS. The reflection coefficients are left in `work`."""
    total = 0
    for sample in pcm:
        total += sample
    offset = round(total / len(pcm))
    noise = work[FIT_ROWS][: len(pcm)]
    for index in range(len(pcm)):
        noise[index] = pcm[index] - offset
    burg(noise, polynomial, work)
    return offset, math.sqrt(dot(noise, noise) / len(noise))


def describe(pcm: Pcm, samplerate: int) -> bytes:
    """The level and spectrum of `pcm`, best 0.1 s or more, in 13 bytes, or 19 above 8 kHz."""
    order = NARROWBAND_ORDER if samplerate <= 8000 else LARGEST_ORDER
    work = np.empty((FIT_ROWS + 1, len(pcm) + order))
    offset, rms = entry_point(_measure)(copy_of(pcm), np.empty(order + 1), work)
    return Noise(rms, offset, work[REFLECTIONS, :order].tolist()).pack()


@kernel
def _draw(state: Record) -> float:
    """Even noise of variance 1."""
    state.seed = (state.seed * _MULTIPLIER + _INCREMENT) % _MODULUS
    return float((state.seed / _MODULUS - 0.5) * math.sqrt(12.0))


def _generate(states: Record, sines: Floats, level: float, offset: float, pcm: Pcm) -> None:
    """A normalised lattice. Its nodes all have variance 1, so a new spectrum causes no surge."""
    state = states[0]
    if state.level < 0.0:
        state.level = level
        state.offset = offset
        for stage in range(LARGEST_ORDER + 1):
            state.backward[stage] = _draw(state)
    for stage in range(len(sines)):
        state.cosines[stage] = math.sqrt(1.0 - sines[stage] * sines[stage])
    for index in range(len(pcm)):
        forward = _draw(state)
        for stage in range(len(sines) - 1, -1, -1):
            sine = sines[stage]
            cosine = state.cosines[stage]
            state.backward[stage + 1] = sine * forward + cosine * state.backward[stage]
            forward = cosine * forward - sine * state.backward[stage]
        state.backward[0] = forward
        state.level += GLIDE * (level + 1e-9 - state.level)
        state.offset += GLIDE * (offset + 1e-9 - state.offset)
        noise = state.level * clamp(forward, -LARGEST_DEVIATIONS, LARGEST_DEVIATIONS)
        pcm[index] = math.floor(clamp(state.offset + noise + 0.5, -FULL_SCALE, FULL_SCALE - 1))


class ComfortNoise:
    """One channel's noise. It depends on the `seed` and the descriptions, not on the chunking.

    A `realtime` one compiles in its constructor rather than at its first use.
    """

    def __init__(self, seed: int = 0, *, realtime: bool = False) -> None:
        self._state = make_records(
            {
                "seed": seed % _MODULUS,
                "level": -1.0,
                "offset": 0.0,
                "backward": np.zeros(LARGEST_ORDER + 1),
                "cosines": np.zeros(LARGEST_ORDER),
            }
        )
        if realtime:
            ComfortNoise().generate(b"", 0)

    def generate(self, description: bytes, count: int) -> Pcm:
        """The next `count` samples. Any bytes are a description, and none at all are silence."""
        pcm = np.empty(count, np.int16)
        rms, offset, reflections = read_noise(description[: 3 + LARGEST_ORDER])
        entry_point(_generate)(self._state, np.array(reflections, float), rms, float(offset), pcm)
        return pcm


def frame_audio(frame: Frame, coded: Sequence[Pcm]) -> Pcm:
    """A frame as it is heard, with noise in its pauses, from what each channel coded."""

    def noise(channel: int, pause: Pause) -> Pcm:
        # The generator's near seeds give related noise, so they are spread out.
        seed = hash((frame.number * len(coded) + channel, pause.start))
        return ComfortNoise(seed).generate(pause.noise, pause.stop - pause.start)

    return assemble([track.layout for track in frame.tracks], coded, frame.length, noise)
