"""One command on a folder of calls."""

import os
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn import g711, g726
from adpcm_nn.files import archive
from support import SPEECH, file_bytes

PCM = SPEECH[:24000]
WAVE = file_bytes(PCM, 8000, "WAV")
ENCODE = ("encode", "in", "-o", "out", "-p", "rls")


def lay_out(files):
    for name, data in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(data)


def written(folder="out"):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def test_a_mixed_folder_ends_with_what_was_done_saved_and_left_out(run):
    good = {
        "a.ul": g711.encode(PCM),
        "b.g726": g726.encode(PCM),
        "deep/c.sf": file_bytes(PCM, 8000, "IRCAM"),
        "deep/msg0001": WAVE,
        "e.sln16": PCM.tobytes(),
    }
    others = {"notes.txt": b"hello", "me.jpg": b"\xff\xd8\xff\xe0", "list.m3u": b"a.ul"}
    lay_out(good | others | {"f.raw": PCM.tobytes(), "g.siren7": bytes(99), "._a.ul": b"?"})
    outcome = run(*ENCODE, "--bits", 3)
    assert written() == ["a.adnn", "b.adnn", "deep/c.adnn", "deep/msg0001.adnn", "e.adnn"]
    before = sum(map(len, good.values()))
    after = sum(Path("out", name).stat().st_size for name in written())
    *_, passed_over, raw, siren, totals = outcome.messages
    assert outcome.status == 1 and "3 other files" in passed_over
    assert (
        re.search("left out: in/f.raw: .*--input-rate", raw) and "no decoder for .siren7" in siren
    )
    assert (
        f"5 of 7 files done: {before:,} bytes became {after:,}, {before - after:,} saved" in totals
    )


def test_text_and_pictures_are_no_failure(run):
    lay_out({"a.wav": WAVE, "notes.txt": b"hello", "README": b"hello"})
    assert run(*ENCODE).status == 0


def test_the_rate_for_a_raw_file_does_not_reach_its_neighbours(run):
    lay_out(
        {"a.raw": PCM.tobytes(), "b.ul": g711.encode(PCM), "c.sln16": PCM.tobytes(), "d.wav": WAVE}
    )
    assert run(*ENCODE, "--input-rate", 11025).status == 0
    rates = [adpcm_nn.decode(Path("out", name).read_bytes())[1] for name in written()]
    assert rates == [11025, 8000, 16000, 8000]


def test_a_format_can_be_given_for_files_of_any_name(run):
    lay_out({"a.dat": g711.encode(PCM), "b.txt": b"hello"})
    assert run("decode", "in", "-o", "out", "--input-format", "ul").status == 0
    assert written() == ["a.wav"]
    assert np.array_equal(
        soundfile.read("out/a.wav", dtype="int16")[0], g711.decode(g711.encode(PCM))
    )


def test_linked_folders_are_followed_once_and_unreadable_ones_named(run, monkeypatch):
    lay_out({"real/a.wav": WAVE, "locked/b.wav": WAVE, "../elsewhere/c.wav": WAVE})
    for link, target in {
        "again": "real",
        "far": "../elsewhere",
        "loop": ".",
        "up": "..",
        "gone": "x",
    }.items():
        os.symlink(target, f"in/{link}")
    os.mkfifo("in/pipe.wav")

    def scandir(path, real=os.scandir):
        if Path(path).name == "locked":  # Permissions do not stop the superuser.
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    outcome = run(*ENCODE)
    assert outcome.status == 1 and written() == ["far/c.adnn", "real/a.adnn"]
    named = re.findall(r"left out: in/(\w+)", "\n".join(outcome.messages))
    assert named == ["gone", "locked", "pipe"]


def test_outputs_differ_in_more_than_case(run):
    lay_out({"a.wav": WAVE, "A.WAV": WAVE, "b.wav": WAVE, "B.ul": g711.encode(PCM)})
    assert run(*ENCODE).status == 0
    assert written() == ["A.WAV.adnn", "B.ul.adnn", "a.wav.2.adnn", "b.wav.adnn"]


def test_a_private_folder_stays_private(run):
    lay_out({"private/a.wav": WAVE})
    os.chmod("in/private", 0o700)
    run(*ENCODE)
    assert stat.S_IMODE(os.stat("out/private").st_mode) == 0o700


def test_a_second_run_does_just_the_rest(run, monkeypatch):
    lay_out({"a.wav": WAVE, "b.wav": file_bytes(PCM[:99], 8000, "WAV"), "c.wav": WAVE})
    run(*ENCODE)
    os.rename("out/c.adnn", "c.adnn")
    coded, write = [], archive.write_adnn
    monkeypatch.setattr(archive, "write_adnn", lambda *job: coded.append(job) or write(*job))
    outcome = run(*ENCODE)
    assert outcome.status == 0 and "3 of 3 files done (2 by an earlier run)" in outcome.messages[-1]
    assert len(coded) == 1 and Path("out/c.adnn").read_bytes() == Path("c.adnn").read_bytes()


@pytest.mark.parametrize("change", ["options", "input", "output"])
def test_a_second_run_takes_nothing_else_for_done(run, change):
    lay_out({"a.wav": WAVE})
    run(*ENCODE)
    if change == "input":
        Path("in/a.wav").write_bytes(WAVE[:-2] + b"\1\2")
        os.utime("in/a.wav", (0, 1e9))
    if change == "output":
        os.truncate("out/a.adnn", os.stat("out/a.adnn").st_size - 3)
        shutil.copystat("in/a.wav", "out/a.adnn")
    outcome = run(*ENCODE, *(["--no-shaping", "--bits", 3] if change == "options" else []))
    assert outcome.status == 1 and "use -f" in outcome.messages[-2]


def test_a_second_run_still_names_a_recording_that_is_not_whole(run):
    lay_out({"a.wav": WAVE[:-2000]})
    for _ in range(2):
        outcome = run(*ENCODE)
        assert (
            outcome.status == 1
            and "not whole: in/a.wav: the file is cut short" in outcome.messages[-2]
        )
