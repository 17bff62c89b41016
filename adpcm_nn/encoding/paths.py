"""The search's paths: sequences of codes, each with its own copy of the shared state.

Record 0 of the states is the channel, and the others are the paths. One whose cost is infinite
is vacant. What the predictor has in common for all paths is kept up in the channel alone.
"""

import math

import numpy as np

from adpcm_nn.codecs.adpcm.decoding_loop import Array
from adpcm_nn.codecs.adpcm.lockstep import copy_shared
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store
from adpcm_nn.kernels.records import Fields, Record, copy_into

#: Unsettled samples are kept in a ring of this length.
RING = 64


def path_state() -> Fields:
    """A path's unsettled samples, its cost, and its two ways to go on, the cheaper first."""
    return {
        "trail": {name: np.zeros(RING, np.int32) for name in ("codes", "contexts", "pcm")},
        "sides": np.zeros(RING, np.int32),
        "cost": 0.0,
        "target": 0.0,
        "next_codes": np.zeros(2, np.int64),
        "next_costs": np.zeros(2),
        "ways": 0,
    }


@kernel
def cheapest(states: Array) -> Record:
    best = 1
    for number in range(2, len(states)):
        if states[number].path.cost < states[best].path.cost:
            best = number
    return states[best]


@kernel
def copy_path(target: Record, source: Record) -> None:
    copy_shared(target.shared, source.shared, source.shared.common_bytes)
    copy_into(target.path.trail, source.path.trail)
    store(target.errors, load(source.errors))
    target.path.target = source.path.target


@kernel
def offer(path: Record, way: int, code: int, cost: float) -> None:
    """Note way 0 or way 1 to go on."""
    if way and cost < path.next_costs[0]:
        path.next_codes[1] = path.next_codes[0]
        path.next_costs[1] = path.next_costs[0]
        way = 0
    path.next_codes[way] = code
    path.next_costs[way] = cost


@kernel
def choose_survivors(states: Array, margin: float) -> None:
    """Set each path's `ways` to how many of its two are among the cheapest, within `margin`."""
    for number in range(1, len(states)):
        states[number].path.ways = 0
    limit = math.inf
    for _ in range(1, len(states)):
        best = 0
        lowest = limit
        for number in range(1, len(states)):
            path = states[number].path
            if path.ways < 2 and path.next_costs[path.ways] < lowest:
                best = number
                lowest = path.next_costs[path.ways]
        if not best:
            break
        states[best].path.ways += 1
        limit = min(limit, lowest + margin)


@kernel
def fork(states: Array) -> None:
    """Move each second way on into a path that has no way on."""
    vacant = 1
    for number in range(1, len(states)):
        path = states[number].path
        if path.ways == 2:
            while states[vacant].path.ways:
                vacant += 1
            copy_path(states[vacant], states[number])
            twin = states[vacant].path
            offer(twin, 0, path.next_codes[1], path.next_costs[1])
            twin.ways = path.ways = 1
