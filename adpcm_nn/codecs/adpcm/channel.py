"""One channel's decoder: its compiled loop, and the records that any loop works on."""

import math
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.lockstep import lockstep, shared_state, to_pcm
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.kernels.compiler import compiled_for
from adpcm_nn.kernels.records import Fields, copy_records, make_records
from adpcm_nn.pcm import Pcm
from adpcm_nn.predictors.linking import LinkedPredictor, blaming, link

Array = NDArray[Any]
#: (constants, channel state, key level or 0, cues, samples, bytes, reconstructed, log) -> bytes
#: written. The encoders' loops have this form too.
FrameLoop = Callable[[Array, Array, float, Array, Array, Array, Array, Array], int]
#: In place of a key level: go on with the frame of the call before.
SAME_FRAME = -1.0

#: A key frame's level is one byte: quarter octaves upward from 2**-4, as far as full scale.
LEVELS = [2.0 ** (index // 4 - 4) * (1.0, 1.1875, 1.4375, 1.6875)[index % 4] for index in range(77)]

#: A frame is decoded this many samples at a time, since a compiled call cannot be interrupted.
SLICE_SAMPLES = 4096

NO_CUES = np.zeros(0)
NO_SAMPLES = np.zeros(0, np.int16)
NO_LOG = np.zeros((0, trace.COLUMNS), np.float32)


@cache
def _decoding_loop(scheme: Scheme) -> FrameLoop:
    """It leaves the standard trace in the log, if that has rows."""
    start, expect, advance, _ = lockstep(scheme)
    start_reading, read, bits_so_far = map(
        scheme.rate.method, ("start_reading", "read", "bits_so_far")
    )
    side_due, read_side, apply_side = map(
        scheme.rate.method, ("side_due", "read_side", "apply_side")
    )

    def decode_frame(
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
        coder = states[0].rate
        shared = states[0].shared
        if key_level > 0.0:
            start(parts, shared, key_level)
        logged_bits = bits_so_far(parts.rate, coder, False) if key_level == SAME_FRAME else 0.0
        if key_level != SAME_FRAME:
            start_reading(parts.rate, coder, data, shared.rule, key_level > 0.0, cues)
        for index in range(len(pcm)):
            if side_due(parts.rate, coder):
                apply_side(parts.rate, shared.rule, read_side(parts.rate, coder, data))
            expect(parts, shared)
            code = read(parts.rate, coder, data, shared.rule)
            if len(log):
                bits = bits_so_far(parts.rate, coder, False)
                trace.standard(log[index], shared, code, bits - logged_bits, math.nan)
                logged_bits = bits
            pcm[index] = to_pcm(advance(parts, shared, code))
        return 0

    return decode_frame


class Program(NamedTuple):
    """A compiled loop, its constants, the state that a channel starts with, and its predictor."""

    loop: FrameLoop
    constants: NDArray[Any]
    fresh: NDArray[Any]
    predictor: LinkedPredictor


def make_program(
    loop: FrameLoop,
    scheme: Scheme,
    samplerate: int,
    realtime: bool,
    constants: Fields,
    state: Fields,
    *,
    copies: int = 1,
    shown: bool = False,
) -> Program:
    """`loop` ready to run on `copies` of the state. It has these fields beside the scheme's.

    A loop is compiled for its predictor alone if that one's state is to be `shown` to a hook.
    """
    predictor = link(scheme.predictor, samplerate)
    shared = shared_state(scheme, samplerate, predictor, shown)
    # The shared state goes last, since its size is the predictor's.
    constants = {
        **constants,
        "predictor": predictor.addresses,
        "rule": scheme.rate.rule.constants(samplerate),
        "rate": scheme.rate.constants(samplerate),
        "fresh": shared,
    }
    state = {**state, "rate": scheme.rate.state(samplerate), "shared": shared}
    records = make_records(constants), make_records(state, copies)
    others = 0.0, NO_CUES, NO_SAMPLES, np.zeros(0, np.uint8), NO_SAMPLES, NO_LOG
    nogil = scheme.predictor.compiled and not realtime
    loop = blaming(scheme.predictor, compiled_for(loop, *records, *others, nogil=nogil))
    return Program(loop, *records, predictor)


def key_level_of(level: int | None) -> float:
    """What a loop takes for a level byte, or for None when the frame is not a key frame."""
    return 0.0 if level is None else LEVELS[min(level, len(LEVELS) - 1)]


class Channel:
    """The state of one channel between its frames."""

    def __init__(self, program: Program) -> None:
        self._loop = program.loop
        self._constants = program.constants
        self._predictor = program.predictor
        self._state = copy_records(program.fresh)
        # Any further records are a search's scratch space. Copying a memoryview keeps the GIL.
        self._memory = self._state[:1].view(np.uint8).data

    def snapshot(self) -> bytes:
        interpreter = self._predictor.interpreter
        return interpreter.snapshot(self._memory) if interpreter else bytes(self._memory)

    def restore(self, snapshot: bytes) -> None:
        self._memory[:] = snapshot
        if interpreter := self._predictor.interpreter:
            interpreter.restore(snapshot)


@lru_cache(maxsize=64)
def _program(scheme: Scheme, samplerate: int, realtime: bool, revision: bytes) -> Program:
    return make_program(_decoding_loop(scheme), scheme, samplerate, realtime, {}, {})


class ChannelDecoder(Channel):
    """Decodes the frames of one channel in order, starting at a key frame.

    A `realtime` one keeps the GIL. A `traced` one leaves each frame's standard trace in `log`.
    """

    def __init__(
        self, scheme: Scheme, samplerate: int, *, realtime: bool = False, traced: bool = False
    ) -> None:
        revision = scheme.predictor.revision(samplerate)
        super().__init__(_program(scheme, samplerate, realtime, revision))
        self._traced = traced
        self.log = NO_LOG

    def decode(
        self, data: bytes, length: int, level: int | None, stop: threading.Event | None = None
    ) -> Pcm:
        """`length` samples from any bytes at all. A `level` marks a key frame.

        If another thread sets `stop`, it gives up, and the samples mean nothing.
        """
        pcm = np.empty(length, np.int16)
        if self._traced:
            self.log = np.empty((length, trace.COLUMNS), np.float32)
        octets = np.frombuffer(bytes(data), np.uint8)
        key_level = key_level_of(level)
        for start in range(0, max(length, 1), SLICE_SAMPLES):
            if stop and stop.is_set():
                break
            part = slice(start, start + SLICE_SAMPLES)
            arrays = NO_SAMPLES, octets, pcm[part], self.log[part]
            self._loop(self._constants, self._state, key_level, NO_CUES, *arrays)
            key_level = SAME_FRAME
        return pcm
