"""Turns Python functions into machine code."""

import contextlib
import re
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.cache.disk_cache import DiskCache, Uncached
from adpcm_nn.kernels.cache.fingerprint import Unsure, fingerprint
from adpcm_nn.kernels.inlining import InliningCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Division follows IEEE 754 with no check for zero. There is never fast-math: see docs/format.md.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_PREAMBLE = re.compile(
    "Failed in|No implementation|>>>|There are|Of which|Overload in|With argument|Rejected as"
)
#: The modules that generate code, which a kernel uses without naming them.
_GENERATORS = ("lane_type", "lanes", "integers", "copies", "inlining")
_kernels: set[Callable[..., Any]] = set()
#: By fingerprint. Machine code is never unloaded, so each is loaded only once.
_entry_points: dict[str, Any] = {}


class _Registration:
    """Kept on a kernel, so that a copy of it which is pickled to another process is one too."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self._arguments = (function, allocates)
        _kernels.add(function)
        options = _OPTIONS if allocates else {**_OPTIONS, "pipeline_class": InliningCompiler}
        register_jitable(forceinline=True, _nrt=allocates, **options)(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Registration, self._arguments


def kernel(function: Function) -> Function:
    """Let compiled code call `function`, which is then inlined into its caller.

    A plug-in's kernels may make arrays. Ours never do, and so are spared counting references.
    """
    if function not in _kernels:
        allocates = not function.__module__.startswith("adpcm_nn.")
        vars(function)["_registration"] = _Registration(function, allocates)
    return function


@cache
def _generators_source() -> tuple[bytes, ...]:
    return tuple(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _GENERATORS)


def identity_of(function: Callable[..., Any], *settings: Any) -> str:
    """The fingerprint of the code that `function` would be compiled to. Raises Unsure."""
    return fingerprint(
        (function, function.__module__, *settings, _OPTIONS, _generators_source()),
        known_modules=[f"{__package__}.{name}" for name in _GENERATORS],
    )


def compiled(function: Function, *layouts: Any, nogil: bool = True) -> Function:
    """Make `function` an entry point: compiled at its first call, and cached on disk.

    `layouts` are the dtypes of the records that it will be given. An audio callback wants
    `nogil=False`, because getting the GIL back from a busy thread takes milliseconds.
    """
    try:
        identity = identity_of(function, layouts, nogil)
        code_cache: Any = DiskCache(identity)
    except Unsure as reason:
        identity, code_cache = uuid.uuid4().hex, Uncached(str(reason))
    if identity not in _entry_points:
        # Machine code is linked by name, so different code must never share one.
        function.__qualname__ = f"{function.__name__}_{identity}"
        dispatcher: Any = numba.jit(nopython=True, nogil=nogil, _nrt=False, **_OPTIONS)(function)
        dispatcher._cache = code_cache
        _entry_points[identity] = dispatcher
    entry_point: Function = _entry_points[identity]
    return entry_point


@cache
def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, compiled at its first call. It is brief, so it keeps the GIL."""
    return compiled(function, nogil=False)


def compiled_afresh(function: Callable[..., Any]) -> Any:
    """An entry point that is not cached, and so can show its LLVM code."""
    return numba.jit(nopython=True, _nrt=False, **_OPTIONS)(function)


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
