"""Codes of up to 8 bits, packed into bytes from the high end or from the low end."""

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

Bytes = NDArray[np.uint8]


def cursor() -> Fields:
    """The place in the bytes, and the bits that are held between two of them."""
    return {"held": 0, "held_bits": 0, "position": 0}


@kernel
def put(state: Record, data: Bytes, code: int, bits: int, low_first: bool) -> None:
    """Append a code. The byte at `position` is written too, padded with zeros."""
    filled = state.held_bits + bits
    both = state.held | code << (state.held_bits if low_first else 16 - filled)
    first = both & 255 if low_first else both >> 8
    second = both >> 8 if low_first else both << 8 & 0xFFFF
    data[np.uintp(state.position)] = first
    state.held = second if filled >= 8 else both
    state.position += filled >> 3
    state.held_bits = filled & 7


@kernel
def finish(state: Record, data: Bytes, low_first: bool) -> int:
    """Write the bits that are held, padded with zeros, and return the number of bytes."""
    data[state.position] = state.held if low_first else state.held >> 8
    return int(state.position + (state.held_bits > 0))


@kernel
def take(state: Record, data: Bytes, bits: int, low_first: bool) -> int:
    """The next code. Past the end of `data` the bits are zeros."""
    if state.held_bits < bits:
        byte = np.int64(data[np.uintp(state.position)]) if state.position < len(data) else 0
        state.held = (
            state.held | byte << state.held_bits if low_first else state.held << 8 & 0xFFFF | byte
        )
        state.held_bits += 8
        state.position += 1
    state.held_bits -= bits
    code = state.held if low_first else state.held >> state.held_bits
    if low_first:
        state.held >>= bits
    return int(code & (1 << bits) - 1)
