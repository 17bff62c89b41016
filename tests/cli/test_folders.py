"""One command on a folder of calls."""

import json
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
from support import SPEECH, ffmpeg, file_bytes, shared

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


GSM = file_bytes(PCM, 8000, "RAW", "GSM610")


@pytest.mark.parametrize("law", ["mu", "a"])
@pytest.mark.parametrize("pcm", [PCM, PCM // 300, 0 * PCM], ids=["loud", "quiet", "silent"])
def test_what_is_not_known_to_be_text_or_a_picture_is_named(run, law, pcm):
    names = ["call3.dat", "call4", "call5.001", ".hidden/call6", ".call7", "call8.jpg"]
    lay_out({"a.wav": WAVE} | dict.fromkeys(names, g711.encode(pcm, law=law)))
    outcome = run(*ENCODE)
    named = re.findall(r"left out: in/(\S+):", "\n".join(outcome.messages))
    assert outcome.status == 1 and named == sorted(names) and written() == ["a.adnn"]
    assert run(*ENCODE, "--input-format", "ul" if law == "mu" else "al").status == 0
    assert len(written()) == 7


def test_text_pictures_and_litter_are_known_by_what_they_hold(run):
    lay_out(
        {
            ".old/a.wav": WAVE,
            "b.txt": WAVE,
            "._c.wav": WAVE,
            "._b.txt": b"\0\5\x16\7" + bytes(99),
            ".DS_Store": bytes(range(99)),
            "Thumbs.db": bytes(range(99)),
            "lock": b"",
            "wide.txt": "Müller called".encode("utf-16"),
            "russian.txt": "звонок в пять".encode("cp1251"),
            "calls.cdr": b"201,305,2009-02-13\r\n" * 9999,
            "tight.json": b'{"a":1}' * 99,
            "scan": b"\x89PNG\r\n\x1a\n" + bytes(99),
        }
    )
    outcome = run(*ENCODE)
    assert outcome.status == 0 and written() == ["._c.adnn", ".old/a.adnn", "b.adnn"]
    assert "6 other files" in outcome.messages[-2]
    lay_out({"call.log": g711.encode(PCM), "calls.zip": b"PK\3\4" + bytes(99)})
    assert "2 left out" in run(*ENCODE).messages[-1]
    assert "calls.zip: it is packed" in run(*ENCODE, "--input-format", "ul").messages[-2]


def test_recordings_in_the_output_folder_are_archived_too(run):
    lay_out({"a.wav": WAVE, "b.gsm": GSM, "2026/c.wav": WAVE, "2026/d.gsm": GSM[33:]})
    for _ in range(2):
        outcome = run("encode", "in", "-o", "in/2026", "-p", "rls")
        assert outcome.status == 0 and "4 of 4 files done" in outcome.messages[-1]
        assert written("in/2026") == ["2026/c.adnn", "a.adnn", "b.gsm", "c.wav", "d.gsm"]


def test_no_original_counts_as_its_own_copy(run):
    lay_out({"a.gsm": GSM})
    assert run("encode", "in", "-o", ".", "-p", "rls").status == 0
    assert written(".") == ["a.gsm", "in/a.gsm"]
    assert run("encode", "in", "-o", "in", "-p", "rls").status == 0
    assert written("in") == ["a.adnn", "a.gsm"]


def test_a_redaction_that_keeps_the_size_and_date_is_noticed(run):
    lay_out({"a.wav": WAVE})
    run(*ENCODE, "--lossless")
    shutil.copy2("in/a.wav", "before.wav")
    lay_out({"a.wav": (muted := WAVE[:40000] + bytes(4000) + WAVE[44000:])})
    shutil.copystat("before.wav", "in/a.wav")
    assert run(*ENCODE, "--lossless").status == 1
    assert run(*ENCODE, "--lossless", "-f").status == 0
    run("decode", "out", "-o", "back")
    assert Path("back/a.wav").read_bytes() == muted


def test_a_new_neighbour_renames_nothing_and_replaces_nothing(run):
    lay_out({"msg.wav": WAVE})
    run(*ENCODE)
    first = Path("out/msg.adnn").read_bytes()
    lay_out({"msg.ul": g711.encode(PCM)})
    assert run(*ENCODE).status == 0 and written() == ["msg.adnn", "msg.ul.adnn"]
    shutil.rmtree("in")
    lay_out({"msg.al": g711.encode(PCM, law="a")})
    assert run(*ENCODE, "-f").status == 0 and Path("out/msg.adnn").read_bytes() == first


def test_an_output_that_names_no_source_is_not_done_and_not_replaced(run):
    lay_out(
        {"a.wav": WAVE, "../out/a.adnn": (other := adpcm_nn.encode(PCM, 8000, predictor="rls"))}
    )
    outcome = run(*ENCODE)
    assert outcome.status == 1 and "use -f" in outcome.messages[-2]
    assert written() == ["a.adnn"] and Path("out/a.adnn").read_bytes() == other


def test_a_copy_of_an_archive_follows_a_redaction_in_it(run):
    for wave, status in ((WAVE, 0), (WAVE[:-999] + bytes(999), 1)):
        Path("a.wav").write_bytes(wave)
        run("encode", "a.wav", "-o", "in", "-p", "rls", "-f")
        assert run(*ENCODE).status == status
    assert run(*ENCODE, "-f").status == 0 and written() == ["a.adnn"]
    assert Path("out/a.adnn").read_bytes() == Path("in/a.adnn").read_bytes()


def test_an_original_is_not_kept_if_only_the_options_tell_how_to_read_it(run):
    lay_out({"a.dat": GSM})
    assert run(*ENCODE, "--input-format", "gsm").status == 0 and written() == ["a.adnn"]
    assert adpcm_nn.info("out/a.adnn").frames == len(PCM)


def test_a_format_that_is_given_garbles_no_file_that_tells_its_own(run):
    lay_out({"a.gsm": GSM, "b.sln": PCM.tobytes(), "c.dat": ffmpeg("-t", 3, "-f", "wv", "-")})
    for _ in range(2):
        assert run("decode", "in", "-o", "out", "-f", "--input-format", "ul").status == 0
        assert {adpcm_nn.info(f"out/{name}.wav").frames for name in "abc"} == {len(PCM)}
        Path("in/c.dat").unlink(missing_ok=True)


def test_what_a_killed_recorder_left_is_no_litter(run):
    stream = adpcm_nn.encode(PCM, 8000, predictor="rls")[:-999]
    lay_out({".adpcm-nn-0123456789ab.part": stream, ".adpcm-nn-01234567-0123456789ab.part": stream})
    assert run(*ENCODE).status == 1 and written() == [".adpcm-nn-0123456789ab.part"]


@pytest.mark.parametrize("words", [[], ["--lossless"]])
def test_an_original_that_coding_would_not_shrink_is_kept_and_restored(run, words):
    opus = ffmpeg("-t", 3, "-b:a", "8k", "-f", "opus", "-")
    stream = adpcm_nn.encode(PCM, 8000, predictor="rls")
    lay_out({"a.gsm": GSM, "b.opus": opus, "c.wav": WAVE, "d.adnn": stream})
    outcome = run(*ENCODE, *words)
    assert outcome.status == 0 and "3 originals kept" in outcome.messages[-1]
    assert written() == ["a.gsm", "b.opus", "c.adnn", "d.adnn"]
    assert Path("out/b.opus").read_bytes() == opus
    assert "(4 by an earlier run)" in run(*ENCODE, *words).messages[-1]
    assert run("decode", "out", "-o", "back", "--format", "flac").status == 0
    assert [soundfile.info(f"back/{name}.flac").frames for name in "abcd"] == [len(PCM)] * 4


def test_a_single_file_is_coded_as_asked_with_a_word(run):
    lay_out({"a.gsm": GSM})
    outcome = run("encode", "in/a.gsm", "-p", "rls")
    assert outcome.status == 0 and "larger than the input" in outcome.messages[0]


def test_a_video_is_kept_whole_and_a_picture_is_named(run):
    os.mkdir("in")
    picture = ("-f", "lavfi", "-i", "color=s=16x16:d=1", "-map", 0, "-map", 1)
    ffmpeg(*picture, "-c:a", "flac", "-c:v", "ffv1", "in/film.mkv")
    ffmpeg(*picture, "-frames:v", 1, "-c:v", "png", "-disposition:v", "attached_pic", "in/a.flac")
    for _ in range(2):
        outcome = run(*ENCODE)
        assert outcome.status == 0 and written() == ["a.adnn", "film.mkv"]
        assert re.search("not kept: in/a.flac: .*picture", outcome.messages[-2])


def test_what_coding_would_lose_part_of_is_kept_whole(run):
    os.mkdir("in")
    ffmpeg("-t", 1, "-map", 0, "-map", 0, "-c:a", "flac", "in/two.mka")
    ffmpeg("-t", 1, "-sample_fmt", "s32", "in/deep.flac")
    assert run(*ENCODE, "--lossless").status == 0 and written() == ["deep.flac", "two.mka"]
    assert run("info", "out").status == 0
    outcome = run("encode", "in/two.mka", "-p", "rls")
    assert outcome.status == 1 and "first of its 2 sound tracks" in outcome.messages[0]


def test_a_file_that_grows_while_it_is_read_is_not_whole(run, monkeypatch):
    def write_while_recording(*job, write=archive.write_adnn):
        with open("in/a.ul", "ab") as file:
            file.write(bytes(160))
        return write(*job)

    lay_out({"a.ul": g711.encode(PCM)})
    monkeypatch.setattr(archive, "write_adnn", write_while_recording)
    outcome = run(*ENCODE)
    assert outcome.status == 1 and "changed while" in outcome.messages[-2]


def test_a_captures_calls_are_archived_once(run):
    lay_out({"a.pcap": (capture := (shared("cases") / "call.pcap").read_bytes())})
    assert run(*ENCODE).status == 0
    lay_out({"a.cap": capture})
    assert run(*ENCODE).status == 0
    assert written() == ["a-1-11223344.adnn", "a.cap-1-11223344.adnn"]


@pytest.mark.parametrize("name", ["in", "in/a.pcap"])
def test_a_call_that_is_taken_out_of_a_capture_leaves_the_archive(run, name):
    words = ("encode", name, *ENCODE[2:])
    lay_out({"a.pcap": (capture := (shared("cases") / "call.pcap").read_bytes())})
    run(*words)
    lay_out({"a.pcap": capture.replace(bytes.fromhex("11223344"), bytes.fromhex("55667788"))})
    assert run(*words).status == 1 and written() == ["a-1-11223344.adnn"]
    assert run(*words, "-f").status == 0 and written() == ["a-1-55667788.adnn"]


def test_info_checks_a_whole_archive(run):
    lay_out({"a.wav": WAVE, "deep/b.wav": WAVE, "c.gsm": GSM})
    run(*ENCODE)
    outcome = run("info", "out")
    assert outcome.status == 0 and outcome.out.count("whole") == 3
    os.truncate("out/deep/b.adnn", 999)
    Path("out/a.adnn").write_bytes(bytes(999))
    outcome = run("info", "out", "in/a.wav", "missing.adnn", "--json")
    assert outcome.status == 1 and "2 of 5 files whole" in outcome.messages[-1]
    sound = [each["file"] for each in json.loads(outcome.out) if each["whole"]]
    assert sound == ["out/c.gsm", "in/a.wav"]
