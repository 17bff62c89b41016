"""The enhancer's network, from what the views show in each bin to a gain for each view and bin.

    bin inputs ─ first ─┬──────────────── second (3 bins wide) ─ gains
                        └ pool ─ gather ─ GRU ─ context ┘
                           cues ──┘

`first`, `second` and `gains` are the same in every bin. The rest sees the frame as a whole.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.arithmetic import tanh_lanes, within
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import convert, pair_products, store, window
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.playback.enhancer.fourier import MOST_BINS, SIGNALS

#: Weights and activations are multiplied as int16 with this for 1, and held within `LARGEST`.
ONE, LARGEST = 2048, 15.0
#: Every layer is worked out this many outputs at a time. It is also each bin's share of a layer.
WIDTH = 16
HIDDEN = 96
#: The bins that are pooled together, and those that share a context.
POOLED_BINS, CONTEXT_BINS = 16, 8
#: The step and the scale are each averaged over this many parts of the window.
PARTS = 16
CUES = 2 * PARTS + WIDTH

#: The inputs and outputs of each layer.
LAYERS = {
    "first": (3 * SIGNALS, WIDTH),
    "pool": (POOLED_BINS * WIDTH, WIDTH),
    "gather": (CUES + MOST_BINS // POOLED_BINS * WIDTH, HIDDEN),
    "drive": (HIDDEN, 3 * HIDDEN),
    "recurrent": (HIDDEN, 3 * HIDDEN),
    "context": (HIDDEN, MOST_BINS // CONTEXT_BINS * WIDTH),
    "second": (3 * WIDTH, WIDTH),
    "gains": (WIDTH, 2 * SIGNALS),
}


def packed(weights: Mapping[str, NDArray[np.int16]]) -> Fields:
    """Each matrix as a row for each `WIDTH` outputs, with two weights in each int32."""
    fields: dict[str, Any] = {}
    for name, (inputs, outputs) in LAYERS.items():
        blocks = weights[name].reshape(outputs // WIDTH, WIDTH, inputs // 2, 2).swapaxes(1, 2)
        fields[name] = np.ascontiguousarray(blocks).view(np.int32).reshape(outputs // WIDTH, -1)
    biases = [name for name in weights if name.endswith("_bias")]
    return fields | {name: weights[name].ravel() / np.float32(ONE) for name in biases}


def network_state() -> Fields:
    fixed = {
        "inputs": MOST_BINS * 3 * SIGNALS,
        "first": (MOST_BINS + 2) * WIDTH,  # With a bin of zeros at each end.
        "summary": LAYERS["gather"][0],
        "gathered": HIDDEN,
        "fixed_hidden": HIDDEN,
        "second": MOST_BINS * WIDTH,
    }
    floating = {"cues": CUES, "driven": 3 * HIDDEN, "recurred": 3 * HIDDEN, "hidden": HIDDEN}
    floating["gains"] = MOST_BINS * 2 * SIGNALS
    fields = {name: np.zeros(size, np.int16) for name, size in fixed.items()}
    return fields | {name: np.zeros(size, np.float32) for name, size in floating.items()}


@kernel
def fix(fixed: Any, start: int, activations: Any) -> None:
    """Store `activations` in fixed point."""
    store(fixed, start, convert(within(activations, -LARGEST, LARGEST) * ONE, fixed))


@kernel
def _layer(fixed: Any, pairs: Any, bias: Any) -> Any:
    """`bias` plus one row of a packed matrix times as many of `fixed` as that takes."""
    even = pair_products(window(pairs, 0, WIDTH), window(fixed, 0, 2))
    odd = pair_products(window(pairs, WIDTH, WIDTH), window(fixed, 2, 2))
    for pair in range(2, len(pairs) // WIDTH, 2):
        even += pair_products(window(pairs, WIDTH * pair, WIDTH), window(fixed, 2 * pair, 2))
        odd += pair_products(
            window(pairs, WIDTH * (pair + 1), WIDTH), window(fixed, 2 * pair + 2, 2)
        )
    return bias + convert(even + odd, bias) * (1.0 / (ONE * ONE))


@kernel
def _rectify(fixed: Any, start: int, sums: Any) -> None:
    store(fixed, start, convert(within(sums, 0.0, LARGEST) * ONE, fixed))


@kernel
def summarise(weights: Record, state: Record, bins: int) -> None:
    """From `state.inputs` and `state.cues` to the GRU's input."""
    for at in range(0, CUES, WIDTH):
        fix(state.summary[:], at, window(state.cues, at, WIDTH))
    for index in range(bins):
        bias = window(weights.first_bias, WIDTH * index, WIDTH)
        sums = _layer(state.inputs[3 * SIGNALS * index :], weights.first[0], bias)
        _rectify(state.first[WIDTH:], WIDTH * index, sums)
    for band in range(bins // POOLED_BINS):
        bias = window(weights.pool_bias, 0, WIDTH)
        sums = _layer(state.first[WIDTH * (1 + POOLED_BINS * band) :], weights.pool[0], bias)
        _rectify(state.summary[CUES:], WIDTH * band, sums)
    for row in range(HIDDEN // WIDTH):
        bias = window(weights.gather_bias, WIDTH * row, WIDTH)
        sums = _layer(state.summary[:], weights.gather[row], bias)
        _rectify(state.gathered[:], WIDTH * row, sums)


@kernel
def remember(weights: Record, state: Record) -> None:
    """One step of the GRU, whose sums are the reset gate's, the keep gate's and the proposal's."""
    for row in range(3 * HIDDEN // WIDTH):
        at = WIDTH * row
        bias = window(weights.drive_bias, at, WIDTH)
        store(state.driven, at, _layer(state.gathered[:], weights.drive[row], bias))
        bias = window(weights.recurrent_bias, at, WIDTH)
        store(state.recurred, at, _layer(state.fixed_hidden[:], weights.recurrent[row], bias))
    for at in range(0, 2 * HIDDEN, WIDTH):
        sums = window(state.driven, at, WIDTH) + window(state.recurred, at, WIDTH)
        store(state.driven, at, 0.5 + 0.5 * tanh_lanes(0.5 * sums))
    for at in range(0, HIDDEN, WIDTH):
        reset = window(state.driven, at, WIDTH)
        keep = window(state.driven, HIDDEN + at, WIDTH)
        recurred = reset * window(state.recurred, 2 * HIDDEN + at, WIDTH)
        proposal = tanh_lanes(window(state.driven, 2 * HIDDEN + at, WIDTH) + recurred)
        hidden = proposal + keep * (window(state.hidden, at, WIDTH) - proposal)
        store(state.hidden, at, hidden)
        fix(state.fixed_hidden[:], at, hidden)


@kernel
def find_gains(weights: Record, state: Record, bins: int) -> None:
    """From the GRU's state and the first layer to `state.gains`."""
    for band in range(bins // CONTEXT_BINS):
        bias = window(weights.context_bias, WIDTH * band, WIDTH)
        context = _layer(state.fixed_hidden[:], weights.context[band], bias)
        for index in range(CONTEXT_BINS * band, CONTEXT_BINS * (band + 1)):
            sums = _layer(state.first[WIDTH * index :], weights.second[0], context)
            _rectify(state.second[:], WIDTH * index, sums)
    for index in range(bins):
        bias = window(weights.gains_bias, 0, WIDTH)
        sums = _layer(state.second[WIDTH * index :], weights.gains[0], bias)
        store(state.gains, WIDTH * index, sums)
