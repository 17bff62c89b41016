"""One folder of checksummed entries, which any number of processes may use at once."""

import contextlib
import hashlib
import os
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

#: Room for some hundreds of loops.
MOST_BYTES = 256 * 2**20
MOST_UNUSED_SECONDS = 90 * 24 * 3600

_SUFFIX = ".compiled"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


@dataclass(frozen=True)
class Store:
    """Bytes by key. A file's modification time says when it was last used."""

    folder: Path

    def read(self, key: str) -> bytes | None:
        """The entry, or None if it is missing or damaged: bad machine code would load and run."""
        path = self.folder / (key + _SUFFIX)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):  # A read-only folder still serves.
            os.utime(path)
        checksum, data = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return data if checksum == _checksum(key, data) else None

    def write(self, key: str, data: bytes) -> None:
        """Add an entry, which readers see whole or not at all, and make room for it."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        unfinished = self.folder / (uuid.uuid4().hex + _SUFFIX)
        try:
            unfinished.write_bytes(_checksum(key, data) + data)
            unfinished.replace(self.folder / (key + _SUFFIX))
        finally:
            unfinished.unlink(missing_ok=True)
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
