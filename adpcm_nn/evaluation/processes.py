"""Spreads measurements over processes, since PESQ holds the GIL, or over the user's executor."""

import contextlib
import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import cloudpickle

from adpcm_nn.errors import CodecError

Key = TypeVar("Key")
Result = TypeVar("Result")

#: Windows allows no more in one pool.
MOST_PROCESSES = 61
# Enough are queued to keep a cluster busy past one slow job, and few enough to bound memory.
MOST_QUEUED_JOBS, MOST_QUEUED_SAMPLES = 2048, 100_000_000


@dataclass(frozen=True)
class PortableCall(Generic[Result]):
    """A call that can travel to another process, lambdas and closures included."""

    call: Callable[[], Result]
    #: How much audio it holds or will give back.
    samples: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (cloudpickle.dumps(self.call),)


def _received(pickled: bytes) -> PortableCall[Any]:
    return PortableCall(cloudpickle.loads(pickled))


def _run(job: PortableCall[Result]) -> Result:
    return job.call()


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.getLogger("adpcm_nn").setLevel(logging.WARNING)
    # Each process has one core, and PyTorch's threads hang in a forked process.
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


@contextlib.contextmanager
def own_pool(processes: int) -> Iterator[Executor | None]:
    """A pool of that many processes, or None for this one alone."""
    if processes == 1:
        yield None
        return
    count = min(processes, MOST_PROCESSES) if sys.platform == "win32" else processes
    pool = ProcessPoolExecutor(count, initializer=_prepare)
    try:
        yield pool
    except BrokenExecutor as error:
        raise CodecError(
            "a worker process died: it ran out of memory, a plug-in crashed it, or the script "
            'lacks `if __name__ == "__main__":`'
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def results_in_order(
    jobs: Iterable[tuple[Key, PortableCall[Result]]], executor: Executor | None
) -> Iterator[tuple[Key, Result]]:
    """Each job's key and result. The executor is left running."""
    if executor is None:
        yield from ((key, job.call()) for key, job in jobs)
        return
    waiting: deque[tuple[Key, int, Future[Result]]] = deque()
    queued_samples = 0
    try:
        for key, job in jobs:
            waiting.append((key, job.samples, executor.submit(_run, job)))
            queued_samples += job.samples
            while waiting and (
                waiting[0][2].done()
                or len(waiting) > MOST_QUEUED_JOBS
                or queued_samples > MOST_QUEUED_SAMPLES
            ):
                key, samples, future = waiting.popleft()
                queued_samples -= samples
                yield key, future.result()
        while waiting:
            key, _, future = waiting.popleft()
            yield key, future.result()
    finally:
        for _, _, future in waiting:
            future.cancel()
