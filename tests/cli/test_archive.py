"""What an archive needs of the commands: exact samples, tags, small pauses and joined streams."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn import g711
from adpcm_nn.files import riff
from support import ROOT, SPEECH, ffmpeg, file_bytes, read, round_trip

PCM = SPEECH[:12001]
TAGS = {
    "title": "Müller → 305",
    "artist": "Front desk",
    "date": "2009-02-13",
    "comment": "two\nlines \x1b[2J",
    "album": "February",
    "genre": "Call",
    "tracknumber": "7",
    "copyright": "Nobody",
}


def write_tagged(name, tags=TAGS):
    with soundfile.SoundFile(name, "w", 8000, 1) as sound:
        for tag, text in tags.items():
            setattr(sound, tag, text)
        sound.write(PCM)


def tags_in(name):
    with soundfile.SoundFile(name) as sound:
        return sound.copy_metadata()


def facts_of(run, name):
    return json.loads(run("info", name, "--json").out)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg"])
def test_tags_travel_through_a_stream_and_back(run, name):
    write_tagged(name)
    run("encode", name, "a.adnn")
    assert facts_of(run, "a.adnn")["tags"].items() >= TAGS.items()
    shown = run("info", "a.adnn").out
    assert "Müller → 305" in shown and r"two\nlines \x1b[2J" in shown
    for back in ("b.wav", "b.flac"):
        assert len(run("decode", "a.adnn", back).messages) == 1
        assert tags_in(back).items() >= TAGS.items()
    assert "no place for its title" in run("decode", "a.adnn", "b.au").messages[0]


def test_tags_are_read_from_mp3_g726_and_windows_text(run):
    ffmpeg("-metadata", "title=Müller", "a.mp3")
    write_tagged("in.wav", {"title": "Müller"})
    run("encode", "in.wav", "g726.wav")
    windows = riff.chunk(b"LIST", b"INFO" + riff.chunk(b"INAM", "Müller\0".encode("cp1252")))
    Path("windows.wav").write_bytes(file_bytes(PCM, 8000, "WAV") + windows)
    for name in ("a.mp3", "g726.wav", "windows.wav"):
        assert facts_of(run, name)["tags"]["title"] == "Müller", name


def test_lossless_gives_back_the_file(run):
    stereo = np.stack([PCM, PCM[::-1]], axis=1)
    for subtype in ("PCM_16", "PCM_U8"):
        soundfile.write("a.wav", stereo, 8000, subtype)
        assert "lossless" in run("encode", "a.wav", "-f", "--lossless", "--verify").messages[0]
        run("decode", "a.adnn", "b.wav", "-f")
        assert Path("b.wav").read_bytes() == Path("a.wav").read_bytes()


@pytest.mark.parametrize(("law", "raw", "subtype"), [("mu", "ul", "ULAW"), ("a", "al", "ALAW")])
def test_lossless_g711_comes_back_as_the_very_same_octets(run, law, raw, subtype):
    octets = g711.encode(PCM, law=law) + bytes(range(256))  # With mu-law's negative zero.
    Path(f"0.{raw}").write_bytes(octets)
    for source, target in [(f"0.{raw}", "1.wav"), ("1.wav", "2.au"), ("2.au", f"3.{raw}")]:
        assert run("encode", source, "a.adnn", "-f", "--lossless").status == 0
        assert run("decode", "a.adnn", target).status == 0
    assert Path(f"3.{raw}").read_bytes() == octets
    assert (
        Path("2.au").read_bytes()
        == riff.pack_au_header({"mu": 1, "a": 27}[law], 8000, 1, len(octets)) + octets
    )
    assert soundfile.info("1.wav").subtype == subtype and facts_of(run, "a.adnn")["lossless"] == law
    run("decode", "a.adnn", "4.flac")
    for name in ("1.wav", "4.flac"):
        assert np.array_equal(read(name), g711.decode(octets, law=law))


def test_lossless_g711_flows_through_a_pipe(run):
    octets = g711.encode(PCM) + b"\x7f"
    stream = adpcm_nn.encode(np.frombuffer(octets, np.uint8), 8000, lossless="mu", tags=TAGS)
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[stream], daemon=True).start()
    assert run("decode", "pipe", "a.ul").status == 0 and Path("a.ul").read_bytes() == octets


@pytest.mark.parametrize(
    ("kind", "words", "status", "message"),
    [
        (("WAV", "PCM_24"), "", 1, "24-bit"),
        (("FLAC", "PCM_24"), "", 1, "24-bit"),
        (("WAV", "FLOAT"), "", 1, "floating-point"),
        (("OGG",), "", 1, "floating-point"),
        (("WAV",), "--samplerate 16000", 2, "would change"),
        (("WAV",), "--bitrate 16", 2, "no bitrate"),
        (("WAV",), "--dtx", 2, "no dtx"),
        (("WAV",), "a.g726", 2, "no lossless"),
    ],
)
def test_what_cannot_be_kept_exactly_is_refused(run, kind, words, status, message):
    Path("a").write_bytes(file_bytes(PCM, 8000, *kind))
    assert run("encode", "a", *words.split(), "--lossless").failed_with(message, status)
    assert os.listdir() == ["a"]


def test_damage_to_a_lossless_stream_is_reported(run):
    data = bytearray(adpcm_nn.encode(g711.encode(SPEECH), 8000, lossless="mu"))
    data[len(data) // 2] ^= 1
    Path("a.adnn").write_bytes(data)
    outcome = run("decode", "a.adnn")
    assert outcome.status == 1 and "damaged from" in outcome.messages[0]
    assert len(read("a.wav")) == len(SPEECH)


def test_the_codecs_options_reach_it_and_none_is_added(run):
    soundfile.write("a.wav", PCM, 16000)
    for words, options in [
        ((), {}),
        (("--dtx",), {"dtx": True}),
        (("--band", 4000), {"band": 4000}),
    ]:
        closing = run("encode", "a.wav", "-f", "--verify", *words).messages[-1]
        assert Path("a.adnn").read_bytes() == adpcm_nn.encode(PCM, 16000, **options)
    facts = facts_of(run, "a.adnn")
    assert (facts["band_hz"], facts["version"], facts["key_interval_s"]) == (4000, 2, 1)
    assert "band 4 kHz" in closing and "band 4 kHz" in run("decode", "a.adnn", "b.wav").messages[0]
    run("decode", "a.adnn", "exact.wav", "--no-enhance")
    data = Path("a.adnn").read_bytes()
    assert np.array_equal(read("b.wav"), adpcm_nn.decode(data)[0])
    assert np.array_equal(read("exact.wav"), adpcm_nn.decode(data, enhance=False)[0])


def test_a_released_stream_is_shown_with_its_own_version(run):
    assert facts_of(run, ROOT / "tests/golden/rls-4bit.adnn")["version"] == 1


def test_joined_streams_are_decoded_and_described_as_one(run):
    whole, expected = adpcm_nn.encode(PCM, 8000), round_trip(PCM)
    Path("two.adnn").write_bytes(whole + whole)
    assert run("decode", "two.adnn").status == 0
    assert np.array_equal(read("two.wav"), np.tile(expected, 2))
    facts = facts_of(run, "two.adnn")
    assert (facts["streams"], facts["samples"], facts["faults"]) == (2, 2 * len(PCM), [])

    Path("restarted.adnn").write_bytes(whole[:-100] + whole)
    Path("changed.adnn").write_bytes(whole + adpcm_nn.encode(PCM, 16000))
    for name, words in [("restarted", "cut short"), ("changed", "16000 Hz")]:
        for verb in ("decode", "info"):
            outcome = run(verb, f"{name}.adnn")
            assert outcome.status == 1 and words in " ".join(outcome.messages)
        assert np.array_equal(read(f"{name}.wav")[-len(PCM) :], expected)


def test_an_8_bit_stream_does_not_narrow_the_one_after_it(run):
    coarse = PCM // 256 * 256
    streams = (
        adpcm_nn.encode(coarse, 8000, lossless="8bit"),
        adpcm_nn.encode(PCM, 8000, lossless=True),
    )
    Path("a.adnn").write_bytes(b"".join(streams))
    run("decode", "a.adnn")
    assert np.array_equal(read("a.wav"), np.concatenate([coarse, PCM]))
