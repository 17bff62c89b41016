"""The LLVM code of each operation in `lanes` and `arithmetic`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import lower_builtin, type_callable

from adpcm_nn.kernels.arithmetic import bit_length, rarely
from adpcm_nn.kernels.codegen.lane_type import (
    Lanes,
    chunks_of,
    chunkwise,
    common_type,
    from_scalars,
    lanewise,
    operation,
    reduction,
    select_lanes,
    shuffle,
)
from adpcm_nn.kernels.lanes import (
    append,
    convert,
    largest,
    load,
    maximum,
    minimum,
    pair_products,
    piece,
    push,
    rough_log2,
    square_root,
    store,
    total,
    vector,
    where,
    window,
    zeros,
)

_join = cgutils.make_anonymous_struct


def _count(like: Any) -> int | None:
    if isinstance(like, types.IntegerLiteral):
        return int(like.literal_value)
    if isinstance(like, types.NestedArray):
        return int(like.shape[-1])
    return like.count if isinstance(like, Lanes) else None


def _pointers(context: Any, builder: Any, kinds: Any, values: Any, lanes: Lanes) -> Any:
    """Where each chunk lies in an array, in a row of a matrix, or from an offset on."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    offset = cgutils.intp_t(0)
    if len(values) == 2:
        offset = context.cast(builder, values[1], kinds[1], types.intp)
        if kinds[0].ndim == 2:
            offset = builder.mul(offset, builder.extract_value(array.shape, 1))
    if config.BOUNDSCHECK:
        for end in (offset, builder.add(offset, cgutils.intp_t(lanes.count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    first = builder.gep(array.data, [offset], inbounds=True)
    addresses = [builder.gep(first, [cgutils.intp_t(s.start)], inbounds=True) for s in lanes.spans]
    chunk_types = context.get_value_type(lanes).elements
    return [builder.bitcast(a, t.as_pointer()) for a, t in zip(addresses, chunk_types, strict=True)]


def _type_load(array: Any, row: Any = None) -> Any:
    if isinstance(array, types.NestedArray) and array.ndim == (1 if row is None else 2):
        return Lanes(array.dtype, array.shape[-1])
    return None


def _type_window(array: Any, start: Any, like: Any) -> Any:
    count = _count(like)
    return Lanes(array.dtype, count) if count and array.ndim == 1 else None


@operation(load, _type_load, 1, 2)
@operation(window, _type_window, 3)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.return_type
    pointers = _pointers(context, builder, signature.args, values[:2], lanes)
    return _join(builder, [builder.load(p, align=lanes.dtype.bitwidth // 8) for p in pointers])


def _type_store(array: Any, place: Any, vector: Any = None) -> Any:
    lanes = place if vector is None else vector
    whole_row = vector is None or array.ndim == 2
    fits = isinstance(lanes, Lanes) and (not whole_row or lanes.count == _count(array))
    return types.none if fits and lanes.dtype == array.dtype else None


@operation(store, _type_store, 2, 3)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.args[-1]
    pointers = _pointers(context, builder, signature.args, values[:-1], lanes)
    for number, pointer in enumerate(pointers):
        chunk = builder.extract_value(values[-1], number)
        builder.store(chunk, pointer, align=lanes.dtype.bitwidth // 8)
    return context.get_dummy_value()


@operation(zeros, lambda like: Lanes(like.dtype, _count(like) or 0), 1)
def _zeros(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return ir.Constant(context.get_value_type(signature.return_type), None)


@operation(vector, lambda like, scalars: Lanes(like.dtype, len(scalars)), 2)
def _vector(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.return_type
    given = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True)
    scalars = [context.cast(builder, value, kind, lanes.dtype) for value, kind in given]
    return _join(builder, [from_scalars(builder, scalars[s.start : s.stop]) for s in lanes.spans])


def _type_piece(whole: Any, number: Any, like: Any) -> Any:
    count = _count(like)
    constant = isinstance(number, types.IntegerLiteral)
    return Lanes(whole.dtype, count) if constant and count else None


@operation(piece, _type_piece, 3)
def _piece(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    whole, part = signature.args[0], signature.return_type
    start = signature.args[1].literal_value * part.count
    chunks = chunks_of(context, builder, values[0], whole, whole)
    places = [range(start + span.start, start + span.stop) for span in part.spans]
    return _join(builder, [select_lanes(builder, chunks, each) for each in places])


@operation(push, lambda history, newest: common_type(history, newest), 2)
def _push(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.return_type
    history, newest = (
        chunks_of(context, builder, *pair, lanes)
        for pair in zip(values, signature.args, strict=True)
    )
    shift = lanes.lengths[0] - 1
    places = [range(span.start + shift, span.stop + shift) for span in lanes.spans]
    return _join(builder, [select_lanes(builder, [newest[0], *history], each) for each in places])


@operation(append, lambda first, second: Lanes(first.dtype, first.count + second.count), 2)
def _append(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    both = zip(values, signature.args, strict=True)
    chunks = [
        chunk for value, kind in both for chunk in chunks_of(context, builder, value, kind, kind)
    ]
    return _join(
        builder, [select_lanes(builder, chunks, span) for span in signature.return_type.spans]
    )


def _instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    """Combines two chunks with the builder's method of one of these names."""

    def combine(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        name = on_floats if isinstance(dtype, types.Float) else on_integers
        return getattr(builder, name)(left, right)

    return combine


def _comparison(symbol: str) -> Callable[..., Any]:
    def combine(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(dtype, types.Float) else builder.icmp_signed
        return compare(symbol, left, right)

    return combine


def _choice(symbol: str) -> Callable[..., Any]:
    """Combines two chunks by taking the left where `symbol` holds between them."""

    def combine(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return builder.select(_comparison(symbol)(builder, dtype, left, right), left, right)

    return combine


_ADD = _instruction("fadd", "add")
for _name, _combine in {
    "add": _ADD,
    "sub": _instruction("fsub", "sub"),
    "mul": _instruction("fmul", "mul"),
    "truediv": _instruction("fdiv", "sdiv"),
}.items():
    lanewise(getattr(operator, _name), _combine)
    lanewise(getattr(operator, "i" + _name), _combine)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    lanewise(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
lanewise(maximum, _choice(">"))
lanewise(minimum, _choice("<"))


operation(where, lambda mask, if_true, if_false: common_type(if_true, if_false), 3)(
    chunkwise(lambda builder, dtype, *chunks: builder.select(*chunks), skip=1)
)


reduction(total, _ADD)
reduction(largest, _choice(">"))


def _rough_log2(builder: Any, dtype: Any, chunk: Any) -> Any:
    # Read as an integer, a float32 is (exponent + 127 + mantissa fraction) * 2**23.
    floats = chunk.type
    bits = builder.bitcast(chunk, ir.VectorType(cgutils.int32_t, floats.count))
    octaves = builder.fmul(builder.sitofp(bits, floats), floats([2.0**-23] * floats.count))
    return builder.fsub(octaves, floats([127.0] * floats.count))


operation(rough_log2, lambda lanes: lanes if lanes.dtype == types.float32 else None, 1)(
    chunkwise(_rough_log2)
)


def _square_root(builder: Any, dtype: Any, chunk: Any) -> Any:
    name = f"llvm.sqrt.v{chunk.type.count}f{dtype.bitwidth}"
    kind = ir.FunctionType(chunk.type, [chunk.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [chunk])


operation(square_root, lambda lanes: lanes if isinstance(lanes, Lanes) else None, 1)(
    chunkwise(_square_root)
)


@operation(convert, lambda lanes, like: Lanes(like.dtype, lanes.count), 2)
def _convert(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source, target = signature.args[0], signature.return_type
    from_float, to_float = (isinstance(kind.dtype, types.Float) for kind in (source, target))
    widens = target.dtype.bitwidth > source.dtype.bitwidth
    cast = {
        (True, True): builder.fpext if widens else builder.fptrunc,
        (True, False): builder.fptosi,
        (False, True): builder.sitofp,
        (False, False): builder.sext if widens else builder.trunc,
    }[from_float, to_float]
    chunks = chunks_of(context, builder, values[0], source, source)
    return _join(
        builder, list(map(cast, chunks, context.get_value_type(target).elements, strict=False))
    )


@operation(pair_products, lambda pairs, pair: pairs if pair == Lanes(types.int16, 2) else None, 2)
def _pair_products(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.return_type
    packed = builder.bitcast(builder.extract_value(values[1], 0), cgutils.int32_t)

    def multiply(left: Any, right: Any) -> Any:
        # LLVM knows this pattern as one instruction on x86 (pmaddwd).
        count = 2 * left.type.count
        halves, wholes = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
        products = builder.mul(
            *(builder.sext(builder.bitcast(c, halves), wholes) for c in (left, right))
        )
        return builder.add(
            *(shuffle(builder, products, products, range(n, count, 2)) for n in (0, 1))
        )

    left = chunks_of(context, builder, values[0], lanes, lanes)
    return _join(
        builder,
        list(
            map(
                multiply,
                left,
                chunks_of(context, builder, packed, types.int32, lanes),
                strict=False,
            )
        ),
    )


for _function, _name in {
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "ashr",
}.items():
    lanewise(_function, _instruction(_name, _name))
lanewise(max, _choice(">"))
lanewise(min, _choice("<"))


def _absolute(builder: Any, dtype: Any, chunk: Any) -> Any:
    return _choice(">")(builder, dtype, chunk, builder.sub(chunk.type(None), chunk))


type_callable(abs)(lambda context: lambda lanes: lanes if isinstance(lanes, Lanes) else None)
lower_builtin(abs, Lanes)(chunkwise(_absolute))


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


@operation(rarely, lambda condition: types.boolean, 1)
def _rarely(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
    expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
    return builder.call(expect, [values[0], cgutils.false_bit])
