"""A hash of everything that a function would be compiled from.

numba's own cache watches only the file of the outermost function, so it would run stale code
after an edit to a predictor in another file.
"""

import enum
import hashlib
import opcode
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from adpcm_nn.kernels.signatures import layout_of

_LOAD_GLOBAL = opcode.opmap["LOAD_GLOBAL"]
_PLAIN = (bool, int, float, complex, str, bytes, slice, range, type(None), type(...))
_KERNEL_MARK = "_kernel"

#: Each function's hash when this process first met it.
_first_hashes: weakref.WeakKeyDictionary[FunctionType, str] = weakref.WeakKeyDictionary()


class Unsure(Exception):
    """The code depends on something whose changes a fingerprint would not show."""


def is_kernel(function: Callable[..., Any]) -> bool:
    return _KERNEL_MARK in vars(function)


def mark_as_kernel(function: Callable[..., Any], mark: Callable[[Any], object]) -> None:
    if not is_kernel(function):
        vars(function)[_KERNEL_MARK] = mark(function)


def is_ours(value: Any) -> bool:
    return (getattr(value, "__module__", None) or "").startswith("adpcm_nn.")


@cache
def is_library(module_name: str | None) -> bool:
    """Whether the versions of Python, numba, llvmlite and NumPy say what is in this module."""
    package = (module_name or "").partition(".")[0]
    if package in sys.stdlib_module_names:  # Unless a user's file has taken the name.
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith((os.path.dirname(os.__file__), sys.base_exec_prefix))
    return package in ("numba", "llvmlite", "numpy")


def _is_foreign(value: Any) -> bool:
    module = getattr(value, "__module__", None)
    return bool(module) and not is_library(module) and not is_ours(value)


def digest_of(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:24]


@cache
def _generators() -> str:
    """The code that generates code, which every function uses without naming it."""
    here = Path(__file__).parent
    names = ("calling", "lane_type", "objects", "operations")
    paths = [here / "signatures.py", *(here / "codegen" / f"{name}.py" for name in names)]
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def fingerprint(function: Callable[..., Any], *, trusting: bool = True) -> str:
    """Hash a function, with all that it calls and every constant that it reads, or be `Unsure`.

    If `trusting`, it takes the package's own kernels to be as they were when first hashed.
    """
    walk = _Walk(trusting)
    own = walk.describe(function, ())
    added = walk.describe(walk.extensions.get(None, []), ()) if walk.met_foreign else []
    return digest_of((own, added, _generators()))


def _with_inner(code: CodeType) -> list[CodeType]:
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return [code, *(each for item in inner for each in _with_inner(item))]


def _global_names(code: CodeType) -> Iterator[str]:
    """The globals that the code reads. `dis.get_instructions` would slow every start."""
    for each in _with_inner(code):
        extension = 0
        for operation, low_byte in zip(each.co_code[::2], each.co_code[1::2], strict=True):
            argument = extension | low_byte
            extension = argument << 8 if operation == opcode.EXTENDED_ARG else 0
            if operation == _LOAD_GLOBAL:
                yield each.co_names[argument >> 1]


class _Walk:
    """Turns values into nested tuples whose `repr` is the same in every process."""

    def __init__(self, trusting: bool) -> None:
        self._trusting = trusting
        self._met: dict[Any, Any] = {}
        self.met_foreign = False

    @cached_property
    def extensions(self) -> dict[Any, list[Any]]:
        return self._ask_numba("registered", _is_foreign) or {}

    def _ask_numba(self, question: str, about: Any) -> Any:
        if "numba" not in sys.modules:  # Then nobody has made or taught it anything.
            return None
        try:
            from adpcm_nn.kernels import extensions

            return getattr(extensions, question)(about)
        except (ImportError, AttributeError) as error:
            raise Unsure("the cache cannot see into this release of numba") from error

    def describe(self, value: Any, names: tuple[str, ...]) -> Any:
        """`names` are those used by the code that refers to `value`: a module's that matter."""
        if isinstance(value, enum.Enum):
            return self._class(type(value)), value.name
        if type(value) in _PLAIN or isinstance(value, np.ufunc):
            return repr(value)
        if isinstance(value, np.dtype):
            return layout_of(value)
        if isinstance(value, tuple | list):
            return self._class(type(value)), [self.describe(item, names) for item in value]
        if isinstance(value, frozenset | set):
            return sorted(repr(self.describe(item, names)) for item in value)
        if isinstance(value, dict):
            return self.describe(list(value.items()), names)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            form = np.isscalar(value), layout_of(value.dtype), value.shape, value.strides
            return form, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, CodeType):
            return self._code(value)
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, type):
            return self._class(value)
        return self._callable(value)

    def _callable(self, value: Any) -> Any:
        if not isinstance(value, FunctionType) and (inner := self._ask_numba("contents", value)):
            return self.describe(inner, ())
        name = getattr(value, "__qualname__", None)
        if name and callable(value) and is_library(getattr(value, "__module__", None)):
            return value.__module__, name
        if isinstance(value, FunctionType):
            return self._function(value)
        raise Unsure(f"the cache cannot see into {name or type(value).__name__}")

    def _function(self, function: FunctionType) -> Any:
        if function in self._met:
            return self._met[function]
        ours = is_ours(function)
        if self._trusting and ours and not function.__closure__ and function in _first_hashes:
            return _first_hashes[function]
        self.met_foreign |= not ours
        self._met[function] = function.__name__  # What it is called by, should it call itself.
        code = function.__code__
        names = tuple(name for each in _with_inner(code) for name in each.co_names)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        # The operations of `lanes` have no code, and are told apart by name.
        role: Any = function.__qualname__ if ours else is_kernel(function)
        taught = [] if role else self.extensions.get(function, [])
        given = (function.__defaults__, function.__kwdefaults__, cells, role, taught)
        read = {name: function.__globals__.get(name) for name in _global_names(code)}
        digest = digest_of(
            (self._code(code, function.__doc__), self.describe((given, read), names))
        )
        self._met[function] = digest
        # numba compiles a function once in a process, with the values that it read at that time.
        if _first_hashes.setdefault(function, digest) != digest:
            raise Unsure(f"a value that {function.__name__} reads has changed")
        return digest

    def _code(self, code: CodeType, docstring: str | None = None) -> Any:
        constants = list(code.co_consts)
        if docstring and constants[0] == docstring:
            constants[0] = None
        shape = (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_exceptiontable)
        return code.co_code, code.co_names, code.co_varnames, shape, self.describe(constants, ())

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> Any:
        if is_library(module.__name__) or (module, names) in self._met:
            return module.__name__
        self._met[module, names] = None
        members = vars(module)
        return [(name, self.describe(members[name], names)) for name in names if name in members]

    def _class(self, kind: type[Any]) -> Any:
        if issubclass(kind, enum.Enum):
            members = {name: member.value for name, member in kind.__members__.items()}
            return kind.__name__, issubclass(kind, int), self.describe(members, ())
        if is_library(kind.__module__) or issubclass(kind, BaseException):
            return kind.__module__, kind.__qualname__
        if hasattr(kind, "_fields"):  # A named tuple.
            return kind.__name__, kind._fields, self.describe(kind._field_defaults, ())
        raise Unsure(f"the cache cannot see into {kind.__name__}")
