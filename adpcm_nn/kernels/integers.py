"""Integer operations that are written the same way for a scalar and for integer `lanes`.

Such lanes also have `&`, `|`, `^`, `<<`, `>>`, `abs`, `min` and `max`.
"""

from typing import Any

from adpcm_nn.kernels.compiler import kernel


def bit_length(positive: Any) -> Any:
    """`int.bit_length` of a positive scalar, or of int32 lanes from 1 to 2**24."""
    raise NotImplementedError


def rarely(condition: bool) -> bool:
    """`condition`, with a hint to the compiler that it is nearly always false."""
    raise NotImplementedError


@kernel
def with_sign(magnitude: Any, negative: Any) -> Any:
    """`magnitude` where `negative` is 0, and its negation where that is -1."""
    return (magnitude ^ negative) - negative


@kernel
def wrap16(value: int) -> int:
    """The low 16 bits as a signed number."""
    return value << 48 >> 48
