"""The golden streams and the fuzzer, each in a process with the settings that it needs."""

import hashlib
import os
import shutil
import subprocess
import sys

import pytest

import golden
import golden_cases
import mutate
from adpcm_nn.predictors.gru.model import SHIPPED
from support import ROOT, require

STREAMS = {path.name: path.read_bytes() for path in golden.FOLDER.glob("*.adnn")}


def tool(name, *words, **variables):
    done = subprocess.run(
        [sys.executable, ROOT / "tools" / name, *words],
        capture_output=True,
        text=True,
        env=os.environ | variables,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_golden_stream_is_on_record_and_named_for_its_version():
    assert STREAMS.keys() == golden.on_record(golden.FOLDER).keys()
    assert STREAMS.keys() >= {f"v2-{case}.adnn" for case in golden_cases.short_cases()}
    for name, data in STREAMS.items():
        assert golden.scanned(data)[0].version == (2 if name.startswith("v2-") else 1)


def test_no_stream_of_version_1_is_played_through_the_enhancer():
    headers = [golden.scanned(data)[0] for data in STREAMS.values()]
    assert {header.version for header in headers if header.enhance} == {2}


def test_every_weights_file_is_named_by_its_hash_and_used_by_a_golden_stream():
    used = {golden.scanned(data)[0].weights_hash.hex() for data in STREAMS.values()} - {""}
    assert {path.name for path in SHIPPED.iterdir()} == {f"{name}.model" for name in used}
    for path in SHIPPED.iterdir():
        assert hashlib.sha256(path.read_bytes()).hexdigest()[:8] == path.stem


def test_the_golden_streams_decode_natively():
    assert golden.check(golden.FOLDER) == []


def test_a_stream_with_other_audio_is_not_a_match(tmp_path):
    shutil.copy(golden.FOLDER / "hashes.json", tmp_path)
    (tmp_path / "v2-8k.adnn").write_bytes(STREAMS["v2-non-key-frames.adnn"])
    assert golden.check(tmp_path, "v2-8k") == ["v2-8k.adnn"]


def test_checking_golden_streams_needs_only_numpy_and_numba():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['soxr', 'soundfile', 'sounddevice']));"
        "import golden; from adpcm_nn.playback import enhancer; enhancer.Enhancer = None;"
        "sys.exit(golden.check(golden.FOLDER, 'v2-*') or 0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tools", check=True)


def test_each_frozen_number_can_be_changed_and_has_streams_to_try():
    mutants = list(mutate.mutants(tables=True))
    assert "predictors/gru/pitch.py SPAN_MS" in {mutant.label for mutant in mutants}
    for mutant in mutants:
        source = (ROOT / "adpcm_nn" / mutant.path).read_bytes()
        assert mutant.applied(source) != source
        compile(mutant.applied(source), mutant.path, "exec")
        assert mutate.streams_for(mutant)


@pytest.mark.parametrize(
    ("label", "witness"), [("* gain_period()", "v2-6k"), ("* borrowed()", "v2-lossless-stereo")]
)
def test_a_changed_number_is_noticed_by_a_stream(label, witness):
    said = tool("mutate.py", label)
    assert f"is noticed by {witness}.adnn" in said and ", 0 survive" in said


def test_the_golden_streams_decode_on_a_generic_processor():
    assert "streams match" in tool("golden.py", "check", NUMBA_CPU_NAME="generic")


def test_mangled_input_never_crashes_a_parser():
    require(sys.platform == "linux", "Linux, for the memory cap")
    assert tool("fuzz.py", "--rounds", "200").count("no fault") == 6
