"""The learned enhancer, which takes quantization noise out of decoded sound: docs/enhancer.md."""

import math
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.compiler import compiled_for
from adpcm_nn.kernels.records import blank_records, make_records
from adpcm_nn.option_checks import flag
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.enhancer import block, fourier, frame, network, views

LOWEST_SAMPLERATE, HIGHEST_SAMPLERATE = 8000, 24000
WEIGHTS = Path(__file__).with_name("weights.npz")

_building = threading.Lock()


def supports(samplerate: int) -> bool:
    """Whether the enhancer is made for sound coded at `samplerate`."""
    return LOWEST_SAMPLERATE <= samplerate <= HIGHEST_SAMPLERATE


def is_wanted(asked: bool | None, samplerate: int, by_default: bool) -> bool:
    """The meaning of the option `enhance`. Raises OptionError."""
    if asked is None:
        return by_default and supports(samplerate)
    if flag("enhance", asked) and not supports(samplerate):
        raise OptionError(
            f"the enhancer takes sound that is coded at {LOWEST_SAMPLERATE} to "
            f"{HIGHEST_SAMPLERATE} Hz, not {samplerate}"
        )
    return bool(asked)


@cache
def _constants(samplerate: int, weights: Path) -> NDArray[Any]:
    length = frame.window_length(samplerate)
    spread = views.bell(length, block.SPREAD_HOPS * frame.hop_length(length))
    with np.load(weights) as arrays:
        packed = network.packed(dict(arrays))
    fields = {
        "length": length,
        "hop": frame.hop_length(length),
        "fade": frame.fade_length(length),
        "rate_octaves": math.log2(samplerate / 16000),
        "spread": np.resize(spread.astype(np.float32), frame.LONGEST_WINDOW),
        "margin": int(np.argmax(spread > 1e-9)),
        "fourier": fourier.fourier_tables(length),
        "views": views.view_tables(length),
        "weights": packed,
    }
    return make_records(fields)


@cache
def _state_layout() -> np.dtype[Any]:
    """A channel's state, which starts as zeros."""
    fields = {
        "age": 0,
        "past": np.zeros((frame.LONGEST_WINDOW, frame.TRACKS), np.float32),
        "gains": np.zeros(fourier.SIGNALS, np.float32),
        "centres": np.zeros(fourier.SIGNALS, np.int64),
        "frame": frame.frame_state(),
        "views": views.views_state(),
        "network": network.network_state(),
    }
    return make_records(fields).dtype


@cache
def _loop(constants: np.dtype[Any], realtime: bool) -> Callable[..., None]:
    # One signature takes arrays of any layout, which spares copies: numpy lets go of the GIL for
    # those, and an audio callback may then wait milliseconds to get it back.
    records = blank_records(constants), blank_records(_state_layout())
    given = [np.empty(4, kind)[::2] for kind in (np.int16, np.float32, np.float32)]
    made = np.empty((0, block.COLUMNS), np.float32), np.empty(0, np.int16)
    return compiled_for(block.block_loop(), *records, *given, *made, nogil=not realtime)


class Enhancer:
    """Enhances the blocks of one channel in order. A `realtime` one keeps the GIL.

    It is compiled, or loaded, when it is made. `weights` is a file from tools/train_enhancer.py.
    """

    def __init__(self, samplerate: int, *, realtime: bool = False, weights: Path = WEIGHTS) -> None:
        is_wanted(True, samplerate, True)
        self._length = frame.window_length(samplerate)
        self._state = blank_records(_state_layout())
        with _building:
            self._constants = _constants(samplerate, weights)
            self._loop = _loop(self._constants.dtype, realtime)

    def restart(self) -> None:
        """Forget all that came before."""
        self._state = blank_records(_state_layout())

    def enhance(self, pcm: Pcm, step: NDArray[np.float32], scale: NDArray[np.float32]) -> Pcm:
        """`pcm` enhanced, given the quantizer's step and the predicted scale at each sample.

        Samples with a step of 0, such as concealed ones, come back as they are.
        """
        if not len(pcm) == len(step) == len(scale):
            raise ValueError("there must be a step and a scale for each sample")
        work = np.empty((self._length + len(pcm), block.COLUMNS), np.float32)
        enhanced = np.empty(len(pcm), np.int16)
        steps = np.asarray(step, np.float32), np.asarray(scale, np.float32)
        self._loop(self._constants, self._state, pcm, *steps, work, enhanced)
        return enhanced
