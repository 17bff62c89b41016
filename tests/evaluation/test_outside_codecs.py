"""Other people's codecs in a comparison, and the decoded audio out of it."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn import g711
from support import CLIP, SPEECH, read

QUICK = {"measures": (), "threads": 1}


def mu_law(pcm, samplerate):
    return g711.decode(data := g711.encode(pcm)), len(data)


def test_a_function_scores_as_the_same_codec_does_built_in():
    lock = threading.Lock()  # It cannot be pickled, like a model on a GPU.

    def late_floats(pcm, samplerate):
        with lock:
            return np.pad(mu_law(pcm, samplerate)[0], (333, 0))[None] / 32768, bytes(len(pcm)), 7

    codecs = {"mine": mu_law, "late": late_floats, "theirs": "g711"}
    rows = adpcm_nn.compare(CLIP, codecs=codecs, measures=(), threads=2).results
    assert [row["codec"] for row in rows] == ["mine", "late", "theirs@64kbps"]
    assert len({(row["snr_db"], row["kbps"]) for row in rows}) == 1
    assert [row["delay_ms"] for row in rows] == [None, 7, 0.125]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda pcm, rate: pcm, "must return"),
        (lambda pcm, rate: (pcm, -1), "numbers from 0 up"),
        (lambda pcm, rate: (np.repeat(pcm, 2), 1), "gave 8.94 s of audio for its 4.47 s"),
        (lambda pcm, rate: (pcm * 1.0, 1), "mine: float samples"),
    ],
)
def test_a_function_that_gives_something_else_is_told(function, words):
    with pytest.raises(adpcm_nn.CodecError, match=words):
        adpcm_nn.compare(CLIP, codecs={"mine": function}, **QUICK)


def test_outside_codecs_are_not_passed_off_as_having_been_through_loss():
    found = adpcm_nn.compare(CLIP, codecs=[mu_law, "g726@4bit"], loss=3, **QUICK)
    assert [row["codec"] for row in found.results] == ["g726@4bit"]
    assert found.notes[0].startswith("mu_law is left out")


def test_exported_audio_comes_back_as_a_folder_with_the_same_scores(run):
    for name, pcm in {
        "one/a.wav": SPEECH,
        "two/a.flac": SPEECH[::-1],
        "b.wav": SPEECH // 2,
    }.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"in/{name}", pcm, 8000)
    quick = ("compare", "in", "-c", "g726@2bit", "--measures", "", "--threads", 1)
    assert run(*quick, "--export", "out").status == 0
    assert np.array_equal(read("out/original/two/a.wav"), SPEECH[::-1])
    assert run(*quick, "--export", "out").failed_with("not empty")
    again = ("compare", "out/original", "-c", "g711", "--export", "out", "-f")
    assert run(*again).failed_with("never overwritten")

    folders = ("--decoded", "mine@16kbps=out/g726@2bit", "--decoded", "out/original")
    assert run(*quick, *folders).failed_with("the name original is taken", 2)
    ours, stated = json.loads(run(*quick, *folders[:2], "--json").out)["results"]
    assert (stated["snr_db"], stated["kbps"], stated["files"]) == (ours["snr_db"], 16, 3)

    shutil.rmtree("out/g726@2bit/two")
    found = json.loads(run(*quick, "--decoded", "mine=out/g726@2bit", "--json").out)
    assert [(row["files"], row["kbps"] is None) for row in found["results"]] == [
        (2, False),
        (2, True),
    ]
    assert [row["name"] for row in found["skipped"]] == ["two/a.flac"]
