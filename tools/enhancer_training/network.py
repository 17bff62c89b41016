"""The network of `playback.enhancer.network`, in torch."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import hardtanh, linear, pad

from adpcm_nn.playback.enhancer.fourier import MOST_BINS
from adpcm_nn.playback.enhancer.network import (
    CONTEXT_BINS,
    CUES,
    HIDDEN,
    LARGEST,
    LAYERS,
    ONE,
    POOLED_BINS,
    WIDTH,
)


def _rectified(sums: Tensor) -> Tensor:
    return hardtanh(sums, 0.0, LARGEST)


class Network(nn.Module):
    """Its `weights` have the names and shapes of the weights file."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(*LAYERS["first"], bias=False)
        self.first_bias = nn.Parameter(torch.zeros(MOST_BINS, WIDTH))
        self.pool = nn.Linear(*LAYERS["pool"])
        self.gather = nn.Linear(*LAYERS["gather"])
        self.gru = nn.GRU(HIDDEN, HIDDEN, batch_first=True)
        self.context = nn.Linear(*LAYERS["context"])
        self.second = nn.Linear(*LAYERS["second"], bias=False)
        self.gains = nn.Linear(*LAYERS["gains"])
        for weight in self.gains.parameters():  # It starts by changing almost nothing.
            weight.data *= 0.05

    def weights(self) -> dict[str, Tensor]:
        renamed = {"gru.weight_ih_l0": "drive", "gru.bias_ih_l0": "drive_bias"}
        renamed |= {"gru.weight_hh_l0": "recurrent", "gru.bias_hh_l0": "recurrent_bias"}
        return {
            renamed.get(name, name.removesuffix(".weight").replace(".", "_")): weight
            for name, weight in self.named_parameters()
        }

    def forward(self, inputs: Tensor, cues: Tensor) -> Tensor:
        """The gains, by clip, frame, bin and view."""
        bins = inputs.shape[2]
        first = _rectified(self.first(inputs) + self.first_bias[:bins])
        pooled = _rectified(self.pool(first.unflatten(2, (-1, POOLED_BINS)).flatten(3)))
        summary = torch.cat([pad(cues, (0, CUES - cues.shape[-1])), pooled.flatten(2)], -1)
        gather = self.gather.weight[:, : summary.shape[-1]]
        hidden, _ = self.gru(_rectified(linear(summary, gather, self.gather.bias)))
        context = self.context(hidden).unflatten(2, (-1, 1, WIDTH))[:, :, : bins // CONTEXT_BINS]
        padded = pad(first, (0, 0, 1, 1))
        second = self.second(torch.cat([padded[:, :, :-2], first, padded[:, :, 2:]], -1))
        second = _rectified(second.unflatten(2, (-1, CONTEXT_BINS)) + context)
        return self.gains(second.flatten(2, 3))

    def arrays(self) -> dict[str, NDArray[np.int16]]:
        """The weights in fixed point, as their file holds them."""
        return {
            name: (weight.detach().clamp(-LARGEST, LARGEST) * ONE).round().short().numpy()
            for name, weight in self.weights().items()
        }

    def take(self, arrays: Mapping[str, NDArray[np.int16]]) -> None:
        for name, weight in self.weights().items():
            weight.data.copy_(torch.from_numpy(arrays[name]) / ONE)
