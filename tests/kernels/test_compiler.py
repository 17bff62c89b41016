"""The disk cache, seen from fresh processes."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import logging
from adpcm_nn.kernels.compiler import compiled
import callee
logging.basicConfig(level=logging.INFO)
def entry(value):
    return callee.scaled(value)
print(compiled(entry)(1))
"""
CALLEE = (
    "from adpcm_nn import kernel\nFACTOR = {}\n@kernel\ndef "
    "scaled(value):\n    return FACTOR * value\n"
)


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def start(**variables):
        """The result, and whether it had to be compiled."""
        done = subprocess.run(
            [sys.executable, "-B", tmp_path / "program.py"],
            capture_output=True,
            text=True,
            check=True,
            env=environment | variables,
        )
        return int(done.stdout), "compiling" in done.stderr

    return start


def test_the_cache_is_used_but_never_stale(start, tmp_path):
    assert [start(), start()] == [(2, True), (2, False)]
    (tmp_path / "callee.py").write_text(CALLEE.format(3))
    assert start() == (3, True)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda data: data[:30]),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        ("*.nbc", lambda data: data[:400] + bytes(400) + data[800:]),
    ],
    ids=["cut index", "cut code", "overwritten code"],
)
def test_a_damaged_cache_is_rebuilt(start, tmp_path, pattern, damage):
    start()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [(2, True), (2, False)]


def test_it_runs_with_nowhere_to_cache(start, tmp_path):
    (blocked := tmp_path / "__pycache__").write_text("a file where folders would go")
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert [start(**nowhere), start(**nowhere)] == [(2, True), (2, True)]
