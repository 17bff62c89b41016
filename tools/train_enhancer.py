"""Train the enhancer on a folder of speech, on one core.

    python tools/train_enhancer.py SPEECH_FOLDER weights.npz [--start-from shipped]

It codes clips with the real encoder and each predictor, then learns from them. The same command
resumes from the checkpoint beside the output.
"""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from adpcm_nn.playback import enhancer
from adpcm_nn.playback.enhancer.frame import hop_length
from adpcm_nn.training.loop import Schedule
from adpcm_nn.training.recordings import Recording, SpeechSplit
from enhancer_training import frames
from enhancer_training.critic import Critic
from enhancer_training.examples import PREDICTORS, Examples, record
from enhancer_training.loss import loss
from enhancer_training.network import Network
from playback_training import PlaybackLearner, parser_for, train

# A batch takes this many hops of each example, from a multiple of every packet's length.
PIECE_HOPS, PIECE_SPACING = 40, 12


class EnhancerLearner(PlaybackLearner):
    shipped = enhancer.WEIGHTS
    schedule = Schedule(24, 250, 5e-3, 1, 20, cooling_share=0.7, largest_gradient=0.5)
    clips, batch = 3000, 4

    def __init__(self, speech: SpeechSplit, arguments: argparse.Namespace) -> None:
        super().__init__(speech, arguments)
        self._network, self._critic = Network(), Critic()
        self.weights = self._network.weights()

    def record(self, random: Generator, recordings: Sequence[Recording], clips: int) -> Any:
        return record(random, recordings, clips, self.arguments.predictors)

    def _loss(self, random: Generator, length: int, examples: Examples) -> Tensor:
        clips, block_hops, rate_octaves = map(torch.from_numpy, examples)
        hop = hop_length(length)
        pieces = clips.unfold(-1, PIECE_HOPS * hop, PIECE_SPACING * hop).transpose(1, 2)
        rows = torch.from_numpy(random.integers(pieces.shape[0], size=self.arguments.batch))
        places = torch.from_numpy(random.integers(pieces.shape[1], size=self.arguments.batch))
        tracks = pieces[rows, places].float()
        described = frames.describe(tracks[:, 1:], length, block_hops[rows], rate_octaves[rows])
        gains = self._network(described.inputs, described.cues)
        enhanced = tracks[:, 1] + frames.correction(described, gains)
        error = loss(tracks[:, 0], tracks[:, 1], enhanced, length)
        if not (self.arguments.critic and enhanced.requires_grad):
            return error
        # In each clip, the critic pulls that share as hard as the loss does.
        (own,) = torch.autograd.grad(error, enhanced, retain_graph=True)
        pull = normalize(self._critic.pull(tracks[:, 0], enhanced, length), eps=1e-20)
        pull = self.arguments.critic * own.norm(dim=1, keepdim=True) * pull
        return error + (pull * (enhanced - enhanced.detach())).sum()

    def loss(self, random: Generator, examples: dict[int, Examples]) -> Tensor:
        """Each length of window has a batch of its own."""
        return torch.stack([self._loss(random, *each) for each in examples.items()]).mean()

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        return self._network.arrays()

    def take(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._network.take(arrays)


def shares(text: str) -> dict[str, float]:
    """From `gru=3,prnn=1`."""
    given = {name: float(share) for name, share in (each.split("=") for each in text.split(","))}
    return {name: share / sum(given.values()) for name, share in given.items()}


def main(words: list[str] | None = None) -> None:
    parser = parser_for(EnhancerLearner, __doc__)
    usual = ",".join(f"{name}={share}" for name, share in PREDICTORS.items())
    parser.add_argument(
        "--predictors", type=shares, default=usual, help=f"their shares of the clips ({usual})"
    )
    parser.add_argument("--critic", type=float, default=0, help="the discriminator's weight (0)")
    train(EnhancerLearner, parser.parse_args(words))


if __name__ == "__main__":
    main()
