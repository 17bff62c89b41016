"""An output file that appears whole or not at all, or a pipe."""

import contextlib
import errno
import os
import re
import stat
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from adpcm_nn.errors import CodecError
from adpcm_nn.files.source import STANDARD_STREAM

UNFINISHED = ".adpcm-nn-"
#: What a capture's outputs add to its name: a stream's number and its SSRC.
STREAM_LABEL = re.compile(r"-\d+-[0-9a-f]{8}(?=\.[^.]+$)")
_MOST_LINKS = 40


def is_closed_pipe(error: BaseException) -> bool:
    """Whether the reader of our output has gone. Windows reports that as EINVAL."""
    return isinstance(error, BrokenPipeError) or (
        isinstance(error, OSError)
        and (sys.platform, error.errno) == ("win32", errno.EINVAL)
        and error.filename in (None, STANDARD_STREAM)
    )


def _descriptor(name: str | Path) -> int | None:
    """The open file that a name such as "-" or /dev/stdout stands for."""
    if name == STANDARD_STREAM:
        return 1
    path = os.fspath(name)
    for _ in range(_MOST_LINKS):
        folder, last = os.path.split(path)
        ours = rf"/dev/fd|/proc/{os.getpid()}(/task/\d+)?/fd"
        if last.isdecimal() and re.fullmatch(ours, os.path.realpath(folder)):
            return int(last)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def is_stream(name: str | Path) -> bool:
    """Whether it is written where it stands: a pipe, a device, or a file that the shell opened."""
    path = Path(name)
    special = path.exists() and not (path.is_file() or path.is_dir())
    return special or _descriptor(name) is not None


def folded(name: str | Path) -> str:
    """Equal for names that macOS or Windows take for one file."""
    return unicodedata.normalize("NFC", os.fspath(name)).casefold()


def _identity(file: str | Path | int) -> object:
    """Equal for any two names of one regular file, and None for anything else."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def refuse_overwriting(sources: Iterable[str | Path], targets: Iterable[str]) -> None:
    """Raise CodecError if a target is one of the sources, or the same file as another target."""
    inputs = {_identity(0 if name == STANDARD_STREAM else name) for name in sources} - {None}
    outputs = set[object]()
    for target in targets:
        standard = target == STANDARD_STREAM
        identity = _identity(1 if standard else target)
        if identity in inputs:
            what = "standard output" if standard else target
            raise CodecError(f"{what} is an input, and is never overwritten")
        if not is_stream(target):
            keys = {identity, folded(os.path.realpath(target))} - {None}
            if keys & outputs:
                raise CodecError(f"two outputs would both be written to {target}")
            outputs |= keys


def check_destination(name: str | Path, force: bool) -> None:
    """Raise CodecError if `name` must not be written."""
    path = Path(name)
    if name == STANDARD_STREAM:
        if sys.stdout is None or sys.stdout.isatty():
            raise CodecError("standard output is not a file or a pipe")
    elif path.is_dir() or os.fspath(name).endswith(("/", os.sep)):
        raise CodecError(f"{name} is a folder")
    elif not path.parent.is_dir():
        raise CodecError(f"the folder {path.parent} does not exist")
    elif os.path.lexists(path) and not force and not is_stream(path):
        raise CodecError(f"{name} exists; use -f to replace it")


def _created(path: Path, target: Path, like: os.stat_result | None) -> BinaryIO:
    """A new file that nobody can read who could not read the input, or the file it replaces."""
    replaced = target.stat() if target.exists() else None
    allowed = (like.st_mode | 0o600 if like else 0o666) & 0o666
    mode = allowed & (replaced.st_mode if replaced else 0o666)
    file = open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode))
    with contextlib.suppress(OSError):  # Some file systems have no permissions.
        if replaced:
            os.chmod(path, mode)
        status = os.fstat(file.fileno())
        if like and like.st_gid != status.st_gid and mode >> 3 & ~mode & 0o7:
            # The group may read more than others, so it has to be the input's group.
            os.chmod(path, status.st_mode & 0o707)
            os.chown(path, -1, like.st_gid)
            os.chmod(path, stat.S_IMODE(status.st_mode))
    return file


def _unfinished_prefix(target: Path) -> str:
    return f"{UNFINISHED}{zlib.crc32(os.fsencode(STREAM_LABEL.sub('', target.name))):08x}-"


def remove_unfinished(targets: Iterable[str]) -> None:
    """What a killed job left of these files. It may hold audio that has since been redacted."""
    ours = {path.with_name(_unfinished_prefix(path)) for path in map(Path, targets)}
    for folder in {path.parent for path in ours}:
        for path in folder.glob(f"{UNFINISHED}*-*.part"):
            if path.with_name(path.name[: path.name.rindex("-") + 1]) in ours:
                with contextlib.suppress(OSError):
                    path.unlink()


@contextlib.contextmanager
def _replacement(
    name: str | Path, force: bool, like: os.stat_result | None, precious: bool
) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(name))
    prefix = UNFINISHED if precious else _unfinished_prefix(target)
    unfinished = target.with_name(f"{prefix}{os.urandom(6).hex()}.part")
    try:
        with _created(unfinished, target, like) as file:
            yield file
        if like:
            with contextlib.suppress(PermissionError):  # As on some network shares.
                os.utime(unfinished, ns=(like.st_atime_ns, like.st_mtime_ns))
        check_destination(name, force)
        unfinished.replace(target)
    except KeyboardInterrupt, OSError:
        if precious and unfinished.exists() and unfinished.stat().st_size and not target.exists():
            unfinished.replace(target)
        raise
    finally:
        unfinished.unlink(missing_ok=True)


@contextlib.contextmanager
def destination(
    name: str | Path, force: bool, like: os.stat_result | None = None, precious: bool = False
) -> Iterator[BinaryIO]:
    """A file to write, which takes its name only when the block ends without an exception.

    It gets the date of the file whose status is `like`, and is no more widely readable. What is
    `precious` cannot be made again, so a start of it outlasts an interruption or a full disk.
    """
    check_destination(name, force)
    try:
        if is_stream(name):
            number = sys.stdout.fileno() if name == STANDARD_STREAM else _descriptor(name)
            with open(name if number is None else number, "wb", closefd=number is None) as file:
                yield file
        else:
            with _replacement(name, force, like, precious) as replacement:
                yield replacement
    except OSError as error:
        if error.filename is None or UNFINISHED in str(error.filename):
            error.filename = str(name)
        raise


def can_rewind(file: BinaryIO) -> bool:
    """Whether `file` is our own temporary one, whose header can be filled in at the end."""
    return file.readable()
