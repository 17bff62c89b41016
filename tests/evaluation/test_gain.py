import json

import numpy as np
import pytest

from adpcm_nn import prediction_gain
from support import CLIP, SPEECH


def test_gain_on_a_known_process():
    signal = np.convolve(np.random.default_rng(1).normal(0, 0.02, 200_000), 0.9 ** np.arange(200))
    assert prediction_gain(signal, predictor="previous") == pytest.approx(
        -10 * np.log10(2 * (1 - 0.9)), abs=0.1
    )
    best = -10 * np.log10(1 - 0.9**2)
    assert prediction_gain(signal, predictor="rls:taps=1,forgetting=1") == pytest.approx(
        best, abs=0.1
    )
    assert prediction_gain(signal, predictor="gru") < best + 0.1


def test_an_offset_does_not_count_as_gain():
    assert prediction_gain(SPEECH // 2 + 9000, predictor="previous") == pytest.approx(
        prediction_gain(SPEECH, predictor="previous"), abs=0.05
    )


def test_pretraining_helps_gradient_descent_and_seeds_are_averaged():
    name, excerpt = "repn:setup=paper,learning=gd,slope=1,neurons=2,inputs=3", SPEECH[4000:6000]
    each = [prediction_gain(excerpt, predictor=f"{name},seed={seed}") for seed in (1, 2)]
    assert each[0] != each[1] and prediction_gain(
        excerpt, predictor=name, seeds=2
    ) == pytest.approx(np.mean(each))
    assert prediction_gain(excerpt, predictor=name, pretrain=True) > each[0] + 0.3


def test_the_verb_gives_the_baseline_and_lists_bad_files(run):
    outcome = run("gain", CLIP, "missing.wav", "-p", "rls", "--json")
    gains = {row["predictor"]: row["gain_db"] for row in json.loads(outcome.out)["results"]}
    assert gains == {name: prediction_gain(SPEECH, predictor=name) for name in ("previous", "rls")}
    assert outcome.messages == ["skipped missing.wav: No such file or directory"]
