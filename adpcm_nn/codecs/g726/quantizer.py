"""G.726's adaptive quantizer, in the standard's integer arithmetic.

Signals are in the standard's 14-bit units. Comments name its blocks. Its symbols:

    y, yu, yl  log2 of the scale with 512 for 1: the one in use, the fast one, and 64 x the slow
    dms, dml   a short and a long mean of the codes' size, which differ when the signal changes
    ap         how far y leans to the fast scale, with 256 for all the way

A code is in ones' complement: its top bit is the sign, and its rank is the magnitude.
"""

from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.g726.filter import Dialect
from adpcm_nn.kernels.arithmetic import bit_length
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

SMALLEST_Y = 544
LARGEST_Y = 5120
MINUS_INFINITY = -2048


class RateTables(NamedTuple):
    """The standard's tables for one rate, by rank. Logarithms have 128 for 1."""

    thresholds: tuple[int, ...]  #: QUAN: where each rank after the first begins.
    levels: tuple[int, ...]  #: RECONST
    scale_pushes: tuple[int, ...]  #: FUNCTW
    sizes: tuple[int, ...]  #: FUNCTF


RATES = {
    2: RateTables((261,), (116, 365), (-22, 439), (0, 7)),
    3: RateTables((8, 218, 331), (MINUS_INFINITY, 135, 273, 373), (-4, 30, 137, 582), (0, 1, 2, 7)),
    4: RateTables(
        (-124, 80, 178, 246, 300, 349, 400),
        (MINUS_INFINITY, 4, 135, 213, 273, 323, 373, 425),
        (-12, 18, 41, 64, 112, 198, 355, 1122),
        (0, 0, 0, 1, 1, 1, 3, 7),
    ),
    5: RateTables(
        (-122, -16, 68, 139, 198, 250, 298, 339, 378, 413, 445, 475, 502, 528, 553),
        (MINUS_INFINITY, -66, 28, 104, 169, 224, 274, 318, 358, 395, 429, 459, 488, 514, 539, 566),
        (14, 14, 24, 39, 40, 41, 58, 100, 141, 179, 219, 280, 358, 440, 529, 696),
        (0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 3, 4, 5, 6, 6),
    ),
}
# The logarithm of a 16-bit magnitude less that of the scale lies in this range.
_LOWEST_RATIO = -LARGEST_Y // 4
_RATIOS = 3328


def rate_tables(bits: int) -> Fields:
    """The tables for `bits` a sample, laid out alike at every rate."""
    rate = RATES[bits]
    ratios = np.arange(_RATIOS) + _LOWEST_RATIO
    by_rank = {
        name: np.resize(np.array(getattr(rate, name), np.int32), 16)
        for name in RateTables._fields[1:]
    }
    ranks = np.searchsorted(rate.thresholds, ratios, side="right").astype(np.int8)
    levels = np.arange(15 * 128)
    antilogs = np.pad((128 + levels % 128) << (levels >> 7) >> 7, (-MINUS_INFINITY, 0))
    return {"bits": bits, "ranks": ranks, "antilogs": antilogs.astype(np.int16), **by_rank}


def scale_adapter() -> Fields:
    """The reset state."""
    return {"y": SMALLEST_Y, "yu": SMALLEST_Y, "yl": 64 * SMALLEST_Y, "dms": 0, "dml": 0, "ap": 0}


@kernel
def logarithm(magnitude: int) -> int:
    """LOG: the exponent, and the next 7 bits as the fraction."""
    exponent = bit_length(magnitude | 1) - 1
    return int((exponent << 7) + (magnitude << 7 >> exponent & 127))


@kernel
def quantize(tables: Record, state: Record, residual: int) -> tuple[int, int]:
    """SUBTB and QUAN: the rank and the sign (0 or -1) for a residual within 16 bits."""
    ratio = logarithm(abs(residual)) - (state.y >> 2)
    rank = np.int64(tables.ranks[np.uintp(ratio - _LOWEST_RATIO)])
    # Where there is a zero level it is sent as minus zero, so that no code is all zeros.
    return rank, residual >> 31 | -np.int64((rank == 0) & (tables.bits > 2))  # type: ignore[return-value]


@kernel
def code_of(tables: Record, rank: int, negative: int) -> int:
    return int((rank ^ negative) & (1 << tables.bits) - 1)


@kernel
def parts_of(tables: Record, code: int) -> tuple[int, int]:
    """The rank and the sign of a code."""
    negative = -(code >> tables.bits - 1 & 1)
    return code_of(tables, code, negative), negative


@kernel
def magnitude_of(tables: Record, state: Record, rank: int) -> int:
    """RECONST, ADDA and ANTILOG."""
    return int(
        tables.antilogs[np.uintp(tables.levels[np.uintp(rank)] + (state.y >> 2) - MINUS_INFINITY)]
    )


@kernel
def is_jump(state: Record, magnitude: int) -> bool:
    """TRANS, after a tone: whether the residual is far above the slow scale."""
    whole = state.yl >> 15
    fraction = state.yl >> 10 & 31
    threshold = 31 << 10 if whole > 9 else (32 + fraction) << whole
    return bool(magnitude > (threshold + (threshold >> 1)) >> 1)


@kernel
def adapt(
    tables: Record, state: Record, rank: int, tone: bool, transition: bool, dialect: Dialect
) -> None:
    """Set `y` for the next sample."""
    # FILTA, FILTB, SUBTC, FILTC and TRIGA
    size = tables.sizes[np.uintp(rank)] << 4
    state.dms += size + (-state.dms >> 5)
    state.dml += size + (-state.dml >> 7)
    unsteady = (state.y < 1536) | tone | (abs(4 * state.dms - state.dml) >= state.dml >> 3)
    state.ap = 256 if transition else state.ap + 32 * unsteady + (-state.ap >> 4)
    # FILTD, LIMB and FILTE
    yu = state.y + tables.scale_pushes[np.uintp(rank)] + (-state.y >> 5)
    state.yu = min(max(yu, SMALLEST_Y), LARGEST_Y)
    state.yl += state.yu + (-state.yl >> 6)
    # LIMA and MIX
    gap = state.yu - (state.yl >> 6)
    lean = min(state.ap >> 2, 64)
    if dialect.mixes_finely:
        state.y = (state.yl + gap * lean) >> 6
    else:
        state.y = (state.yl >> 6) + ((gap * lean + (gap >> 31 & 63)) >> 6)
