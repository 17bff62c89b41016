"""Which processor to compile for, and how object code is loaded. It needs LLVM, and not numba."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sse3 sse4.1 sse4.2 ssse3 xsave"
#: The processors that an install compiles for, fastest first, and the features that each needs.
_LEVELS = {
    "x86_64": {"x86-64-v4": f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl", "x86-64-v3": _V3},
    "aarch64": {"generic": ""},
    "arm64": {"generic": ""},
}
#: numba's environment variables that change the code, beside those that choose the processor.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO", "ENABLE_AVX")
_METH_FASTCALL = 0x80

ARCHITECTURE: str = llvm.get_process_triple().partition("-")[0]
#: All that built code assumes of the process that loads it.
PLATFORM = "-".join(
    (f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}", sys.platform, ARCHITECTURE)
)


class Processor(NamedTuple):
    name: str
    features: str = ""

    def target_machine(self) -> Any:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        # These are the relocations that LLVM's loader can do.
        reloc = {"x86": "static", "ppc": "pic", "pow": "pic"}.get(ARCHITECTURE[:3], "default")
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(*self, opt=3, reloc=reloc, jit=True)


BUILT_FOR = [Processor(name) for name in _LEVELS.get(ARCHITECTURE, ())]


@cache
def settings() -> dict[str, str]:
    return {
        name: os.environ[f"NUMBA_{name}"] for name in _SETTINGS if f"NUMBA_{name}" in os.environ
    }


@cache
def _own_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot ask every system.
        return ""


@cache
def chosen_processor() -> Processor:
    """This one, or what NUMBA_CPU_NAME and NUMBA_CPU_FEATURES say, as numba reads them."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else _own_features())
    if settings().get("ENABLE_AVX") == "0":
        features = features.replace("+avx", "-avx")
    return Processor(name or llvm.get_host_cpu_name(), features)


@cache
def fitting_builds() -> list[Processor]:
    """Those of `BUILT_FOR` that can run here, and that the environment does not rule out."""
    own = set(_own_features().split(","))
    named = os.environ.get("NUMBA_CPU_NAME")
    if settings() or os.environ.get("NUMBA_CPU_FEATURES"):
        return []
    return [
        Processor(name)
        for name, needs in _LEVELS.get(ARCHITECTURE, {}).items()
        if named in (None, name) and own >= {f"+{feature}" for feature in needs.split()}
    ]


class ObjectCode(NamedTuple):
    #: The symbols that it takes from the process.
    needs: list[str]
    data: bytes

    def to_bytes(self) -> bytes:
        return " ".join(self.needs).encode() + b"\n" + self.data

    @classmethod
    def from_bytes(cls, stored: bytes) -> ObjectCode:
        needs, _, data = stored.partition(b"\n")
        return cls(needs.decode().split(), data)


@cache
def _engine() -> Any:
    llvm.check_jit_execution()
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), Processor("").target_machine())


def is_linkable(code: ObjectCode) -> bool:
    """LLVM ends the process if it is asked to load code that is not."""
    _engine()  # It makes the process's own symbols known.
    return all(map(llvm.address_of_symbol, code.needs))


def load(code: ObjectCode, name: str) -> int:
    """The address of the function `name`. Code is never unloaded."""
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code.data))
    _engine().finalize_object()
    # Code that cannot be moved out of numba only has its name here.
    return int(_engine().get_function_address(name) or llvm.address_of_symbol(name))


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_MethodDef), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


@cache
def _definition(address: int, name: str) -> _MethodDef:
    """Cached because Python does not keep it alive."""
    return _MethodDef(name.encode(), address, _METH_FASTCALL, None)


def python_function(address: int, name: str, table: tuple[Any, ...]) -> Callable[..., Any]:
    """The CPython function at `address`, which is handed `table` with each call."""
    function: Callable[..., Any] = _new_function(_definition(address, name), table, None)
    return function
