"""The described top: the level of each band above the coded one, in rows of a few milliseconds."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.compiler import entry_point, kernel
from adpcm_nn.kernels.records import Record, copy_records, make_records

#: Of shape (rows, bands). Level 0 is silence, and level 1 is an RMS of `LOWEST_DB` above 1.
Levels = NDArray[np.int64]
LEVEL_BITS, STEP_DB, LOWEST_DB = 5, 4.0, -8.0
LEVELS = 1 << LEVEL_BITS

MOST_BANDS, SHORTEST_ROW = 8, 16
#: The bands start at this share of the coded band, and are evenly spaced in pitch up to here.
CROSSOVER, HIGHEST_EDGE_HZ = 0.95, 24000
#: No level takes more.
MOST_BYTES_PER_LEVEL = 2

# A level's miss from its prediction is 0 this often, and each further step is this much rarer,
# in 256ths. The context is the size of the band below's miss, up to 2, or 3 in the first band.
TOTAL_BITS = 12
ZERO_SHARES, RARITIES = (208, 150, 124, 150), (60, 80, 100, 120)


class Top(NamedTuple):
    """How finely a top is described."""

    bands: int
    #: At the coded rate.
    row_samples: int

    def shape(self, length: int) -> tuple[int, int]:
        """That of the levels for `length` coded samples, which the rows share evenly."""
        return max((length + self.row_samples // 2) // self.row_samples, 1), self.bands


def band_edges_hz(samplerate: int, coded_rate: int, bands: int) -> NDArray[np.float64]:
    lowest = CROSSOVER * coded_rate / 2
    highest = max(min(samplerate / 2, HIGHEST_EDGE_HZ), lowest)
    return np.append(np.geomspace(lowest, highest, bands + 1)[:-1], samplerate / 2)


def _cumulative(zero_share: int, rarity: int) -> list[int]:
    """Symbols 0, 1, 2, 3... are misses of 0, +1, -1, +2..., which wrap around the levels."""
    frequency = (256 - zero_share) * (256 - rarity) >> 17 - TOTAL_BITS
    frequencies = []
    for _ in range(LEVELS // 2):
        frequencies += [max(frequency, 1)] * 2
        frequency = frequency * rarity >> 8
    first = (1 << TOTAL_BITS) - sum(frequencies[:-1])
    return list(accumulate([0, first, *frequencies[:-1]]))


_TABLES = np.array([*map(_cumulative, ZERO_SHARES, RARITIES, strict=True)])
_CODER = make_records({**range_coder.coder(), "cumulative": _TABLES})


@kernel
def predicted(levels: Levels, row: int, band: int) -> int:
    """As in the row before, moved as the band below has moved. The first row follows that band."""
    if not row:
        return int(levels[0, band - 1])
    moved = int(levels[row, band - 1]) - int(levels[row - 1, band - 1]) if band else 0
    share = abs(moved) * 3 // 4
    return min(max(int(levels[row - 1, band]) + (share if moved > 0 else -share), 0), LEVELS - 1)


def _write(coders: Record, levels: Levels, data: Bytes) -> int:
    coder = coders[0]
    range_coder.start_writing(coder)
    range_coder.write_bits(coder, data, int(levels[0, 0]), LEVEL_BITS)
    miss = 2
    for place in range(1, levels.size):
        row, band = divmod(place, levels.shape[1])
        table = coder.cumulative[min(abs(miss), 2) if band else 3]
        miss = (int(levels[row, band]) - predicted(levels, row, band) + 15) % LEVELS - 15
        symbol = 2 * abs(miss) - (miss > 0)
        range_coder.write(coder, data, table[symbol], table[symbol + 1] - table[symbol], TOTAL_BITS)
    return range_coder.finish_writing(coder, data)


def _read(coders: Record, data: Bytes, levels: Levels) -> None:
    coder = coders[0]
    range_coder.start_reading(coder, data)
    levels[0, 0] = range_coder.read_bits(coder, data, LEVEL_BITS)
    miss = 2
    for place in range(1, levels.size):
        row, band = divmod(place, levels.shape[1])
        table = coder.cumulative[min(abs(miss), 2) if band else 3]
        symbol = range_coder.read(coder, data, table, TOTAL_BITS)
        miss = (symbol + 1) >> 1 if symbol & 1 else -(symbol >> 1)
        levels[row, band] = (predicted(levels, row, band) + miss) % LEVELS


def pack_levels(levels: Levels) -> bytes:
    """Silence takes no bytes."""
    data = np.empty(MOST_BYTES_PER_LEVEL * levels.size + 8, np.uint8)
    return data[: entry_point(_write)(copy_records(_CODER), levels, data)].tobytes()


def read_levels(data: bytes, shape: tuple[int, int]) -> Levels:
    """From any bytes at all."""
    levels = np.empty(shape, np.int64)
    entry_point(_read)(copy_records(_CODER), np.frombuffer(data, np.uint8), levels)
    return levels
