"""G.711's A-law and mu-law, as tables. Octets are as they are sent on the line."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.errors import OptionError


class Law(NamedTuple):
    """The tables of one law."""

    expand: NDArray[np.int16]  #: The 16-bit sample for each octet.
    compress: NDArray[np.uint8]  #: The octet for each 14-bit sample, indexed by its low 16 bits.
    above: NDArray[np.uint8]  #: The octet of the next higher level.
    below: NDArray[np.uint8]  #: The octet of the next lower level.


def _a_law(samples: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The 16-bit level of each rank, and the rank of each sample."""
    segment, step = np.divmod(np.arange(128), 16)
    levels = np.where(segment, (2 * step + 33) << (segment + 2), 16 * step + 8)
    starts = np.where(segment, (step + 16) << (segment + 1), 4 * step)
    return levels, np.searchsorted(starts, np.where(samples < 0, ~samples, samples), "right") - 1


def _mu_law(samples: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    segment, step = np.divmod(np.arange(128), 16)
    starts = ((2 * step + 32) << segment) - 33
    return 4 * (starts + (1 << segment)), np.searchsorted(starts, np.abs(samples), "right") - 1


@cache
def law_tables(law: str) -> Law:
    """The tables for `law`, which is "a" or "mu"."""
    if law not in ("a", "mu"):
        raise OptionError(f"law must be 'a' or 'mu', not {law!r}")
    samples = np.arange(1 << 16).astype(np.int16).astype(np.int64)
    levels, ranks = (_a_law if law == "a" else _mu_law)(samples)
    ranks[samples == -32768] = 0  # G.726 keeps 15 bits of a magnitude, and this one has none.
    # On the line the top bit means positive, and A-law inverts the even bits, mu-law all others.
    inversion = 0x55 if law == "a" else 0x7F
    expand = np.concatenate([-levels, levels])[np.arange(256) ^ inversion]
    compress = (ranks | (samples >= 0) << 7) ^ inversion
    rising, octets = np.unique(expand, return_index=True)
    place = np.searchsorted(rising, expand)
    # The mu-law zero takes the sign of the side from which it is reached.
    from_above = np.where(rising == 0, 0xFF, octets)
    above, below = (
        octets[np.minimum(place + 1, len(rising) - 1)],
        from_above[np.maximum(place - 1, 0)],
    )
    return Law(
        expand.astype(np.int16), *(table.astype(np.uint8) for table in (compress, above, below))
    )
