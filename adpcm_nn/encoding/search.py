"""The encoder's tree search (the M-algorithm): `--effort`.

A code changes every later prediction, so the nearest one is not always the best. The search
keeps the few cheapest *paths*, or sequences of codes, and settles each code after a short delay. It
settles everything at the end of a frame. The decoder knows nothing of it.

Record 0 of the states is the channel, and the others are the paths, each with its own copy of the
shared state. One whose cost is infinite is vacant. What the predictor has in common for all paths
is kept up in the channel alone.
"""

import math
from functools import cache

import numpy as np

from adpcm_nn.codecs.adpcm.channel import Array, FrameLoop
from adpcm_nn.codecs.adpcm.lockstep import copy_shared, lockstep, to_pcm
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.encoding.strategy import Search, Strategy
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store
from adpcm_nn.kernels.records import Fields, Record, copy_into
from adpcm_nn.predictors import linking

#: Unsettled samples are kept in a ring of this length.
RING = 64

LOOK_AHEAD_MS = 2
NO_SIDE = 1 << 20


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
def _cheapest(states: Array) -> Record:
    best = 1
    for number in range(2, len(states)):
        if states[number].path.cost < states[best].path.cost:
            best = number
    return states[best]


@kernel
def _copy_path(target: Record, source: Record) -> None:
    copy_shared(target.shared, source.shared, source.shared.common_bytes)
    copy_into(target.path.trail, source.path.trail)
    store(target.errors, load(source.errors))
    target.path.target = source.path.target


@kernel
def _offer(path: Record, way: int, code: int, cost: float) -> None:
    """Note way 0 or way 1 to go on."""
    if way and cost < path.next_costs[0]:
        path.next_codes[1] = path.next_codes[0]
        path.next_costs[1] = path.next_costs[0]
        way = 0
    path.next_codes[way] = code
    path.next_costs[way] = cost


@kernel
def _choose_survivors(states: Array, margin: float) -> None:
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
def _fork(states: Array) -> None:
    """Move each second way on into a path that has no way on."""
    vacant = 1
    for number in range(1, len(states)):
        path = states[number].path
        if path.ways == 2:
            while states[vacant].path.ways:
                vacant += 1
            _copy_path(states[vacant], states[number])
            twin = states[vacant].path
            _offer(twin, 0, path.next_codes[1], path.next_costs[1])
            twin.ways = path.ways = 1


def look_ahead(scheme: Scheme, samplerate: int) -> int:
    """How many later samples the search sees before it settles a code."""
    steps = scheme.predictor.path_steps()
    return min(LOOK_AHEAD_MS * samplerate // 1000, steps.most_unsettled if steps else RING - 1)


def search_constants(scheme: Scheme, search: Search, samplerate: int) -> Fields:
    return {
        "look_ahead": look_ahead(scheme, samplerate),
        "price_per_bit": search.price_per_bit,
        "margin": search.margin,
    }


@cache
def search_loop(scheme: Scheme, strategy: Strategy) -> FrameLoop:
    """An encoder's loop that searches. The scheme's rule must be a `SearchableRule`."""
    rule, rate = scheme.rate.rule, scheme.rate
    start, expect, _, reconstruct = lockstep(scheme)
    quantize, dequantize = map(rule.method, ("quantize", "dequantize"))
    neighbour, code_bits = map(rule.method, ("neighbour", "code_bits"))
    context, recall = map(rule.method, ("context", "recall"))
    start_writing, write, finish_writing, bits_so_far = map(
        rate.method, ("start_writing", "write", "finish_writing", "bits_so_far")
    )
    side_due, write_side, apply_side = map(rate.method, ("side_due", "write_side", "apply_side"))
    choose_side, close_frame = map(strategy.control.method, ("choose_side", "close_frame"))
    shape, remember, listen = map(strategy.shaper.method, ("target", "remember", "listen"))

    @kernel
    def weigh(parts: Record, branch: Record, target: float, unit: float) -> None:
        """Cost the nearest code and its neighbour. `unit` is the error that costs 1."""
        rule = branch.shared.rule
        branch.path.target = target
        residual = target - branch.shared.prediction
        code = quantize(parts.rule, rule, residual)
        # A step below 1 promises the exact samples, such as digital silence, so bits are no object.
        price_per_bit = parts.search.price_per_bit if unit > 1.0 else 0.0
        for way in range(2):
            miss = residual - dequantize(parts.rule, rule, code)
            price = price_per_bit * code_bits(parts.rule, rule, code)
            cost = branch.path.cost + miss * miss / (unit * unit) + price
            _offer(branch.path, way, code, cost)
            code = neighbour(parts.rule, rule, code, 1 if miss > 0.0 else -1)

    @kernel
    def extend(parts: Record, branch: Record, common: Record, slot: int) -> None:
        """Take a path along its cheaper way."""
        path = branch.path
        code = path.next_codes[0]
        path.cost = path.next_costs[0]
        path.trail.codes[slot] = code
        path.trail.contexts[slot] = context(parts.rule, branch.shared.rule)
        shared = branch.shared
        reconstructed, dequantized = reconstruct(parts, shared, code)
        own = shared.predictor
        linking.follow(parts.predictor, own, common, reconstructed, dequantized, shared.step)
        path.trail.pcm[slot] = to_pcm(reconstructed)
        remember(parts.shaper, branch.errors, reconstructed - path.target, branch.shared.step)

    @kernel
    def grow(parts: Record, states: Array, sample: float, slot: int) -> None:
        """Take every path one sample further."""
        shaper = states[0].shaper
        for number in range(1, len(states)):
            if states[number].path.cost < math.inf:
                expect(parts, states[number].shared)
        leader = _cheapest(states).shared
        common = states[0].shared.predictor
        linking.settle(parts.predictor, common, leader.predictor)
        unit = leader.step
        for number in range(1, len(states)):
            branch = states[number]
            branch.path.next_costs[0] = math.inf
            if branch.path.cost < math.inf:
                weigh(parts, branch, shape(parts.shaper, shaper, branch.errors, sample), unit)
        _choose_survivors(states, parts.search.margin)
        _fork(states)
        for number in range(1, len(states)):
            if states[number].path.ways:
                extend(parts, states[number], common, slot)
            else:
                states[number].path.cost = math.inf
        listen(parts.shaper, shaper, sample)

    @kernel
    def steer(parts: Record, states: Array, slot: int, cues: Array) -> None:
        """Give every path any side information that is due. It is written with `slot`."""
        channel = states[0]
        channel.path.sides[slot] = NO_SIDE
        if side_due(parts.rate, channel.rate):
            bits = bits_so_far(parts.rate, channel.rate, True)
            leader = _cheapest(states).shared.rule
            side = choose_side(parts.control, channel.control, leader, bits, cues)
            channel.path.sides[slot] = side
            for number in range(1, len(states)):
                apply_side(parts.rate, states[number].shared.rule, side)

    @kernel
    def settle(parts: Record, states: Array, slot: int, data: Array) -> int:
        """Write the cheapest path's code, drop the paths that differ, and return its sample."""
        channel = states[0]
        trail = _cheapest(states).path.trail
        if channel.path.sides[slot] != NO_SIDE:
            write_side(parts.rate, channel.rate, data, channel.path.sides[slot])
        recall(parts.rule, channel.shared.rule, trail.contexts[slot])
        write(parts.rate, channel.rate, data, channel.shared.rule, trail.codes[slot])
        for number in range(1, len(states)):
            if states[number].path.trail.codes[slot] != trail.codes[slot]:
                states[number].path.cost = math.inf
        return int(trail.pcm[slot])

    def search_frame(
        constants: Array,
        states: Array,
        key_level: float,
        cues: Array,
        samples: Array,
        data: Array,
        pcm: Array,
        log: Array,
    ) -> int:
        parts = constants[0]
        channel = states[0]
        if key_level:
            start(parts, channel.shared, key_level)
        start_writing(parts.rate, channel.rate, data, channel.shared.rule, key_level > 0.0, cues)
        for number in range(1, len(states)):
            _copy_path(states[number], channel)
            states[number].path.cost = 0.0 if number == 1 else math.inf
        for index in range(len(pcm) + parts.search.look_ahead):
            if index < len(pcm):
                steer(parts, states, index % RING, cues)
                grow(parts, states, float(samples[index]), index % RING)
            settled = index - parts.search.look_ahead
            if settled >= 0:
                pcm[settled] = settle(parts, states, settled % RING, data)
        _copy_path(channel, _cheapest(states))
        size: int = finish_writing(parts.rate, channel.rate, data, channel.shared.rule)
        close_frame(parts.control, channel.control, 8.0 * size)
        return size

    return search_frame
