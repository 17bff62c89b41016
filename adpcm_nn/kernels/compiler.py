"""Turns Python functions into machine code."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from adpcm_nn.errors import OptionError
from adpcm_nn.kernels import disk_cache
from adpcm_nn.kernels.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Division follows IEEE 754 with no check for zero. There is never fast-math: see docs/format.md.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_PREAMBLE = re.compile(
    "Failed in|No implementation|>>>|There are|Of which|Overload in|With argument|Rejected as"
)
_kernels: set[Callable[..., Any]] = set()


def kernel(function: Function, *, allocates: bool = False) -> Function:
    """Let compiled code call `function`, which is then inlined into its caller.

    Reference counting is off unless the function `allocates` arrays.
    """
    if function not in _kernels:
        _kernels.add(function)
        register_jitable(forceinline=True, _nrt=allocates, **_OPTIONS)(function)
    return function


def compiled(function: Function, *layouts: Any, nogil: bool = True) -> Function:
    """Make `function` an entry point: compiled at its first call, and cached on disk.

    `layouts` are the dtypes of the records that it will be given. An audio callback wants
    `nogil=False`, because getting the GIL back from a busy thread takes milliseconds.
    """
    identity = fingerprint(function, layouts, nogil, disk_cache.target())
    function.__qualname__ = f"{function.__name__}_{identity}"
    dispatcher: Any = numba.jit(nopython=True, nogil=nogil, _nrt=False, **_OPTIONS)(function)
    dispatcher._cache = disk_cache.cache_for(function)
    entry_point: Function = dispatcher
    return entry_point


def llvm_code(entry_point: Any) -> str:
    """The LLVM code of an entry point that has run. The disk cache has none, so it is made anew."""
    (signature,) = entry_point.signatures
    fresh = numba.jit(signature, nopython=True, _nrt=False, **_OPTIONS)(entry_point.py_func)
    return str(fresh.inspect_llvm(signature))


@contextlib.contextmanager
def explaining_failures(subject: object) -> Iterator[None]:
    """Turn numba's pages about code that it cannot compile into one line."""
    try:
        yield
    except KeyError as error:  # How numba says that a record has no such field.
        raise OptionError(f"{subject} does not compile: there is no field {error}") from error
    except NumbaError as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        reasons = [
            line.strip()
            for line in text.splitlines()
            if line.strip() and not _PREAMBLE.search(line)
        ]
        places = re.findall(r'File "(.+)", line (\d+)', text)
        where = " ({}, line {})".format(*places[0]) if places else ""
        reason = re.sub(r"Record\(.*\)", "its record", reasons[0] if reasons else text)
        raise OptionError(f"{subject} does not compile{where}: {reason}") from error
