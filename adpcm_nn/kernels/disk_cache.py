"""Keeps compiled code between runs, in numba's cache folders. Any trouble counts as a miss."""

import contextlib
import logging
import pickle
import zlib
from typing import Any

from llvmlite.binding import get_host_cpu_name
from numba.core import caching, config, serialize

#: Says at level INFO when a function has to be compiled, which takes seconds.
log = logging.getLogger(__name__)


def target() -> tuple[Any, ...]:
    """The settings that change the machine code, so that each has its own files."""
    return (
        config.CPU_NAME or get_host_cpu_name(),
        str(config.CPU_FEATURES),
        bool(config.BOUNDSCHECK),
    )


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would load without complaint, and crash or miscompute."""

    def reduce(self, result: Any) -> Any:
        data = serialize.dumps(super().reduce(result))
        return zlib.crc32(data), data

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        checksum, data = payload
        return (
            super().rebuild(target_context, pickle.loads(data))
            if zlib.crc32(data) == checksum
            else None
        )


class _NoCache(caching.NullCache):
    def load_overload(self, signature: Any, target_context: Any) -> None:
        log.info("compiling; no folder is writable, so set NUMBA_CACHE_DIR to keep the result")


class _DiskCache(caching.FunctionCache):
    _impl_class = _Checksummed

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple()  # The function's name has its fingerprint.

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            found = super().load_overload(signature, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            found = None
            with contextlib.suppress(OSError):
                self.flush()
        if found is None:
            log.info("compiling for this machine; later runs reuse the result")
        return found

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk only costs the next run its time.
            super().save_overload(signature, data)


def cache_for(function: Any) -> Any:
    try:
        return _DiskCache(function)
    except RuntimeError:  # How numba says that it found nowhere to write.
        return _NoCache()
