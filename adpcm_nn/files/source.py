"""An input file or pipe whose first bytes can be looked at before it is read."""

import contextlib
import io
import os
import re
import select
import signal
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, cast

from adpcm_nn.errors import CodecError

STANDARD_STREAM = "-"
CHUNK_BYTES = 1 << 20
#: How much of a pipe is held in memory while its header is looked for.
LONGEST_HEADER = 1 << 24
# A pipe that is told to stop is read for this long, since its writer may be flushing too.
_LAST_READS_S, _POLL_S = 0.5, 0.1
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
# `timeout` and some shells send one request twice. A signal after this long is a second request.
_REPEAT_S = 2.0


def spooled(chunks: Iterable[bytes]) -> IO[bytes]:
    """A temporary file that holds these bytes, for a library that has to seek."""
    with contextlib.ExitStack() as on_failure:
        spool = on_failure.enter_context(tempfile.TemporaryFile())
        spool.writelines(chunks)
        spool.flush()
        on_failure.pop_all()
        return spool


class ChunkFile(io.RawIOBase):
    """A file that holds `chunks`. A read gives what has come, and waits for no more."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._held = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._held = self._held or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._held))
        buffer[:count], self._held = self._held[:count], self._held[count:]
        return count


class Source:
    """Use it as a context manager. `name` is a path, or "-" for standard input."""

    def __init__(self, name: str | Path) -> None:
        standard = name == STANDARD_STREAM
        if standard and (sys.stdin is None or sys.stdin.isatty()):
            raise CodecError("standard input is not a file or a pipe")
        self.name, self.suffix = name, "" if standard else Path(name).suffix.lower()
        #: What is to be closed with the source.
        self.resources = contextlib.ExitStack()
        # Unbuffered, so that reading a pipe gives what has come and does not wait for more.
        self.file: IO[bytes] = self.resources.enter_context(
            open(sys.stdin.fileno() if standard else name, "rb", buffering=0, closefd=not standard)
        )
        status = os.fstat(self.file.fileno())
        self.is_pipe = not (stat.S_ISREG(status.st_mode) and self.file.tell() == 0)
        #: None for a pipe, which has no date or permissions to hand on.
        self.status = None if self.is_pipe else status
        #: None for a pipe, until it is made seekable.
        self.size = None if self.is_pipe else status.st_size
        #: What the user should be told, what is left behind that is not audio, such as a picture,
        #: and why audio is missing.
        self.notes: list[str] = []
        self.lost: list[str] = []
        self.faults: list[str] = []
        self.stopping = False
        self._head, self._taken = b"", 0
        self._deadline: float | None = None

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):
            self.resources.close()

    @property
    def bytes_known(self) -> int:
        """Its size, or as much of a pipe as has been read."""
        return self._taken if self.size is None else self.size

    @property
    def has_changed(self) -> bool:
        """Whether the file has been written to since it was opened."""
        then, now = self.status, os.fstat(self.file.fileno())
        return bool(then and (then.st_size, then.st_mtime_ns) != (now.st_size, now.st_mtime_ns))

    @contextlib.contextmanager
    def ending_on_signal(self) -> Iterator[None]:
        """Within this, Ctrl-C ends a pipe and not the job, since a pipe cannot be read again."""
        first = 0.0

        def stop(*_: object) -> None:
            nonlocal first
            if not self.stopping:
                self.stopping, first = True, time.monotonic()
            elif time.monotonic() - first > _REPEAT_S:
                raise KeyboardInterrupt

        applies = self.is_pipe and threading.current_thread() is threading.main_thread()
        usual = signal.default_int_handler
        taken = [each for each in STOP_SIGNALS if applies and signal.getsignal(each) is usual]
        try:
            for number in taken:
                signal.signal(number, stop)
            yield
        except CodecError:
            if self.stopping:  # It came too early for there to be anything to keep.
                raise KeyboardInterrupt from None
            raise
        finally:
            for number in taken:
                signal.signal(number, usual)

    def _take(self, count: int) -> bytes:
        """What has come down the pipe. Once `stopping` is set, it soon ends."""
        while True:
            if self.stopping:
                self._deadline = self._deadline or time.monotonic() + _LAST_READS_S
                if time.monotonic() > self._deadline:
                    return b""
            # Windows cannot poll a pipe, but there Ctrl-C always stops the writer too.
            if os.name == "nt" or select.select([self.file], [], [], _POLL_S)[0]:
                data = self.file.read(count)
                self._taken += len(data)
                return data

    def head(self, count: int) -> bytes:
        """The first `count` bytes, or all if there are fewer."""
        return self.read_at(0, count)

    def read_at(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes. A pipe gives only those of its header, and only before `chunks`."""
        if self.size is not None:
            place = self.file.tell()  # A library may be reading by the same descriptor.
            self.file.seek(min(offset, self.size))
            data = self.file.read(max(min(count, self.size - offset), 0))
            self.file.seek(place)
            return data
        end = offset + count if offset < LONGEST_HEADER else 0
        while self._taken == len(self._head) < end and (more := self._take(end - self._taken)):
            self._head += more
        return self._head[offset:end]

    def from_start(self) -> IO[bytes]:
        """For one reader at a time. That of a pipe cannot seek, and gives what has come."""
        if self.size is None:
            return cast("IO[bytes]", ChunkFile(self.chunks()))
        self.file.seek(0)
        return self.file

    def chunks(self, start: int = 0, size: int | None = None) -> Iterator[bytes]:
        """`size` bytes from `start` on, or all of them. A pipe gives them only once."""
        end = sys.maxsize if size is None else start + size
        if self.size is None:
            self.head(min(start, LONGEST_HEADER))
            yield (held := self._head[start:end])
            start += len(held)
        while start < end:
            count = min(end - start, CHUNK_BYTES)
            if not (
                chunk := self._take(count) if self.size is None else self.read_at(start, count)
            ):
                return
            start += len(chunk)
            yield chunk

    def make_seekable(self) -> int:
        """Move the rest of a pipe to a temporary file, and return the size of the whole."""
        if self.size is None:
            spool = self.resources.enter_context(tempfile.TemporaryFile())
            spool.write(self._head)
            spool.seek(self._taken)
            while chunk := self._take(CHUNK_BYTES):
                spool.write(chunk)
            spool.flush()
            # Unbuffered, because libsndfile reads by the same descriptor.
            self.file = open(spool.fileno(), "rb", buffering=0, closefd=False)
            self.size = self._taken
        return self.size

    def find(self, pattern: bytes, start: int) -> int:
        """Where a pattern of a few bytes next matches, or the size if it does not."""
        size, stride, overlap = self.make_seekable(), 1 << 10, 64
        while start < size:
            if match := re.search(pattern, self.read_at(start, stride + overlap), re.DOTALL):
                return start + match.start()
            start, stride = start + stride, min(2 * stride, CHUNK_BYTES)
        return size
