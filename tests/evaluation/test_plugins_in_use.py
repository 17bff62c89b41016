"""Plug-ins as researchers use them: edited, retrained, and sent to other processes."""

import json
import subprocess
import sys

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.class_pickling import heritage
from adpcm_nn.predictors.base import DEFINED
from support import CLIP, COMMAND, ROOT, SPEECH, encode_and_reconstruct, package

PLUGIN = """
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from adpcm_nn import Predictor, kernel

@kernel
def shift(history, newest):
    history[1:] = history[:-1]
    history[0] = newest

@dataclass(frozen=True, kw_only=True)
class Echo(Predictor):
    name = "echo"
    share: float = 0.9

    def constants(self, samplerate):
        file = Path(__file__).with_name("weight.txt")
        return {"weight": self.share * (float(file.read_text()) if file.exists() else 1.0)}

    def state(self, samplerate):
        return {"history": np.zeros(3)}

    def predict(self, state):
        return self.weight * state.history[0]

    def update(self, state, reconstructed, dequantized, step):
        shift(state.history, reconstructed)
"""


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "echo.py").write_text(PLUGIN)
    yield path
    for known in (DEFINED, heritage().classes):
        known.pop("echo", None)


def test_an_edited_file_and_new_weights_take_effect_in_the_same_process(plugin):
    adpcm_nn.load_plugin(plugin)
    first = adpcm_nn.prediction_gain(SPEECH, predictor="echo")
    data = adpcm_nn.encode(SPEECH, 8000, predictor="echo")
    plugin.with_name("weight.txt").write_text("0")
    assert first > 3 and adpcm_nn.prediction_gain(SPEECH, predictor="echo") == 0
    assert adpcm_nn.encode(SPEECH, 8000, predictor="echo") != data
    plugin.write_text(PLUGIN.replace("* state.history[0]", "+ state.history[0]"))
    adpcm_nn.load_plugin(plugin)
    assert adpcm_nn.prediction_gain(SPEECH, predictor="echo") == pytest.approx(
        adpcm_nn.prediction_gain(SPEECH, predictor="previous")
    )


def test_keyword_only_options_are_in_the_stream(plugin):
    echo = adpcm_nn.load_plugin(plugin)["echo"](share=0.5)
    data, reconstructed = encode_and_reconstruct(SPEECH, predictor=echo)
    assert str(echo) == "echo:share=0.5" and np.array_equal(adpcm_nn.decode(data)[0], reconstructed)


def test_a_field_that_no_stream_could_record_is_refused(plugin):
    plugin.write_text(PLUGIN.replace("share: float", "lags: tuple = (1, 2)\n    share: float"))
    echo = adpcm_nn.load_plugin(plugin)["echo"]
    with pytest.raises(adpcm_nn.OptionError, match="cannot record lags"):
        adpcm_nn.encode(SPEECH, 8000, predictor=echo(lags=(3,)))


def test_a_slice_copy_passes_the_checker(plugin):
    adpcm_nn.load_plugin(plugin)
    assert [each for each in adpcm_nn.check_predictor("echo", seconds=1) if not each.passed] == []


SCRIPT = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
import adpcm_nn

if __name__ == "__main__":
    DEFINITION
    pcm = adpcm_nn.files.audio_reader.read_audio(sys.argv[1])[0]
    codecs = [Echo(share=0.5), "echo@4bit", {"half": lambda pcm, rate: (pcm // 2, 99)}]
    compare = partial(adpcm_nn.compare, sys.argv[1], codecs=codecs, bit_counts=[4], measures=())
    scores = lambda found: [(row["codec"], row["snr_db"], row["gain_db"]) for row in found.results]
    with EXECUTOR as executor:
        FIRST
        there = scores(compare(executor=executor))
    assert there == scores(compare(processes=1)) and len(there) == 3, there
"""
POOL = 'ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))'
BY_NAME = """by_name = partial(adpcm_nn.encode, pcm, 8000, predictor="echo")
        assert executor.submit(by_name).result() == by_name()"""
DASK = "client.get_executor()"


@pytest.mark.parametrize(
    ("place", "executor"), [("in the script", POOL), ("in a file", DASK)], ids=["pool", "Dask"]
)
def test_plugins_reach_any_executor(plugin, place, executor):
    definition = PLUGIN.replace("\n", "\n    ")
    if place == "in a file":
        definition = f"Echo = adpcm_nn.load_plugin({str(plugin)!r})['echo']"
    if executor is DASK:
        package("distributed")
        # The cluster is running before the plug-in exists, as one on other machines would be.
        start = (
            "Client(n_workers=1, threads_per_worker=2, host='127.0.0.1', dashboard_address=None)"
        )
        definition = f"from distributed import Client\n    client = {start}\n    {definition}"
    source = SCRIPT.replace("DEFINITION", definition).replace("EXECUTOR", executor)
    source = source.replace("FIRST", BY_NAME if executor is POOL else "")
    (script := plugin.with_name("script.py")).write_text(
        "import adpcm_nn.files.audio_reader" + source
    )
    done = subprocess.run(
        [sys.executable, script, CLIP], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr


def test_the_lstm_example_trains_passes_the_checker_and_is_compared(tmp_path):
    package("torch")

    def output(*words):
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    output(sys.executable, ROOT / "examples/train_lstm.py", ROOT / "samples", "mine.npz", 150)
    plugin = ("--plugin", ROOT / "examples/lstm.py", "--model", "mine.npz")
    output(*COMMAND, "predictors", "lstm", "--check", *plugin)
    found = output(
        *COMMAND, "compare", CLIP, "-c", "lstm@4bit", "-c", "gru@16kbps", "--json", *plugin
    )
    lstm, gru = json.loads(found)["results"]
    assert (lstm["codec"], gru["codec"]) == ("lstm[mine]@4bit", "gru@16kbps")
    assert lstm["gain_db"] > adpcm_nn.prediction_gain(SPEECH, predictor="previous") + 1
