"""Training examples: clips before and after the real encoder, as in files and as in packets."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import adpcm_nn
from adpcm_nn.encoding.band_choice import LOWEST_KBPS
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.enhancer.frame import hop_length, window_length
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.training.recordings import Recording
from adpcm_nn.training.signals import Signals

#: An example starts at a key frame and lasts this many hops, as a frame of a file does.
HOPS = 100
#: Whose output it learns from, with their shares of the clips.
PREDICTORS = {"gru": 0.6, "prnn": 0.2, "rls": 0.08, "elman": 0.06, "pole-zero": 0.06}
# A clip below 14 kHz gives two examples, so both lengths of window get about as many.
SAMPLERATES = {8000: 0.27, 10000: 0.03, 12000: 0.04, 14000: 0.04, 16000: 0.59, 24000: 0.03}
# A change of speed empties the top of the band, which the network must not learn to expect.
VARIETY = 0.65
PACKET_SHARE = 0.22
PACKET_HOPS = (1, 2, 2, 2, 2, 2, 4, 6)
#: What a file's frame, which stands in for a packet, spends on other things than codes.
FRAME_BITS = 100
#: Of `gru`'s clips. Each further kind of encoder would have to be compiled for each predictor.
FIXED_RATE_SHARE, GREEDY_SHARE = 0.08, 0.2
# The speech is sampled at 16 kHz, so it fills the band at 11.025 and 22.05 kHz only if sped up.
SPED_UP_SHARE = 0.05


class Examples(NamedTuple):
    """Examples for one length of window, each with a root mean square of about 1."""

    tracks: NDArray[np.float16]  #: The original, the decoded sound, the step and the scale.
    block_hops: NDArray[np.int64]
    rate_octaves: NDArray[np.float32]


def _clip(random: Generator, signals: Signals) -> tuple[Pcm, int]:
    pcm, samplerate = signals.draw(random)
    if samplerate in (8000, 16000) and random.random() < SPED_UP_SHARE:
        samplerate = samplerate * 11025 // 8000
    return pcm, samplerate


def _options(random: Generator, predictor: str, samplerate: int, block_hops: int) -> dict[str, Any]:
    key_hops = block_hops if random.random() < 0.85 else HOPS  # Most packets are key packets.
    key_samples = key_hops * hop_length(window_length(samplerate))
    least_bits = (0.65 if block_hops == HOPS else 0.8) + FRAME_BITS / key_samples
    key_s = key_samples / samplerate
    chosen = parse_predictor(predictor)
    chosen = chosen if block_hops == HOPS else chosen.for_cold_starts()
    options = {"predictor": chosen, "band": samplerate, "key_interval": key_s}
    if predictor == "gru" and random.random() < GREEDY_SHARE:
        options["effort"] = 0
    if predictor == "gru" and random.random() < FIXED_RATE_SHARE:
        return options | {"bits": int(random.choice([2, 2, 3]))}
    bits = min(least_bits + random.exponential(0.6), 3.0)
    return options | {"bitrate": max(bits * samplerate / 1000, LOWEST_KBPS)}


def record(
    random: Generator, recordings: Sequence[Recording], clips: int, predictors: Mapping[str, float]
) -> dict[int, Examples]:
    """The examples in that many `clips`, by the length of their window."""
    signals = Signals(recordings, VARIETY, SAMPLERATES)
    rows: dict[int, list[tuple[Any, ...]]] = {}
    for predictor in random.choice(list(predictors), clips, p=list(predictors.values())):
        pcm, samplerate = _clip(random, signals)
        length = window_length(samplerate)
        size = HOPS * hop_length(length)
        if len(pcm) < size:
            continue
        pcm = pcm[: len(pcm) // size * size]
        block_hops = int(random.choice(PACKET_HOPS)) if random.random() < PACKET_SHARE else HOPS
        options = _options(random, str(predictor), samplerate, block_hops)
        trace = adpcm_nn.trace(pcm, samplerate, threads=1, **options)
        tracks = np.stack([pcm, trace.reconstructed, trace.step, trace.scale])
        tracks /= max(np.sqrt(np.mean(tracks[0] ** 2)), 10.0)
        for piece in np.split(tracks.astype(np.float16), len(pcm) // size, axis=1):
            octaves = np.float32(np.log2(samplerate / 16000))
            rows.setdefault(length, []).append((piece, block_hops, octaves))
    return {length: Examples(*map(np.array, zip(*rows[length], strict=True))) for length in rows}
