"""Compiles a function with numba, and makes object code of it that runs without numba."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import register_jitable

from adpcm_nn.errors import CompileError
from adpcm_nn.kernels.codegen import advice, calling, operations
from adpcm_nn.kernels.fingerprint import is_ours
from adpcm_nn.kernels.machine import ObjectCode, Processor

__all__ = ["Compilation", "operations", "register"]

# Division follows IEEE 754 with no check for zero. There is never fast-math: see docs/format.md.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
#: What ties code to the process that compiled it: addresses, recursion, and Python objects.
_TIES = re.compile(r"numba\.dynamic\.globals|\.numba\.unresolved|NumbaEnv")
#: The functions that put values into an exception only check that their objects are not null.
_MESSAGE_MAKER = "__excinfo_unwrap"
_NULL_OBJECTS = re.compile(r"(NumbaEnv\S+ = )common [\w ]*global (\S+) null")
#: The results that fit the place which `compiler.call` has for one.
_SMALL = (types.NoneType, types.Boolean, types.Integer, types.Float)


def _options(function: Callable[..., Any]) -> dict[str, Any]:
    """A plug-in's kernels may make arrays. Ours never do, and so are spared counting references."""
    return {**_OPTIONS, "_nrt": not is_ours(function)}


def register(function: Callable[..., Any]) -> None:
    """Teach numba a kernel."""
    register_jitable(forceinline=True, **_options(function))(function)


def start_runtime() -> None:
    """Give LLVM the symbols of numba's runtime, as compiling anything does."""
    numba.njit("none()")(lambda: None)


class Compilation:
    """`function` for arguments such as these. Raises CompileError.

    Its `name` is given to a CPython function if it is `for_python`, and otherwise to the function
    itself, which then takes the first record of each array.
    """

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], name: str, for_python: bool
    ) -> None:
        kinds = tuple(map(calling.numba_type, arguments))
        if not for_python:
            kinds = tuple(getattr(kind, "dtype", kind) for kind in kinds)
        dispatcher: Any = numba.njit(**_options(function))(function)
        with advice.in_one_line():
            dispatcher.compile(kinds)
        #: The optimised LLVM code.
        self.text: str = dispatcher.inspect_llvm(kinds)
        result = dispatcher.overloads[kinds]
        if not for_python and not isinstance(result.signature.return_type, _SMALL):
            raise CompileError(f"does not compile: {function.__name__} must return nothing")
        inner = result.fndesc.mangled_name
        self._module = llvm.parse_assembly(
            _NULL_OBJECTS.sub(r"\1global \2 inttoptr (i64 1 to \2)", self.text)
        )
        #: Whether the code means anything to another process.
        self.is_portable = not any(map(_TIES.search, self._bodies()))
        self._name, callee = name, f"{name}_body" if for_python else name
        if self.is_portable:
            self._module.get_function(inner).name = callee
        else:
            llvm.add_symbol(callee, result.library.get_pointer_to_function(inner))
            self._module = llvm.parse_assembly("")
            self._kept = dispatcher
        if for_python:
            door = calling.door(result.target_context, name, callee, result.signature)
            door.triple, door.data_layout = self._module.triple, self._module.data_layout
            self._module.link_in(llvm.parse_assembly(str(door)))
        # Symbols are linked by name, and numba's names are unique only within a process.
        for symbol in self._symbols():
            if not symbol.is_declaration and symbol.name != name:
                symbol.linkage = "internal"

    def _bodies(self) -> Iterator[str]:
        functions = self._module.functions
        return (str(each) for each in functions if not each.name.startswith(_MESSAGE_MAKER))

    def _symbols(self) -> list[Any]:
        symbols = (*self._module.functions, *self._module.global_variables)
        return [each for each in symbols if not each.name.startswith("llvm.")]

    def object_code(self, processor: Processor) -> ObjectCode:
        needs = [each.name for each in self._symbols() if each.is_declaration]
        return ObjectCode(needs, processor.target_machine().emit_object(self._module.clone()))
