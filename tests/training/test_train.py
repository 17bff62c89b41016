"""The `train` verb."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.predictors.gru.model import Model, shipped_model
from adpcm_nn.training.recordings import Recording, speaker_of, split
from support import SPEECH, package

QUICK = ("--rounds", 2, "--batches", 3)


@pytest.fixture
def train(run):
    package("torch")
    import torch

    threads = torch.get_num_threads()
    soundfile.write("voice.wav", np.tile(SPEECH, 2), 8000)
    yield lambda *words: run("train", "voice.wav", *words)
    torch.set_num_threads(threads)


def interrupt_after(rounds, monkeypatch):
    from adpcm_nn.cli import train

    def print_row(label, *figures):
        if label.startswith(f"{rounds}/"):
            monkeypatch.setattr(train, "_print_row", original)
            raise KeyboardInterrupt

    original = train._print_row
    monkeypatch.setattr(train, "_print_row", print_row)


def test_it_learns_and_resumes_to_the_same_weights(train, monkeypatch):
    options = ("--from-scratch", "--rounds", 3, "--batches", 40)
    whole = train("whole.model", *options)
    rows = re.findall(r"^ *(\S+) +([\d.]+) +[\d.]+ +\S+ +(\S+) dB", whole.out, re.MULTILINE)
    assert [row[0] for row in rows] == ["shipped", "1/3", "2/3", "3/3"]
    assert float(rows[3][2]) > float(rows[1][2]) + 0.2 and 10 < float(rows[3][1]) < 15
    for rounds, name in ((1, "cut.model"), (3, "finished.model")):
        interrupt_after(rounds, monkeypatch)
        assert train(name, *options).status == 130
        if rounds == 3:
            Path(name).unlink()
        resumed = train(name, *options)
        assert f"going on after round {rounds}" in resumed.messages and resumed.status == 0
        assert Path(name).read_bytes() == Path("whole.model").read_bytes()
    assert not list(Path().glob("*.checkpoint"))
    data = adpcm_nn.encode(SPEECH, 8000, model="whole.model")
    assert len(adpcm_nn.decode(data, model="whole.model")[0]) == len(SPEECH)


def test_fine_tuning_that_only_harms_keeps_the_starting_weights(train):
    outcome = train("my.model", "--rounds", 1, "--batches", 30, "--rate", 1)
    assert "no round did better" in outcome.messages[-1]
    assert Model.read("my.model") == shipped_model()


def test_a_checkpoint_serves_only_its_own_training(train, monkeypatch):
    interrupt_after(1, monkeypatch)
    train("m.v1", *QUICK)
    assert not any("going on" in line for line in train("m.v2", *QUICK).messages)
    assert train("m.v1", *QUICK, "--design", "emphasis=0.2").failed_with("start, design")
    Path("m.v1").write_text("something else")
    assert train("m.v1", *QUICK).failed_with("use -f")
    assert (
        train("m.v1", *QUICK, "--start-from", "m.v2", "--design", "emphasis=0.2", "-f").status == 0
    )
    assert Model.read("m.v1").unpack()[0]["emphasis"] == 0.2


@pytest.mark.parametrize(
    ("words", "message", "status"),
    [
        (("old.model",), "exists; use -f", 1),
        (("old.model", "-f", "--start-from", "old.model"), "never overwritten", 1),
        (("other.wav", "-f"), "the model to write", 2),
        (("my.model", "--design", '{"hiden": 48}'), "no 'hiden'; it has: front, hidden", 2),
        (("my.model", "--design", "hidden=50"), "in steps of 8", 2),
        (("my.model", "--design", "hidden=128", "--start-from", "shipped"), "cannot change", 2),
        (("my.model", "--rounds", 0), "rounds must be", 2),
    ],
)
def test_mistakes_are_refused_before_any_work(train, words, message, status):
    Path("old.model").write_bytes(shipped_model().data)
    assert train(*words).failed_with(message, status)
    assert {path.name for path in Path().iterdir()} == {"old.model", "voice.wav"}


def test_without_torch_it_says_what_to_install(run, monkeypatch):
    monkeypatch.setattr("adpcm_nn.cli.train.find_spec", lambda name: None)
    assert run("train", "voice.wav", "my.model").failed_with("adpcm-nn[train]")


@pytest.mark.parametrize(
    "form", ["p{}_00{}.wav", "{}-12-000{}.flac", "speaker{}/take/{}.wav", "vctk_p{}_{}.flac"]
)
def test_whole_speakers_are_held_aside(form):
    names = [form.format(speaker, take) for speaker in range(20) for take in range(5)]
    training, held, _ = split([Recording(name, SPEECH, 8000) for name in names], None)
    speakers = [{names.index(each.name) // 5 for each in part} for part in (training, held)]
    assert not speakers[0] & speakers[1] and 2 <= len(speakers[1]) <= 3


def test_of_one_voice_recordings_are_held_aside():
    names = [f"ru_{take:04}.wav" for take in range(30)]
    found = split([Recording(name, SPEECH, 8000) for name in names], None)
    assert set(map(speaker_of, names)) == {"ru"} and "too few speakers" in found.description
    assert 3 <= len(found.held_aside) == 30 - len(found.training) <= 4


@pytest.mark.parametrize("verb", ["train", "gain"])
def test_options_for_headerless_input_are_taken_but_not_listed(run, verb):
    assert "--input-rate" not in run(verb, "--help").out
    assert (
        "unrecognized" not in run(verb, "missing.raw", "my.model", "--input-rate", 8000).messages[0]
    )
