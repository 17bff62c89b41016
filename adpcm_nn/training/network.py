"""The network in torch, for its gradients. The recurrence runs on the codec's own kernels."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adpcm_nn.codecs.adpcm.rules.residual_model import DEGREES_OF_FREEDOM
from adpcm_nn.kernels.arithmetic import within
from adpcm_nn.kernels.compiler import compiled, kernel
from adpcm_nn.kernels.lanes import load, piece, store, window, zeros
from adpcm_nn.kernels.records import make_records
from adpcm_nn.predictors.gru.model import weight_shapes
from adpcm_nn.predictors.gru.network import LARGEST, gates
from adpcm_nn.predictors.gru.predictor import SCALE_OCTAVES

Weights = dict[str, Tensor]


@kernel
def accumulate(sums: Any, matrix: Any, inputs: Any) -> Any:
    """`sums` + `inputs` @ `matrix`."""
    for row in range(len(matrix)):
        sums += load(matrix, row) * inputs[row]
    return sums


@kernel
def _squash_slope(lanes: Any) -> Any:
    lanes = within(lanes, -3.0, 3.0)
    root = (9.0 - lanes * lanes) / (9.0 + 3.0 * lanes * lanes)
    return root * root


@compiled
def _run_forward(records: Any, driven: Any, recurrent: Any, hidden: Any) -> None:
    """Fill `hidden[:, 1:]` from `hidden[:, 0]`, keeping the `recurrent` sums."""
    matrix = records[0].matrix
    transposed = records[0].transposed
    for row in range(len(driven)):
        for time in range(driven.shape[1]):
            before = window(hidden[row, time], 0, transposed)
            sums = accumulate(zeros(matrix), matrix, hidden[row, time])
            store(recurrent[row, time], 0, sums)
            _, keep, proposal = gates(window(driven[row, time], 0, matrix), sums, before)
            store(hidden[row, time + 1], 0, proposal + keep * (before - proposal))


@compiled
def _run_backward(records: Any, driven: Any, recurrent: Any, hidden: Any, gradient: Any) -> None:
    """Replace the `driven` and `recurrent` sums with the loss's gradients with respect to them."""
    matrix = records[0].matrix
    transposed = records[0].transposed
    size = len(matrix)
    for row in range(len(driven)):
        carried = zeros(transposed)
        for time in range(driven.shape[1] - 1, -1, -1):
            carried += window(gradient[row, time], 0, carried)
            before = window(hidden[row, time], 0, carried)
            drive = window(driven[row, time], 0, matrix)
            sums = window(recurrent[row, time], 0, matrix)
            reset, keep, proposal = gates(drive, sums, before)
            memory = piece(sums, 2, before)
            both = drive + sums
            to_proposal = (
                carried * (1.0 - keep) * _squash_slope(piece(drive, 2, before) + reset * memory)
            )
            to_reset = 0.5 * to_proposal * memory * _squash_slope(piece(both, 0, before))
            to_keep = 0.5 * carried * (before - proposal) * _squash_slope(piece(both, 1, before))
            for sink in (driven[row, time], recurrent[row, time]):
                store(sink, 0, to_reset)
                store(sink, size, to_keep)
            store(driven[row, time], 2 * size, to_proposal)
            store(recurrent[row, time], 2 * size, to_proposal * reset)
            carried = accumulate(carried * keep, transposed, recurrent[row, time])


class Recurrence(torch.autograd.Function):
    """The hidden states for `driven` sums of shape (sequences, time, 3 * hidden)."""

    @staticmethod
    def forward(context: Any, driven: Tensor, matrix: Tensor, first: Tensor) -> Tensor:
        records = make_records({"matrix": matrix.numpy(), "transposed": matrix.numpy().T})
        hidden = np.empty((len(first), driven.shape[1] + 1, first.shape[1]), np.float32)
        hidden[:, 0] = first.numpy()
        context.arrays = records, driven.numpy(), np.empty_like(driven.numpy()), hidden
        _run_forward(*context.arrays)
        return torch.from_numpy(hidden[:, 1:].copy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        arrays = (*context.arrays, gradient.contiguous().numpy())
        _run_backward(*arrays)
        driven, recurrent, hidden = map(torch.from_numpy, context.arrays[1:])
        return driven, hidden[:, :-1].flatten(0, 1).T @ recurrent.flatten(0, 1), None


def first_weights(design: dict[str, float]) -> Weights:
    """Random layers behind a silent read-out, so that coding starts from the slow filter alone."""
    weights = {name: torch.zeros(shape) for name, shape in weight_shapes(design).items()}
    for name in ("front", "drive", "recurrent"):
        weights[name].normal_(0, 0.6 / math.sqrt(len(weights[name])))
    weights["drive_bias"].view(3, -1)[1] = torch.linspace(-0.5, 1.5, int(design["hidden"]))
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def outputs(
    weights: Weights, inputs: Tensor, candidates: Tensor, first: Tensor
) -> tuple[Tensor, Tensor]:
    """What `gru.network.step` gives, for whole sequences."""
    front = torch.addmm(weights["front_bias"], inputs.flatten(0, 1), weights["front"])
    front = torch.nn.functional.hardtanh_(front, 0, LARGEST)
    driven = torch.addmm(weights["drive_bias"], front, weights["drive"])
    hidden = Recurrence.apply(driven.unflatten(0, inputs.shape[:2]), weights["recurrent"], first)
    read_out = torch.cat([weights["mix_bias"], weights["out_bias"]])
    for name, layer in (("front", front), ("hidden", hidden.flatten(0, 1))):
        matrix = torch.cat([weights[f"{name}_mix"], weights[f"{name}_out"].T], dim=1)
        read_out = torch.addmm(read_out, layer, matrix)
    mix, offset, octave = read_out.unflatten(0, inputs.shape[:2]).split(
        [candidates.shape[-1], 1, 1], -1
    )
    return (mix * candidates).sum(-1) + offset[..., 0], octave[..., 0]


def bits(residual: Tensor, octave: Tensor) -> Tensor:
    """The Student-t code length of each residual at a scale of 2**octave, less a constant."""
    relative = residual * torch.exp2(-octave.clamp(-SCALE_OCTAVES, SCALE_OCTAVES))
    surprise = torch.log2(1 + relative**2 / DEGREES_OF_FREEDOM)
    return octave.clamp(min=-SCALE_OCTAVES) + (DEGREES_OF_FREEDOM + 1) / 2 * surprise
