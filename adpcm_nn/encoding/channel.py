"""One channel's encoder."""

import bisect
import contextlib
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import (
    LEVELS,
    NO_CUES,
    NO_LOG,
    Channel,
    Program,
    key_level_of,
    make_program,
)
from adpcm_nn.codecs.adpcm.rates.base import MOST_BYTES_PER_SAMPLE, Cues
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.encoding import paths, shaping
from adpcm_nn.encoding.greedy import greedy_loop
from adpcm_nn.encoding.search import search_constants, search_loop
from adpcm_nn.encoding.strategy import Strategy
from adpcm_nn.pcm import Pcm

#: The level is measured over this many samples before the key frame.
LEVEL_SAMPLES = 24
# With no samples to go by: about -60 dBFS, since recordings mostly start in a pause.
OPENING_LEVEL = 36
#: Room for what opens and closes a frame.
SPARE_BYTES = 16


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
        state["path"] = paths.path_state()
        loop, copies = search_loop(scheme, strategy), 1 + strategy.search.paths
    else:
        loop, copies = greedy_loop(scheme, strategy, hook), 1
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
