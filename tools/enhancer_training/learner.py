"""One step of training: a batch for each length of window, and a move against its gradient."""

from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor

from adpcm_nn.playback.enhancer.frame import hop_length
from adpcm_nn.training import optimiser
from enhancer_training import frames
from enhancer_training.examples import Examples
from enhancer_training.loss import loss
from enhancer_training.network import Network

LARGEST_GRADIENT = 0.5
# A batch takes this many hops of each example, from a multiple of every packet's length.
PIECE_HOPS, PIECE_SPACING = 40, 12


class Learner:
    """Trains `network`. `memory` is the optimiser's, and starts empty."""

    def __init__(
        self, network: Network, examples: dict[int, Examples], batch: int, memory: dict[str, Any]
    ) -> None:
        self._network = network
        self._examples = {
            length: [torch.from_numpy(array) for array in each] for length, each in examples.items()
        }
        self._batch = batch
        self._memory = memory

    def _loss(self, random: Generator, length: int) -> Tensor:
        clips, block_hops, rate_octaves = self._examples[length]
        hop = hop_length(length)
        pieces = clips.unfold(-1, PIECE_HOPS * hop, PIECE_SPACING * hop).transpose(1, 2)
        rows = torch.from_numpy(random.integers(pieces.shape[0], size=self._batch))
        places = torch.from_numpy(random.integers(pieces.shape[1], size=self._batch))
        tracks = pieces[rows, places].float()
        described = frames.describe(tracks[:, 1:], length, block_hops[rows], rate_octaves[rows])
        gains = self._network(described.inputs, described.cues)
        enhanced = tracks[:, 1] + frames.correction(described, gains)
        return loss(tracks[:, 0], tracks[:, 1], enhanced, length)

    def step(self, random: Generator, rate: float) -> float:
        """Learn from one more batch, and return its loss."""
        mean = torch.stack([self._loss(random, length) for length in self._examples]).mean()
        mean.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), LARGEST_GRADIENT)
        optimiser.descend(self._network.weights(), self._memory, rate)
        return float(mean.detach())
