"""The sets of values that a lossless frame can be coded over.

Alphabets 0 to 8 are the multiples of 2**number. The others are G.711's values, in which -1 stands
for the negative zero of mu-law.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.g711 import law_tables
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.pcm import Pcm

ALPHABET_BITS = 4
FIRST_LISTED = 9
LAST_ALPHABET = 11
NEGATIVE_ZERO = -1
MU_LAW_NEGATIVE_ZERO = np.uint8(0x7F)


@cache
def listed() -> list[Pcm]:
    """The values, rising, of mu-law, of mu-law with both its zeros, and of A-law."""
    mu_law, a_law = (np.unique(law_tables(law).expand) for law in ("mu", "a"))
    return [mu_law, np.union1d(mu_law, np.array([NEGATIVE_ZERO], np.int16)), a_law]


def from_octets(octets: NDArray[np.uint8], law: str) -> Pcm:
    """The values that stand for G.711's octets."""
    values = law_tables(law).expand.copy()
    if law == "mu":
        values[MU_LAW_NEGATIVE_ZERO] = NEGATIVE_ZERO
    return values[octets]


def as_octets(values: Pcm, law: str) -> NDArray[np.uint8]:
    """The reverse of `from_octets`."""
    octets = law_tables(law).compress[values >> 2]
    return np.where((values == NEGATIVE_ZERO) & (law == "mu"), MU_LAW_NEGATIVE_ZERO, octets)


def as_linear(values: Pcm, source: str | None) -> Pcm:
    """The samples that a stream's values stand for, given what a lossless one was made from."""
    return values * (values != NEGATIVE_ZERO) if source == "mu" else values


def tables() -> Fields:
    return {
        "counts": np.array([len(values) for values in listed()]),
        "values": np.array([np.resize(values, 256) for values in listed()], np.float64),
    }


@kernel
def count(tables: Record, alphabet: int) -> int:
    if alphabet < FIRST_LISTED:
        return 65536 >> alphabet
    return int(tables.counts[alphabet - FIRST_LISTED])


@kernel
def value(tables: Record, alphabet: int, place: int) -> float:
    if alphabet < FIRST_LISTED:
        return float((place << alphabet) - 32768)
    return float(tables.values[alphabet - FIRST_LISTED, place])


@kernel
def lower_edge(tables: Record, alphabet: int, place: int) -> float:
    """Halfway between the value at `place`, which is 1 or more, and the one below."""
    return 0.5 * (value(tables, alphabet, place - 1) + value(tables, alphabet, place))


@kernel
def nearest(tables: Record, alphabet: int, sample: float) -> int:
    """The highest place whose lower edge is not above `sample`, or 0."""
    low = 0
    high = count(tables, alphabet)
    if alphabet < FIRST_LISTED:
        return min(max(int((sample + 32768.0) / (1 << alphabet) + 0.5), low), high - 1)
    while high - low > 1:
        middle = (low + high) >> 1
        if lower_edge(tables, alphabet, middle) <= sample:
            low = middle
        else:
            high = middle
    return low
