"""Runs independent jobs on all cores. The kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import TypeVar

from adpcm_nn.codecs.container.header import Header
from adpcm_nn.option_checks import whole_number

Result = TypeVar("Result")

# Frames are coded together up to this many samples or tracks, which bounds the memory in use.
BATCH_SAMPLES = 1 << 22
BATCH_TRACKS = 1 << 14


def frames_per_batch(header: Header) -> int:
    return max(min(BATCH_SAMPLES // header.frame_samples, BATCH_TRACKS) // header.channels, 1)


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may run on."""
    if threads is not None:
        return whole_number("threads", threads, 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(jobs: Sequence[Callable[[], Result]], threads: int) -> list[Result]:
    """Each job's result, in order."""
    if threads == 1 or len(jobs) < 2:
        return [job() for job in jobs]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(lambda job: job(), jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, start no more of them.


def run_stoppable(jobs: Sequence[Callable[[Event], Result]], threads: int) -> list[Result]:
    """`run_all` for long jobs. The event is set when nobody waits for them any more."""
    stop = Event()
    try:
        return run_all([partial(job, stop) for job in jobs], threads)
    finally:
        stop.set()
