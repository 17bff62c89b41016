"""A range coder over integer frequencies that sum to a power of two.

The coder holds 48 bits of the interval. The decoder reads zeros past the end of its bytes, so
the encoder leaves trailing zeros out.
"""

from typing import Any

from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.arithmetic import log2
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

WINDOW_BITS = 48
FULL_WIDTH = 1 << WINDOW_BITS
TOP_BYTE_SHIFT = WINDOW_BITS - 8
NARROWEST_WIDTH = 1 << TOP_BYTE_SHIFT


def coder() -> Fields:
    """`low` is the interval's start in the encoder, and the offset into it in the decoder."""
    return {"low": 0, "width": 0, "position": 0}


@kernel
def start_writing(state: Record) -> None:
    state.low = state.position = 0
    state.width = FULL_WIDTH


@kernel
def _raise_low(state: Record, data: Bytes, amount: int) -> None:
    state.low += amount
    if state.low >= FULL_WIDTH:  # Carry into the bytes already written.
        state.low -= FULL_WIDTH
        place = state.position - 1
        while data[place] == 0xFF:
            data[place] = 0
            place -= 1
        data[place] += 1


@kernel
def write(state: Record, data: Bytes, below: int, frequency: int, total_bits: int) -> None:
    """Write the symbol that owns `frequency` counts, from `below` on, of 2**total_bits."""
    unit = state.width >> total_bits
    _raise_low(state, data, unit * below)
    state.width = unit * frequency
    while state.width < NARROWEST_WIDTH:
        data[state.position] = state.low >> TOP_BYTE_SHIFT
        state.position += 1
        state.low = (state.low & (NARROWEST_WIDTH - 1)) << 8
        state.width <<= 8


@kernel
def write_bits(state: Record, data: Bytes, value: int, bits: int) -> None:
    write(state, data, value, 1, bits)


@kernel
def bits_so_far(state: Record, writing: bool) -> float:
    """The bits written or read. A reader's position is a whole window ahead of a writer's."""
    return float(8 * state.position + WINDOW_BITS * writing - log2(state.width))


@kernel
def finish_writing(state: Record, data: Bytes) -> int:
    """End on the value in the interval that needs the fewest bytes; return their number."""
    to_full = -state.low & (FULL_WIDTH - 1)
    _raise_low(state, data, to_full if to_full < state.width else to_full & (NARROWEST_WIDTH - 1))
    data[state.position] = state.low >> TOP_BYTE_SHIFT
    size: int = state.position + 1
    while size and data[size - 1] == 0:
        size -= 1
    return size


@kernel
def _refill(state: Record, data: Bytes) -> None:
    while state.width < NARROWEST_WIDTH:
        byte = data[state.position] if state.position < len(data) else 0
        state.position += 1
        state.low = (state.low << 8) | byte
        state.width <<= 8


@kernel
def start_reading(state: Record, data: Bytes) -> None:
    state.low = 0
    state.width = FULL_WIDTH
    state.position = WINDOW_BITS // 8
    for place in range(WINDOW_BITS // 8):
        state.low = (state.low << 8) | (data[place] if place < len(data) else 0)


@kernel
def peek(state: Record, total_bits: int) -> int:
    """A count that the next symbol owns. Garbage can point past the last, and is held to it."""
    return int(min(state.low // (state.width >> total_bits), (1 << total_bits) - 1))


@kernel
def consume(state: Record, data: Bytes, below: int, frequency: int, total_bits: int) -> None:
    """Step past the symbol that `peek` pointed to."""
    unit = state.width >> total_bits
    state.width = unit * frequency
    state.low = min(state.low - unit * below, state.width - 1)
    _refill(state, data)


@kernel
def read(state: Record, data: Bytes, cumulative: Any, total_bits: int) -> int:
    """The next symbol, given the sum of the frequencies below each one."""
    count = peek(state, total_bits)
    symbol = 0
    while cumulative[symbol + 1] <= count:
        symbol += 1
    below = cumulative[symbol]
    consume(state, data, below, cumulative[symbol + 1] - below, total_bits)
    return symbol


@kernel
def read_bits(state: Record, data: Bytes, bits: int) -> int:
    value = peek(state, bits)
    consume(state, data, value, 1, bits)
    return value
