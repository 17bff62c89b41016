"""Encodes a stream's audio, at the coded rate, to frames. Threads share the runs and channels."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from threading import Event
from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.container.frames import Frame, Track, audio_check
from adpcm_nn.encoding.channel import ChannelEncoder
from adpcm_nn.encoding.frame_plan import Draft, Drafter
from adpcm_nn.pcm import Pcm
from adpcm_nn.streams.options import StreamSettings
from adpcm_nn.streams.workers import frames_per_batch, run_stoppable


class Encoded(NamedTuple):
    frame: Frame
    #: For each channel, what was coded and what the exact decode of it will be.
    drafts: list[Draft]
    exact: list[Pcm]


def _encode_run(coder: ChannelEncoder, drafts: list[Draft], stop: Event) -> list[tuple[bytes, Pcm]]:
    return [coder.encode(d.samples, d.level, d.cues) for d in drafts if not stop.is_set()]


class FrameEncoder:
    def __init__(self, settings: StreamSettings, threads: int) -> None:
        self._header, self._schedule, self._threads = settings.header, settings.schedule, threads
        self._drafter = Drafter(settings)
        self._new_coder = partial(
            ChannelEncoder,
            settings.codec.scheme,
            settings.codec.strategy(),
            self._header.coded_rate,
        )
        self._coders: list[ChannelEncoder] = []
        self._held: list[Pcm] = []
        self._next_number = 0
        self._run = -1
        #: The samples of each channel that have been given.
        self.length = 0

    def encode(self, pcm: Pcm, *, final: bool) -> Iterator[Encoded]:
        """The frames that `pcm`, of shape (n, channels), completes."""
        self._held.append(pcm)
        self.length += len(pcm)
        size = self._header.frame_samples
        waiting = self.length - self._next_number * size
        if not (ready := waiting if final else waiting // size * size):
            return
        held = np.concatenate(self._held)
        self._held = [held[ready:].copy()]
        blocks = [held[start : start + size] for start in range(0, ready, size)]
        most = frames_per_batch(self._header)
        for first in range(0, len(blocks), most):
            yield from self._encode_batch(blocks[first : first + most])

    def _encode_batch(self, blocks: list[Pcm]) -> Iterator[Encoded]:
        first, channels = self._next_number, self._header.channels
        self._next_number += len(blocks)
        drafts = {
            number: self._drafter.drafts(block, self._header.is_key(number))
            for number, block in enumerate(blocks, first)
        }
        runs, jobs = [], []
        for run, group in groupby(drafts, self._schedule.run_of):
            if run != self._run:
                self._run, self._coders = run, [self._new_coder() for _ in range(channels)]
            runs.append(numbers := list(group))
            jobs += [
                partial(_encode_run, coder, [drafts[number][channel] for number in numbers])
                for channel, coder in enumerate(self._coders)
            ]
        results = iter(run_stoppable(jobs, self._threads))
        for numbers in runs:
            by_channel = [next(results) for _ in range(channels)]
            for number, coded in zip(numbers, zip(*by_channel, strict=True), strict=True):
                exact = [pcm for _, pcm in coded]
                tracks = [
                    Track(draft.level, draft.layout, payload)
                    for draft, (payload, _) in zip(drafts[number], coded, strict=True)
                ]
                frame = Frame(number, len(blocks[number - first]), audio_check(exact), tracks)
                yield Encoded(frame, drafts[number], exact)
