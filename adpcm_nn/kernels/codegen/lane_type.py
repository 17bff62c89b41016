"""The numba type behind `lanes`, and the means to generate LLVM code for it."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LONGEST_CHUNK = 16

Generator = Callable[..., Any]


class Lanes(types.Type):
    """`count` numbers of type `dtype`, held in registers.

    They are cut into chunks whose lengths are powers of two, longest first, because LLVM takes
    any other vector apart into scalars wherever it crosses from one basic block to the next.
    """

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        whole, rest = divmod(count, LONGEST_CHUNK)
        self.lengths = [LONGEST_CHUNK] * whole + [size for size in (8, 4, 2, 1) if rest & size]
        self.spans = [
            range(sum(self.lengths[:n]), sum(self.lengths[: n + 1]))
            for n in range(len(self.lengths))
        ]
        super().__init__(f"Lanes({dtype}x{count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        chunks = [ir.VectorType(element, length) for length in lanes.lengths]
        super().__init__(manager, lanes, ir.LiteralStructType(chunks))


def operation(
    function: Any, typer: Callable[..., Any], *arities: int
) -> Callable[[Generator], Generator]:
    """Make the decorated code generator the body of `function` wherever `typer` gives a type."""

    def register(generate: Generator) -> Generator:
        type_callable(function)(lambda context: typer)
        for arity in arities:
            lower_builtin(function, *[types.Any] * arity)(generate)
        return generate

    return register


def common_type(*operands: Any) -> Lanes | None:
    """The one vector type among operands that are otherwise scalars."""
    vectors = {kind for kind in operands if not isinstance(kind, types.Number)}
    only = vectors.pop() if len(vectors) == 1 else None
    return only if isinstance(only, Lanes) else None


def shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    """The chunk whose lanes are those of `first` then `second` at the places in `order`."""
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), list(order))
    return builder.shuffle_vector(first, second, mask)


def from_scalars(builder: Any, scalars: Sequence[Any]) -> Any:
    """The chunk that holds `scalars`."""
    chunk = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
    for place, scalar in enumerate(scalars):
        chunk = builder.insert_element(chunk, scalar, cgutils.int32_t(place))
    return chunk


def chunks_of(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> list[Any]:
    """The chunks of a vector, or those of a scalar repeated to fill `lanes`."""
    if isinstance(kind, Lanes):
        return list(cgutils.unpack_tuple(builder, value, len(kind.lengths)))
    single = from_scalars(builder, [context.cast(builder, value, kind, lanes.dtype)])
    return [shuffle(builder, single, single, [0] * length) for length in lanes.lengths]


def select_lanes(builder: Any, chunks: Sequence[Any], places: Sequence[int]) -> Any:
    """The chunk made of the lanes at `places`, counted through all of `chunks`."""
    every = [(chunk, lane) for chunk in chunks for lane in range(chunk.type.count)]
    picks = [every[place] for place in places]
    first, last = picks[0][0], picks[-1][0]
    if first.type == last.type and all(chunk is first or chunk is last for chunk, _ in picks):
        order = [lane if chunk is first else first.type.count + lane for chunk, lane in picks]
        return shuffle(builder, first, last, order)
    return from_scalars(builder, [builder.extract_element(c, cgutils.int32_t(n)) for c, n in picks])


def chunkwise(combine: Callable[..., Any], skip: int = 0) -> Generator:
    """A generator that applies `combine(builder, dtype, *chunks)` to each chunk of the operands.

    The operands after the first `skip` share one type, to which scalars are converted.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = common_type(*signature.args[skip:])
        operands = zip(values, signature.args, strict=True)
        columns = zip(
            *(chunks_of(context, builder, *pair, lanes) for pair in operands), strict=True
        )
        return cgutils.make_anonymous_struct(
            builder, [combine(builder, lanes.dtype, *c) for c in columns]
        )

    return generate


def lanewise(function: Any, combine: Callable[..., Any], *, gives_mask: bool = False) -> None:
    """Define a binary `function` on two vectors, or on a vector and a scalar."""

    def typer(left: Any, right: Any) -> Any:
        lanes = common_type(left, right)
        return Lanes(types.boolean, lanes.count) if lanes and gives_mask else lanes

    type_callable(function)(lambda context: typer)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(chunkwise(combine))


def reduction(function: Any, combine: Callable[..., Any]) -> None:
    """Define `function` to combine the chunks in turn, folding in half to fit each and at last."""

    @operation(function, lambda lanes: lanes.dtype if isinstance(lanes, Lanes) else None, 1)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = signature.args[0]

        def fold(chunk: Any, length: int) -> Any:
            while (half := chunk.type.count // 2) >= length:
                low, high = (shuffle(builder, chunk, chunk, range(n, n + half)) for n in (0, half))
                chunk = combine(builder, lanes.dtype, low, high)
            return chunk

        result, *others = chunks_of(context, builder, values[0], lanes, lanes)
        for chunk in others:
            result = combine(builder, lanes.dtype, fold(result, chunk.type.count), chunk)
        return builder.extract_element(fold(result, 1), cgutils.int32_t(0))
