"""The collected cases, each against the best result that its notes give."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from adpcm_nn.evaluation.measures import snr_db
from support import ffmpeg, read, shared


@pytest.mark.parametrize(
    ("name", "samples", "least_snr_db"),
    [
        ("joined.mp3", 48000, 25),
        ("chained.ogg", 48000, 20),
        ("no-xing.mp3", 49536, None),
        ("trailing-bytes.mp3", 49536, None),
        ("size-zero.au", 24000, 37),
        ("size-zero-ima.wav", 24492, 19),
        ("size-stale.wav", 24000, 90),
        ("streamed-g726.wav", 24000, 24),
        ("other-order.wav", 24000, 24),
        ("frame-headers-2bit.g726", 24000, 14),
        ("frame-headers-4bit.g726", 24000, 24),
        ("zero-filled.g726le", 24000, 19),
        ("camera-16khz.g726le", 48000, 27),
        ("pbx.g726-32", 24000, 24),
        ("pbx.ul", 24000, 37),
        ("camera.g711a", 24000, 37),
        ("pbx.sln", 24000, 90),
        ("ivr.vox", 24000, 20),
        ("voicemail.gsm", 24000, 13),
        ("shorten.sph", 24000, 90),
    ],
)
def test_each_gives_its_audio(run, name, samples, least_snr_db):
    folder = shared("cases")
    options = ["--input-rate", 16000] if "16khz" in name else []
    assert run("decode", folder / name, "a.flac", *options).status == 0
    source, pcm = read(folder / f"source-{16 if samples >= 48000 else 8}k.wav"), read("a.flac")
    assert len(pcm) == samples
    if least_snr_db:
        assert (source == pcm[: len(source)]).all() or snr_db(
            source, pcm[: len(source)]
        ) > least_snr_db


def test_g722_is_refused_and_codes_are_repacked(run):
    folder = shared("cases")
    assert run("decode", folder / "g722-tag-0064.wav", "a.wav").failed_with("not look like G.726")
    run("encode", folder / "repack.g726le", "a.g726", "--bits", 4)
    data = (folder / "repack.g726le").read_bytes()
    assert Path("a.g726").read_bytes() == bytes(byte >> 4 | byte << 4 & 255 for byte in data)


@pytest.mark.parametrize("name", ["gap.opus", "gap.webm"])
def test_a_gap_in_the_timestamps_is_left_silent(run, name):
    folder = shared("cases")
    assert run("decode", folder / name, "a.sln16").status == 0
    source, pcm = read(folder / "source-16k.wav"), np.fromfile("a.sln16", "<i2")
    assert len(pcm) == pytest.approx(80000, abs=0 if name == "gap.opus" else 160)
    assert not pcm[25000:56000].any()
    lags = range(31800, 32200)  # The rest is 2 s late, as it should be.
    assert max(snr_db(source[26000:47000], pcm[26000 + lag :][:21000]) for lag in lags) > 5


def test_g723_1_in_a_wav_is_named_and_decoded(run):
    path = shared("cases") / "g723-1.wav"
    assert "G.723.1" in run("info", path).out and run("decode", path, "a.wav").status == 0
    assert soundfile.info("a.wav").subtype == "PCM_16"
    assert read("a.wav").tobytes() == ffmpeg("-f", "s16le", "-", source=path)


def test_a_broadcast_wav_comes_back_byte_for_byte(run):
    path = shared("cases") / "bext-cue.wav"
    run("encode", path, "a.adnn", "--lossless")
    assert len(run("decode", "a.adnn").messages) == 1
    assert Path("a.wav").read_bytes() == path.read_bytes()


def test_so_does_every_collected_wav_that_lossless_takes(run):
    restored = 0
    for path in shared("wavforms").rglob("*.wav"):
        if not run("encode", path, "a.adnn", "-f", "--lossless", "-p", "rls").status:
            run("decode", "a.adnn", "-f")
            assert Path("a.wav").read_bytes() == path.read_bytes(), path
            restored += 1
    assert restored >= 15
