"""A hash of everything that a function would be compiled from.

numba's own cache watches only the file of the outermost function, so it would run stale code
after an edit to a predictor in another file.
"""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "llvmlite"}


@cache
def _code_generators() -> bytes:
    """The source of this folder, whose intrinsics are not reached by following names."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def _names(code: CodeType) -> list[str]:
    inner = [name for item in code.co_consts if isinstance(item, CodeType) for name in _names(item)]
    return [*code.co_names, *inner]


def _is_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


def _ingredients(value: Any, names: list[str], seen: set[Any]) -> Iterator[Any]:
    """Yield the code and constants reachable from `value`, which code using `names` refers to."""
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)  # njit, intrinsic
    reached: list[Any] = []
    if isinstance(value, FunctionType):
        yield value.__qualname__
        if value not in seen and not _is_library(value.__module__):
            seen.add(value)
            names = _names(value.__code__)
            reached = [value.__code__, value.__defaults__]
            reached += [cell.cell_contents for cell in value.__closure__ or ()]
            reached += [value.__globals__[name] for name in names if name in value.__globals__]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        reached = list(value.co_consts)
    elif isinstance(value, ModuleType):
        if (value, *names) not in seen and not _is_library(value.__name__):
            seen.add((value, *names))
            reached = [vars(value)[name] for name in names if name in vars(value)]
    elif isinstance(value, tuple):
        reached = list(value)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype | type):
        yield value
    for item in reached:
        yield from _ingredients(item, names, seen)


def fingerprint(*values: Any) -> str:
    """Hash functions, with all that they call and every constant that they read, and dtypes."""
    digest = hashlib.sha256(_code_generators())
    for ingredient in _ingredients(values, [], set()):
        digest.update(repr(ingredient).encode())
    return digest.hexdigest()[:20]
