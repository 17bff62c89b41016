"""One stream's chain of stages in the encoder: band, frames, plan, coding loops, bytes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.container.frames import (
    LONG_STREAM,
    End,
    Frame,
    Track,
    audio_check,
    pack_end,
    pack_frame,
    pack_size,
)
from adpcm_nn.codecs.container.tags import pack_tags
from adpcm_nn.dsp.resampling import Resampler
from adpcm_nn.encoding.channel import ChannelEncoder
from adpcm_nn.encoding.frame_plan import FramePlanner, TrackPlan
from adpcm_nn.encoding.rate_limit import LimitedEncoder
from adpcm_nn.pcm import Pcm
from adpcm_nn.streams.options import StreamSettings
from adpcm_nn.streams.runs import Coder, Runs, frames_per_batch


class Encoded(NamedTuple):
    frame: Frame
    #: For each channel, what was coded and what the exact decode of it will be.
    plans: list[TrackPlan]
    exact: tuple[Pcm, ...]


class FrameEncoder:
    """Takes int16 of shape (n, channels). `final` says that no more comes."""

    def __init__(self, settings: StreamSettings, threads: int) -> None:
        self.header = header = settings.header
        #: The samples of each channel that have been given.
        self.length = 0
        self._settings, self._runs = settings, Runs(header, self._new_coder, threads)
        self._planner = FramePlanner(
            header, settings.payload_bits_per_sample, settings.shares_bits, settings.dtx
        )
        self._narrower = None
        if header.narrowed_rate:
            self._narrower = Resampler(header.samplerate, header.narrowed_rate, header.channels)
        self._held: list[Pcm] = []
        self._held_whole: list[Pcm] = []
        self._coded_length = self._next_number = self._size = 0
        self._unsent = header.pack() + pack_tags(header.tags)

    def _new_coder(self) -> Coder[TrackPlan, tuple[bytes, Pcm]]:
        scheme, rate = self._settings.codec.scheme, self.header.coded_rate
        coder = LimitedEncoder(ChannelEncoder(scheme, self._settings.strategy, rate), rate)
        return lambda plan, stop: coder.encode(plan)

    def _blocks(self, pcm: Pcm, final: bool) -> list[tuple[Pcm, Pcm]]:
        """The audio of each frame that `pcm` completes: at the coded rate, and for its top."""
        self.length += len(pcm)
        self._held_whole.append(pcm if self.header.top else pcm[:0])
        if self._narrower:
            whole = -(-self.length * self.header.coded_rate // self.header.samplerate)
            pcm = self._narrower.resample(pcm, whole if final else None)
        self._held.append(pcm)
        self._coded_length += len(pcm)
        size = self.header.frame_samples
        waiting = self._coded_length - self._next_number * size
        if not (ready := waiting if final else waiting // size * size):
            return []
        held, whole_band = np.concatenate(self._held), np.concatenate(self._held_whole)
        cuts = [*range(size, ready, size), ready]
        first = self._next_number * size
        times = [self.header.output_length(first + cut) for cut in (0, *cuts)]
        *blocks, rest = np.split(held, cuts)
        *whole_blocks, whole_rest = np.split(whole_band, np.subtract(times[1:], times[0]))
        self._held, self._held_whole = [rest.copy()], [whole_rest.copy()]
        return list(zip(blocks, whole_blocks, strict=True))

    def encode(self, pcm: Pcm, *, final: bool) -> Iterator[Encoded]:
        """The frames that `pcm` completes."""
        blocks, most = self._blocks(pcm, final), frames_per_batch(self.header)
        for first in range(0, len(blocks), most):
            batch = dict(enumerate(blocks[first : first + most], self._next_number))
            self._next_number += len(batch)
            plans = {number: self._planner.plan(number, *audio) for number, audio in batch.items()}
            for number, coded in zip(batch, self._runs.map(plans), strict=True):
                payloads, exact = zip(*coded, strict=True)
                tracks = [
                    Track(plan.level, plan.layout, payload, plan.top)
                    for plan, payload in zip(plans[number], payloads, strict=True)
                ]
                frame = Frame(number, len(batch[number][0]), audio_check(exact), tracks)
                yield Encoded(frame, plans[number], exact)

    def pack(self, encoded: Iterable[Encoded], *, final: bool) -> bytes:
        """The stream's next bytes, for what `encode` gave."""
        data = [self._unsent, *(pack_frame(self.header, each.frame) for each in encoded)]
        self._unsent = b""
        if final:
            data.append(pack_end(self.header, End(self._coded_length, self.length)))
        self._size += sum(map(len, data))
        if final and self._size >= LONG_STREAM:
            data.append(pack_size(self.header, self._size))
        return b"".join(data)
