"""An output file that appears whole or not at all, or a pipe."""

import contextlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from adpcm_nn.errors import CodecError
from adpcm_nn.files.source import STANDARD_STREAM

_UNFINISHED = ".adpcm-nn-"


def _is_device_or_pipe(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _identity(name: str | Path) -> object:
    """Equal for any two names of one file, through links or a redirected standard input."""
    try:
        status = os.stat(0 if name == STANDARD_STREAM else name)
    except OSError:
        return os.path.realpath(name)
    return status.st_dev, status.st_ino


def refuse_overwriting(sources: Iterable[str | Path], targets: Iterable[str]) -> None:
    """Raise CodecError if a target is one of the sources, or the same file as another target."""
    inputs, outputs = set(map(_identity, sources)), set[object]()
    for target in targets:
        if target != STANDARD_STREAM and not _is_device_or_pipe(Path(target)):
            if (identity := _identity(target)) in inputs and Path(target).exists():
                raise CodecError(f"{target} is an input, and is never overwritten")
            if identity in outputs:
                raise CodecError(f"two outputs would both be written to {target}")
            outputs.add(identity)


def check_destination(name: str | Path, force: bool) -> None:
    """Raise CodecError if `name` must not be written."""
    path = Path(name)
    if name == STANDARD_STREAM:
        if sys.stdout is None or sys.stdout.isatty():
            raise CodecError("standard output is not a file or a pipe")
    elif path.is_dir():
        raise CodecError(f"{name} is a folder")
    elif not path.parent.is_dir():
        raise CodecError(f"the folder {path.parent} does not exist")
    elif os.path.lexists(path) and not force and not _is_device_or_pipe(path):
        raise CodecError(f"{name} exists; use -f to replace it")


@contextlib.contextmanager
def _replacement(name: str | Path, force: bool) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(name))
    unfinished = target.with_name(f"{_UNFINISHED}{secrets.token_hex(6)}.part")
    try:
        with open(unfinished, "x+b") as file:
            if target.exists():
                shutil.copymode(target, unfinished)
            yield file
        check_destination(name, force)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


@contextlib.contextmanager
def destination(name: str | Path, force: bool) -> Iterator[BinaryIO]:
    """A file to write, which takes its name only when the block ends without an exception."""
    check_destination(name, force)
    piped = name == STANDARD_STREAM
    try:
        if piped or _is_device_or_pipe(Path(name)):
            with open(sys.stdout.fileno() if piped else name, "wb", closefd=not piped) as file:
                yield file
        else:
            with _replacement(name, force) as replacement:
                yield replacement
    except OSError as error:
        if error.filename is None or _UNFINISHED in str(error.filename):
            error.filename = str(name)
        raise


def can_rewind(file: BinaryIO) -> bool:
    """Whether `file` is our own temporary one, whose header can be filled in at the end."""
    return file.readable()
