"""Takes the place of numba's own cache in an entry point. Any trouble counts as a miss."""

import hashlib
import logging
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, config, serialize
from numba.misc.appdirs import user_cache_dir

from adpcm_nn.kernels.cache.store import Store

#: Says at level INFO when a function has to be compiled, which takes seconds.
log = logging.getLogger(__name__)

_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
#: numba's settings that change the machine code, beside the choice of processor.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")


def folder() -> Path:
    if config.CACHE_DIR:
        return Path(config.CACHE_DIR, "adpcm-nn")
    return Path(user_cache_dir("adpcm-nn", appauthor=False))


class Uncached(caching.NullCache):
    """For a function that has no fingerprint."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def load_overload(self, signature: Any, target_context: Any) -> None:
        log.info("compiling on every run, because %s", self._reason)


class DiskCache(caching.NullCache):
    """Finds code by its fingerprint, so that no path or time stamp has a say."""

    def __init__(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        self._store = Store(folder())

    def _key(self, signature: Any, codegen: Any) -> str:
        processor = codegen.magic_tuple()
        settings = [getattr(config, name) for name in _SETTINGS]
        whole = (self._fingerprint, str(signature), _VERSIONS, processor, settings)
        return hashlib.sha256(repr(whole).encode()).hexdigest()[:32]

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        if data := self._store.read(self._key(signature, target_context.codegen())):
            try:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(data))
            except Exception:  # Unpickling imports modules by name, which can raise anything.
                log.debug("cached code did not load", exc_info=True)
        log.info("compiling for this machine; later runs reuse the result")
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if (
            result.lifted or result.library.has_dynamic_globals
        ):  # It holds this process's addresses.
            return
        try:
            data = serialize.dumps(result._reduce())
            self._store.write(self._key(signature, result.codegen), data)
        except OSError as error:
            log.info(
                "every run will be compiling until NUMBA_CACHE_DIR names a writable folder: %s",
                error,
            )
