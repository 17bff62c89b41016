"""Train the weights that mix the concealer's guesses, on a folder of 16 kHz speech.

    python tools/train_concealer.py SPEECH_FOLDER adpcm_nn/playback/concealment/weights.npz

Speech goes through the packet codec, and gaps are cut into what comes out. The loss compares the
band loudnesses of each filled gap with the original's, and counts excess as worse than lack.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
import torch
from numpy.random import Generator
from torch import Tensor

from adpcm_nn.files.folders import files_in
from adpcm_nn.packets.content import Exact
from adpcm_nn.packets.options import PacketOptions, packet_settings
from adpcm_nn.packets.payload_encoder import PayloadEncoder
from adpcm_nn.packets.reader import PayloadReader
from adpcm_nn.pcm import Pcm, rounded
from adpcm_nn.playback import concealment
from adpcm_nn.playback.concealment import CROSS_FADE_MS, mixer
from adpcm_nn.playback.concealment.bands import BANDS, bands_at
from adpcm_nn.playback.concealment.features import SOURCES, STRETCHES_MS, survey
from adpcm_nn.playback.concealment.guesses import FORWARD, MODELLED

CLIP_S, WIDEBAND_SHARE, TONE_SHARE = 4, 0.25, 0.015
#: The loss also sees this much on each side of the gap.
MARGIN_MS = 16
HIDDEN, BATCH, LEARNING_RATE = 128, 64, 3e-3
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


def coded_clip(random: Generator, path: Path) -> Clip:
    samplerate = 16000 if random.random() < WIDEBAND_SHARE else 8000
    speech, source_rate = soundfile.read(path)
    speech = soxr.resample(speech, source_rate * random.uniform(0.88, 1.14), samplerate)
    speech = speech[random.integers(max(len(speech) - CLIP_S * samplerate, 1)) :]
    speech = speech[: CLIP_S * samplerate]
    if random.random() < TONE_SHARE:
        phases = np.outer(np.arange(len(speech)) / samplerate, random.uniform(600, 9000, 2))
        speech = np.sin(phases) @ random.random(2)
    # Either polarity, and sometimes a plain background, which must be carried on and not faded.
    speech = speech / np.abs(speech).max() * random.choice([-1, 1])
    speech += 10 ** random.uniform(-6, -1.8) * random.standard_normal(len(speech))
    options: PacketOptions = {
        "bitrate": random.uniform(1.6, 3.2) * (samplerate + 8000) / 2000,
        "redundancy": True,
        "expected_loss": random.uniform(10, 30),
        "effort": 0,
    }
    encoder = PayloadEncoder(samplerate, **options)
    reader = PayloadReader(packet_settings(samplerate, options))
    pcm = rounded(speech * 10 ** random.uniform(-1.2, -0.2))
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
    return Example(*(torch.from_numpy(array.astype(np.float16)) for array in arrays))


def record(random: Generator, paths: list[Path], clips: int) -> dict[tuple[int, Case], Example]:
    """Examples from that many clips, stacked by sample rate and case."""
    cases, shares = list(CASES), np.array(list(CASES.values())) / sum(CASES.values())
    found = defaultdict(list)
    sizes = np.array([path.stat().st_size for path in paths])
    for chosen in random.choice(len(paths), clips, p=sizes / sizes.sum()):
        clip = coded_clip(random, paths[chosen])
        packet = clip.samplerate // 50
        for start in range(2 * packet, len(clip.rough) - 6 * packet, packet):
            case = cases[random.choice(len(cases), p=shares)]
            found[clip.samplerate, case].append(example(random, clip, case, start))
    return {key: Example(*map(torch.stack, zip(*found.pop(key), strict=True))) for key in [*found]}


def gains(weights: Weights, setting: Tensor, frames: Tensor) -> Tensor:
    """The mixer's network: (example, frame, source, band)."""
    hidden = frames @ weights["frames"] + (setting @ weights["setting"] + weights["first"])[:, None]
    hidden = (hidden.relu() @ weights["hidden"] + weights["second"]).relu()
    output = hidden @ weights["output"] + weights["last"]
    return mixer.LARGEST_GAIN * output.sigmoid().unflatten(-1, (SOURCES, BANDS))


class Judge:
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


def first_weights(example: Example) -> Weights:
    outputs = SOURCES * BANDS
    shapes = {
        "setting": (example.setting.shape[-1], HIDDEN),
        "frames": (example.frames.shape[-1], HIDDEN),
        "hidden": (HIDDEN, HIDDEN),
        "output": (HIDDEN, outputs),
    }
    weights = {name: 0.6 * torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
    weights |= {"first": torch.zeros(HIDDEN), "second": torch.zeros(HIDDEN)}
    weights["last"] = torch.full((outputs,), -1.5)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def train(random: Generator, examples: dict[tuple[int, Case], Example], steps: int) -> Weights:
    keys = list(examples)
    counts = np.array([len(examples[key].setting) for key in keys])
    judges = {samplerate: Judge(samplerate) for samplerate, _ in keys}
    weights = first_weights(examples[keys[0]])
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, steps + 1, pct_start=0.05, cycle_momentum=False
    )
    losses = []
    for step, chosen in enumerate(random.choice(len(keys), steps, p=counts / counts.sum()), 1):
        samplerate, case = keys[chosen]
        rows = torch.from_numpy(random.integers(counts[chosen], size=BATCH))
        batch = Example(*(field[rows].float() for field in examples[samplerate, case]))
        loss = judges[samplerate].loss(weights, batch, case)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 2000 == 0:
            print(f"step {step}: loss {np.mean(losses[-2000:]):.5f}", flush=True)
    return weights


def save(weights: Weights, path: Path) -> None:
    with path.open("wb") as file:
        np.savez(file, **{name: each.detach().half().numpy() for name, each in weights.items()})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("speech", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--clips", type=int, default=600)
    parser.add_argument("--steps", type=int, default=16000)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    examples = record(random, files_in(arguments.speech), arguments.clips)
    save(train(random, examples, arguments.steps), arguments.output)


if __name__ == "__main__":
    main()
