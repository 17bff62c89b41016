"""Shares a stream's frames among threads. The kernels release the GIL, so threads are enough.

A run is the key intervals of about a second. One coder takes one channel of it from start to end,
so that rate control has time to work. It depends on the input alone, and not on other runs.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from threading import Event

from adpcm_nn.codecs.container.header import Header
from adpcm_nn.option_checks import whole_number

#: Codes one channel's frames in order. The event is set when nobody waits for it any more.
type Coder[Item, Result] = Callable[[Item, Event], Result]

SHORTEST_RUN_SAMPLES = 8000
# Frames are coded together up to this many samples or tracks, which bounds the memory in use.
BATCH_SAMPLES = 1 << 22
BATCH_TRACKS = 1 << 14


def frames_per_batch(header: Header) -> int:
    return max(min(BATCH_SAMPLES // header.frame_samples, BATCH_TRACKS) // header.channels, 1)


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may run on."""
    if threads is not None:
        return whole_number("threads", threads, 1, 1024)
    return os.process_cpu_count() or 1


def run_all[Result](jobs: Sequence[Callable[[], Result]], threads: int) -> list[Result]:
    """Each job's result, in order."""
    if threads == 1 or len(jobs) < 2:
        return [job() for job in jobs]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(lambda job: job(), jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, start no more of them.


class Runs[Item, Result]:
    """Maps coders over a stream's frames, a batch at a time. Each run and channel has a new one."""

    def __init__(
        self, header: Header, new_coder: Callable[[], Coder[Item, Result]], threads: int
    ) -> None:
        self._channels, self._new_coder, self._threads = range(header.channels), new_coder, threads
        key_samples = max(header.frames_per_key, 1) * header.frame_samples
        keys = math.ceil(max(header.coded_rate, SHORTEST_RUN_SAMPLES) / key_samples)
        self._frames_per_run = keys * header.frames_per_key
        #: The coders of the latest batch's last run, which the next may go on with.
        self._open: dict[tuple[int, int], Coder[Item, Result]] = {}

    def _run_of(self, frame_number: int) -> int:
        return frame_number // self._frames_per_run if self._frames_per_run else 0

    def map(self, frames: Mapping[int, Sequence[Item]]) -> list[tuple[Result, ...]]:
        """`frames` has an item for each channel, by frame number. So has the result, in order."""
        if not frames:
            return []
        runs = {run: list(numbers) for run, numbers in groupby(frames, self._run_of)}
        last_run, carried, stop = max(runs), self._open, Event()
        self._open = {}

        def code(run: int, channel: int) -> list[Result]:
            coder = carried.get((run, channel)) or self._new_coder()
            if run == last_run:
                self._open[run, channel] = coder
            return [coder(frames[each][channel], stop) for each in runs[run] if not stop.is_set()]

        jobs = [partial(code, run, channel) for run in runs for channel in self._channels]
        try:
            results = iter(run_all(jobs, self._threads))
        finally:
            stop.set()
        by_run = [[next(results) for _ in self._channels] for _ in runs]
        return [frame for channels in by_run for frame in zip(*channels, strict=True)]
