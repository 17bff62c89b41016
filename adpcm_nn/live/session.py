"""Runs one function on each block of sound, in a PortAudio callback.

The callback does no I/O, and never lets go of the GIL. So it copies samples as bytes or in kernels,
and not with NumPy. The main thread takes its results from a deque, which is one step under the GIL.
"""

import contextlib
import gc
import itertools
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.dsp.resampling import BlockResampler
from adpcm_nn.errors import CodecError
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.live.devices import LIST_THEM, DeviceError, Hookup, portaudio
from adpcm_nn.live.meters import Carried, Meters
from adpcm_nn.pcm import Pcm

# The callback waits this long for the GIL at most. Python's default of 5 ms causes dropouts.
SWITCH_INTERVAL_S = 0.0005
#: A device that has asked for nothing through this many waits is taken to be gone.
MOST_IDLE_WAITS = 50
#: Blocks of buffering asked of each device.
BUFFERED_BLOCKS = 3
#: A stream that has stayed this late for this long has a backlog. Shorter lateness is jitter.
LATE_S, LASTING_S = 0.02, 0.5
# A card's clock may be this much slower than the system's.
DRIFT = 0.002
# Drivers start unevenly, so the first blocks set the pace and are not judged.
OPENING_S = 0.5


class Pace:
    """Notices when a stall has left the stream behind the clock. The callback calls `tick`.

    A sound server keeps what the microphone heard during a stall and plays it out at the usual
    speed, so the latency would grow by the stall's length for good. Reopening the stream drops it.
    """

    def __init__(self, block_s: float) -> None:
        self.backlogged = False
        self._block_s, self._unjudged = block_s, OPENING_S / block_s
        self._due = 0.0
        self._late_since = math.inf

    def tick(self, now: float) -> None:
        self._unjudged -= 1
        self._due = now if self._unjudged > 0 else min(self._due + self._block_s * (1 + DRIFT), now)
        self._late_since = min(self._late_since, now) if now - self._due > LATE_S else math.inf
        self.backlogged = now - self._late_since > LASTING_S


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


def blocks_of(recording: Pcm, length: int, extra: int) -> Iterator[Pcm]:
    """An input file as a session's `source`, with `extra` blocks of silence after it."""
    padded = np.pad(recording, (0, -len(recording) % length))
    return itertools.chain(padded.reshape(-1, length), itertools.repeat(silence(length), extra))


def _mix_down(heard: Pcm, mono: Pcm) -> None:
    for index in range(len(mono)):
        total = 0
        for sample in heard[index]:
            total += int(sample)
        mono[index] = int(total / heard.shape[1])


def _spread(mono: Pcm, speaker: Pcm) -> None:
    for index in range(len(mono)):
        for channel in range(speaker.shape[1]):
            speaker[index, channel] = mono[index]


class Session:
    """One run, in which `carry` gets each block of `length` samples at `samplerate`.

    A `source` of blocks takes the microphone's place. The run ends with it, after `duration_s`,
    or on `stop`.
    """

    def __init__(
        self,
        hookup: Hookup,
        carry: Callable[[Pcm], Carried],
        samplerate: int,
        length: int,
        source: Iterator[Pcm] | None = None,
        duration_s: float | None = None,
    ) -> None:
        self.hookup, self._carry, self._source = hookup, carry, source or iter(())
        block_s = length / samplerate
        self._device_samples = round(block_s * hookup.samplerate)
        self._last_block = math.inf if duration_s is None else max(round(duration_s / block_s), 1)
        self._down = BlockResampler(self._device_samples, length)
        self._up = BlockResampler(length, self._device_samples)
        self._mix_down, self._spread = entry_point(_mix_down), entry_point(_spread)
        self._mix_down(np.zeros((1, 2), np.int16), silence(1))  # Loads both.
        self._spread(silence(1), np.zeros((1, 2), np.int16))
        self.meters = Meters(self._device_samples / hookup.samplerate)
        #: What the devices and the resamplers add to the delay.
        self.latency_s = 0.0
        #: Why the run ended early, if it did.
        self.failure: CodecError | None = None
        self._pace = Pace(self.meters.block_s)
        self._blocks = 0
        self._stopping = False
        #: Each block, with the seconds that `carry` and the whole callback took.
        self._results: deque[tuple[Carried, float, float]] = deque()

    def stop(self) -> None:
        self._stopping = True

    def callback(
        self,
        heard: Pcm | None,
        speaker: Pcm,
        frames: int = 0,
        times: Any = None,
        status: Any = None,
    ) -> None:
        """Both blocks are of shape (device samples, channels)."""
        began = time.perf_counter()
        self._pace.tick(began)
        if heard is None:
            samples = next(self._source, None)
        else:
            self._mix_down(heard, mono := silence(len(heard)))
            samples = self._down(mono)
        if samples is None or self._done:
            self.stop()
            self._spread(silence(len(speaker)), speaker)
            raise portaudio().CallbackStop
        carrying = time.perf_counter()
        block = self._carry(samples)
        carry_s = time.perf_counter() - carrying
        self._spread(self._up(block.played), speaker)
        self._blocks += 1
        self.meters.dropouts += bool(status) and not status.priming_output
        self._results.append((block, carry_s, time.perf_counter() - began))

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
            return portaudio().Stream(
                device=devices, channels=channels, callback=self.callback, **common
            )
        return portaudio().OutputStream(
            device=speaker.number,
            channels=speaker.channels,
            callback=lambda *rest: self.callback(None, *rest),
            **common,
        )

    def _collect(self) -> Pcm:
        blocks = []
        for _ in range(len(self._results)):
            block, carry_s, callback_s = self._results.popleft()
            blocks.append(block)
            self.meters.codec_load.add(carry_s)
            self.meters.callback_load.add(callback_s)
        if blocks:
            self.meters.add(blocks)
        return joined([block.played for block in blocks])[:, None]

    @property
    def _done(self) -> bool:
        return self._stopping or self._blocks >= self._last_block

    def _watch(self, stream: Any, wait: Callable[[], None]) -> Iterator[Pcm]:
        """Yield what is played until the stream ends, dies or gets a backlog."""
        idle_waits, blocks = 0, self._blocks
        while stream.active and idle_waits < MOST_IDLE_WAITS:
            added_s = (self._down.delay + self._up.delay) * self.meters.block_s
            self.latency_s = float(np.sum(stream.latency)) + added_s
            yield self._collect()
            wait()
            if self._pace.backlogged and self.hookup.microphone:
                self.meters.dropouts += 1
                return
            idle_waits = idle_waits + 1 if self._blocks == blocks else 0
            blocks = self._blocks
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
        except portaudio().PortAudioError as error:
            self.failure = DeviceError(f"the sound device failed ({error.args[0]}); {LIST_THEM}")
        except CodecError as error:
            self.failure = error
        yield self._collect()
