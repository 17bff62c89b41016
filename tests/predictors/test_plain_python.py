"""Predictors with `compiled = False`."""

import collections
import signal
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

import adpcm_nn
from support import ROOT, SPEECH, encode_and_reconstruct, package

SHORT = SPEECH[8000:10400]


@dataclass(frozen=True)
class Leaky(adpcm_nn.Predictor):
    name = "leaky"
    quantizer = "learned"

    def constants(self, samplerate):
        return {"rates": {"weight": 0.01, "size": 0.1}}

    def state(self, samplerate):
        return {"past": np.zeros(2), "inner": {"weight": 0.5, "size": 0.0}}

    def start(self, state, level):
        state.inner.size = level

    def predict(self, state):
        return state.inner.weight * state.past[0] - 0.25 * state.past[1]

    def scale(self, state):
        return state.inner.size + 0.1

    def update(self, state, reconstructed, dequantized, step):
        agrees = 1.0 if dequantized * state.past[0] > 0 else -1.0
        state.inner.weight += self.rates.weight * (agrees - state.inner.weight / 4)
        state.inner.size += self.rates.size * (abs(dequantized) + step / 4 - state.inner.size)
        state.past[1] = state.past[0]
        state.past[0] = reconstructed


@dataclass(frozen=True)
class Plain(Leaky):
    name = "plain"
    compiled = False


@pytest.mark.parametrize(
    "options",
    [{}, {"bits": 3}, {"effort": 0}, {"effort": 2, "key_interval": 0.1}, {"lossless": True}],
)
def test_the_same_methods_give_the_same_codes_compiled_or_not(options):
    fast, slow = (adpcm_nn.trace(SHORT, 8000, predictor=p, **options) for p in (Leaky(), Plain()))
    assert np.array_equal(slow.code, fast.code) and np.ptp(slow.code) > 2
    assert np.array_equal(slow.prediction, fast.prediction)
    assert np.array_equal(adpcm_nn.decode(slow.data)[0], adpcm_nn.decode(fast.data)[0])


def test_so_do_packets_that_are_coded_again_to_fit_and_the_open_loop():
    def packets(predictor):
        encoder = adpcm_nn.PacketEncoder(8000, predictor=predictor, packet_bytes=30)
        decoder = adpcm_nn.PacketDecoder(8000, predictor=predictor, packet_bytes=30)
        return [decoder.decode(encoder.encode(block)) for block in SHORT.reshape(-1, 160)]

    assert np.array_equal(packets(Plain()), packets(Leaky()))
    fast, slow = (adpcm_nn.prediction_gain(SHORT, predictor=p) for p in (Leaky(), Plain()))
    assert slow == fast > 3


def test_its_state_may_hold_any_objects_such_as_a_network_that_learns():
    package("torch")
    import torch

    @dataclass(frozen=True)
    class Learner(adpcm_nn.Predictor):
        name = "learner"
        compiled = False

        def state(self, samplerate):
            weights = torch.tensor([0.0, 0.5], requires_grad=True)
            past = collections.deque([0.0, 0.0], maxlen=2)
            return {"weights": weights, "past": past, "descent": torch.optim.Adam([weights], 0.01)}

        def predict(self, state):
            return state.weights @ torch.tensor(list(state.past))

        def update(self, state, reconstructed, dequantized, step):
            state.descent.zero_grad()
            (self.predict(state) - reconstructed).abs().backward()
            state.descent.step()
            state.past.append(reconstructed)

    data, expected = encode_and_reconstruct(SHORT[:300], predictor=Learner())
    assert np.array_equal(adpcm_nn.decode(data, enhance=False)[0], expected)


def test_the_example_works_in_every_command(run):
    soundfile.write("in.wav", SHORT, 8000)
    plugin = "--plugin", ROOT / "examples/ridge.py"
    assert run("encode", "in.wav", "a.adnn", "-p", "ridge", "--verify", *plugin).status == 0
    assert run("decode", "a.adnn", "out.wav", *plugin).status == 0
    assert "ridge" in run("gain", "in.wav", "-p", "ridge", *plugin).out
    assert "ridge" in run("compare", "in.wav", "-c", "ridge", *plugin).out


def test_the_checker_sees_a_start_that_varies():
    @dataclass(frozen=True)
    class Random(Plain):
        name = "random"

        def state(self, samplerate):
            return super().state(samplerate) | {"past": 99 * np.random.default_rng().random(2)}

    findings = adpcm_nn.check_predictor(Random(), speech=SPEECH[:9000], seconds=0.01)
    assert "lockstep" in [finding.test for finding in findings if not finding.passed]


@pytest.mark.parametrize(
    ("predict", "error", "words"),
    [
        (lambda self, state: state.past[2], adpcm_nn.OptionError, r"line \d+\): IndexError"),
        (lambda self, state: state.past, adpcm_nn.OptionError, "predict must return one number"),
        (lambda self, state: signal.default_int_handler(2, None), KeyboardInterrupt, None),
    ],
)
def test_what_it_raises_ends_the_loop(predict, error, words):
    faulty = type("Faulty", (Plain,), {"name": "faulty", "predict": predict})
    with pytest.raises(error, match=words):
        adpcm_nn.encode(SHORT, 8000, predictor=faulty(), threads=1)
