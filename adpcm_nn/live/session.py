"""Runs the engine in a PortAudio callback, and watches it from the main thread."""

import contextlib
import gc
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from adpcm_nn.errors import CodecError
from adpcm_nn.live.devices import LIST_THEM, DeviceError, Hookup, portaudio
from adpcm_nn.live.engine import Engine
from adpcm_nn.live.meters import Meters
from adpcm_nn.live.pace import Pace
from adpcm_nn.live.route import Route
from adpcm_nn.pcm import Pcm

# The callback waits this long for the GIL at most. Python's default of 5 ms causes dropouts.
SWITCH_INTERVAL_S = 0.0005
#: A device that has asked for nothing through this many waits is taken to be gone.
MOST_IDLE_WAITS = 50
#: Blocks of buffering asked of each device.
BUFFERED_BLOCKS = 3


@contextlib.contextmanager
def _prompt_interpreter() -> Iterator[None]:
    """Keep the garbage collector from walking numba's many objects while the callback waits."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)


class Session:
    """One run. It ends on `stop`, after `duration_s`, or at the end of a `recording`."""

    def __init__(
        self, hookup: Hookup, route: Route, recording: Pcm | None, duration_s: float | None
    ) -> None:
        self.hookup, self.route = hookup, route
        block_s = route.block_samples / route.samplerate
        self._device_samples = round(block_s * hookup.samplerate)
        self._last_block = math.inf if duration_s is None else max(round(duration_s / block_s), 1)
        self._ends_with_recording = duration_s is None or not route.outlasts_input
        self._engine = Engine(route, self._device_samples, recording)
        self.meters = Meters(self._device_samples / hookup.samplerate)
        #: Why the run ended early, if it did.
        self.failure: CodecError | None = None
        self._sounddevice = portaudio()
        self._stopping = False
        self._callback_times: deque[float] = deque()

    def stop(self) -> None:
        self._stopping = True

    def _callback(
        self, heard: Pcm | None, speaker: Pcm, frames: int, times: Any, status: Any
    ) -> None:
        began = time.perf_counter()
        self._pace.tick(began)
        if self._done:
            speaker.fill(0)
            raise self._sounddevice.CallbackStop
        self._engine.process(heard, speaker)
        self.meters.dropouts += bool(status) and not status.priming_output
        self._callback_times.append(time.perf_counter() - began)

    def _open(self) -> Any:
        samplerate, microphone, speaker = self.hookup
        latency = BUFFERED_BLOCKS * self.meters.block_s
        common = {
            "samplerate": samplerate,
            "blocksize": self._device_samples,
            "dtype": "int16",
            "latency": latency,
        }
        if microphone:
            devices, _, channels = zip(microphone, speaker, strict=True)
            return self._sounddevice.Stream(
                device=devices, channels=channels, callback=self._callback, **common
            )
        return self._sounddevice.OutputStream(
            device=speaker.number,
            channels=speaker.channels,
            callback=lambda *rest: self._callback(None, *rest),
            **common,
        )

    def _collect(self) -> Pcm:
        passages = [self._engine.passages.popleft() for _ in range(len(self._engine.passages))]
        for _ in range(len(self._callback_times)):
            self.meters.callback_load.add(self._callback_times.popleft())
        if passages:
            self.meters.add(passages)
        played = [np.zeros(0, np.int16), *(passage.played for passage in passages)]
        return np.concatenate(played)[:, None]

    @property
    def _done(self) -> bool:
        played_out = self._ends_with_recording and self._engine.recording_is_over
        return self._stopping or played_out or self._engine.blocks >= self._last_block

    def _watch(self, stream: Any, wait: Callable[[], None]) -> Iterator[Pcm]:
        """Yield what is played until the stream ends, dies or gets a backlog."""
        idle_waits, blocks = 0, self._engine.blocks
        while stream.active and idle_waits < MOST_IDLE_WAITS:
            added_s = self._engine.delay_blocks * self.meters.block_s
            self.meters.latency_s = float(np.sum(stream.latency)) + added_s
            yield self._collect()
            wait()
            if self._pace.backlogged and self.hookup.microphone:
                self.meters.dropouts += 1
                return
            idle_waits = idle_waits + 1 if self._engine.blocks == blocks else 0
            blocks = self._engine.blocks
        if not self._done:
            self.failure = DeviceError("the sound device stopped; plug it back in and start again")

    def run(self, wait: Callable[[], None]) -> Generator[Pcm]:
        """Yield what was played, at the codec's rate. `wait` should take a tenth of a second.

        A CodecError from it ends the run, and becomes the `failure`.
        """
        try:
            while not (self._done or self.failure):
                self._pace = Pace(self.meters.block_s)
                with _prompt_interpreter(), contextlib.closing(self._open()) as stream:
                    stream.start()
                    yield from self._watch(stream, wait)
        except self._sounddevice.PortAudioError as error:
            self.failure = DeviceError(f"the sound device failed ({error.args[0]}); {LIST_THEM}")
        except CodecError as error:
            self.failure = error
        yield self._collect()
