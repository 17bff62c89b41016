"""Plug-ins and their checker. Each plug-in runs in a process of its own, as a user's would."""

import json
import os
import subprocess

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.evaluation.measures import segsnr_db, snr_db
from support import CLIP, COMMAND, PREDICTORS, ROOT, SPEECH, encode_and_reconstruct, read

EXAMPLE = ROOT / "examples" / "sign_lms.py"


def command(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)


def test_the_docs_show_the_example_as_it_is():
    assert EXAMPLE.read_text().split("\n\n", 1)[1] in (ROOT / "docs" / "plugins.md").read_text()


def test_the_example_works_in_every_file_verb(tmp_path):
    plugin, coded, back = ("--plugin", EXAMPLE), tmp_path / "a.adnn", tmp_path / "a.wav"
    assert command("encode", CLIP, coded, "-p", "sign-lms:taps=8", *plugin).returncode == 0
    assert "unknown predictor 'sign-lms'" in command("decode", coded).stderr
    assert command("decode", coded, *plugin).returncode == 0 and snr_db(SPEECH, read(back)) > 15
    gains = json.loads(command("gain", CLIP, "-p", "sign-lms", "--json", *plugin).stdout)["results"]
    assert gains[1]["gain_db"] > gains[0]["gain_db"]
    rows = json.loads(
        command(
            "compare", CLIP, "-c", "sign-lms:taps=8@4bit", "-c", "g711", "--json", *plugin
        ).stdout
    )["results"]
    assert rows[0]["snr_db"] == snr_db(SPEECH, read(back))
    assert command("predictors", "sign-lms", "--check", *plugin).returncode == 0


def test_an_installed_plugin_needs_no_option(tmp_path):
    (record := tmp_path / "sign_lms-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: sign-lms\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[adpcm_nn.predictors]\nbroken = not_there\nsign-lms = sign_lms:SignLms\n"
    )
    installed = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(EXAMPLE.parent)])}
    assert (
        command(
            "encode", CLIP, tmp_path / "a.adnn", "-p", "sign-lms:taps=8", env=installed
        ).returncode
        == 0
    )
    done = command("decode", tmp_path / "a.adnn", env=installed)
    assert done.returncode == 0 and "plug-in broken did not load" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("np.sign(", "np.tanh(", "FAIL portability"),
        (
            '"weights": np.zeros(',
            '"weights": 0.01 * np.random.default_rng().random(',
            "FAIL lockstep",
        ),
        (
            "np.sign(dequantized * state.history[tap])",
            "dequantized * state.history[tap]",
            "FAIL prediction",
        ),
        ("float((state", "float(state.history[0] / state.history[0] * (state", "FAIL stability"),
        ("state.history[tap] = ", "state.history[tap + 1] = ", "FAIL bounds"),
        ("state.weights[tap] +=", "state.wieghts[tap] +=", "does not compile"),
        ("import numpy as np", "import numpy as np; 1 / 0", "line 6: ZeroDivisionError"),
    ],
)
def test_a_faulty_plugin_is_told_what_is_wrong(tmp_path, old, new, words):
    (faulty := tmp_path / "faulty.py").write_text(EXAMPLE.read_text().replace(old, new))
    done = command("predictors", "sign-lms", "--check", "--plugin", faulty)
    assert done.returncode and words in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("name", PREDICTORS)
def test_the_built_in_predictors_pass_the_checker(name):
    assert [
        str(finding)
        for finding in adpcm_nn.check_predictor(name, speech=SPEECH[:24000])
        if not finding.passed
    ] == []


@pytest.mark.parametrize("name", PREDICTORS)
def test_an_hour_of_speech_with_no_key_frame_does_no_harm(name):
    hour = np.tile(SPEECH, 3600 * 8000 // len(SPEECH))
    decoded = encode_and_reconstruct(hour, predictor=name, bits=4, effort=0, key_interval=0)[1]
    first, last = (
        segsnr_db(SPEECH, part, 8000) for part in (decoded[: len(SPEECH)], decoded[-len(SPEECH) :])
    )
    assert last > first - 1
