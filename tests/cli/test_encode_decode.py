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
from adpcm_nn.evaluation.measures import snr_db
from support import CLIP, SPEECH, read, round_trip, shared


def names():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_the_main_job(run):
    encoded = run("encode", CLIP, "speech.adnn", "-p", "prnn", "--bits", "4", "--verify")
    assert run("decode", "speech.adnn", "back.wav").status == encoded.status == 0
    assert np.array_equal(read("back.wav"), round_trip(SPEECH, predictor="prnn", bits=4))
    size, kbps, snr = re.search(
        r"([\d,]+) bytes, ([\d.]+) kbit/s, SNR ([\d.]+) dB, .*real time", *encoded.messages
    ).groups()
    assert int(size.replace(",", "")) == Path("speech.adnn").stat().st_size
    assert float(kbps) == pytest.approx(
        64 * Path("speech.adnn").stat().st_size / len(SPEECH), abs=0.006
    )
    assert float(snr) == pytest.approx(snr_db(SPEECH, read("back.wav")), abs=0.06)


def test_info_describes_a_stream(run):
    run("encode", CLIP, "a.adnn", "-p", "rls:taps=12", "--bits", "3")
    facts = json.loads(run("info", "a.adnn", "--json").out)
    assert (
        facts.items()
        >= {
            "predictor": "rls:taps=12",
            "bits": 3,
            "samples": len(SPEECH),
            "samplerate": 8000,
        }.items()
    )
    assert "rls:taps=12" in run("info", "a.adnn").out


def test_the_rate_and_channels_are_kept_unless_asked(run):
    soundfile.write(
        "Ünï çödé.FLAC", np.stack([SPEECH, SPEECH // 2], axis=1), 44100, "PCM_24", format="FLAC"
    )
    for options, expected in (
        ([], (44100, 2, len(SPEECH))),
        (["--mono", "--samplerate", 22050], (22050, 1, len(SPEECH) // 2)),
    ):
        run("encode", "Ünï çödé.FLAC", "-f", *options)
        run("decode", "Ünï çödé.adnn", "OUT.AIFF", "-f")
        info = soundfile.info("OUT.AIFF")
        assert (info.format, info.samplerate, info.channels, info.frames) == ("AIFF", *expected)


def test_every_ordinary_file_keeps_its_rate_channels_and_length(run):
    checked = 0
    for path in shared("wavforms").rglob("*.*"):
        try:
            original, samplerate = soundfile.read(path, always_2d=True)
        except soundfile.LibsndfileError:
            continue
        if "rf64-unknown-length" in path.name:  # libsndfile believes its size of zero.
            original, _ = soundfile.read(path.with_name("source.wav"), always_2d=True)
        assert run("encode", path, "a.adnn", "-f", "-p", "rls").status == 0, path
        pcm = original.clip(-1, 1).astype(np.float32)
        expected = adpcm_nn.encode(pcm, samplerate, channels=pcm.shape[1], predictor="rls")
        ours, theirs = map(adpcm_nn.decode, (Path("a.adnn").read_bytes(), expected))
        assert ours[1] == theirs[1] and np.array_equal(ours[0], theirs[0]), path
        checked += 1
    assert checked == 72


def test_a_header_that_its_recorder_never_finished_loses_nothing(run):
    wave = bytearray(CLIP.read_bytes())
    wave[4:8], wave[40:44] = (36).to_bytes(4, "little"), bytes(4)
    Path("crashed.wav").write_bytes(wave)
    run("encode", "crashed.wav")
    assert Path("crashed.adnn").read_bytes() == adpcm_nn.encode(SPEECH, 8000)


def test_a_flac_that_was_streamed_is_read_whole(run):
    soundfile.write("a.flac", SPEECH, 8000)
    flac = Path("a.flac").read_bytes()
    Path("a.flac").write_bytes(flac[:22] + bytes(4) + flac[26:])  # A length of 0 means unknown.
    run("encode", "a.flac")
    assert Path("a.adnn").read_bytes() == adpcm_nn.encode(SPEECH, 8000)


def test_a_truncated_recording_is_coded_with_a_word(run):
    Path("a.wav").write_bytes(CLIP.read_bytes()[:-2000])
    outcome = run("encode", "a.wav")
    assert outcome.status == 1 and "cut short" in outcome.messages[0]
    assert Path("a.adnn").read_bytes() == adpcm_nn.encode(SPEECH[:-1000], 8000)


def test_floats_beyond_full_scale_are_clipped_and_counted(run):
    soundfile.write("hot.wav", [0.5, 1.5, -3, 0], 8000, "FLOAT")
    assert "2 samples beyond full scale were clipped" in run("encode", "hot.wav").messages[0]


def test_a_part_can_be_decoded(run):
    run("encode", CLIP, "a.adnn")
    run("decode", "a.adnn", "--start", "1.5", "--duration", "0.25")
    assert np.array_equal(read("a.wav"), round_trip(SPEECH)[12000:14000])
    assert run("decode", "a.adnn", "b.wav", "--start", "60").failed_with("ends before 60 s", 2)


def test_damage_is_concealed_located_and_exits_1(run):
    data = bytearray(adpcm_nn.encode(SPEECH, 8000))
    data[len(data) // 2] ^= 1
    Path("a.adnn").write_bytes(data)
    outcome = run("decode", "a.adnn")
    assert outcome.status == 1 and "damaged from 2.00 s to 3.00 s, concealed" in outcome.messages[0]
    assert len(read("a.wav")) == len(SPEECH)
    assert run("info", "a.adnn").failed_with("1 of 5 frames")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("encode missing.wav", 1, "missing.wav: No such file"),
        ("encode text.wav", 1, "text.wav: not audio"),
        ("encode empty.wav", 1, "it is empty"),
        ("encode nan.wav", 1, "NaN"),
        ("encode good.wav -p lstm", 2, "unknown predictor 'lstm'"),
        ("encode good.wav --bits 9", 2, "invalid choice"),
        ("encode good.wav --bitrate 1", 2, "from 5 to 48"),
        ("encode good.wav --samplerate 0", 2, "samplerate"),
        ("encode good.wav --model text.wav", 1, "not a weights file"),
        ("encode good.wav out.mp3", 2, "cannot encode to .mp3"),
        ("encode good.wav nowhere/a.adnn", 1, "does not exist"),
        ("encode good.wav nan.wav text.wav", 2, "--output-dir"),
        ("encode good.wav good.wav -f", 1, "never overwritten"),
        ("encode good.wav link.wav -f", 1, "never overwritten"),
        ("encode coded.adnn b.adnn", 1, "already a .adnn"),
        ("decode good.wav", 1, "did you mean to encode"),
        ("decode text.wav", 1, "it is text"),
        ("decode coded.adnn a.mp4", 2, "cannot write"),
        ("decode coded.adnn a.wav --start -1", 2, "0 or more"),
        ("decode coded.adnn a.wav --bits 4", 2, "for G.726"),
        ("info text.wav", 1, "not audio"),
        ("transcode", 2, "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, words, status, message):
    shutil.copy(CLIP, "good.wav")
    os.link("good.wav", "link.wav")
    Path("text.wav").write_text("not audio at all\n" * 9)
    Path("empty.wav").touch()
    soundfile.write("nan.wav", np.append(np.zeros(400_000), np.nan), 8000, "FLOAT")
    Path("coded.adnn").write_bytes(adpcm_nn.encode(SPEECH, 8000))
    before = names()
    assert run(*words.split()).failed_with(message, status)
    assert names() == before and Path("good.wav").read_bytes() == CLIP.read_bytes()


def test_a_file_is_replaced_only_with_force_and_only_by_a_whole_one(run):
    Path("a.adnn").write_text("precious")
    Path("a.adnn").chmod(0o600)
    soundfile.write("nan.wav", [np.nan], 8000, "FLOAT")
    assert run("encode", CLIP, "a.adnn").failed_with("use -f")
    assert (
        run("encode", "nan.wav", "a.adnn", "-f").status == 1
        and Path("a.adnn").read_text() == "precious"
    )
    assert run("encode", CLIP, "a.adnn", "-f").status == 0
    assert (
        Path("a.adnn").read_bytes()[:4] == b"ADNN"
        and stat.S_IMODE(Path("a.adnn").stat().st_mode) == 0o600
    )


def test_a_folder_keeps_its_tree_and_goes_on_past_a_bad_file(run):
    Path("in/deep").mkdir(parents=True)
    for name in ("a.wav", "a.flac", "deep/B.WAV"):
        soundfile.write(f"in/{name}", SPEECH[:999], 8000)
    for name in ("bad.wav", "notes.txt", "._a.wav"):
        Path("in", name).write_text("no")
    outcome = run("encode", "in", "--output-dir", "out")
    assert outcome.status == 1 and "3 of 4 files done" in outcome.messages[-1]
    assert run("decode", "out", "-o", "back").status == 0
    assert [name for name in names() if not name.startswith("in")] == [
        "back/a.flac.wav", "back/a.wav.wav", "back/deep/B.wav",
        "out/a.flac.adnn", "out/a.wav.adnn", "out/deep/B.adnn",
    ]  # fmt: skip


def test_a_file_name_cannot_steer_the_terminal(run):
    assert run("encode", "\x1b[2Ja\nb.wav").failed_with(r"\x1b[2Ja\nb.wav")
