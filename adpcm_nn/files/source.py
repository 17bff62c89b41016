"""An input file or pipe whose first bytes can be looked at before it is read."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from adpcm_nn.errors import CodecError

STANDARD_STREAM = "-"
CHUNK_BYTES = 1 << 20


class Source:
    """Use it as a context manager. `name` is a path, or "-" for standard input."""

    def __init__(self, name: str | Path) -> None:
        piped = name == STANDARD_STREAM
        if piped and (sys.stdin is None or sys.stdin.isatty()):
            raise CodecError("standard input is not a file or a pipe")
        self.suffix = "" if piped else Path(name).suffix.lower()
        # Unbuffered, so that reading a pipe gives what has come and does not wait for more.
        self.file = open(
            sys.stdin.fileno() if piped else name, "rb", buffering=0, closefd=not piped
        )
        status = os.fstat(self.file.fileno())
        #: None for a pipe.
        self.size = (
            status.st_size if stat.S_ISREG(status.st_mode) and self.file.tell() == 0 else None
        )
        self._head = b""

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):
            self.file.close()

    def head(self, count: int) -> bytes:
        """The first `count` bytes, or all if there are fewer."""
        while len(self._head) < count and (more := self.file.read(count - len(self._head))):
            self._head += more
        return self._head[:count]

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """The bytes from `start` on. A pipe gives them only once."""
        self.head(start)
        if self.size is not None:
            self.file.seek(len(self._head))
        yield self._head[start:]
        while chunk := self.file.read(CHUNK_BYTES):
            yield chunk


def limited(chunks: Iterable[bytes], size: int | None) -> Iterator[bytes]:
    """The first `size` bytes of `chunks`, or all of them for None."""
    for chunk in chunks:
        yield chunk[:size]
        if size is not None and (size := size - len(chunk)) <= 0:
            return
