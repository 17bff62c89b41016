"""Train the weights that mix the concealer's guesses, on a folder of speech.

    python tools/train_concealer.py SPEECH_FOLDER weights.npz [--start-from shipped]

Speech goes through the packet codec, and gaps are cut into what comes out. The loss compares the
band loudnesses of each filled gap with the original's, and counts excess as worse than lack.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from adpcm_nn.packets.options import PacketOptions, packet_settings
from adpcm_nn.packets.payload_encoder import PayloadEncoder
from adpcm_nn.packets.reader import Exact, PayloadReader
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback import concealment
from adpcm_nn.playback.concealment import CROSS_FADE_MS, mixer
from adpcm_nn.playback.concealment.bands import BANDS, bands_at
from adpcm_nn.playback.concealment.features import (
    FRAME_CUES,
    SETTING_CUES,
    SOURCES,
    STRETCHES_MS,
    survey,
)
from adpcm_nn.playback.concealment.guesses import FORWARD, MODELLED
from adpcm_nn.training.loop import Schedule
from adpcm_nn.training.recordings import Recording, SpeechSplit
from adpcm_nn.training.signals import Signals
from playback_training import PlaybackLearner, parser_for, train

# A clip at 8 kHz lasts twice as long, so a quarter of the gaps are at 16 kHz.
SAMPLERATES = {8000: 0.6, 16000: 0.4}
#: The varied clips bring tones and backgrounds, which must be carried on and not faded.
VARIETY = 0.5
#: The loss also sees this much on each side of the gap.
MARGIN_MS = 16
HIDDEN = 128
LOUDNESS_POWER, EXCESS_WEIGHT, WAVEFORM_WEIGHT = 0.25, 2.2, 0.04
ONE_SIDED, TWO_SIDED, REPAIRED = range(3)
#: (sides, ms of gap, ms known after it): how often each is drawn.
CASES = {
    (ONE_SIDED, 20, 0): 30, (ONE_SIDED, 40, 0): 6, (ONE_SIDED, 80, 0): 4,
    (TWO_SIDED, 20, 20): 18, (TWO_SIDED, 10, 10): 3, (TWO_SIDED, 5, 5): 2, (TWO_SIDED, 40, 40): 2,
    (TWO_SIDED, 60, 20): 1, (REPAIRED, 20, 20): 24, (REPAIRED, 10, 10): 2, (REPAIRED, 40, 40): 2,
}  # fmt: skip

Case = tuple[int, int, int]
Weights = dict[str, Tensor]


class Clip(NamedTuple):
    samplerate: int
    original: Pcm
    decoded: Pcm
    #: The repair copies, end to end.
    rough: Pcm


class Example(NamedTuple):
    """Signals are in units of the clip's level. A batch has the same fields, stacked."""

    spectra: Tensor
    setting: Tensor
    frames: Tensor
    modelled: Tensor
    #: The gap with its margins.
    decoded: Tensor
    original: Tensor


def coded_clip(random: Generator, pcm: Pcm, samplerate: int) -> Clip:
    options: PacketOptions = {
        "bitrate": random.uniform(1.6, 3.2) * (samplerate + 8000) / 2000,
        "redundancy": True,
        "expected_loss": random.uniform(10, 30),
        "effort": 0,
    }
    encoder = PayloadEncoder(samplerate, **options)
    reader = PayloadReader(packet_settings(samplerate, options))
    blocks = pcm[: len(pcm) - len(pcm) % encoder.packet_samples].reshape(-1, encoder.packet_samples)
    read = [reader.read(encoder.encode(block), follows=True) for block in blocks]
    audio = [each for each in read if isinstance(each, Exact)]
    rough = np.concatenate([each.repair.pcm for each in audio if each.repair])
    return Clip(samplerate, blocks.ravel(), np.concatenate([each.pcm for each in audio]), rough)


def example(random: Generator, clip: Clip, case: Case, start: int) -> Example:
    sides, gap_ms, after_ms = case
    per_ms = clip.samplerate // 1000
    gap, margin = gap_ms * per_ms, MARGIN_MS * per_ms
    decoded = (clip.decoded if random.random() < 0.85 else clip.original).copy()
    reach = max(STRETCHES_MS) * per_ms
    if sides != ONE_SIDED and random.random() < 0.15:  # The packet before was lost too.
        earlier = np.pad(decoded[: start - 20 * per_ms], (reach, 0))[-reach:]
        guess = concealment.gap_after(earlier, 20 * per_ms, decoded[:0], decoded[:0], per_ms)[0]
        fade = np.linspace(1, random.uniform(0.2, 0.8), 20 * per_ms)
        decoded[start - 20 * per_ms : start] = (fade * guess.guesses[FORWARD]).clip(-32767, 32767)
    history = np.pad(decoded[:start], (reach, 0))[-reach:]
    following = decoded[start + gap :][: after_ms * per_ms]
    rough = clip.rough[start : start + gap] if sides == REPAIRED else decoded[:0]
    bands = bands_at(clip.samplerate)
    # From one side, the guess runs on under the cross-fade, and its last frame is whole.
    count = gap + 2 * bands.hop * (sides == ONE_SIDED)
    known, offset = concealment.gap_after(history, count, following, rough, per_ms)
    features = survey(bands, known, start)
    level = clip.original.std() + 1
    arrays = (
        features.spectra / level,
        features.setting,
        features.frames,
        known.guesses[MODELLED] / level,
        *((each[start - margin : start + gap + margin] - offset) / level
          for each in (decoded, clip.original)),
    )  # fmt: skip
    return Example(*(torch.from_numpy(np.asarray(array, np.float16)) for array in arrays))


def gains(weights: Weights, setting: Tensor, frames: Tensor) -> Tensor:
    """The mixer's network: (example, frame, source, band)."""
    hidden = frames @ weights["frames"] + (setting @ weights["setting"] + weights["first"])[:, None]
    hidden = (hidden.relu() @ weights["hidden"] + weights["second"]).relu()
    output = hidden @ weights["output"] + weights["last"]
    return mixer.LARGEST_GAIN * output.sigmoid().unflatten(-1, (SOURCES, BANDS))


class GapLoss:
    """Fills a batch of gaps as the concealer would, and scores them, at one sample rate."""

    def __init__(self, samplerate: int) -> None:
        self._per_ms = samplerate // 1000
        self._bands = bands_at(samplerate)
        self._spread = torch.tensor(self._bands.spread)
        self._synthesis = torch.tensor(self._bands.synthesis)
        # Long frames resolve the pitch, and short ones hear clicks and smeared onsets.
        self._analyses = [self._analysis(32, 1 / 14), self._analysis(8, 1 / 4)]

    def _analysis(self, window_ms: int, band_octaves: float) -> tuple[Tensor, Tensor]:
        length = window_ms * self._per_ms
        octaves = np.log2(1 + np.fft.rfftfreq(length, 0.001 / self._per_ms) / 700)
        centres = np.arange(1.5 * band_octaves, octaves[-1], band_octaves)
        bands = np.maximum(1 - np.abs(octaves[:, None] - centres) / band_octaves, 0)
        return torch.hann_window(length) / length, torch.tensor(bands).float()

    def _fill(self, weights: Weights, batch: Example, case: Case) -> Tensor:
        hop, gap, margin = self._bands.hop, case[1] * self._per_ms, MARGIN_MS * self._per_ms
        by_bin = gains(weights, batch.setting, batch.frames) @ self._spread
        frames = (by_bin * batch.spectra).sum(2) @ self._synthesis
        mixed = (frames[:, :-1, hop:] + frames[:, 1:, :hop]).flatten(1)
        seams = (1 - torch.arange(mixed.shape[1]) / (mixer.SEAM_MS * self._per_ms)).clip(0)
        seams = seams if case[0] == ONE_SIDED else seams.maximum(seams.flip(0))
        mixed = mixed + seams * (batch.modelled - mixed)
        share = (1 - (torch.arange(mixed.shape[1]) - gap) / (CROSS_FADE_MS * self._per_ms)).clip(
            0, 1
        )
        change = share * (mixed - batch.decoded[:, margin : margin + mixed.shape[1]])
        room = (margin, gap + margin - mixed.shape[1])
        return batch.decoded + torch.nn.functional.pad(change, room)

    def _loudnesses(self, signal: Tensor) -> Iterator[Tensor]:
        for window, bands in self._analyses:
            frames = signal.unfold(1, len(window), min(len(window) // 2, 8 * self._per_ms))
            spectra = torch.view_as_real(torch.fft.rfft(frames * window))
            yield (spectra.square().sum(-1) @ bands + 1e-6) ** LOUDNESS_POWER

    def loss(self, weights: Weights, batch: Example, case: Case) -> Tensor:
        filled = self._fill(weights, batch, case)
        total = WAVEFORM_WEIGHT * ((filled - batch.original).square().mean(1) + 1e-5) ** 0.25
        pairs = zip(self._loudnesses(filled), self._loudnesses(batch.original), strict=True)
        for weight, (heard, wanted) in zip((1.0, 0.4), pairs, strict=True):
            error = torch.nn.functional.leaky_relu(heard - wanted, 1 / EXCESS_WEIGHT)
            total = total + EXCESS_WEIGHT * weight * (error.square().mean((1, 2)) + 1e-7).sqrt()
        return total.mean()


def first_weights() -> Weights:
    outputs = SOURCES * BANDS
    shapes = {
        "setting": (SETTING_CUES, HIDDEN),
        "frames": (FRAME_CUES, HIDDEN),
        "hidden": (HIDDEN, HIDDEN),
        "output": (HIDDEN, outputs),
    }
    weights = {name: 0.6 * torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
    weights |= {"first": torch.zeros(HIDDEN), "second": torch.zeros(HIDDEN)}
    weights["last"] = torch.full((outputs,), -1.5)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


class ConcealerLearner(PlaybackLearner):
    shipped = mixer.WEIGHTS
    schedule = Schedule(16, 1000, 3e-3, 1)
    clips, batch = 1600, 64

    def __init__(self, speech: SpeechSplit, arguments: argparse.Namespace) -> None:
        super().__init__(speech, arguments)
        self.weights = first_weights()
        self._gap_losses = {samplerate: GapLoss(samplerate) for samplerate in SAMPLERATES}

    def record(self, random: Generator, recordings: Sequence[Recording], clips: int) -> Any:
        """Examples stacked by sample rate and case."""
        cases, shares = list(CASES), np.array(list(CASES.values())) / sum(CASES.values())
        signals, found = Signals(recordings, VARIETY, SAMPLERATES), defaultdict(list)
        for pcm, samplerate in (signals.draw(random) for _ in range(clips)):
            if samplerate not in SAMPLERATES:  # A recording's own, which lies between them.
                continue
            clip, packet = coded_clip(random, pcm, samplerate), samplerate // 50
            for start in range(2 * packet, len(clip.rough) - 6 * packet, packet):
                case = cases[random.choice(len(cases), p=shares)]
                found[samplerate, case].append(example(random, clip, case, start))
        return {
            key: Example(*map(torch.stack, zip(*found.pop(key), strict=True))) for key in [*found]
        }

    def loss(self, random: Generator, examples: dict[tuple[int, Case], Example]) -> Tensor:
        counts = np.array([len(each.setting) for each in examples.values()])
        chosen = random.choice(len(counts), p=counts / counts.sum())
        samplerate, case = list(examples)[chosen]
        rows = torch.from_numpy(random.integers(counts[chosen], size=self.arguments.batch))
        batch = Example(*(field[rows].float() for field in examples[samplerate, case]))
        return self._gap_losses[samplerate].loss(self.weights, batch, case)

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        return {name: weight.detach().half().numpy() for name, weight in self.weights.items()}

    def take(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, weight in self.weights.items():
            weight.data.copy_(torch.from_numpy(arrays[name]))


def main(words: list[str] | None = None) -> None:
    train(ConcealerLearner, parser_for(ConcealerLearner, __doc__).parse_args(words))


if __name__ == "__main__":
    main()
