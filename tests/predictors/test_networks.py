from functools import partial

import numpy as np
import pytest

from adpcm_nn import OptionError
from adpcm_nn.evaluation.gain import OpenLoop
from adpcm_nn.plugins import parse_predictor
from predictors import paper_models as models
from support import SPEECH

SIGNAL = SPEECH[4000:4400]
SETTINGS = (
    "setup=paper,linear=none,neurons=2,inputs=3,slope=2.75,rate=0.5,uncertainty=10,forgetting=0.995"
)
NETWORKS = {
    "prnn:modules=3": partial(models.Pipelined, modules=3),
    "prnn:modules=3,ordering=original": partial(models.Pipelined, modules=3, original=True),
    "elman:feedback=full": partial(models.Pipelined, modules=1),
    "elman:feedback=state": partial(models.Layered, kind="elman"),
    "elman:feedback=narx": partial(models.Layered, kind="narx"),
    "repn:seed=1": partial(models.Layered, kind="repn"),
}


@pytest.mark.parametrize("learning", ["gd", "erls", "dekf"])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_kernel_agrees_with_the_papers_equations(name, learning):
    decay = ",module_decay=0.8" if name.startswith("prnn") and learning == "gd" else ""
    if learning == "dekf":  # The second paper defines it for one output.
        name, network = (
            name.replace("modules=3", "modules=1"),
            partial(NETWORKS[name], **({"modules": 1} if "prnn" in name else {})),
        )
    else:
        network = NETWORKS[name]
    loop = OpenLoop(parse_predictor(f"{name},{SETTINGS},learning={learning}{decay}"), 8000)
    weights = loop.state["network"]["weights"].reshape(-1, 3 + 1 + 2)
    if learning == "gd":
        learn = models.gradient_descent(0.5, 0.8)
    else:
        learn = models.kalman(
            10.0 * (weights != 0), 0.995, len(weights) if learning == "dekf" else 1
        )
    expected = models.predict(network(weights, 3, 2.75), learn, SIGNAL / 65536 + 0.5)
    assert loop.run(SIGNAL)[1:] / 65536 + 0.5 == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_match_finite_differences(name):
    predictor = parse_predictor(f"{name},{SETTINGS},learning=gd")
    wiring, loop = predictor.wiring(), OpenLoop(predictor, 8000)
    start = 4 * loop.state["network"]["weights"][0]

    def outputs_and_gradients(weights):
        loop.restart()
        loop.state["epochwise"], loop.state["network"]["weights"] = True, weights
        loop.run(SIGNAL[:30])
        network = loop.state["network"][0]
        slots = network["time"] * len(wiring.units) % len(network["activations"]) + np.array(
            wiring.outputs
        )
        return network["activations"][slots], network["gradients"][slots]

    nudges = 1e-5 * np.eye(len(start))
    numeric = [
        (outputs_and_gradients(start + n)[0] - outputs_and_gradients(start - n)[0]) / 2e-5
        for n in nudges
    ]
    analytic = outputs_and_gradients(start)[1]
    assert np.abs(analytic).max() > 0.1
    assert analytic == pytest.approx(np.transpose(numeric), abs=1e-5)


@pytest.mark.parametrize("delay", [0, 1])
def test_the_linear_stage_filters_the_networks_predictions(delay):
    name = f"prnn:setup=paper,modules=3,inputs=3,taps=3,linear_rate=0.2,linear_delay={delay}"
    alone, cascade = (
        OpenLoop(parse_predictor(f"{name},linear={stage}"), 8000).run(SIGNAL) / 65536 + 0.5
        for stage in ("none", "lms")
    )
    weights, history, expected = np.zeros(3), np.zeros(3), []
    for sample, nonlinear in zip(SIGNAL[1:] / 65536 + 0.5, np.roll(alone, delay)[1:], strict=True):
        history = np.array([nonlinear, *history[:-1]])
        expected.append(weights @ history)
        weights += 0.2 * (sample - expected[-1]) * history
    assert cascade[1:] == pytest.approx(expected, abs=1e-9)


def test_a_network_too_large_to_run_is_refused_with_the_limit():
    with pytest.raises(OptionError, match="limit is 256"):
        parse_predictor("elman:neurons=15,inputs=64")
    with pytest.raises(OptionError, match="limit is 150000"):
        parse_predictor("prnn:modules=32,neurons=8")
