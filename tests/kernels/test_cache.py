"""The cache of compiled code: shared, pruned, and never stale."""

import os
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from adpcm_nn.kernels import store
from adpcm_nn.kernels.fingerprint import Unsure, fingerprint
from support import require

PROGRAM = """
import logging
from adpcm_nn.kernels.compiler import compiled
import callee
logging.basicConfig(level=logging.INFO)
def entry(value):
    return callee.scaled(value)
print(compiled(entry)(1))
"""
CALLEE = "from adpcm_nn import kernel\n{}\n@kernel\ndef scaled(value):\n    return {}\n"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "one").mkdir()
    (tmp_path / "one/program.py").write_text(PROGRAM)
    (tmp_path / "one/callee.py").write_text(CALLEE.format("FACTOR = 2", "FACTOR * value"))

    def start(folder="one", cache="cache"):
        """The result, and whether it had to be compiled."""
        done = subprocess.run(
            [sys.executable, "-B", tmp_path / folder / "program.py"],
            capture_output=True,
            text=True,
            check=True,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)},
        )
        return int(done.stdout), "compiling" in done.stderr

    return start


def test_copies_of_the_source_share_code_until_it_changes(start, tmp_path):
    assert start() == (2, True)
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    (tmp_path / "two/callee.py").write_text(
        CALLEE.format("OTHER = 1\nFACTOR = 2", "FACTOR * value")
    )
    assert start("two") == (2, False)
    (tmp_path / "two/callee.py").write_text(CALLEE.format("FACTOR = 3", "FACTOR * value"))
    assert start("two") == (3, True)


def test_an_edited_vectorized_helper_takes_effect(start, tmp_path):
    for factor in (2, 3):
        helper = f"import numba\n@numba.vectorize\ndef times(x):\n    return {factor} * x"
        (tmp_path / "one/callee.py").write_text(CALLEE.format(helper, "times(value)"))
        assert start() == (factor, True)


def test_it_runs_with_nowhere_to_cache(start):
    assert start(cache="one/program.py") == (2, True)


def fingerprint_of(source):
    module = {"__name__": "a_plugin"}
    exec("import enum, numba, typing\nimport numpy as np\n" + source, module)
    return fingerprint(module["f"])


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("class E(enum.Enum):\n A = {}\ndef f(): return E.A.value", 1, 2),
        ("A = enum.Enum('E', dict(A={})).A\ndef f(): return A.value", 1, 2),
        ("from math import {} as g\ndef f(x): return g(x)", "floor", "ceil"),
        ("from numpy import {} as g\ndef f(x): return g(x)", "sum", "mean"),
        ("T = numba.{}\ndef f(x): return T(x)", "float32", "float64"),
        ("W = np.full(5000, 1.0); W[2500] = {}\ndef f(): return W[2500]", 1, 2),
        ("from adpcm_nn.kernels.lanes import {} as g\ndef f(x): g(x, x)", "minimum", "maximum"),
        ("def f(x): return x in {{1, {}}}", 2, 3),
        ("def f(x, *, y={}): return y", 1, 2),
        ("P = typing.NamedTuple('P', [(n, int) for n in '{}'])(1, 2)\ndef f(): P.a", "ab", "ba"),
        ("g = numba.njit(fastmath={})(lambda x: x)\ndef f(x): return g(x)", True, False),
        ("g = numba.njit(lambda: {})\ndef f(): return g()", 1, 2),
        ("def g(): ...\nnumba.extending.overload(g)(lambda: lambda: {})\ndef f(): g()", 1, 2),
    ],
)
def test_whatever_the_code_reads_is_in_its_fingerprint(source, before, after):
    first, again, edited = (fingerprint_of(source.format(v)) for v in (before, before, after))
    assert first == again != edited


def test_comments_docstrings_and_unused_names_are_not():
    plain = fingerprint_of("def f(state):\n 'One.'\n return state.log")
    assert fingerprint_of("log = object()\ndef f(state):\n 'Two.'\n return state.log # !") == plain


def test_it_is_unsure_of_what_it_cannot_see_into():
    with pytest.raises(Unsure, match="Box"):
        fingerprint_of("class Box: ...\nbox = Box()\ndef f(): return box.size")


def test_it_is_unsure_once_a_global_has_changed_under_compiled_code():
    module = {"__name__": "a_notebook"}
    exec("RATE = 1\ndef f(): return RATE", module)
    fingerprint(module["f"])
    module["RATE"] = 2
    with pytest.raises(Unsure, match="has changed"):
        fingerprint(module["f"])


@pytest.mark.parametrize(
    "damage", [lambda d: b"", lambda d: d[:-1], lambda d: d[:40] + b"?" + d[41:]]
)
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    entries = store.Cache(tmp_path)
    entries.write("key", b"machine code")
    assert entries.read("key") == b"machine code"
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert entries.read("key") is None


def test_the_least_recently_used_entries_are_pruned(tmp_path, monkeypatch):
    entries = store.Cache(tmp_path)
    (tmp_path / "not ours").write_bytes(bytes(9000))
    for key, days in {"used": 3, "unused": 2, "recent": 1, "ancient": 400}.items():
        entries.write(key, bytes(1000))
        os.utime(tmp_path / f"{key}.compiled", (0, time.time() - days * 86400))
    entries.write("small", b"")
    assert entries.read("ancient") is None
    monkeypatch.setattr(store, "MOST_BYTES", 3500)
    entries.read("used")
    entries.write("new", bytes(1000))
    assert {path.stem for path in tmp_path.iterdir()} == {
        "new",
        "used",
        "small",
        "recent",
        "not ours",
    }


def test_a_reader_among_writers_sees_whole_entries(tmp_path):
    entries, versions = store.Cache(tmp_path), [bytes([n]) * 100_000 for n in range(40)]

    def write_and_read(data):
        entries.write("key", data)
        return entries.read("key")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions)) <= set(versions)


@pytest.fixture
def entries(tmp_path):
    require(os.name == "posix", "owners and modes")
    entries = store.Cache(tmp_path / "above" / "cache")
    entries.write("key", b"machine code")
    assert entries.read("key") == b"machine code"
    return entries


@pytest.mark.parametrize(
    ("place", "mode"),
    [
        ("above", 0o777),
        ("above/cache", 0o777),
        ("above/cache", 0o1777),
        ("above/cache", 0o770),
        ("above/cache/key.compiled", 0o666),
        ("above/cache/key.compiled", 0o664),
    ],
)
def test_nothing_is_loaded_that_others_could_write(entries, tmp_path, place, mode):
    (tmp_path / place).chmod(mode)
    assert entries.read("key") is None


@pytest.mark.parametrize("place", ["above", "above/cache", "above/cache/key.compiled"])
def test_nor_what_another_user_owns(entries, tmp_path, place, monkeypatch):
    real = Path.lstat

    def lstat(path):
        status = list(real(path))
        status[stat.ST_UID] += path == tmp_path / place
        return os.stat_result(status)

    monkeypatch.setattr(Path, "lstat", lstat)
    assert entries.read("key") is None


def test_nor_an_entry_under_another_name_or_behind_a_link(entries, tmp_path):
    shutil.copy(entries.path("key"), entries.path("other"))
    entries.path("key").rename(tmp_path / "elsewhere").chmod(0o600)
    entries.path("key").symlink_to(tmp_path / "elsewhere")
    assert entries.read("other") is None and entries.read("key") is None


def test_a_sticky_folder_on_the_way_is_safe_and_so_is_any_umask(entries, tmp_path):
    (tmp_path / "above").chmod(0o1777)
    deeper, umask = store.Cache(tmp_path / "above/new/cache"), os.umask(0)
    try:
        deeper.write("key", b"code")
    finally:
        os.umask(umask)
    assert deeper.read("key") == b"code"


def test_a_shared_folder_is_neither_read_nor_written(start, tmp_path):
    assert start() == (2, True)
    (tmp_path / "cache").chmod(0o777)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/*")}
    assert start() == (2, True)
    assert (
        before and {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/*")} == before
    )


def test_on_windows_only_the_users_profile_is_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "profile")
    store.Cache(tmp_path / "profile/cache").write("key", b"code")
    with pytest.raises(PermissionError):
        store.Cache(tmp_path / "public").write("key", b"code")
