import json
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

import interoperate
from adpcm_nn import g726
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.files.g726 import probe as g726_probe
from support import CLIP, ROOT, SPEECH, program, read, shared

NOISE = np.random.default_rng(1).normal(0, 0.1, 36000)
OURS = [
    (suffix, bits)
    for suffix in ("wav", "au", "g726", "g726le")
    for bits in (2, 3, 4, 5)
    if (suffix, bits) != ("au", 2)
]


def standard(pcm, bits=4, dialect="standard"):
    return g726.decode(g726.encode(pcm, bits, None, dialect=dialect), bits, None, dialect=dialect)


@pytest.mark.parametrize(("suffix", "bits"), OURS)
def test_our_files_come_back_exactly_with_no_options(run, suffix, bits):
    soundfile.write("in.wav", pcm := np.resize(SPEECH, 40_001), 8000)
    assert run("encode", "in.wav", f"a.{suffix}", "--bits", bits, "--verify").status == 0
    assert run("decode", f"a.{suffix}", "back.wav").status == 0
    expected = standard(pcm, bits, "ffmpeg" if (suffix, bits) == ("wav", 5) else "standard")
    assert np.array_equal(read("back.wav")[: 40_001 if "g726" in suffix else None], expected)


@pytest.mark.parametrize(("suffix", "bits"), [case for case in OURS if "g726" not in case[0]])
def test_our_wav_plays_in_ffmpeg_and_our_au_in_sox(tmp_path, suffix, bits):
    reader = {"wav": "FFmpeg", "au": "SoX"}[suffix]
    program(reader.lower())
    interoperate.write_ours(CLIP, path := tmp_path / f"a.{suffix}", bits)
    theirs, ours = (interoperate.heard_snr_db(name, path, SPEECH) for name in (reader, "adpcm-nn"))
    assert theirs > ours - (3 if suffix == "wav" and bits < 5 else 0.5)


@pytest.mark.parametrize(
    ("writer", "suffix", "bits"),
    [
        (*who, bits)
        for who, (_, widths) in interoperate.WRITERS.items()
        for bits in widths
        if who[0] != "adpcm-nn"
    ],
)
def test_fresh_files_from_other_writers_decode_as_they_meant(tmp_path, writer, suffix, bits):
    program("ffmpeg")
    interoperate.WRITERS[writer, suffix][0](CLIP, path := tmp_path / f"a{suffix}", bits)
    own_copy = path
    if (writer, suffix) == ("FFmpeg", ".au"):  # It misreads its own AU files, except at 4 bits.
        interoperate.write_ffmpeg(CLIP, own_copy := tmp_path / "a.wav", bits)
    ours, theirs = interoperate.READERS["adpcm-nn"](path), interoperate.READERS[writer](own_copy)
    assert np.array_equal(ours[: len(SPEECH)], theirs[: len(SPEECH)])


def test_every_collected_file_decodes_as_its_writer_does(run):
    folder = shared("containers")
    source, paths = (
        read(folder / "generated" / "source.wav"),
        [*folder.glob("generated/*-*"), *folder.glob("toisto-au/*.au")],
    )
    assert len(paths) == 25
    for path in paths:
        assert run("decode", path, "a.wav", "-f").status == 0, path
        decoded, samplerate = soundfile.read("a.wav", dtype="int16")
        if path.parent.name == "toisto-au":
            expected = np.array(
                json.loads(path.with_suffix(".json").read_text())["startSamples"][0]
            )
            unsaturated = np.abs(decoded[:300].astype(int)) < 32767
            assert samplerate == 44100 and np.array_equal(
                decoded[:300][unsaturated], expected[unsaturated]
            ), path
        else:
            own = standard(source, int(path.stem[-2:]) // 8, path.name.partition("-")[0])
            assert snr_db(source, decoded[: len(source)]) > snr_db(source, own) - 0.5, path


def test_the_probe_is_right_on_real_speech_and_never_confidently_wrong():
    rankings = [
        (g726_probe.rank_readings(g726.encode(read(path), bits, packing)), (bits, packing))
        for path in sorted(shared("speech/dev/8k").iterdir())[::3]
        for bits in (2, 3, 4, 5)
        for packing in ("msb", "lsb")
    ]
    wrong = [ranking for ranking, truth in rankings if ranking.readings[0][:2] != truth]
    assert len(wrong) <= 0.02 * len(rankings) and not any(ranking.clear for ranking in wrong)


def test_a_raw_stream_of_unknown_kind_is_ranked_and_read(run):
    Path("camera.bin").write_bytes(b"\xff" * 90_000 + g726.encode(SPEECH, 3, "lsb"))
    candidates = json.loads(run("info", "camera.bin", "--json").out)["candidates"]
    assert len(candidates) == 8 and (candidates[0]["bits"], candidates[0]["packing"]) == (3, "lsb")
    assert "--input-bits 3 --input-packing lsb" in run("decode", "camera.bin").messages[0]
    assert snr_db(SPEECH, read("camera.wav")[240_000:][: len(SPEECH)]) > 8


def test_an_unclear_stream_stops_with_the_candidates_unless_bits_are_given(run):
    Path("noise.g726le").write_bytes(data := g726.encode(NOISE, 2, "lsb"))
    assert run("decode", "noise.g726le").failed_with("likeliest are --input-bits")
    assert run("decode", "noise.g726le", "--bits", 2, "--dialect", "standard").status == 0
    assert np.array_equal(read("noise.wav"), g726.decode(data, 2, "lsb"))


def test_the_bit_order_and_the_dialect_can_be_overridden(run):
    run("encode", CLIP, "a.wav", "--dialect", "libsndfile")
    Path("a.wav").write_bytes(
        Path("a.wav").read_bytes()[: -len(SPEECH) // 2 - 1] + g726.encode(SPEECH, 4, "lsb") + b"\0"
    )
    run("decode", "a.wav", "--packing", "lsb", "--dialect", "standard")
    assert np.array_equal(read("a.out.wav"), standard(SPEECH))


def test_a_vendor_header_on_each_packet_is_skipped(run):
    data = g726.encode(SPEECH, 5)
    Path("a.g726").write_bytes(
        b"".join(b"\0\1\x32\0" + data[start : start + 100] for start in range(0, len(data), 100))
    )
    assert run("decode", "a.g726", "--packet-size", 104, "--packet-header", 4).status == 0
    assert np.array_equal(read("a.wav"), g726.decode(data, 5))


def test_a_truncated_wav_says_so_and_gives_what_it_has(run):
    run("encode", CLIP, "a.wav")
    Path("a.wav").write_bytes(Path("a.wav").read_bytes()[:-1001])
    outcome = run("decode", "a.wav", "b.wav")
    assert outcome.status == 1 and "cut short" in outcome.messages[0]
    assert np.array_equal(read("b.wav"), standard(SPEECH)[:-2000])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ((9999, 9, 23, 8000, 1), "damaged"),
        ((24, 9, 23, 0, 1), "sample rate"),
        ((24, 9, 23, 8000, 2), "2 channels"),
    ],
)
def test_a_bad_au_header_says_so(run, fields, words):
    Path("a.au").write_bytes(struct.pack(">4s5I", b".snd", *fields) + bytes(9))
    assert run("decode", "a.au").failed_with(words)


def test_other_input_is_converted_and_the_user_told(run):
    outcome = run("encode", ROOT / "samples" / "cards-16k.wav", "a.AU", "--bitrate", 24)
    assert "converted from 16000 Hz" in outcome.messages[0]
    assert (
        json.loads(run("info", "a.AU", "--json").out).items()
        >= {"samplerate": 8000, "bits": 3, "samples": 28020}.items()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.wav -p gru", "know no predictor 'gru'"),
        ("a.g726 --bitrate 20", "16, 24, 32 and 40"),
        ("a.au --bits 2", "3, 4 or 5"),
        ("a.wav --samplerate 16000", "8000 Hz"),
    ],
)
def test_what_the_standard_cannot_hold_is_refused(run, words, message):
    assert run("encode", CLIP, *words.split()).failed_with(message, 2)
