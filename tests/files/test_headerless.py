"""What telephone systems and cameras write, under every verb."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn import g711, g726
from adpcm_nn.files.audio_reader import read_recording
from adpcm_nn.files.g726.headers import pack_header
from support import CLIP, SPEECH, ffmpeg, file_bytes, read

PCM = SPEECH[:24000]


def by_soundfile(subtype):
    data = file_bytes(PCM, 8000, "RAW", subtype)
    layout = {"samplerate": 8000, "channels": 1, "subtype": subtype, "format": "RAW"}
    return data, soundfile.read(io.BytesIO(data), len(PCM), dtype="int16", **layout)[0]


def by_g726(bits, packing="lsb"):
    data = g726.encode(PCM, bits, packing)
    return data, g726.decode(data, bits, packing)


def made(extension):
    """A file's bytes, and the samples that they stand for."""
    if extension.startswith("g726-"):
        return by_g726(int(extension[5:]) // 8)
    subtypes = dict.fromkeys(("ul", "ulaw", "g711u", "PCMU"), "ULAW")
    subtypes |= dict.fromkeys(("al", "alaw", "g711a", "pcma"), "ALAW")
    return by_soundfile((subtypes | {"vox": "VOX_ADPCM", "gsm": "GSM610"}).get(extension, "PCM_16"))


def framed(data, size, header):
    starts = range(0, len(data), size)
    return b"".join(header(number) + data[at : at + size] for number, at in enumerate(starts))


EXTENSIONS = (
    "ul ulaw g711u PCMU al alaw g711a pcma sln sln16 vox gsm g726-16 g726-24 g726-32 g726-40"
)


@pytest.mark.parametrize("extension", EXTENSIONS.split())
def test_a_name_is_enough_for_every_verb(run, extension):
    data, expected = made(extension)
    samplerate = 16000 if extension == "sln16" else 8000
    Path(name := f"a.{extension}").write_bytes(data)
    assert run("decode", name).status == 0
    assert np.array_equal(read("a.wav"), expected)
    assert soundfile.info("a.wav").samplerate == samplerate
    facts = json.loads(run("info", name, "--json").out)
    assert (facts["samples"], facts["samplerate"]) == (len(PCM), samplerate)
    assert run("encode", name, "-p", "rls").status == 0
    assert Path("a.adnn").read_bytes() == adpcm_nn.encode(expected, samplerate, predictor="rls")


def test_the_options_say_what_a_name_does_not(run):
    Path("a.raw").write_bytes(PCM.tobytes())
    assert run("decode", "a.raw").failed_with("--input-rate")
    assert run("decode", "a.raw", "--input-rate", 11025, "--input-channels", 2).status == 0
    pcm, samplerate = soundfile.read("a.wav", dtype="int16")
    assert samplerate == 11025 and np.array_equal(pcm, PCM.reshape(-1, 2))
    data, expected = made("al")
    Path("b.dat").write_bytes(framed(data, 160, lambda number: b"head"))
    options = ("--input-format", "alaw", "--packet-size", 164, "--packet-header", 4)
    assert run("encode", "b.dat", "b.al", *options).status == 0
    assert Path("b.al").read_bytes() == data
    assert json.loads(run("info", "b.dat", "--json", *options).out)["samples"] == len(expected)
    assert run("info", "b.dat", "--input-format", "mp9").failed_with("ul, al, sln", 2)


def test_g726_at_another_rate_keeps_its_speed(run):
    Path("a.g726le").write_bytes(by_g726(4)[0])
    run("decode", "a.g726le", "--input-rate", 16000)
    run("encode", "a.g726le", "--input-rate", 16000, "-p", "rls")
    pcm, samplerate = adpcm_nn.decode(Path("a.adnn").read_bytes())
    assert (len(pcm), samplerate, soundfile.info("a.wav").samplerate) == (len(PCM), 16000, 16000)


def test_a_header_outranks_a_name_and_the_options(run):
    Path("a.ul").write_bytes(CLIP.read_bytes())
    outcome = run("decode", "a.ul", "a.flac", "--input-rate", 16000)
    assert "in place of --input-rate" in outcome.messages[0]
    assert np.array_equal(read("a.flac"), SPEECH) and soundfile.info("a.flac").samplerate == 8000


@pytest.mark.parametrize("verb", ["encode", "decode"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.ul", g711.encode(SPEECH, law="mu")),
        ("a.alaw", g711.encode(SPEECH, law="a")),
        ("a.g726-24", g726.encode(SPEECH, 3, "lsb")),
        ("a.g726-32", g726.encode(SPEECH, 4, "lsb")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_g711_and_asterisks_g726_can_be_written(run, verb, name, expected):
    assert run(verb, CLIP, name).status == 0
    assert Path(name).read_bytes() == expected


@pytest.mark.parametrize("bits", [2, 3, 4, 5])
def test_g726_at_the_same_width_keeps_its_codes(run, bits):
    Path("0.g726le").write_bytes(data := g726.encode(PCM, bits, "lsb", dialect="ffmpeg"))
    assert run("encode", "0.g726le", "1.g726", "--bits", bits, "--verify").status == 0
    assert Path("1.g726").read_bytes() == g726.encode(PCM, bits, "msb", dialect="ffmpeg")
    run("encode", "1.g726", "2.wav", "--input-dialect", "ffmpeg")
    run("encode", "2.wav", last := f"3.g726-{8 * bits}")
    assert Path(last).read_bytes() == data
    assert np.array_equal(
        read_recording("2.wav").pcm, g726.decode(data, bits, "lsb", dialect="ffmpeg")
    )


def test_g726_at_another_width_is_coded_again(run):
    data, decoded = by_g726(5)
    Path("a.g726-40").write_bytes(data)
    run("encode", "a.g726-40", "a.g726-16")
    assert Path("a.g726-16").read_bytes() == g726.encode(decoded, 2, "lsb")


HEADERS = {
    "HiSilicon": (160, lambda number: b"\0\1\x50\0"),
    "counting": (120, lambda number: b"\xaa\x55" + struct.pack("<IH", number, 120)),
    "RTP": (60, lambda number: struct.pack(">BBHII", 128, 97, 250 + number, 160 * number, 0xCAFE)),
}


@pytest.mark.parametrize("bits", [2, 3, 4, 5])
@pytest.mark.parametrize("camera", HEADERS)
def test_a_repeating_frame_header_is_found(run, camera, bits):
    data, expected = by_g726(bits)
    Path("a.g726").write_bytes(framed(data, *HEADERS[camera]))
    outcome = run("decode", "a.g726")
    assert outcome.status == 0 and "--packet-header" in outcome.messages[0]
    assert np.array_equal(read("a.wav"), expected)


def test_so_it_is_when_the_file_starts_inside_a_frame_or_holds_g711(run):
    data = by_g726(4)[0]
    Path("a.g726le").write_bytes(framed(data, *HEADERS["HiSilicon"])[54:])
    assert np.array_equal(read_recording("a.g726le").pcm, g726.decode(data[50:], 4, "lsb"))
    data, expected = made("al")
    Path("a.g711a").write_bytes(framed(data, *HEADERS["HiSilicon"]))
    assert np.array_equal(read_recording("a.g711a").pcm, expected)


@pytest.mark.parametrize("bits", [3, 4, 5])
def test_losses_filled_with_zeros_are_forgiven(run, bits):
    packets = np.frombuffer(by_g726(bits)[0], np.uint8).reshape(-1, 20 * bits).copy()
    packets[7::15] = 0
    Path("a.bin").write_bytes(packets.tobytes())
    assert np.array_equal(read_recording("a.bin").pcm, g726.decode(packets.tobytes(), bits, "lsb"))


@pytest.mark.parametrize("bits", [2, 3, 4, 5])
def test_a_wav_whose_data_is_in_the_other_bit_order_is_noticed(run, bits):
    data, expected = by_g726(bits)
    Path("a.wav").write_bytes(pack_header("wav", bits, "standard", len(PCM)) + data)
    assert "--input-packing lsb" in run("decode", "a.wav", "b.wav").messages[0]
    assert np.array_equal(read("b.wav"), expected)
    assert json.loads(run("info", "a.wav", "--json").out)["packing"] == "lsb"


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("name", ["silence", "noise", "tone", "square", "clipped"])
def test_no_signal_makes_a_right_header_be_doubted(tmp_path, name, bits):
    time = np.arange(16000)
    pcm = {
        "silence": 0.0 * time,
        "noise": np.random.default_rng(0).uniform(-1, 1, len(time)),
        "tone": np.sin(time * np.pi / 4),
        "square": np.sign(np.sin(time / 7)),
        "clipped": np.clip(PCM / 500, -1, 1),
    }[name]
    data = g726.encode(pcm, bits)
    (path := tmp_path / "a.wav").write_bytes(pack_header("wav", bits, "standard", len(pcm)) + data)
    recording = read_recording(path)
    assert not recording.remarks and np.array_equal(recording.pcm, g726.decode(data, bits))


@pytest.mark.parametrize("extension", ["ul", "al", "sln", "vox", "gsm"])
@pytest.mark.parametrize("name", ["a.g726", "a.g726-32", "a.bin"])
def test_other_data_is_not_met_with_advice_on_g726(run, extension, name):
    Path(name).write_bytes(made(extension)[0])
    outcome = run("decode", name)
    assert outcome.failed_with("does not look like G.726") and "-bits" not in outcome.messages[0]


def test_g722_under_the_tag_of_g726_is_refused(run):
    data = ffmpeg("-ar", 16000, "-f", "g722", "-")
    Path("a.wav").write_bytes(pack_header("wav", 4, "standard", 2 * len(data), 16000) + data)
    assert run("decode", "a.wav").failed_with("does not look like G.726")


def test_damaged_gsm_is_a_fault_and_other_data_is_refused(run):
    data = made("gsm")[0]
    Path("a.gsm").write_bytes(data[:330] + bytes(66) + data[396:])
    outcome = run("decode", "a.gsm")
    assert outcome.status == 1 and "2 of its 150 GSM frames" in outcome.messages[0]
    Path("b.gsm").write_bytes(made("ul")[0])
    assert run("decode", "b.gsm").failed_with("does not look like GSM")
