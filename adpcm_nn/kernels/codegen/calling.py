"""The LLVM code of calls: from Python into a kernel, and from a kernel to other code.

A function that numba compiles takes a place for its result and one for what it raises, then its
own arguments, and returns a status.
"""

from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from adpcm_nn.kernels.codegen.lane_type import operation
from adpcm_nn.kernels.compiler import call, call_python
from adpcm_nn.kernels.records import HIDDEN, copy_into, visible
from adpcm_nn.kernels.signatures import CallTable, is_contiguous

_POINTER, _INT, _SIZE = cgutils.voidptr_t, cgutils.int32_t, cgutils.intp_t
_RETURNED, _RETURNED_NONE, _PYTHON_ERROR = map(_INT, (0, -2, -1))
_WORD = _SIZE.width // 8
#: The words that follow the header of every Python object, in an array of NumPy 1 or 2.
_TYPE, _DATA, _DIMENSIONS, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(-1, 7)
_C_CONTIGUOUS, _EQUALS = 1, 2


def numba_type(value: Any) -> Any:
    """The type as which compiled code takes `value`."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(list(map(numba_type, value)), type(value))
    if isinstance(value, bytes):
        return types.Array(types.uint8, 1, "C", readonly=True)
    if isinstance(value, np.ndarray):
        layout = "C" if is_contiguous(value) else "A"
        return types.Array(numba.from_dtype(visible(value.dtype)), value.ndim, layout)
    return types.int64 if type(value) is int else numba.typeof(value)


class _Door:
    """Writes a CPython function that takes a `signatures.CallTable` and a vector of arguments."""

    def __init__(self, context: Any, module: Any, name: str) -> None:
        kind = ir.FunctionType(_POINTER, [_POINTER, _POINTER.as_pointer(), _SIZE])
        function = ir.Function(module, kind, name)
        self._table, self._given, self._count = function.args
        self._context, self._builder = context, ir.IRBuilder(function.append_basic_block())
        self._python = context.get_python_api(self._builder)
        self._places = count(len(CallTable._fields))
        self._misfit = function.append_basic_block()
        with self._builder.goto_block(self._misfit):
            passed = self._entry("otherwise"), self._given, self._count, _POINTER(None)
            self._builder.ret(self._call("PyObject_Vectorcall", _POINTER, *passed))

    def _call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        callee = cgutils.get_or_insert_function(self._builder.module, kind, name)
        return self._builder.call(callee, values)

    def _word(self, base: Any, place: int, kind: Any, header: int = object.__basicsize__) -> Any:
        address = cgutils.pointer_add(
            self._builder, base, header + place * _WORD, kind.as_pointer()
        )
        return self._builder.load(address)

    def _item(self, items: Any, place: int) -> Any:
        return self._word(items, place, _POINTER, tuple.__basicsize__)

    def _entry(self, name: str) -> Any:
        return self._item(self._table, CallTable._fields.index(name))

    def _expected(self) -> Any:
        return self._item(self._table, next(self._places))

    def _require(self, found: Any, wanted: Any) -> None:
        with cgutils.if_unlikely(self._builder, self._builder.icmp_unsigned("!=", found, wanted)):
            self._builder.branch(self._misfit)

    def _array(self, kind: Any, data: Any, shape: list[Any], strides: list[Any]) -> Any:
        context, builder = self._context, self._builder
        array = context.make_array(kind)(context, builder)
        size = _SIZE(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        data = builder.bitcast(data, array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    def _read(self, given: Any, kind: Any) -> Any:
        """Checks in the order of `signatures.expected`."""
        builder = self._builder
        self._require(self._word(given, _TYPE, _POINTER), self._expected())
        if isinstance(kind, types.BaseTuple):
            self._require(self._word(given, 0, _SIZE), _SIZE(len(kind)))
            items = [self._read(self._item(given, n), each) for n, each in enumerate(kind)]
            return self._context.make_tuple(builder, kind, items)
        if not isinstance(kind, types.Array):
            number = self._python.to_native_value(kind, given)
            with cgutils.if_unlikely(builder, number.is_error):
                builder.ret(_POINTER(None))
            return number.value
        if not kind.mutable:
            data = self._call("PyBytes_AsString", _POINTER, given)
            return self._array(kind, data, [self._word(given, 0, _SIZE)], [_SIZE(1)])
        dtypes = self._word(given, _DTYPE, _POINTER), self._expected()
        self._require(self._call("PyObject_RichCompareBool", _INT, *dtypes, _INT(_EQUALS)), _INT(1))
        self._require(self._word(given, _DIMENSIONS, _INT), _INT(kind.ndim))
        if kind.layout == "C":
            flag = _INT(_C_CONTIGUOUS)
            self._require(builder.and_(self._word(given, _FLAGS, _INT), flag), flag)
        shape, strides = (
            [self._word(self._word(given, field, _POINTER), n, _SIZE, 0) for n in range(kind.ndim)]
            for field in (_SHAPE, _STRIDES)
        )
        return self._array(kind, self._word(given, _DATA, _POINTER), shape, strides)

    def lead_to(self, name: str, signature: Any) -> None:
        builder, python, convention = self._builder, self._python, self._context.call_conv
        result, kinds = signature.return_type, signature.args
        self._require(self._count, _SIZE(len(kinds)))
        given = [self._word(self._given, n, _POINTER, 0) for n in range(len(kinds))]
        values = list(map(self._read, given, kinds, strict=True))

        callee = ir.Function(builder.module, convention.get_function_type(result, kinds), name)
        releases = cgutils.is_true(builder, python.object_istrue(self._entry("releases_gil")))
        thread = cgutils.alloca_once(builder, _POINTER)
        with builder.if_then(releases):
            builder.store(python.save_thread(), thread)
        status, value = convention.call_function(builder, callee, result, kinds, values)
        with builder.if_then(releases):
            python.restore_thread(builder.load(thread))

        with builder.if_then(status.is_none):
            python.return_none()
        with builder.if_then(status.is_ok):
            builder.ret(python.from_native_return(getattr(result, "type", result), value, None))
        with builder.if_then(status.is_python_exc):
            builder.ret(_POINTER(None))
        failure = status.code, builder.ptrtoint(status.excinfoptr, _SIZE)
        builder.ret(_call_object(self._context, builder, self._entry("fail"), "in", failure))


def door(context: Any, name: str, callee: str, signature: Any) -> Any:
    """A module with a function called `name`, by which Python calls the compiled `callee`."""
    module = ir.Module()
    _Door(context, module, name).lead_to(callee, signature)
    return module


def _call_object(context: Any, builder: Any, callee: Any, formats: str, values: Any) -> Any:
    kind = ir.FunctionType(_POINTER, [_POINTER, _POINTER], var_arg=True)
    function = cgutils.get_or_insert_function(builder.module, kind, "PyObject_CallFunction")
    text = context.insert_const_string(builder.module, formats)
    return builder.call(function, [callee, text, *values])


def _leave_if(builder: Any, condition: Any, status: Any) -> None:
    with cgutils.if_unlikely(builder, condition):
        builder.ret(status)


@operation(call, lambda address, arguments: types.none, 2)
def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    unused_result = cgutils.alloca_once(builder, _SIZE)
    passed = [unused_result, builder.function.args[1], *cgutils.unpack_tuple(builder, values[1])]
    kind = ir.FunctionType(_INT, [each.type for each in passed])
    status = builder.call(builder.inttoptr(values[0], kind.as_pointer()), passed)
    differs = [builder.icmp_signed("!=", status, each) for each in (_RETURNED, _RETURNED_NONE)]
    _leave_if(builder, builder.and_(*differs), status)
    return context.get_dummy_value()


@operation(call_python, lambda identity, arguments: types.float64, 2)
def _call_python(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    python = context.get_python_api(builder)
    formats = "".join("d" if kind == types.float64 else "n" for kind in signature.args[1])
    callee, passed = builder.inttoptr(values[0], _POINTER), cgutils.unpack_tuple(builder, values[1])
    number = cgutils.alloca_once(builder, ir.DoubleType())
    gil = python.gil_ensure()
    result = _call_object(context, builder, callee, formats, passed)
    with builder.if_then(cgutils.is_not_null(builder, result)):
        builder.store(python.float_as_double(result), number)
        python.decref(result)
    failed = python.c_api_error()
    python.gil_release(gil)
    _leave_if(builder, failed, _PYTHON_ERROR)
    return builder.load(number)


def _type_copy(target: Any, source: Any, size: Any = None) -> Any:
    is_sized = size is not None or str(numba.from_dtype(HIDDEN)) not in str(target)
    return types.none if target == source and is_sized else None


@operation(copy_into, _type_copy, 2, 3)
def _copy_into(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """numba's own assignment of a record moves it byte by byte."""
    size = values[2] if len(values) > 2 else _SIZE(signature.args[0].size)
    cgutils.raw_memcpy(builder, values[0], values[1], size, 1)
    return context.get_dummy_value()


@intrinsic
def _leave_with(typing: Any, status: Any, exception: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(builder.function.args[1], _SIZE.as_pointer())
        builder.store(values[1], place)
        _leave_if(builder, cgutils.true_bit, builder.trunc(values[0], _INT))
        return context.get_dummy_value()

    return types.none(types.intp, types.intp), generate


@numba.njit
def raise_again(status: int, exception: int) -> None:
    """Fail as a compiled function did, so that numba makes the exception."""
    _leave_with(status, exception)
