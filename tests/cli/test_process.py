"""What only a real process shows: pipes, signals, limits and start-up."""

import io
import resource
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.files import riff
from support import CLIP, COMMAND, SPEECH, round_trip

STREAMED_HEADER = CLIP.read_bytes()[:40] + riff.UNKNOWN_SIZE.to_bytes(4, "little")


def piped(data, *words):
    return subprocess.run([*COMMAND, *words], input=data, capture_output=True, check=True).stdout


def started(*words, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, words)], **pipes, **options)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "streamed WAV"])
def test_pipes_work_both_ways(kind):
    soundfile.write(file := io.BytesIO(), SPEECH, 8000, format=kind.split()[-1])
    stream = piped(
        STREAMED_HEADER + SPEECH.tobytes() if "streamed" in kind else file.getvalue(), "encode", "-"
    )
    assert stream == adpcm_nn.encode(SPEECH, 8000)
    assert np.array_equal(
        soundfile.read(io.BytesIO(piped(stream, "decode", "-", "-")), dtype="int16")[0],
        round_trip(SPEECH),
    )


def test_a_live_pipe_is_coded_as_it_comes():
    with started("encode", "-", "-") as process:
        process.stdin.write(STREAMED_HEADER)
        decoder = adpcm_nn.Decoder()
        for _ in range(600):
            process.stdin.write(SPEECH[:800].tobytes())
            process.stdin.flush()
            if select.select([process.stdout], [], [], 0.1)[0] and len(
                decoder.decode(process.stdout.read1())
            ):
                break
        else:
            pytest.fail("no audio came out while the pipe was open")
        process.communicate()


def test_a_closed_pipe_ends_quietly(tmp_path):
    (path := tmp_path / "a.adnn").write_bytes(adpcm_nn.encode(np.tile(SPEECH, 9), 8000))
    with started("decode", path, "-") as process:
        process.stdout.read(100)
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_recording_is_finished_and_kept(tmp_path, number):
    with started(
        "encode",
        "-",
        tmp_path / "a.adnn",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(STREAMED_HEADER + SPEECH.tobytes())
        process.stdin.flush()
        while not any(tmp_path.iterdir()):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait() == 130 and process.stderr.read().endswith(b"interrupted\n")
    assert [path.name for path in tmp_path.iterdir()] == ["a.adnn"]
    assert (tmp_path / "a.adnn").read_bytes() == adpcm_nn.encode(SPEECH, 8000)


def test_ctrl_c_is_not_lost_while_libsndfile_writes(tmp_path):
    (coded := tmp_path / "a.g726").write_bytes(adpcm_nn.g726.encode(SPEECH) * 2000)
    with started("decode", coded, tmp_path / "a.flac") as process:
        while not any(path.stat().st_size for path in tmp_path.glob(".*.part")):
            assert process.poll() is None
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == 130 and b"Traceback" not in process.stderr.read()
    assert list(tmp_path.iterdir()) == [coded]


@pytest.mark.parametrize(
    ("verb", "name"),
    [("encode", "b.adnn"), ("decode", "b.wav"), ("decode", "b.flac"), ("decode", "b.aiff")],
)
def test_a_full_disk_gets_one_line_and_leaves_nothing(tmp_path, verb, name):
    (coded := tmp_path / "a.adnn").write_bytes(adpcm_nn.encode(SPEECH, 8000))
    round_trip(SPEECH)
    words = [*COMMAND, verb, CLIP if verb == "encode" else coded, tmp_path / name]
    subprocess.run(words, check=True, capture_output=True)
    room = (tmp_path / name).stat().st_size - 1
    (tmp_path / name).unlink()
    done = subprocess.run(
        words,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (done.returncode, done.stderr.count(b"\n"), list(tmp_path.iterdir())) == (1, 1, [coded])


@pytest.mark.parametrize("words", [[], ["encode"], ["play"], ["loopback"], ["compare"]])
def test_help_imports_neither_numba_nor_numpy(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "adpcm_nn", *words, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "usage: adpcm-nn" in done.stdout and "argparse" in done.stderr
    assert "numba" not in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize("verb", ["encode", "decode", "train", "gain", "call", "loopback"])
def test_only_the_verbs_for_files_list_the_options_for_headerless_input(run, verb):
    assert ("--input-rate" in run(verb, "--help").out) == verb.endswith("code")
