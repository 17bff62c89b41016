"""Fixed-length vectors for kernels, lowered straight to LLVM's vector instructions.

Every operation works lane by lane or in one written-down order, so the bits do not depend on
how wide the processor's registers are. A scalar operand is first converted to the lanes' type.
Lengths come from the shapes of a record's arrays and are known at compile time:

    gain = zeros(state.weights)
    for tap in range(len(state.weights)):
        gain += load(state.covariance, tap) * state.history[tap]

The functions here exist only inside kernels. `codegen.operations` generates their code.
"""

from typing import Any


def load(array: Any, row: Any = 0) -> Any:
    """A record's one-dimensional array, or one row of its matrix, as a vector."""
    raise NotImplementedError


def window(array: Any, start: int, like: Any) -> Any:
    """The items of a flat array from `start` on: `like` of them, or as many as `like` has."""
    raise NotImplementedError


def store(array: Any, *place_and_vector: Any) -> None:
    """`store(array, vector)`, `store(matrix, row, vector)` or `store(array, start, vector)`."""
    raise NotImplementedError


def zeros(like: Any) -> Any:
    """Zeros with the type and length of a vector, a record's array or a row of its matrix."""
    raise NotImplementedError


def vector(like: Any, scalars: tuple[Any, ...]) -> Any:
    """A tuple of scalars as a vector of `like`'s number type."""
    raise NotImplementedError


def piece(whole: Any, number: int, like: Any) -> Any:
    """Piece `number` (a constant) of a vector cut into pieces as long as `like`."""
    raise NotImplementedError


def push(history: Any, newest: Any) -> Any:
    """`newest` in lane 0, followed by all but the last lane of `history`."""
    raise NotImplementedError


def append(first: Any, second: Any) -> Any:
    """The lanes of `first`, then those of `second`."""
    raise NotImplementedError


def maximum(left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""
    raise NotImplementedError


def minimum(left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""
    raise NotImplementedError


def where(mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane; one of the two choices may be a scalar."""
    raise NotImplementedError


def total(lanes: Any) -> Any:
    """The sum of the lanes, in an order that depends only on their number."""
    raise NotImplementedError


def largest(lanes: Any) -> Any:
    """The largest of the lanes."""
    raise NotImplementedError


def rough_log2(positive: Any) -> Any:
    """log2 of float32 lanes, exact at powers of two and straight between them."""
    raise NotImplementedError


def square_root(lanes: Any) -> Any:
    """The square root of each float lane."""
    raise NotImplementedError


def convert(lanes: Any, like: Any) -> Any:
    """The lanes in `like`'s number type. Floats are cut toward zero, and must fit."""
    raise NotImplementedError


def pair_products(pairs: Any, pair: Any) -> Any:
    """For int32 lanes that each hold two int16: the dot product of each with two int16 lanes."""
    raise NotImplementedError
