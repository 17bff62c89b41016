"""Training signals: speech in varied conditions, and a little that is not speech."""

from collections.abc import Mapping, Sequence

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from adpcm_nn.pcm import Pcm
from adpcm_nn.training.recordings import Recording

Signal = NDArray[np.float64]

SAMPLERATES = {8000: 0.55, 12000: 0.03, 16000: 0.36, 24000: 0.04, 48000: 0.02}
CLIP_SAMPLES = 16000
SYNTHETIC_SHARE = 0.05
#: These have a stretch of digital silence, which must cost nothing and stay silent.
SILENCED_SHARE = 0.06
#: Playing a recording a little fast or slow makes another speaker of it.
SPEEDS = (0.85, 0.92, 1, 1, 1, 1.08, 1.16, 1.25)


def _rms(signal: Signal) -> float:
    return float(np.sqrt(np.mean(signal**2))) + 1e-9


def _noise(random: Generator, length: int) -> Signal:
    coloured: Signal = lfilter([1], [1, -random.uniform(-0.3, 0.99)], random.normal(size=length))
    return coloured / _rms(coloured)


def _notes(random: Generator, samplerate: int) -> Signal:
    """Overlapping notes: pure or harmonic, steady or dying away, sometimes clipped square."""
    signal = np.zeros(CLIP_SAMPLES)
    for _ in range(random.integers(1, 9)):
        start = random.integers(CLIP_SAMPLES) * (random.random() < 0.7)
        seconds = (
            np.arange(random.integers(400, 2 * CLIP_SAMPLES))[: CLIP_SAMPLES - start] / samplerate
        )
        pitch_hz, slope = 2 ** random.uniform(6, 11.5), random.uniform(0.5, 2)
        harmonics = np.arange(1, random.choice([2, 2, 5, 14]))[:, None]
        harmonics = harmonics[harmonics[:, 0] * pitch_hz < samplerate / 2]
        phases = 2 * np.pi * (harmonics * pitch_hz * seconds + random.random(harmonics.shape))
        note = (np.sin(phases) / harmonics**slope).sum(axis=0)
        note = np.sign(note) if random.random() < 0.05 else note
        signal[start : start + len(note)] += note * np.exp(-random.choice([0, 0, 3, 12]) * seconds)
    return signal


def _recorded_badly(random: Generator, signal: Signal, samplerate: int) -> Signal:
    if random.random() < 0.12:
        length = int(random.uniform(0.1, 0.5) * samplerate)
        room = random.normal(size=length) * np.exp(-7 * np.arange(length) / length)
        room *= random.uniform(0.1, 1) / np.linalg.norm(room)
        room[0] = 1
        signal = fftconvolve(signal, room)[: len(signal)]
    if random.random() < 0.4:
        signal = lfilter([1, random.uniform(-0.7, 0.7)], [1, random.uniform(-0.7, 0.3)], signal)
    if random.random() < 0.18:
        signal = signal + _noise(random, len(signal)) * _rms(signal) * 10 ** -random.uniform(
            0.2, 2.2
        )
    if random.random() < 0.12:
        signal = sosfilt(butter(4, [300, 3400], "bandpass", fs=samplerate, output="sos"), signal)
    if random.random() < 0.04:
        limit = np.abs(signal).max() * random.uniform(0.2, 0.8)
        signal = np.clip(signal, -limit, limit)
    return signal


class Signals:
    """Draws clips from recordings, at `samplerates` in their shares.

    The share `variety` of them is varied. The rest keep their voice and their line.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        variety: float = 1.0,
        samplerates: Mapping[int, float] = SAMPLERATES,
    ) -> None:
        self._recordings, self._variety, self._samplerates = recordings, variety, samplerates
        self._ends_s = np.cumsum([each.seconds for each in recordings])

    def _excerpt(self, random: Generator, recording: Recording, speed: float, rate: int) -> Signal:
        source_rate = recording.samplerate * speed
        length = int(CLIP_SAMPLES * source_rate / rate) + 1
        start = random.integers(max(len(recording.pcm) - length, 0) + 1)
        source = recording.pcm[start : start + length].astype(np.float64)
        resampled: Signal = soxr.resample(source, source_rate, rate)
        return resampled[:CLIP_SAMPLES]

    def draw(self, random: Generator) -> tuple[Pcm, int]:
        """A clip at a random level, and its sample rate."""
        moment_s = random.uniform(0, self._ends_s[-1])
        recording = self._recordings[int(np.searchsorted(self._ends_s, moment_s))]
        rates = self._samplerates
        samplerate = int(random.choice(list(rates), p=list(rates.values())))
        if random.random() >= self._variety:
            samplerate = max(min(samplerate, recording.samplerate), min(rates))
            signal = self._excerpt(random, recording, 1, samplerate)
        elif random.random() < SYNTHETIC_SHARE:
            signal = _recorded_badly(random, _notes(random, samplerate), samplerate)
        else:
            signal = self._excerpt(random, recording, random.choice(SPEEDS), samplerate)
            signal = random.choice([-1, 1]) * _recorded_badly(random, signal, samplerate)
        if random.random() < SILENCED_SHARE:
            start, end = np.sort(random.integers(-len(signal) // 4, len(signal), size=2)).clip(0)
            signal[start:end] = 0
        peak = 32767 * 10 ** -random.uniform(0, 1.6)
        return np.round(signal * peak / (np.abs(signal).max() + 1e-9)).astype(np.int16), samplerate
