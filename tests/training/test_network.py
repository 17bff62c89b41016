import numpy as np
import pytest

from adpcm_nn.evaluation.gain import OpenLoop
from adpcm_nn.predictors.gru.model import shipped_model
from adpcm_nn.predictors.gru.predictor import Gru
from support import SPEECH, package


@pytest.fixture
def torch():
    package("torch")
    import torch

    return torch


def test_the_trainers_network_is_the_codecs(torch):
    from adpcm_nn.training import network

    loop, rows = OpenLoop(Gru(), 8000), []
    for sample in SPEECH[4000:4300]:
        loop.run([sample])
        state, features = loop.state[0]["own"], loop.state[0]["own"]["features"]
        outputs = [state["prediction"] - features["prediction"], state["scale"]] / features[
            "envelope"
        ]
        rows.append((features["inputs"].copy(), features["candidates"].copy(), outputs))
    inputs, candidates, outputs = (
        torch.tensor(np.array(column, np.float32)) for column in zip(*rows, strict=True)
    )
    weights = {name: torch.tensor(array) for name, array in shipped_model().unpack()[1].items()}
    with torch.no_grad():
        correction, octave = network.outputs(
            weights, inputs[None], candidates[None], torch.zeros(1, len(weights["recurrent"]))
        )
    assert torch.stack([correction[0], 2 ** octave[0]], 1).numpy() == pytest.approx(
        outputs.numpy(), abs=0.02, rel=0.01
    )


def test_the_recurrences_gradients_match_autograd(torch):
    from adpcm_nn.training.network import Recurrence

    def squash(x):
        x = x.clamp(-3, 3)
        return x * (27 + x**2) / (27 + 9 * x**2)

    def plain(driven, matrix, hidden):
        states = []
        for drive in driven.unbind(1):
            (d_reset, d_keep, d_new), (reset, keep, memory) = (
                drive.chunk(3, 1),
                (hidden @ matrix).chunk(3, 1),
            )
            proposal = squash(d_new + (0.5 + 0.5 * squash(d_reset + reset)) * memory)
            states.append(
                hidden := proposal + (0.5 + 0.5 * squash(d_keep + keep)) * (hidden - proposal)
            )
        return torch.stack(states, 1)

    torch.manual_seed(1)
    driven, matrix = (
        torch.randn(3, 9, 24, requires_grad=True),
        torch.randn(8, 24, requires_grad=True),
    )
    first, emphasis = torch.rand(3, 8), torch.randn(3, 9, 8)
    expected, ours = (
        torch.autograd.grad((run(1 * driven, matrix, first) * emphasis).sum(), (driven, matrix))
        for run in (plain, Recurrence.apply)
    )
    assert all(torch.allclose(a, b, atol=1e-3) for a, b in zip(ours, expected, strict=True))
