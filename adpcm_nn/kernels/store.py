"""Where object code is kept: in the package by its build, and in the user's cache after that."""

import contextlib
import hashlib
import logging
import os
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from adpcm_nn.kernels import machine
from adpcm_nn.kernels.fingerprint import digest_of
from adpcm_nn.kernels.machine import ObjectCode, Processor

log = logging.getLogger(__name__)

#: Room for some thousands of functions.
MOST_BYTES = 256 * 2**20
MOST_UNUSED_SECONDS = 90 * 24 * 3600

_USERS_CACHE = {"win32": ("LOCALAPPDATA", "~/AppData/Local"), "darwin": ("", "~/Library/Caches")}
_SUFFIX = ".compiled"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group, and let it write whatever the user makes."""
    import grp
    import pwd

    with contextlib.suppress(KeyError):
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(number)
        is_namesake = (group.gr_name, number) == (user.pw_name, user.pw_gid)
        return is_namesake and set(group.gr_mem) <= {user.pw_name}
    return False


def _check_private(path: Path, *, on_the_way: bool = False) -> None:
    """Raise PermissionError if another user, root aside, could have changed what is at `path`."""
    if sys.platform == "win32":
        # Windows shows no owner or mode here, but keeps each user's profile from the others.
        is_private = on_the_way or path.is_relative_to(Path.home().resolve())
    else:
        status = path.lstat()
        writers = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if on_the_way and status.st_mode & stat.S_ISVTX:
            writers = 0  # In a sticky folder, such as /tmp, nobody can replace what is another's.
        if on_the_way and writers == stat.S_IWGRP and _is_own_group(status.st_gid):
            writers = 0
        is_private = status.st_uid in (0, os.geteuid()) and not writers and not path.is_symlink()
    if not is_private:
        raise PermissionError(f"other users may be able to write to {path}")


@dataclass(frozen=True)
class Store:
    """One folder of checksummed entries, which any number of processes may use at once."""

    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / (key + _SUFFIX)

    def read(self, key: str) -> bytes | None:
        """The entry, or None if it is missing or damaged: bad machine code would load and run."""
        try:
            content = self.path(key).read_bytes()
        except OSError:
            return None
        checksum, data = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return data if checksum == _checksum(key, data) else None

    def write(self, key: str, data: bytes) -> None:
        """Add an entry, which readers see whole or not at all."""
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = self.path(uuid.uuid4().hex)
        try:
            unfinished.touch(0o644)
            unfinished.write_bytes(_checksum(key, data) + data)
            unfinished.replace(self.path(key))
        finally:
            unfinished.unlink(missing_ok=True)


class Cache(Store):
    """A store outside the package. A file's modification time says when it was last used."""

    def _check_folder(self, *, making: bool) -> None:
        for folder in (*reversed(self.folder.parents), self.folder):
            if making and not folder.is_dir():
                folder.mkdir(0o700, exist_ok=True)
            _check_private(folder, on_the_way=folder != self.folder)

    def read(self, key: str) -> bytes | None:
        try:
            self._check_folder(making=False)
            _check_private(self.path(key))
        except OSError:
            return None
        with contextlib.suppress(OSError):  # A read-only folder still serves.
            os.utime(self.path(key))
        return super().read(key)

    def write(self, key: str, data: bytes) -> None:
        self._check_folder(making=True)
        super().write(key, data)
        self._prune()

    def _prune(self) -> None:
        entries: list[tuple[os.stat_result, Path]] = []
        for path in self.folder.glob("*" + _SUFFIX):
            with contextlib.suppress(FileNotFoundError):  # Another process is pruning too.
                entries.append((path.stat(), path))
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > MOST_BYTES or time.time() - status.st_mtime > MOST_UNUSED_SECONDS:
                with contextlib.suppress(OSError):
                    path.unlink()


BUILT = Store(Path(__file__).with_name("built") / machine.PLATFORM)
#: In a process that builds the package, the files of all the code that it has asked for.
built_files: set[Path] | None = None


@cache
def _cache() -> Cache:
    variable, usual = _USERS_CACHE.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get(variable) or usual
    return Cache(Path(os.path.realpath(os.path.expanduser(f"{root}/adpcm-nn"))))


@cache
def _toolchain() -> str:
    from importlib.metadata import version

    versions = [version(package) for package in ("numba", "llvmlite", "numpy")]
    return digest_of((machine.PLATFORM, versions, machine.chosen_processor(), machine.settings()))


def _candidates(name: str) -> Iterator[bytes | None]:
    if built_files is not None:
        keys = [f"{name}-{processor.name}" for processor in machine.BUILT_FOR]
        built_files.update(map(BUILT.path, keys))
        yield BUILT.read(keys[-1]) if all(map(BUILT.read, keys)) else None
        return
    for processor in machine.fitting_builds():
        yield BUILT.read(f"{name}-{processor.name}")
    yield _cache().read(f"{name}-{_toolchain()}")


def find(name: str) -> ObjectCode | None:
    """The code of that name, ready to load, if it is stored."""
    for code in map(ObjectCode.from_bytes, filter(None, _candidates(name))):
        if not machine.is_linkable(code):  # It makes arrays, as a plug-in's may.
            from adpcm_nn.kernels.codegen.objects import start_runtime

            start_runtime()
        if machine.is_linkable(code):
            return code
    return None


def keep(name: str, code: ObjectCode, code_for: Callable[[Processor], ObjectCode]) -> None:
    """Store `code`, which is for the chosen processor. A build stores the others' too."""
    if built_files is not None:
        for processor in machine.BUILT_FOR:
            each = code if processor == machine.chosen_processor() else code_for(processor)
            BUILT.write(f"{name}-{processor.name}", each.to_bytes())
        return
    try:
        _cache().write(f"{name}-{_toolchain()}", code.to_bytes())
    except OSError as error:
        log.info("compiling on every run, until NUMBA_CACHE_DIR names your own folder: %s", error)
