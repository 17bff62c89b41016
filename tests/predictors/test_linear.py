"""`lms` and `rls` against the textbook recursions."""

import numpy as np
import pytest

from adpcm_nn.evaluation.gain import OpenLoop
from adpcm_nn.plugins import parse_predictor
from support import SPEECH

SIGNAL = SPEECH[4000:5000]


def textbook(gain_for, bias):
    weights, history, predictions = np.zeros(4 + bias), np.zeros(4 + bias), []
    for sample in SIGNAL / 65536 + 0.5:
        predictions.append(weights @ history)
        weights = weights + gain_for(history) * (sample - predictions[-1])
        history = np.array([sample, *history[:3], *[1.0] * bias])
    return (np.array(predictions) - 0.5) * 65536


def assert_agrees(name, expected):
    assert OpenLoop(parse_predictor(name), 8000).run(SIGNAL)[1:] == pytest.approx(
        expected[1:], abs=1e-3
    )


@pytest.mark.parametrize("bias", [False, True])
def test_plain_and_normalised_lms(bias):
    name = f"lms:setup=paper,taps=4,rate=0.2,bias={bias}"
    assert_agrees(f"{name},normalised=false", textbook(lambda u: 0.2 * u, bias))
    assert_agrees(name, textbook(lambda u: 0.2 * u / (u @ u + 1e-9), bias))


@pytest.mark.parametrize("bias", [False, True])
def test_rls(bias):
    inverse = 100 * np.eye(4 + bias)

    def gain_for(u):
        gain = inverse @ u / (1 + u @ inverse @ u)
        updated = (inverse - np.outer(gain, u @ inverse)) / 0.98
        inverse[:] = (updated + updated.T) / 2
        return gain

    assert_agrees(f"rls:setup=paper,taps=4,forgetting=0.98,bias={bias}", textbook(gain_for, bias))
