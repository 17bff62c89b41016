"""A hash of everything that a function would be compiled from.

numba's own cache watches only the file of the outermost function, so it would run stale code
after an edit to a predictor in another file.
"""

import dis
import enum
import hashlib
import weakref
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import dispatcher, extending, types

from adpcm_nn.kernels.cache.extensions import extensions, is_library

_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
_PLAIN = (bool, int, float, complex, str, bytes, slice, range, type(None), type(...))
_DESCRIBED = (np.generic, np.dtype, np.ufunc, types.Type)

#: Each function's hash when this process first met it.
_first_hashes: weakref.WeakKeyDictionary[FunctionType, str] = weakref.WeakKeyDictionary()


class Unsure(Exception):
    """The code depends on something whose changes a fingerprint would not show."""


def fingerprint(*values: Any, known_modules: Collection[str] = ()) -> str:
    """Hash functions, with all that they call and every constant that they read, or be `Unsure`.

    The caller answers for the code generators in `known_modules`.
    """
    walk = _Walk(known_modules)
    return _hash(walk.describe((values, walk.extensions[None]), ()))


def _hash(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:20]


def _with_inner(code: CodeType) -> list[CodeType]:
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return [code, *(each for item in inner for each in _with_inner(item))]


def _global_names(code: CodeType) -> Iterator[str]:
    """The globals that the code reads. `dis.get_instructions` would slow every start."""
    for each in _with_inner(code):
        extension = 0
        for operation, low_byte in zip(each.co_code[::2], each.co_code[1::2], strict=True):
            argument = extension | low_byte
            extension = argument << 8 if operation == dis.EXTENDED_ARG else 0
            if operation == _LOAD_GLOBAL:
                yield each.co_names[argument >> 1]


class _Walk:
    """Turns values into nested tuples whose `repr` is the same in every process."""

    def __init__(self, known_modules: Collection[str]) -> None:
        self.extensions = extensions(known_modules)
        self._known_modules = known_modules
        self._met: dict[Any, Any] = {}

    def describe(self, value: Any, names: tuple[str, ...]) -> Any:
        """`names` are those used by the code that refers to `value`: a module's that matter."""
        if isinstance(value, enum.Enum):
            return self._class(type(value)), value.name
        if type(value) in _PLAIN or isinstance(value, _DESCRIBED):
            return repr(value)
        if isinstance(value, tuple | list):
            return self._class(type(value)), [self.describe(item, names) for item in value]
        if isinstance(value, frozenset | set):
            return sorted(repr(self.describe(item, names)) for item in value)
        if isinstance(value, dict):
            return self.describe(list(value.items()), names)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, CodeType):
            return self._code(value)
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, type):
            return self._class(value)
        return self._callable(value)

    def _callable(self, value: Any) -> Any:
        if isinstance(value, dispatcher.Dispatcher):  # numba.njit
            takes_any_types = value._can_compile  # type: ignore[attr-defined]
            fixed = None if takes_any_types else value.nopython_signatures
            return self.describe((value.py_func, value.targetoptions, value.locals, str(fixed)), ())
        if isinstance(value, extending._Intrinsic):
            return self._function(value._defn)
        name = getattr(value, "__qualname__", None)
        if name and callable(value) and is_library(getattr(value, "__module__", None)):
            return value.__module__, name
        if isinstance(value, FunctionType):
            return self._function(value)
        raise Unsure(f"the cache cannot see into {name or type(value).__name__}")

    def _function(self, function: FunctionType) -> Any:
        if function in self._met:
            return self._met[function]
        self._met[function] = function.__name__  # What it is called by, should it call itself.
        code = function.__code__
        names = tuple(name for each in _with_inner(code) for name in each.co_names)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        given = (function.__defaults__, function.__kwdefaults__, cells, self.extensions[function])
        read = {name: function.__globals__.get(name) for name in _global_names(code)}
        digest = _hash((self._code(code, function.__doc__), self.describe((given, read), names)))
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
        is_known = is_library(kind.__module__) or kind.__module__ in self._known_modules
        if is_known or issubclass(kind, BaseException):
            return kind.__module__, kind.__qualname__
        if hasattr(kind, "_fields"):  # A named tuple.
            return kind.__name__, kind._fields, self.describe(kind._field_defaults, ())
        raise Unsure(f"the cache cannot see into {kind.__name__}")
