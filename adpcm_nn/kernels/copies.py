"""Copying records inside kernels. numba's own assignment of a record moves it byte by byte."""

from typing import Any

from numba import types
from numba.core import cgutils

from adpcm_nn.kernels.lane_type import operation
from adpcm_nn.kernels.records import Record


def copy_into(target: Record, source: Record) -> None:
    """Overwrite `target` with another record of the same layout."""
    raise NotImplementedError


@operation(copy_into, lambda target, source: types.none if target == source else None, 2)
def _copy_into(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    cgutils.raw_memcpy(builder, *values, cgutils.intp_t(signature.args[0].size), 1)
    return context.get_dummy_value()
