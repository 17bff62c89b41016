"""One channel's decoder: the records for a scheme, and the compiled loop that works on them."""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.decoding_loop import SAME_FRAME, FrameLoop, decoding_loop
from adpcm_nn.codecs.adpcm.lockstep import shared_state
from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.kernels.compiler import compiled, explaining_failures
from adpcm_nn.kernels.records import Fields, copy_records, make_records
from adpcm_nn.pcm import Pcm

#: A key frame's level is one byte: quarter octaves upward from 2**-4, as far as full scale.
LEVELS = [2.0 ** (index // 4 - 4) * (1.0, 1.1875, 1.4375, 1.6875)[index % 4] for index in range(77)]

#: A frame is decoded this many samples at a time, since a compiled call cannot be interrupted.
SLICE_SAMPLES = 4096

NO_CUES = np.zeros(0)
NO_SAMPLES = np.zeros(0, np.int16)
NO_LOG = np.zeros((0, trace.COLUMNS), np.float32)
#: Held while a loop is built, so that threads do not each compile it.
building = threading.Lock()


class Program(NamedTuple):
    """A compiled loop, its constants, and the state that a channel starts with."""

    loop: FrameLoop
    constants: NDArray[Any]
    fresh: NDArray[Any]


def scheme_fields(scheme: Scheme, samplerate: int) -> tuple[Fields, Fields]:
    """The constants and the state that both directions have."""
    shared = shared_state(scheme, samplerate)
    constants = {
        "predictor": scheme.predictor.constants(samplerate),
        "rule": scheme.rate.rule.constants(samplerate),
        "rate": scheme.rate.constants(samplerate),
        "fresh": shared,
    }
    return constants, {"shared": shared, "rate": scheme.rate.state(samplerate)}


def compile_program(
    scheme: Scheme, source: Program, data: NDArray[np.uint8], realtime: bool
) -> Program:
    """`source` with its loop compiled, or loaded, for bytes such as `data`."""
    loop = compiled(source.loop, source.constants.dtype, source.fresh.dtype, nogil=not realtime)
    state = copy_records(source.fresh)
    with explaining_failures(scheme.predictor):
        loop(source.constants, state, 0.0, np.zeros(64), NO_SAMPLES, data, NO_SAMPLES, NO_LOG)
    return source._replace(loop=loop)


def key_level_of(level: int | None) -> float:
    """What a loop takes for a level byte, or for None when the frame is not a key frame."""
    return 0.0 if level is None else LEVELS[min(level, len(LEVELS) - 1)]


class Channel:
    """The state of one channel between its frames."""

    def __init__(self, program: Program) -> None:
        self._loop = program.loop
        self._constants = program.constants
        self._state = copy_records(program.fresh)
        # Any further records are a search's scratch space. Copying a memoryview keeps the GIL.
        self._memory = self._state[:1].view(np.uint8).data

    def snapshot(self) -> bytes:
        return bytes(self._memory)

    def restore(self, snapshot: bytes) -> None:
        self._memory[:] = snapshot


@lru_cache(maxsize=64)
def _program(
    scheme: Scheme, samplerate: int, hook: trace.Hook | None, realtime: bool, revision: bytes
) -> Program:
    records = map(make_records, scheme_fields(scheme, samplerate))
    source = Program(decoding_loop(scheme, hook), *records)
    return compile_program(scheme, source, np.frombuffer(b"", np.uint8), realtime)


class ChannelDecoder(Channel):
    """Decodes the frames of one channel in order, starting at a key frame.

    A `realtime` one keeps the GIL. A `traced` one leaves each frame's standard trace in `log`.
    """

    def __init__(
        self, scheme: Scheme, samplerate: int, *, realtime: bool = False, traced: bool = False
    ) -> None:
        hook = trace.standard if traced else None
        revision = scheme.predictor.revision(samplerate)
        with building:
            super().__init__(_program(scheme, samplerate, hook, realtime, revision))
        self._traced = traced
        self.log = NO_LOG

    def decode(
        self,
        data: bytes,
        length: int,
        level: int | None,
        cues: Cues = NO_CUES,
        stop: threading.Event | None = None,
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
            self._loop(self._constants, self._state, key_level, cues, *arrays)
            key_level = SAME_FRAME
        return pcm
