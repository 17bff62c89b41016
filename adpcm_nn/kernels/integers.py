"""Integer operations that are written the same way for a scalar and for integer `lanes`.

Importing this gives lanes `&`, `|`, `^`, `<<`, `>>`, `abs`, `min` and `max`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lane_type import Lanes, chunkwise, lanewise, operation
from adpcm_nn.kernels.lanes import choice, instruction

for _function, _name in {
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "ashr",
}.items():
    lanewise(_function, instruction(_name, _name))
lanewise(max, choice(">"))
lanewise(min, choice("<"))


def _absolute(builder: Any, dtype: Any, chunk: Any) -> Any:
    return choice(">")(builder, dtype, chunk, builder.sub(chunk.type(None), chunk))


type_callable(abs)(lambda context: lambda lanes: lanes if isinstance(lanes, Lanes) else None)
lower_builtin(abs, Lanes)(chunkwise(_absolute))


def bit_length(positive: Any) -> Any:
    """`int.bit_length` of a positive scalar, or of int32 lanes from 1 to 2**24."""
    raise NotImplementedError


def _chunk_bit_length(builder: Any, dtype: Any, chunk: Any) -> Any:
    # Few processors count leading zeros in vectors, but all convert to float, whose exponent tells.
    count = chunk.type.count
    bits = builder.bitcast(builder.sitofp(chunk, ir.VectorType(ir.FloatType(), count)), chunk.type)
    return builder.sub(builder.lshr(bits, chunk.type([23] * count)), chunk.type([126] * count))


@operation(bit_length, lambda positive: positive, 1)
def _bit_length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if isinstance(signature.args[0], types.Integer):
        width = values[0].type(values[0].type.width)
        return builder.sub(width, builder.ctlz(values[0], cgutils.true_bit))
    return chunkwise(_chunk_bit_length)(context, builder, signature, values)


@kernel
def with_sign(magnitude: Any, negative: Any) -> Any:
    """`magnitude` where `negative` is 0, and its negation where that is -1."""
    return (magnitude ^ negative) - negative


@kernel
def wrap16(value: int) -> int:
    """The low 16 bits as a signed number."""
    return value << 48 >> 48


def rarely(condition: bool) -> bool:
    """`condition`, with a hint to the compiler that it is nearly always false."""
    raise NotImplementedError


@operation(rarely, lambda condition: types.boolean, 1)
def _rarely(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
    expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
    return builder.call(expect, [values[0], cgutils.false_bit])
