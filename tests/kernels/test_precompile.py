"""What an install compiles is enough for every usual job, and is used only where it fits."""

import os
import subprocess
import sys

import pytest

from adpcm_nn.kernels import machine, store
from support import ROOT, require

JOBS = """
import itertools, sys
import numpy as np, soundfile, soxr
import adpcm_nn
from adpcm_nn import g711, g726, rtp
from adpcm_nn.cli.main import main
from support import PREDICTORS, SPEECH

def command(words, status=0):
    assert main(words.split()) == status, words

speech = SPEECH[8000:24000]
for rate, channels in ((8000, 1), (11025, 2), (16000, 1), (22050, 1), (44100, 2), (48000, 1)):
    sound = soxr.resample(speech, 8000, rate)
    soundfile.write("in.wav", np.stack([sound, sound[::-1]][:channels], axis=1), rate)
    for options in ("", "-p prnn", "--lossless", "--bitrate 16 --dtx", "--effort 0", "--bits 3"):
        command(f"encode in.wav a.adnn -f --verify {options}")
        command("decode a.adnn out.wav -f --start 0.5")
command("info a.adnn")
command("encode in.wav g726.wav")
command("decode g726.wav out.wav -f")

for predictor, rate in itertools.product(PREDICTORS, (8000, 16000)):
    data = adpcm_nn.encode(speech, rate, predictor=predictor, key_interval=0.25)
    adpcm_nn.decode(data[:900] + data[950:], conceal=True)
    adpcm_nn.trace(speech[:800], rate, predictor=predictor, lossless=True)
    for options in ({}, {"bits": 2}, {"packet_ms": 10, "expected_loss": 0.2, "dtx": True}):
        encoder = adpcm_nn.PacketEncoder(rate, predictor=predictor, **options)
        decoder = adpcm_nn.PacketDecoder(rate, predictor=predictor, **options)
        packets = list(map(encoder.encode, speech[:4800].reshape(-1, encoder.packet_samples)))
        for number, (packet, following) in enumerate(itertools.pairwise(packets)):
            decoder.decode(None, following) if number % 5 > 2 else decoder.decode(packet)

for payload in ("ADPCM-NN", "PCMU", "PCMA", "G726-16", "G726-32"):
    sender, receiver = rtp.Sender(8000, payload=payload), rtp.Receiver(8000, payload=payload)
    for number, block in enumerate(speech.reshape(-1, 160)):
        datagram = sender.encode(block)
        if number % 9:
            receiver.push(datagram)
        receiver.pull(100 if number < 50 else 220)
for bits, law in itertools.product((2, 3, 4, 5), (None, "a", "mu")):
    pcm = g711.encode(speech, law=law) if law else speech
    g726.decode(g726.encode(pcm, bits, law=law), bits, law=law)
g711.decode(bytes(160))
"""
BRIEF = "import sys, adpcm_nn.g711; adpcm_nn.g711.decode(b'a')"


@pytest.fixture(scope="module")
def built():
    """Takes a few seconds after an install, and most of a minute in a bare checkout."""
    require(machine.fitting_builds(), "a processor that installs compile for")
    installed = set(store.BUILT.folder.glob("*"))
    subprocess.run([sys.executable, "-m", "adpcm_nn.precompile"], cwd=ROOT, check=True)
    if os.environ.get("CI"):  # Or the build's own environment lacks a package that it needs.
        assert set(store.BUILT.folder.glob("*")) == installed


def compiles(script, folder, **variables):
    """Whether a new process imports numba, with its cache in `folder`."""
    places = os.pathsep.join(str(ROOT / name) for name in (".", "tests", "tools"))
    done = subprocess.run(
        [sys.executable, "-c", f"{script}\nprint('numba' in sys.modules)"],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": places} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.endswith("True\n")


def test_no_usual_job_imports_numba(built, tmp_path):
    assert not compiles(JOBS, tmp_path)


def test_the_golden_streams_decode_from_the_code_for_the_plainest_processor(built, tmp_path):
    """Other tests decode them from this processor's built code, and from freshly compiled code."""
    script = "import sys, golden; assert not golden.check(golden.FOLDER)"
    compiles(script, tmp_path, NUMBA_CPU_NAME=machine.fitting_builds()[-1].name)


@pytest.mark.parametrize("variables", [{"NUMBA_BOUNDSCHECK": "1"}, {"NUMBA_OPT": "1"}])
def test_settings_that_change_the_code_rule_the_built_code_out(built, tmp_path, variables):
    assert not compiles(BRIEF, tmp_path)
    assert compiles(BRIEF, tmp_path, **variables)
    assert not compiles(BRIEF, tmp_path, **variables)


@pytest.mark.parametrize(
    ("lacks", "named", "fitting"),
    [
        ("", None, ["x86-64-v4", "x86-64-v3"]),
        ("avx512vl", None, ["x86-64-v3"]),
        ("avx2", None, []),
        ("", "x86-64-v3", ["x86-64-v3"]),
        ("avx512f", "x86-64-v4", []),
        ("", "generic", []),
    ],
)
def test_a_processor_gets_only_code_that_it_can_run(monkeypatch, lacks, named, fitting):
    features = machine._LEVELS["x86_64"]["x86-64-v4"].split()
    own = ",".join(("-" if feature == lacks else "+") + feature for feature in features)
    monkeypatch.setattr(machine, "ARCHITECTURE", "x86_64")
    monkeypatch.setattr(machine, "_own_features", lambda: own)
    monkeypatch.setattr(machine, "settings", dict)
    monkeypatch.setattr(os, "environ", {"NUMBA_CPU_NAME": named} if named else {})
    assert [each.name for each in machine.fitting_builds.__wrapped__()] == fitting


def test_an_edited_kernel_is_compiled_afresh(built, tmp_path):
    edited = (
        "import sys, adpcm_nn.g726 as g; from adpcm_nn.codecs.g726 import loop;"
        "loop._saturated.__code__ = (lambda reconstructed: 7).__code__;"
        "assert set(g.decode(b'abc')) == {7}"
    )
    assert compiles(edited, tmp_path)
