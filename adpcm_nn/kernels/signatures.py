"""What an entry point's code depends on in its arguments, and what it checks at each call.

Arguments are arrays, bytes, numbers, None, and tuples of those. An array that is read-only is
taken like any other, so a kernel must write only where its caller means it to.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.records import visible


class CallTable(NamedTuple):
    """What an entry point is given with each call, followed by all that is `expected`."""

    #: Takes the call if the arguments are not as expected.
    otherwise: Callable[..., Any]
    releases_gil: bool
    #: Takes the status and the exception's address when a kernel raises.
    fail: Callable[[int, int], None]


def is_contiguous(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous and visible(array.dtype) == array.dtype


@cache
def layout_of(dtype: np.dtype[Any]) -> str:
    return f"{dtype.descr}{dtype.isalignedstruct}"


def signature_of(value: Any) -> Any:
    """The types in `value`, in words that are the same in every process and release of NumPy."""
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [signature_of(item) for item in value]
    if isinstance(value, np.ndarray):
        return layout_of(visible(value.dtype)), value.ndim, is_contiguous(value)
    if isinstance(value, bytes):
        return "bytes"
    if isinstance(value, int) and not isinstance(value, bool):
        return np.dtype(np.int64).str
    if value is None or isinstance(value, bool | float | np.number | np.bool_):
        return np.asarray(value).dtype.str
    raise TypeError(f"compiled code cannot take a {type(value).__name__}")


def expected(values: tuple[Any, ...]) -> Iterator[Any]:
    """Each value's class, followed by an array's dtype or by what is expected of a tuple."""
    for value in values:
        yield type(value)
        if isinstance(value, tuple):
            yield from expected(value)
        elif isinstance(value, np.ndarray):
            yield value.dtype
