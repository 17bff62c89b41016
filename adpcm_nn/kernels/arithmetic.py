"""Arithmetic that gives the same bits on every machine, where libm's differ in the last one.

The integer operations at the end are written the same way for a scalar and for integer `lanes`.
Such lanes also have `&`, `|`, `^`, `<<`, `>>`, `abs`, `min` and `max`.
"""

import math
from typing import Any

import numpy as np

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import maximum, minimum


@kernel
def clamp(value: float, low: float, high: float) -> float:
    """`value` held to low...high. NaN gives `low`, the same on every machine."""
    value = value if value > low else low
    return value if value < high else high


@kernel
def within(lanes: Any, low: float, high: float) -> Any:
    """`clamp` for a vector."""
    return minimum(maximum(lanes, low), high)


@kernel
def flush(value: float) -> float:
    """Zero for a decaying value, long before it is denormal and so depends on a CPU flag."""
    return value if abs(value) > 1e-30 else 0.0


@kernel
def exp2(exponent: float) -> float:
    """2**exponent within 2e-4, for exponents held to -60...60."""
    exponent = clamp(exponent, -60.0, 60.0)
    whole = math.floor(exponent)
    part = exponent - whole
    octave = np.int64((whole + 1023) << 52).view(np.float64)
    # The minimax cubic that is exact at both ends of the octave.
    return float(octave * (1.0 + part * (0.69543 + part * (0.22694 + part * 0.07763))))


@kernel
def log2(positive: float) -> float:
    """log2 within 2e-3."""
    bits = np.float64(positive).view(np.int64)
    part = (bits & ((1 << 52) - 1)) * 2.0**-52
    return float((bits >> 52) - 1023 + part * (1.42286 + part * (-0.58208 + part * 0.15922)))


@kernel
def squash(lanes: Any) -> Any:
    """A rational tanh for vectors, x (27 + x^2) / (27 + 9 x^2), which levels off at x = 3."""
    lanes = within(lanes, -3.0, 3.0)
    square = lanes * lanes
    return lanes * (27.0 + square) / (27.0 + 9.0 * square)


@kernel
def _lambert(value: Any) -> Any:
    """Lambert's continued fraction for tanh, of a number or a vector from -4.9 to 4.9."""
    square = value * value
    above = value * (135135.0 + square * (17325.0 + square * (378.0 + square)))
    return above / (135135.0 + square * (62370.0 + square * (3150.0 + square * 28.0)))


@kernel
def tanh(value: float) -> float:
    """tanh within 1e-4, and within 1e-9 from -1.5 to 1.5."""
    return float(_lambert(clamp(value, -4.9, 4.9)))


@kernel
def tanh_lanes(lanes: Any) -> Any:
    return _lambert(within(lanes, -4.9, 4.9))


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
