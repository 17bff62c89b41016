"""The residual's distribution at a variable rate, tabulated for each ratio of scale to step.

The residual over its scale is taken to follow Student's t with 6 degrees of freedom, whose
distribution function needs only square roots. So the tables are the same on every machine.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DEGREES_OF_FREEDOM = 6

#: Context c is for a scale of about 2**(LOWEST_OCTAVE + c / CONTEXTS_PER_OCTAVE) steps.
CONTEXTS_PER_OCTAVE = 8
LOWEST_OCTAVE = -4
CONTEXTS = 10 * CONTEXTS_PER_OCTAVE

#: Symbols 0, 1, 2, 3... stand for codes 0, +1, -1, +2... The last one is the escape.
LARGEST_MAGNITUDE = 255
ESCAPE = 2 * LARGEST_MAGNITUDE + 1
PROBABILITY_BITS = 24

# Beyond this magnitude, a cell's centroid is taken to be its centre.
CENTROIDS = 16
# The tables expect thresholds that lie up to this many steps further from zero than the
# midpoints. Decoders build them from it, so it cannot be tuned: the search's price can.
DEAD_ZONE = 0.05


class Tables(NamedTuple):
    """One row for each context. Lengths are in steps."""

    cumulative: NDArray[np.int32]  #: The sum of the frequencies below each symbol.
    centroids: NDArray[np.float64]  #: The mean residual of each small magnitude.
    dead_zone: NDArray[np.float64]  #: How far the thresholds are moved away from zero.
    zero_magnitude: NDArray[np.float64]  #: The mean size of the residuals that give code 0.


def _beyond(edge: Any) -> tuple[Any, Any]:
    """For t > edge >= 0: the probability, and the integral of t times the density."""
    hypotenuse = np.sqrt(DEGREES_OF_FREEDOM + edge * edge)
    sine = edge / hypotenuse
    cosine = np.sqrt(DEGREES_OF_FREEDOM) / hypotenuse
    gap = cosine * cosine / (1.0 + sine)  # 1 - sine, without the cancellation
    probability = gap * gap * gap * (8.0 + sine * (9.0 + 3.0 * sine)) / 16.0
    fifth_power = cosine * cosine * cosine * cosine * cosine
    return probability, 3.0 * np.sqrt(DEGREES_OF_FREEDOM) / 16.0 * fifth_power


@cache
def tables() -> Tables:
    """Integer frequencies and reconstruction points for every context."""
    eighth_octave = np.sqrt(np.sqrt(np.sqrt(2.0)))
    scales = 2.0**LOWEST_OCTAVE * np.cumprod([1.0] + [eighth_octave] * (CONTEXTS - 1))[:, None]
    # Rounding toward zero saves most where probabilities fall fastest from cell to cell.
    dead_zone = DEAD_ZONE / (1.0 + scales * scales)
    edges = np.arange(LARGEST_MAGNITUDE + 1) + 0.5 + dead_zone
    tail, moment = _beyond(edges / scales)
    one_side = tail[:, :-1] - tail[:, 1:]
    probabilities = np.hstack(
        [1.0 - 2.0 * tail[:, :1], np.repeat(one_side, 2, 1), 2.0 * tail[:, -1:]]
    )
    frequencies = 1 + (probabilities * ((1 << PROBABILITY_BITS) - ESCAPE - 1)).astype(np.int64)
    frequencies[:, 0] += (1 << PROBABILITY_BITS) - frequencies.sum(axis=1)
    centroids = scales * (moment[:, :-1] - moment[:, 1:]) / one_side
    zero_magnitude = scales * (_beyond(0.0)[1] - moment[:, :1]) / (0.5 - tail[:, :1])
    return Tables(
        cumulative=np.pad(frequencies.cumsum(axis=1), ((0, 0), (1, 0))).astype(np.int32),
        centroids=np.pad(centroids[:, : CENTROIDS - 1], ((0, 0), (1, 0))),
        dead_zone=dead_zone[:, 0],
        zero_magnitude=zero_magnitude[:, 0],
    )
