"""The real command through real PortAudio, with ALSA's file device in place of a sound card."""

import ctypes.util
import os
import pty
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soxr

from adpcm_nn import PacketDecoder, PacketEncoder
from adpcm_nn.evaluation.measures import aligned, snr_db
from support import CLIP, COMMAND, ROOT, SPEECH, read, require, type_on_sight

FILE_DEVICE = """pcm.default {{ type asym
  capture.pcm  {{ type file; slave.pcm {{ type null }} file "/dev/null"
                  infile "{0}/in.raw"; format raw }}
  playback.pcm {{ type file; slave.pcm {{ type null }} file "{0}/out.raw"; format raw }} }}
"""
HEARD = SPEECH[:32000]


@pytest.fixture
def card(tmp_path):
    """The options that give a subprocess the file device, with HEARD at its microphone."""
    require(
        sys.platform == "linux" and ctypes.util.find_library("portaudio"), "libportaudio2 on Linux"
    )
    (tmp_path / "alsa.conf").write_text(FILE_DEVICE.format(tmp_path))
    (tmp_path / "in.raw").write_bytes(np.pad(HEARD, (0, 8000)).tobytes())
    variables = {
        "ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"),
        "JACK_NO_START_SERVER": "1",
        "PULSE_SERVER": "unix:/none",
    }
    return {"cwd": tmp_path, "env": os.environ | variables}


def loopback(card, *words):
    return subprocess.run(
        [*COMMAND, "loopback", *map(str, words)], capture_output=True, text=True, **card
    )


def offline(**options):
    encoder, decoder = (
        PacketEncoder(8000, packet_ms=10, **options),
        PacketDecoder(8000, packet_ms=10, **options),
    )
    return np.concatenate(
        [decoder.decode(encoder.encode(block)) for block in HEARD.reshape(-1, 80)]
    )


@pytest.mark.parametrize(
    ("words", "options"),
    [([], {}), (["-p", "prnn", "--bits", 3], {"predictor": "prnn", "bits": 3})],
)
def test_the_speaker_gets_offline_packet_coding_of_the_microphone(card, words, options):
    done = loopback(card, "--duration", 4, "--record", "heard.wav", *words)
    assert (
        done.returncode == 0
        and "headphones" in done.stderr
        and re.search(r"4\.0 s, .* kbit/s, SNR", done.stderr)
    )
    assert offline(**options).tobytes() in (card["cwd"] / "out.raw").read_bytes()
    assert np.array_equal(read(card["cwd"] / "heard.wav"), offline(**options))


@pytest.mark.parametrize("samplerate", [44100, 48000])
def test_a_device_at_another_rate_is_resampled_to(card, samplerate):
    microphone = soxr.resample(HEARD // 2, 8000, samplerate)
    (card["cwd"] / "in.raw").write_bytes(np.pad(microphone, (0, samplerate)).tobytes())
    assert (
        loopback(card, "--duration", 4, "--bits", 5, "--device-samplerate", samplerate).returncode
        == 0
    )
    speaker = np.fromfile(card["cwd"] / "out.raw", np.int16)
    assert snr_db(microphone, aligned(microphone, speaker, samplerate // 10)) > 15


def test_a_file_a_plugin_and_loss(card):
    plugin = ("--plugin", ROOT / "examples" / "sign_lms.py", "-p", "sign-lms")
    done = loopback(
        card,
        "--input",
        CLIP,
        "--loss",
        10,
        "--record",
        "heard.flac",
        "--output-device",
        "defa",
        *plugin,
    )
    assert 25 < int(re.search(r"(\d+) packets lost", done.stderr)[1]) < 65
    assert len(read(card["cwd"] / "heard.flac")) == pytest.approx(len(SPEECH) + 80, abs=80)


def test_ctrl_c_ends_cleanly_and_keeps_the_recording(card):
    words = [*COMMAND, "loopback", "--record", "heard.wav"]
    with subprocess.Popen(
        words,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **card,
    ) as process:
        while not any(path.stat().st_size > 2 * len(HEARD) for path in card["cwd"].glob(".*.part")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0 and b"dropouts" in process.stderr.read()
    assert np.array_equal(read(card["cwd"] / "heard.wav")[: len(HEARD)], offline())


def test_the_view_shows_the_codec_and_obeys_keys(card):
    ours, theirs = pty.openpty()
    card["env"] |= {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*COMMAND, "loopback"], stdin=theirs, stderr=theirs, **card) as process:
        os.close(theirs)
        type_on_sight(
            ours,
            (b"gru, 16 kbit/s", b"p"),
            (b"prnn, 16 kbit/s", b"+"),
            (b"prnn, 24 kbit/s", b"g"),
            (b"G.726, 4", b"b"),
            (b"bypass ", b"q"),
            (b"packets lost", b""),
        )
        assert process.wait() == 0


def test_devices_are_listed_and_a_missing_one_gets_one_line(card):
    assert "default" in loopback(card, "--list-devices").stdout
    done = loopback(card, "--device", "studio")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "--list-devices" in done.stderr


def test_without_portaudio_one_line_says_what_to_do_and_files_still_work(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    bare = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": paths}}
    done = loopback(bare)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "libportaudio2" in done.stderr
    assert subprocess.run([*COMMAND, "encode", CLIP, "a.adnn"], **bare).returncode == 0


@pytest.mark.parametrize("verb", ["loopback", "call"])
def test_the_help_leaves_out_the_options_for_headerless_input(run, verb):
    words = run(verb, "--help").out
    assert "--input-device" in words and "--input-packing" not in words
