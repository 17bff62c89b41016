"""Training examples: clips before and after the real encoder, as in files and as in packets."""

from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

import adpcm_nn
from adpcm_nn.pcm import FULL_SCALE, Pcm, rounded
from adpcm_nn.playback import enhancer
from adpcm_nn.playback.enhancer.frame import LONGEST_WINDOW, hop_length, window_length
from adpcm_nn.training.recordings import Recording
from adpcm_nn.training.signals import Signals

#: An example starts at a key frame and lasts this many hops, as a frame of a file does.
HOPS = 100
# A change of speed empties the top of the band, which the network must not learn to expect.
AS_RECORDED_SHARE = 0.35
PACKET_SHARE = 0.22
PACKET_HOPS = (1, 2, 2, 2, 2, 2, 4, 6)
FIXED_RATE_SHARE = 0.06
LOWEST_KBPS = 8.0
GREEDY_SHARE = 0.15
SILENCED_SHARE = 0.04
# The speech is sampled at 16 kHz, so it fills the band at 11.025 and 22.05 kHz only if sped up.
SPED_UP_SHARE = 0.08


class Examples(NamedTuple):
    """Examples for one length of window, each with a root mean square of about 1."""

    tracks: NDArray[np.float16]  #: The original, the decoded sound, the step and the scale.
    block_hops: NDArray[np.int64]
    rate_octaves: NDArray[np.float32]


def _as_recorded(random: Generator, recordings: list[Recording]) -> tuple[Pcm, int]:
    recording = recordings[random.integers(len(recordings))]
    samplerate = int(random.choice([8000, 16000, 16000]))
    length = 2 * recording.samplerate
    start = random.integers(max(len(recording.pcm) - length, 0) + 1)
    pcm = recording.pcm[start : start + length].astype(np.float32)
    return rounded(soxr.resample(pcm / FULL_SCALE, recording.samplerate, samplerate)), samplerate


def _varied(random: Generator, signals: Signals) -> tuple[Pcm, int]:
    pcm, samplerate = signals.draw(random)
    if random.random() < SILENCED_SHARE:
        start, end = np.sort(random.integers(len(pcm), size=2))
        pcm[start:end] = 0
    if samplerate in (8000, 16000) and random.random() < SPED_UP_SHARE:
        samplerate = samplerate * 11025 // 8000
    return pcm, samplerate


def _options(random: Generator, samplerate: int, hop: int, block_hops: int) -> dict[str, Any]:
    # Most packets are key packets. They spend more, some of it on their headers.
    key_hops = block_hops if random.random() < 0.85 else HOPS
    least_bits = 0.75 if key_hops == HOPS else 1.2 + 0.8 / key_hops
    options = {
        "band": samplerate,
        "key_interval": key_hops * hop / samplerate,
        "effort": 0 if random.random() < GREEDY_SHARE else None,
    }
    if random.random() < FIXED_RATE_SHARE:
        return options | {"bits": int(random.choice([2, 2, 3]))}
    bits = min(least_bits + random.exponential(0.6), 3.0)
    return options | {"bitrate": max(bits * samplerate / 1000, LOWEST_KBPS)}


def record(recordings: list[Recording], seed: int, clips: int) -> dict[int, Examples]:
    """The examples in that many `clips`, by the length of their window."""
    random = np.random.default_rng(seed)
    signals = Signals(recordings, is_fine_tuning=False)
    rows: dict[int, list[tuple[Any, ...]]] = {}
    for _ in range(clips):
        if random.random() < AS_RECORDED_SHARE:
            pcm, samplerate = _as_recorded(random, recordings)
        else:
            pcm, samplerate = _varied(random, signals)
        length = window_length(samplerate)
        size = HOPS * hop_length(length)
        if not enhancer.supports(samplerate) or len(pcm) < size:
            continue
        if (
            length < LONGEST_WINDOW and random.random() < 0.5
        ):  # Both windows get about as many examples.
            continue
        pcm = pcm[: len(pcm) // size * size]
        block_hops = int(random.choice(PACKET_HOPS)) if random.random() < PACKET_SHARE else HOPS
        options = _options(random, samplerate, hop_length(length), block_hops)
        trace = adpcm_nn.trace(pcm, samplerate, **options)
        tracks = np.stack([pcm, trace.reconstructed, trace.step, trace.scale])
        tracks /= max(np.sqrt(np.mean(tracks[0] ** 2)), 10.0)
        for piece in np.split(tracks.astype(np.float16), len(pcm) // size, axis=1):
            octaves = np.float32(np.log2(samplerate / 16000))
            rows.setdefault(length, []).append((piece, block_hops, octaves))
    return {length: Examples(*map(np.array, zip(*rows[length], strict=True))) for length in rows}
