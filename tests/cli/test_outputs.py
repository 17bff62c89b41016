"""An output is what its name says, and harms nothing."""

import errno
import os
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.files import conversion
from adpcm_nn.files.destination import destination, refuse_overwriting
from support import CLIP, SPEECH, file_bytes

PCM = SPEECH[:4000]
STREAM = adpcm_nn.encode(PCM, 8000, predictor="rls")
RLS = ("-p", "rls")


@pytest.fixture(autouse=True)
def wave(run):
    soundfile.write("in.wav", PCM, 8000)


def mode_of(name):
    return stat.S_IMODE(os.stat(name).st_mode)


@pytest.mark.parametrize(
    "words",
    [
        *(
            f"a.{extension}"
            for extension in ("gsm", "m4a", "raw", "sln", "vox", "g729", "flac", "pcap")
        ),
        "a.wav --format adnn",
        "a.adnn --format g726",
        "a.g726-32 --bits 3",
        "a.ul --bits 4",
    ],
)
def test_a_name_that_would_lie_is_refused(run, words):
    assert run("encode", "in.wav", *words.split()).failed_with("", 2)
    assert os.listdir() == ["in.wav"]


@pytest.mark.parametrize(("name", "samples", "rate"), [("a.svx", 99, 96000), ("a.flac", 0, 8000)])
def test_what_a_format_cannot_hold_is_refused(run, name, samples, rate):
    Path("a.adnn").write_bytes(adpcm_nn.encode(PCM[:samples], rate, predictor="rls"))
    assert run("decode", "a.adnn", name).failed_with("cannot hold") and not Path(name).exists()
    assert run("decode", "a.adnn").status == 0
    assert (soundfile.info("a.wav").frames, soundfile.info("a.wav").samplerate) == (samples, rate)


@pytest.mark.parametrize(
    "extension", ["aiff", "au", "caf", "w64", "sph", "sf", "voc", "svx", "rf64"]
)
def test_every_container_gives_back_the_samples(run, extension):
    assert run("decode", "in.wav", f"a.{extension}").status == 0
    assert np.array_equal(soundfile.read(f"a.{extension}", dtype="int16")[0], PCM)


def test_a_name_that_states_a_rate_gets_that_rate(run):
    assert "to 16000 Hz mono" in run("decode", "in.wav", "a.sln16").messages[0]
    assert Path("a.sln16").stat().st_size == 4 * len(PCM)


def test_o_with_a_files_name_writes_that_file(run):
    assert run("encode", "in.wav", "-o", "out.adnn", *RLS).status == 0
    assert Path("out.adnn").read_bytes() == STREAM
    assert run("encode", "in.wav", CLIP, "-o", "both.adnn").failed_with("need a folder", 2)


def test_a_lone_effort_does_not_swallow_a_name(run):
    assert run("encode", "--effort", "in.wav").status == 0
    assert Path("in.adnn").read_bytes() == adpcm_nn.encode(PCM, 8000, effort=3)


def test_an_output_has_its_inputs_date_and_is_as_private(run):
    os.chmod("in.wav", 0o600)
    os.utime("in.wav", ns=(0, date := 1_234_567_890_123_456_000))
    Path("back.flac").touch(0o666)
    run("encode", "in.wav", "a.adnn", *RLS)
    run("decode", "a.adnn", "back.flac", "-f")
    for name in ("a.adnn", "back.flac"):
        assert (mode_of(name), os.stat(name).st_mtime_ns) == (0o600, date)


def test_a_descriptor_is_written_where_it_stands(run):
    Path("log").write_bytes(b"earlier\n")
    with open("log", "ab") as log:
        os.symlink(f"/dev/fd/{log.fileno()}", "stdout")
        assert run("encode", "in.wav", "stdout", "-f", *RLS).status == 0
    assert Path("log").read_bytes() == b"earlier\n" + STREAM


def test_an_input_is_not_appended_to(run):
    saved = os.dup(1)
    with open("in.wav", "ab") as same:
        os.dup2(same.fileno(), 1)
    try:
        with pytest.raises(adpcm_nn.CodecError, match="standard output is an input"):
            refuse_overwriting(["in.wav"], ["-"])
    finally:
        os.dup2(saved, 1)
        os.close(saved)
    assert Path("in.wav").read_bytes() == file_bytes(PCM, 8000, "WAV")


def test_outputs_that_differ_only_in_case_are_one_file(run):
    with pytest.raises(adpcm_nn.CodecError, match="two outputs"):
        refuse_overwriting([], ["Caf\u00e9.csv", "cafe\u0301.csv"])


def test_a_closed_pipe_on_windows_ends_quietly(run, monkeypatch):
    def write_to_closed_pipe(*_):
        monkeypatch.setattr(sys, "platform", "win32")
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(conversion, "write_adnn", write_to_closed_pipe)
    monkeypatch.setattr(os, "dup2", lambda *_: None)
    outcome = run("encode", "in.wav", "-")
    monkeypatch.undo()
    assert (outcome.status, outcome.messages) == (1, [])


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
@pytest.mark.parametrize("precious", [False, True])
def test_only_what_cannot_be_made_again_outlasts_a_failure(error, precious):
    with pytest.raises(type(error)), destination("a.adnn", False, precious=precious) as file:
        file.write(STREAM)
        raise error
    assert sorted(os.listdir()) == ["a.adnn"] * precious + ["in.wav"]
    assert not precious or Path("a.adnn").read_bytes() == STREAM


@pytest.mark.parametrize("name", ["flac", "mp3", "opus", "m4a"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44100, 2), (6000, 1)])
def test_decode_writes_the_format_that_is_asked_for(run, name, rate, channels):
    pcm, tags = np.tile(SPEECH[:, None], channels), {"title": "Müller", "tracknumber": "7"}
    adpcm_nn.write("a.adnn", pcm, rate, predictor="rls", tags=tags)
    assert run("decode", "a.adnn", "-o", "out", "--format", name).status == 0
    about, (heard, _) = adpcm_nn.info(f"out/a.{name}"), adpcm_nn.read(f"out/a.{name}")
    assert about.channels == channels and about.tags.items() >= tags.items()
    assert about.duration == pytest.approx(len(SPEECH) / rate, abs=0.03)
    assert heard.std() == pytest.approx(SPEECH.std(), rel=0.1)


def test_decode_refuses_a_format_that_is_unknown_too_small_or_not_its_name(run):
    adpcm_nn.write("a.adnn", np.tile(PCM[:, None], 3), 8000, predictor="rls")
    assert run("decode", "a.adnn", "--format", "mp9").failed_with("cannot write", 2)
    assert run("decode", "a.adnn", "a.wav", "--format", "mp3").failed_with("name", 2)
    assert run("decode", "a.adnn", "a.mp3").failed_with("cannot hold 3 channels")
    assert sorted(os.listdir()) == ["a.adnn", "in.wav"]
