"""G.726's predictor, two poles and six zeros, in the standard's integer arithmetic.

Signals are in the standard's 14-bit units. Comments name its blocks. Its symbols:

    se, sez   the prediction, and the part of it from the zeros
    dq, sr    the dequantized residual and the reconstructed sample
    a1, a2    the poles' coefficients, and b the zeros', with 16384 for 1
    pk1, pk2  the signs of the last two dq + sez

A sign is 0 or -1, so that it serves as a mask and the arithmetic needs no branches.
"""

from typing import Any, NamedTuple

import numpy as np

from adpcm_nn.kernels.arithmetic import bit_length, with_sign, wrap16
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, push, store, total, zeros
from adpcm_nn.kernels.records import Fields, Record


class Dialect(NamedTuple):
    """Where a writer departs from the standard. The defaults are the standard."""

    #: Added to a product of mantissas before it is cut.
    rounding: int = 48
    #: The zeros leak by 2**-this at 40 kbit/s, and by 2**-8 at the other rates.
    slowest_leak: int = 9
    #: Whether coefficients and products wrap at the standard's word lengths.
    wraps: bool = True
    #: Whether the fast and slow scales are mixed before they are rounded.
    mixes_finely: bool = False
    #: Added to a negative 16-bit sample before it is cut to 14 bits.
    negative_bias: int = 0


STANDARD = Dialect()


def pole_zero_filter() -> Fields:
    """The reset state. The six zeros fill a vector of eight whose last two stay at zero."""
    return {
        "b": np.zeros(8, np.int32),
        # Each is the magnitude in the low 16 bits, and the sign in all the rest.
        "dq": np.zeros(8, np.int32),
        "used": np.array([-1] * 6 + [0] * 2, np.int32),
        **dict.fromkeys(("a1", "a2", "pk1", "pk2", "se", "sez"), 0),
        # The previous sr, as `_split` gives it, with its sign.
        "sr_exponent": 0,
        "sr_mantissa": 32,
        "sr_negative": 0,
    }


@kernel
def _split(magnitude: Any) -> tuple[Any, Any]:
    """FLOATA and FLOATB: the exponent and the 6-bit mantissa, which for zero are 0 and 32."""
    filled = max(magnitude << 6, 32)
    exponent = bit_length(filled) - 6
    return exponent, filled >> exponent


@kernel
def _multiply(
    coefficient: Any, exponent: Any, mantissa: Any, negative: Any, dialect: Dialect
) -> Any:
    """FMULT, for one tap or a vector of them: a coefficient times a signal that has been split."""
    own_exponent, own_mantissa = _split(abs(coefficient >> 2) & (8191 if dialect.wraps else -1))
    product = (own_mantissa * mantissa + dialect.rounding) >> 4
    # product * 2**(the exponents - 19), as one shift to the right that stays within 32 bits.
    magnitude = product << 23 >> min(42 - exponent - own_exponent, 31)
    return with_sign(magnitude & (32767 if dialect.wraps else -1), coefficient >> 31 ^ negative)


@kernel
def _adapt_poles(state: Record, partial: int) -> None:
    """UPA2, LIMC, UPA1 and LIMD, for `partial` = dq + sez."""
    pk0 = partial >> 31
    moving = -np.int64(partial != 0)
    flip1 = pk0 ^ state.pk1
    flip2 = pk0 ^ state.pk2
    a1_term = with_sign(min(max(state.a1, -8191), 8191), ~flip1) >> 5
    a2 = state.a2 - (state.a2 >> 7) + (with_sign(128, flip2) + a1_term & moving)
    state.a2 = min(max(a2, -12288), 12288)
    a1 = state.a1 - (state.a1 >> 8) + (with_sign(192, flip1) & moving)
    a1_limit = 15360 - state.a2
    state.a1 = min(max(a1, -a1_limit), a1_limit)
    state.pk2 = state.pk1
    state.pk1 = pk0


@kernel
def _adapt_zeros(state: Record, magnitude: int, negative: int, leak: int, dialect: Dialect) -> None:
    """XOR and UPB."""
    b = load(state.b)
    push_size = with_sign(128, negative) & -np.int64(magnitude != 0)
    directions = (load(state.dq) >> 31 | 1) & load(state.used)
    b = b - (b >> leak) + directions * push_size
    store(state.b, b << 16 >> 16 if dialect.wraps else b)


@kernel
def advance(
    state: Record, magnitude: int, negative: int, leak: int, transition: bool, dialect: Dialect
) -> int:
    """Take in dq, as a magnitude and a sign; set the next `se` and return this sample's sr.

    A `transition` out of a tone clears the coefficients.
    """
    dq = with_sign(magnitude, negative)
    sr = wrap16(state.se + dq)
    _adapt_poles(state, wrap16(state.sez + dq))
    _adapt_zeros(state, magnitude, negative, leak, dialect)
    if transition:
        state.a1 = state.a2 = 0
        store(state.b, zeros(state.b))
    history = push(load(state.dq), negative << 16 | magnitude)
    store(state.dq, history)

    # ACCUM
    exponents, mantissas = _split(history & 0xFFFF)
    products = _multiply(load(state.b), exponents, mantissas, history >> 31, dialect)
    from_zeros = total(products & load(state.used))
    from_poles = _multiply(
        state.a2, state.sr_exponent, state.sr_mantissa, state.sr_negative, dialect
    )
    state.sr_exponent, state.sr_mantissa = _split(abs(sr) & 32767)
    state.sr_negative = sr >> 31
    from_poles += _multiply(
        state.a1, state.sr_exponent, state.sr_mantissa, state.sr_negative, dialect
    )
    both = from_zeros + from_poles
    state.sez = (wrap16(from_zeros) if dialect.wraps else from_zeros) >> 1
    state.se = (wrap16(both) if dialect.wraps else both) >> 1
    return sr


@kernel
def hears_tone(state: Record) -> bool:
    """TONE."""
    return bool(state.a2 < -11776)
