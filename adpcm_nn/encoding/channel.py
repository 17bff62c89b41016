"""One channel's encoder, and its plain loop."""

import bisect
import contextlib
import math
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import (
    LEVELS,
    NO_CUES,
    NO_LOG,
    Array,
    Channel,
    FrameLoop,
    Program,
    key_level_of,
    make_program,
)
from adpcm_nn.codecs.adpcm.lockstep import lockstep, to_pcm
from adpcm_nn.codecs.adpcm.rates.base import MOST_BYTES_PER_SAMPLE, Cues
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.encoding import shaping
from adpcm_nn.encoding.search import path_state, search_constants, search_loop
from adpcm_nn.encoding.strategy import Strategy
from adpcm_nn.pcm import Pcm

#: The level is measured over this many samples before the key frame.
LEVEL_SAMPLES = 24
# With no samples to go by: about -60 dBFS, since recordings mostly start in a pause.
OPENING_LEVEL = 36
#: Room for what opens and closes a frame.
SPARE_BYTES = 16


@cache
def _greedy_loop(scheme: Scheme, strategy: Strategy, hook: trace.Hook | None) -> FrameLoop:
    """Each sample takes the nearest code, and no later sample is seen."""
    start, expect, advance, _ = lockstep(scheme)
    quantize = scheme.rate.rule.method("quantize")
    start_writing, write, finish_writing, bits_so_far = map(
        scheme.rate.method, ("start_writing", "write", "finish_writing", "bits_so_far")
    )
    side_due, write_side, apply_side = map(
        scheme.rate.method, ("side_due", "write_side", "apply_side")
    )
    choose_side, close_frame = map(strategy.control.method, ("choose_side", "close_frame"))
    shape, remember, listen = map(strategy.shaper.method, ("target", "remember", "listen"))

    def encode_frame(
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
        shared = channel.shared
        if key_level:
            start(parts, shared, key_level)
        start_writing(parts.rate, channel.rate, data, shared.rule, key_level > 0.0, cues)
        logged_bits = 0.0
        for index in range(len(pcm)):
            if side_due(parts.rate, channel.rate):
                bits = bits_so_far(parts.rate, channel.rate, True)
                side = choose_side(parts.control, channel.control, shared.rule, bits, cues)
                write_side(parts.rate, channel.rate, data, side)
                apply_side(parts.rate, shared.rule, side)
            expect(parts, shared)
            sample = float(samples[index])
            target = shape(parts.shaper, channel.shaper, channel.errors, sample)
            code = quantize(parts.rule, shared.rule, target - shared.prediction)
            write(parts.rate, channel.rate, data, shared.rule, code)
            if hook is not None:
                bits = bits_so_far(parts.rate, channel.rate, True)
                hook(log[index], shared, code, bits - logged_bits, target)
                logged_bits = bits
            reconstructed = advance(parts, shared, code)
            pcm[index] = to_pcm(reconstructed)
            remember(parts.shaper, channel.errors, reconstructed - target, shared.step)
            listen(parts.shaper, channel.shaper, sample)
        size: int = finish_writing(parts.rate, channel.rate, data, shared.rule)
        close_frame(parts.control, channel.control, 8.0 * size)
        return size

    return encode_frame


def key_level(before: Pcm, first: int = 0) -> int:
    """The level for a key frame after the samples `before`, or with none, at sample `first`."""
    recent = before[-LEVEL_SAMPLES:].astype(np.int64)
    if not len(recent):
        return max(OPENING_LEVEL, key_level(np.array([first], np.int16)))
    rms = math.sqrt(recent @ recent / len(recent))
    return min(bisect.bisect_left(LEVELS, rms), len(LEVELS) - 1)


@lru_cache(maxsize=64)
def _program(
    scheme: Scheme,
    strategy: Strategy,
    samplerate: int,
    hook: trace.Hook | None,
    realtime: bool,
    revision: bytes,
) -> Program:
    parts = {"shaper": strategy.shaper, "control": strategy.control}
    constants = {name: part.constants(samplerate) for name, part in parts.items()}
    state = {name: part.state(samplerate) for name, part in parts.items()}
    state["errors"] = shaping.past_errors()
    if strategy.search.paths > 1:
        constants["search"] = search_constants(scheme, strategy.search, samplerate)
        state["path"] = path_state()
        loop, copies = search_loop(scheme, strategy), 1 + strategy.search.paths
    else:
        loop, copies = _greedy_loop(scheme, strategy, hook), 1
    return make_program(
        loop, scheme, samplerate, realtime, constants, state, copies=copies, shown=bool(hook)
    )


class ChannelEncoder(Channel):
    """Encodes the frames of one channel in order.

    A `realtime` one keeps the GIL. A trace `hook` is called only when there is no search.
    """

    def __init__(
        self,
        scheme: Scheme,
        strategy: Strategy,
        samplerate: int,
        *,
        realtime: bool = False,
        hook: trace.Hook | None = None,
    ) -> None:
        revision = scheme.predictor.revision(samplerate)
        super().__init__(_program(scheme, strategy, samplerate, hook, realtime, revision))
        self._hooked = hook is not None
        self._shaping = [
            self._state[:1][name].view(np.uint8).ravel().data for name in ("shaper", "errors")
        ]

    @contextlib.contextmanager
    def unheard(self) -> Iterator[None]:
        """Frames coded meanwhile are not what the next one is heard after, nor shaped from."""
        kept = [bytes(part) for part in self._shaping]
        yield
        for part, copy in zip(self._shaping, kept, strict=True):
            part[:] = copy

    def forget_noise(self) -> None:
        """Shape the next frame's noise as if there had been none before it."""
        self._shaping[1][:] = bytes(len(self._shaping[1]))

    def encode(
        self, samples: Pcm, level: int | None, cues: Cues = NO_CUES, log: trace.Log = NO_LOG
    ) -> tuple[bytes, Pcm]:
        """A frame's bytes and its reconstruction. A `level` makes it a key frame.

        `log` has a row for each sample if there is a hook.
        """
        assert not self._hooked or len(log) >= len(samples)
        data = np.empty(MOST_BYTES_PER_SAMPLE * len(samples) + SPARE_BYTES, np.uint8)
        pcm = np.empty(len(samples), np.int16)
        samples = np.array(samples, np.int16)
        key_level = key_level_of(level)
        size = self._loop(self._constants, self._state, key_level, cues, samples, data, pcm, log)
        return data[:size].tobytes(), pcm
