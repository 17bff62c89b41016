"""What the tests share: the clips, the reference data, and ways to run the command."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CLIP = ROOT / "samples" / "italian-male-8k.wav"
SPEECH = soundfile.read(CLIP, dtype="int16")[0]
SPEECH.flags.writeable = False
PREDICTORS = ("gru", "prnn", "elman", "repn", "rls", "lms", "pole-zero")
RATES = [{"bits": 2}, {"bits": 3}, {"bits": 4}, {"bits": 5}, {"bitrate": 16}]
COMMAND = [sys.executable, "-m", "adpcm_nn"]


def require(present, what):
    """Skip for users who lack `what`; in CI nothing may be missing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(name):
    require((SHARED / name).exists(), f"the reference data in ../shared/{name}")
    return SHARED / name


def program(name):
    require(shutil.which(name), name)
    return shutil.which(name)


def package(name):
    require(find_spec(name), f"the Python package {name}")


def encode_and_reconstruct(pcm, samplerate=8000, **options):
    """The stream, and what its encoder says that a decoder will give without the enhancer."""
    encoder = adpcm_nn.Encoder(samplerate, **options)
    data, most = encoder.encode(pcm), encoder.reconstructed
    data += encoder.flush()
    return data, np.append(most, encoder.reconstructed).reshape(np.shape(pcm))


def round_trip(pcm, samplerate=8000, **options):
    return adpcm_nn.decode(adpcm_nn.encode(pcm, samplerate, **options))[0]


def chunked(whole, seed, largest=3000):
    """`whole` cut at random, with some pieces empty and some of one item."""
    random, start = np.random.default_rng(seed), 0
    while start < len(whole):
        size = int(random.choice([0, 1, random.integers(largest)]))
        yield whole[start : start + size]
        start += size


def read(path):
    return soundfile.read(path, dtype="int16")[0]


def file_bytes(pcm, samplerate, kind, subtype=None):
    """A sound file as libsndfile writes it."""
    soundfile.write(file := io.BytesIO(), pcm, samplerate, subtype, format=kind)
    return file.getvalue()


def ffmpeg(*words, source=CLIP):
    """What FFmpeg writes to a pipe, or to the file that `words` end with."""
    command = [program("ffmpeg"), "-v", "error", "-y", "-i", *map(str, (source, *words))]
    return subprocess.run(command, capture_output=True, check=True).stdout


@contextlib.contextmanager
def gil_watch():
    """Gives a list that stays empty until this thread lets go of the GIL."""
    turns, done = [], threading.Event()

    def take_turns():
        while not done.is_set():
            turns.append(1)
            time.sleep(0)

    interval, rival = sys.getswitchinterval(), threading.Thread(target=take_turns)
    sys.setswitchinterval(100)
    rival.start()
    try:
        turns.clear()
        yield turns
    finally:
        done.set()
        sys.setswitchinterval(interval)
        rival.join()


def type_on_sight(terminal, *steps):
    """For each pair of bytes, wait until the terminal shows the first, and type the second."""
    for shown, keys in steps:
        screen = b""
        while shown not in screen:
            screen = screen[-200:] + os.read(terminal, 65536)
        os.write(terminal, keys)


def level_db(pcm, low_hz, high_hz, samplerate=48000):
    powers = np.abs(np.fft.rfft(pcm * np.hanning(len(pcm)))) ** 2
    hertz = np.fft.rfftfreq(len(pcm), 1 / samplerate)
    return 10 * np.log10(powers[(low_hz <= hertz) & (hertz < high_hz)].sum() + 1e-9)


def hiss(low_hz, high_hz, rms, length=144_000, samplerate=48000, seed=0):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=length))
    hertz = np.fft.rfftfreq(length, 1 / samplerate)
    noise = np.fft.irfft(spectrum * ((low_hz <= hertz) & (hertz < high_hz)), length)
    return noise * rms / noise.std()
