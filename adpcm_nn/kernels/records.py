"""Records: the one contiguous, copyable block in which a kernel finds its numbers."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.errors import CompileError

#: Field names and starting values: numbers, arrays, further `Fields`, or lists of those.
Fields = Mapping[str, Any]
#: One record as a kernel sees it, with each field an attribute.
Record = Any

CACHE_LINE_BYTES = 64
#: What a kernel sees of a `hidden` field.
HIDDEN = np.dtype([("hidden_bytes", np.uint8)], align=True)


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@cache
def _intern(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """An entry point recognises a layout fastest by the dtype's identity."""
    return dtype


def is_list_of_fields(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _layout(fields: Fields) -> np.dtype[Any]:
    fields = fields or {"unused": 0}  # So that each record has an address of its own.
    formats, offsets, end = [], [], 0
    for name, value in fields.items():
        if isinstance(value, Mapping):
            dtype = _layout(value)
        elif is_list_of_fields(value):
            dtype = np.dtype((_layout(value[0]), (len(value),)))
        else:
            dtype = np.dtype((np.asarray(value).dtype, np.shape(value)))
        if dtype.hasobject:
            raise CompileError(
                f"does not compile: {name} is a {type(value).__name__}; "
                "make it a number or an array, or set compiled = False"
            )
        # A vector that straddles two cache lines takes two loads.
        alignment = CACHE_LINE_BYTES if dtype.kind == "V" else dtype.alignment
        formats.append(dtype)
        offsets.append(_round_up(end, alignment))
        end = offsets[-1] + dtype.itemsize
    size = _round_up(end, CACHE_LINE_BYTES)
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    return _intern(np.dtype(layout, align=True))


def _fill(records: NDArray[Any], fields: Fields) -> None:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            _fill(records[name], value)
        elif is_list_of_fields(value):
            for number, item in enumerate(value):
                _fill(records[name][..., number], item)
        else:
            records[name] = value


def blank_records(dtype: np.dtype[Any], count: int = 1) -> NDArray[Any]:
    """`count` zeroed records that start on a cache line."""
    memory = np.zeros(count * dtype.itemsize + CACHE_LINE_BYTES, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE_BYTES
    return memory[start : start + count * dtype.itemsize].view(dtype)


def make_records(fields: Fields, count: int = 1) -> NDArray[Any]:
    """An array of `count` records holding `fields`. A compiled function indexes it."""
    records = blank_records(_layout(fields), count)
    _fill(records, fields)
    return records


def copy_records(records: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line, made as bytes because field by field is slow."""
    copy = blank_records(records.dtype, len(records))
    copy.view(np.uint8)[:] = records.view(np.uint8)
    return copy


def hidden(records: NDArray[Any]) -> np.void:
    """A record as the very last field of another, where kernels can only pass it on.

    Their code is then the same whatever its layout and size.
    """
    return np.void(records.tobytes())


@cache
def visible(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The layout that kernels see, which ends where a hidden field starts."""
    if dtype.fields is None:
        return HIDDEN if dtype.kind == "V" and not dtype.shape else dtype
    formats, offsets = zip(*dtype.fields.values(), strict=True)
    if (last := visible(formats[-1])) == formats[-1]:
        return dtype
    layout: Any = {"names": dtype.names, "formats": [*formats[:-1], last], "offsets": offsets}
    return _intern(np.dtype(layout, align=True))


def copy_into(target: Record, source: Record, size: int = 0) -> None:
    """In a kernel, overwrite `target` with its like. One with a hidden field needs its `size`."""
    raise NotImplementedError
