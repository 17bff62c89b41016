"""Input is read whole, or a fault says what is missing. Each file is also read from a pipe."""

import contextlib
import os
import resource
import struct
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn import g711, g726
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.files import riff
from adpcm_nn.files.audio import as_int16
from adpcm_nn.files.audio_reader import format_of, open_audio
from adpcm_nn.files.g726.headers import pack_header
from adpcm_nn.files.source import Source
from support import SPEECH, ffmpeg, file_bytes

PCM = SPEECH[:32000]
WAVE = file_bytes(PCM, 8000, "WAV")


@pytest.fixture(params=["file", "pipe"])
def heard(request, tmp_path, capfd):
    """Gives the samples that are read from some bytes, and the faults as one text."""

    def heard(data):
        (path := tmp_path / "recording").unlink(missing_ok=True)
        if request.param == "pipe":
            os.mkfifo(path)
            threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
        else:
            path.write_bytes(data)
        with Source(path) as source:
            audio = open_audio(source, format_of(source))
            pcm = as_int16(audio).read()
        assert audio.length in (None, len(pcm)) or audio.faults
        assert not capfd.readouterr().err
        return pcm[:, 0] if audio.channels == 1 else pcm, "; ".join(audio.faults)

    return heard


def with_size(wave, size):
    """A WAV file whose header was last written when it had `size` bytes of audio."""
    start = wave.index(b"data") + 8
    whole = min(start - 8 + size, riff.UNKNOWN_SIZE)
    return b"".join(
        [
            wave[:4],
            struct.pack("<I", whole),
            wave[8 : start - 4],
            struct.pack("<I", size),
            wave[start:],
        ]
    )


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "ULAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"])
@pytest.mark.parametrize("size", [0, 3 * 256 * 5, 0x7FFF0000, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_is_read_past_a_size_that_was_never_finished(heard, subtype, size):
    wave = file_bytes(PCM, 8000, "WAV", subtype)
    pcm, faults = heard(with_size(wave, size))
    assert not faults and np.array_equal(pcm, heard(wave)[0]) and len(pcm) >= len(PCM)


@pytest.mark.parametrize("size", [0, 4000, 0x7FFF0000])
def test_so_is_g726(heard, size):
    data = g726.encode(PCM)
    pcm, faults = heard(with_size(pack_header("wav", 4, "standard", 8000) + data, size))
    assert not faults and np.array_equal(pcm, g726.decode(data))


@pytest.mark.parametrize("size", [0, 8000])
def test_so_is_au(heard, size):
    octets = g711.encode(PCM)
    pcm, faults = heard(struct.pack(">4s5I", b".snd", 24, size, 1, 8000, 1) + octets)
    assert not faults and np.array_equal(pcm, g711.decode(octets))


@pytest.mark.parametrize("kind", ["aiff", "w64", "caf", "au", "flac"])
def test_what_ffmpeg_streams_is_read_whole(heard, kind):
    pcm, faults = heard(ffmpeg("-f", kind, "-"))
    assert not faults and np.array_equal(pcm[: len(SPEECH)], SPEECH) and len(pcm) < len(SPEECH) + 4


@pytest.mark.parametrize(
    "trailer",
    [
        riff.pack_tags({"title": "x" * 99}) + riff.chunk(b"id3 ", bytes(range(255))),
        b"TAG" + bytes(range(125)),
        bytes(4096),
        b"<call from='201' to='305'/>\r\n",
    ],
    ids=["chunks", "ID3", "padding", "text"],
)
def test_what_follows_the_audio_is_not_taken_for_it(heard, trailer):
    pcm, faults = heard(WAVE + trailer)
    assert not faults and np.array_equal(pcm, PCM)


def test_nor_is_a_malformed_chunk_that_the_header_allows_for(heard):
    wave = WAVE + b"\0\0\0" + riff.pack_tags({"title": "x" * 99})
    pcm, faults = heard(wave[:4] + struct.pack("<I", len(wave) - 8) + wave[8:])
    assert not faults and np.array_equal(pcm, PCM)


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_an_id3_tag_in_front_does_not_make_an_mp3(heard, kind):
    quiet = np.tile(PCM // 100, 4)
    pcm, faults = heard(b"ID3\3\0\0\0\0\0\x40" + bytes(64) + file_bytes(quiet, 8000, kind))
    assert not faults and np.array_equal(pcm, quiet)


def test_a_second_wav_joined_on_is_a_fault(heard):
    pcm, faults = heard(WAVE + WAVE)
    assert np.array_equal(pcm, PCM) and f"another recording of {len(WAVE)} bytes" in faults


@pytest.mark.parametrize(
    "kind",
    ["WAV", "RF64", "AIFF", "AU", "W64", "CAF", "NIST", "SVX", "VOC", "FLAC", "OGG", "MP3", "OPUS"],
)
def test_a_file_cut_short_gives_what_it_has_and_a_fault(heard, kind):
    data = file_bytes(PCM, 8000, *(("OGG", kind) if kind == "OPUS" else (kind,)))
    whole, no_faults = heard(data)
    pcm, faults = heard(data[: len(data) * 2 // 3])
    assert not no_faults and len(whole) == len(PCM) and "cut short" in faults
    sure = len(pcm) - (17 if kind == "OPUS" else 9)  # Opus is resampled, by a filter of 32 taps.
    assert len(PCM) / 4 < len(pcm) < len(PCM) and np.array_equal(pcm[:sure], whole[:sure])


@pytest.mark.parametrize("kind", [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3",), ("FLAC",)])
def test_joined_streams_are_read_one_after_another(heard, kind):
    parts = [file_bytes(part, 8000, *kind) for part in np.split(PCM, [9000])]
    pcm, faults = heard(b"".join(parts))
    assert not faults and np.array_equal(pcm, np.concatenate([heard(part)[0] for part in parts]))
    assert len(pcm) == len(PCM)
    pcm, faults = heard(parts[0] + file_bytes(PCM, 16000, *kind))
    assert len(pcm) == 9000 and "16000 Hz" in faults


@pytest.mark.parametrize("kind", [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3",)])
@pytest.mark.parametrize("filling", [b"", bytes(400)])
def test_a_hole_is_a_fault(heard, kind, filling):
    data = file_bytes(np.tile(PCM, 2), 8000, *kind)
    middle = len(data) // 2
    pcm, faults = heard(data[:middle] + filling + data[middle + 400 :])
    assert "damaged" in faults and len(pcm) > 1.2 * len(PCM)


@pytest.mark.parametrize("trailer", [b"", bytes(2000), b"TAG" + bytes(125)])
def test_an_mp3_that_does_not_state_its_length_is_read_whole(heard, trailer):
    pcm, faults = heard(ffmpeg("-af", "apad=pad_dur=3", "-q:a", 4, "-f", "mp3", "-") + trailer)
    assert not faults and len(pcm) >= len(SPEECH) + 24000
    assert snr_db(SPEECH, pcm[1105:][: len(SPEECH)]) > 12  # The delay of every MP3 coder.


def test_mp3_in_a_wav_is_read_whole(heard):
    pcm, faults = heard(ffmpeg("-c:a", "mp3", "-q:a", 4, "-f", "wav", "-"))
    assert not faults and snr_db(SPEECH, pcm[1105:][: len(SPEECH)]) > 12


def test_a_loud_mp3_is_clipped_and_not_refused(heard):
    square = np.sign(np.sin(np.arange(16000) / 9))
    pcm, faults = heard(file_bytes(square, 8000, "MP3"))
    assert not faults and np.mean(pcm == 32767) > 0.01


@pytest.mark.parametrize("codec", ["libvorbis", "libopus"])
def test_surround_channels_come_in_the_order_of_wav(heard, tmp_path, codec):
    tones = 0.2 * np.sin(
        2 * np.pi * np.arange(24000)[:, None] / 48000 * np.array([300, 400, 500, 60, 700, 800])
    )
    soundfile.write(source := tmp_path / "six.wav", tones, 48000)
    pcm, _ = heard(ffmpeg("-c:a", codec, "-f", "ogg", "-", source=source))
    peaks = np.abs(np.fft.rfft(pcm, 48000, axis=0)).argmax(axis=0)
    assert peaks.tolist() == [300, 400, 500, 60, 700, 800]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.m4a", []),
        ("a.webm", ["-ar", 8000]),
        ("a.wav", ["-c:a", "g722", "-ar", 16000]),
        ("a.voc", []),
    ],
)
def test_a_voice_memo_opens(heard, tmp_path, name, options):
    ffmpeg(*options, "-movflags", "faststart", path := tmp_path / name)
    pcm, faults = heard(data := path.read_bytes())
    stretch = {"a.webm": 6, "a.wav": 2}.get(name, 1)
    assert not faults and len(pcm) / stretch == pytest.approx(len(SPEECH), abs=1024)
    assert pcm.std() == pytest.approx(SPEECH.std(), rel=0.1)
    assert name == "a.voc" or "cut short" in heard(data[: len(data) // 2])[1]


def test_a_memos_title_may_be_in_the_windows_encoding(run, tmp_path):
    ffmpeg("-metadata", "title=caf?", path := tmp_path / "a.m4a")
    path.write_bytes(path.read_bytes().replace(b"caf?", "café".encode("cp1252")))
    assert "café" in run("info", path).out


def test_amr_opens(heard):
    pcm, faults = heard(b"#!AMR\n" + 50 * (b"\x3c" + bytes(31)))
    assert not faults and len(pcm) == 8000


def test_channels_that_cancel_are_a_fault(run):
    soundfile.write("a.wav", np.stack([PCM, -PCM], axis=1), 8000)
    outcome = run("encode", "a.wav", "a.g726")
    assert outcome.status == 1 and any("cancel" in line for line in outcome.messages)
    soundfile.write("b.wav", np.stack([PCM, 0 * PCM], axis=1), 8000)
    assert run("encode", "b.wav", "b.g726").status == 0


def test_floats_in_other_units_are_refused_and_a_burst_is_judged_by_the_whole_file(run):
    soundfile.write("a.wav", PCM / PCM.std(), 8000, "FLOAT")
    assert run("encode", "a.wav").failed_with("peak of")
    soundfile.write("b.wav", np.pad(np.full(400, 1.2), (0, 500_000)), 8000, "FLOAT")
    outcome = run("encode", "b.wav", "b.g726")
    assert outcome.status == 0 and "400 samples beyond full scale" in outcome.messages[0]


def test_a_piped_recording_is_kept_up_to_samples_that_cannot_be_coded(run):
    floats = np.concatenate([np.zeros(300_000), [np.nan]])
    os.mkfifo("pipe")
    data = file_bytes(floats, 8000, "WAV", "FLOAT")
    threading.Thread(target=Path("pipe").write_bytes, args=[data], daemon=True).start()
    outcome = run("encode", "pipe", "a.g726")
    assert outcome.status == 1 and "NaN" in outcome.messages[0]
    assert Path("a.g726").stat().st_size > 100_000


def test_resampling_a_recording_at_full_scale_is_not_refused(run):
    square = (32767 * np.sign(np.sin(np.arange(16000) / 9))).astype(np.int16)
    soundfile.write("a.wav", square, 16000)
    assert run("encode", "a.wav", "--samplerate", 8000).status == 0
    assert len(adpcm_nn.decode(Path("a.adnn").read_bytes())[0]) == 8000


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ima4.caf", "-c:a adpcm_ima_qt"),
        ("alac.caf", "-c:a alac"),
        ("opus.caf", "-c:a libopus -ar 48000 -vbr off"),
        ("g722.au", "-c:a g722 -ar 16000"),
        ("yamaha.wav", "-c:a adpcm_yamaha"),
        ("64.wav", "-c:a pcm_s64le"),
        ("a.tta", ""),
        ("a.wv", ""),
        ("a.flv", "-c:a nellymoser"),
        ("a.ts", "-c:a aac"),
        ("a.mp2", "-ar 16000"),
        ("a.mpg", "-ar 16000"),
        ("g726.avi", "-c:a g726"),
    ],
)
def test_what_ffmpeg_reads_is_read_under_any_name(heard, tmp_path, name, options):
    ffmpeg(*options.split(), path := tmp_path / name)
    theirs = np.frombuffer(ffmpeg("-f", "s16le", "-", source=path), "<i2")
    pcm, faults = heard(path.read_bytes())
    assert not faults and len(pcm) == pytest.approx(len(theirs), rel=0.01)
    assert pcm.std() == pytest.approx(theirs.std(), rel=0.02)


def test_an_mp3_of_a_few_frames_is_read(tmp_path):
    for length in range(200, 2000, 200):
        (path := tmp_path / "a.mp3").write_bytes(file_bytes(PCM[-length:], 8000, "MP3"))
        assert adpcm_nn.info(path).frames == length


def test_bw64_is_read(heard):
    pcm, faults = heard(b"BW64" + file_bytes(PCM, 8000, "RF64")[4:])
    assert not faults and np.array_equal(pcm, PCM)


@pytest.mark.parametrize("kind", [("FLAC",), ("OGG", "VORBIS"), ("OGG", "OPUS")])
@pytest.mark.parametrize("share", [0.5, 0.99])
def test_a_flipped_bit_in_checksummed_audio_is_a_fault(heard, kind, share):
    data = bytearray(file_bytes(np.tile(PCM, 2), 8000, *kind))
    data[int(share * len(data))] ^= 4
    assert heard(data)[1]


def test_an_mp3_that_states_no_length_still_shows_a_cut(heard):
    assert "cut short" in heard(ffmpeg("-f", "mp3", "-")[:-30])[1]


def test_a_playlist_opens_no_other_file(run):
    Path("secret.wav").write_bytes(WAVE)
    Path("a.mp3").write_text("ffconcat version 1.0\nfile secret.wav\n")
    assert run("decode", "a.mp3").failed_with("not audio")


def test_neither_many_files_nor_a_long_pipe_runs_out_of_descriptors(run):
    os.mkdir("in")
    kinds = [("WAV",), ("WAV", "PCM_24"), ("WAV", "IMA_ADPCM"), ("AIFF",), ("FLAC",)]
    for number, kind in enumerate(30 * kinds):
        Path(f"in/{number}").write_bytes(file_bytes(PCM[:800], 8000, *kind))
    os.mkfifo("pipe")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 25, limits[1]))
    try:
        assert run("decode", "in", "-o", "out", "--format", "aiff", "--threads", 1).status == 0
        with open("pipe", "r+b", buffering=0) as pipe, Source("pipe") as source:
            pipe.write(with_size(file_bytes(PCM[:20], 8000, "WAV", "PCM_24"), 0))
            blocks = open_audio(source, format_of(source)).blocks
            for _ in range(100):
                assert len(next(blocks))
                pipe.write(bytes(60))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_every_descriptor_is_closed_by_us(run, monkeypatch):
    """On Windows, libsndfile does not free one that it is left to close."""
    opened, dup, close = set(), os.dup, os.close
    monkeypatch.setattr(os, "dup", lambda old: opened.add(new := dup(old)) or new)
    monkeypatch.setattr(os, "close", lambda old: opened.discard(old) or close(old))
    Path("a.wav").write_bytes(with_size(WAVE, 0))
    Path("b.wav").write_bytes(WAVE[:20] + b"\x99\x99" + WAVE[22:])
    for name, status in (("a.wav", 0), ("b.wav", 1)):
        with Source(name) as source, contextlib.suppress(adpcm_nn.FormatError):
            open_audio(source, format_of(source)).read()
            assert not status
        assert not opened
