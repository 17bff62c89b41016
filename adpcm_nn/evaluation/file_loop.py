"""The loop over recordings that `compare` and `gain` share, and the processes that it runs on."""

import contextlib
import logging
import operator
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import cloudpickle

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.evaluation.corpus import Clip, Corpus
from adpcm_nn.files.report import Progress
from adpcm_nn.streams.runs import thread_count

#: Prepares, in this process, a call that measures the clip in any.
type ClipJob[Result] = Callable[[Clip], Callable[[], Result]]

#: Windows allows no more in one pool.
MOST_PROCESSES = 61
# Enough are queued to keep a cluster busy past one slow job, and few enough to bound memory.
MOST_QUEUED_JOBS, MOST_QUEUED_SAMPLES = 2048, 40_000_000


@dataclass(frozen=True)
class _Portable:
    """A call that can travel to another process, lambdas and closures included."""

    call: Callable[[], Any]

    def __call__(self) -> Any:
        return self.call()

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self.call),)


class _ThisProcess(Executor):
    def submit(self, function: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        (future := Future[Any]()).set_result(function(*given, **named))
        return future


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.getLogger("adpcm_nn").setLevel(logging.WARNING)
    # Each process has one core, and PyTorch's threads hang in a forked process.
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


@contextlib.contextmanager
def own_pool(cores: int) -> Iterator[Executor]:
    """Processes rather than threads, since PESQ holds the GIL."""
    count = min(cores, MOST_PROCESSES) if sys.platform == "win32" else cores
    pool = ProcessPoolExecutor(count, initializer=_prepare_worker) if count > 1 else _ThisProcess()
    try:
        yield pool
    except BrokenExecutor as error:
        raise CodecError(
            "a worker process died: it ran out of memory, a plug-in crashed it, or the script "
            'lacks `if __name__ == "__main__":`'
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _skipping_on_failure(corpus: Corpus, clip: Clip) -> Iterator[None]:
    try:
        yield
    except OptionError:
        raise
    except CodecError as error:
        corpus.skip(clip.path, str(error))


def measure_files[Result](
    corpus: Corpus,
    read: Callable[[Any], Clip | None],
    jobs: Sequence[ClipJob[Result]],
    progress: Progress,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Iterator[tuple[Clip, list[Result]]]:
    """Each recording in order, with the result of each job. The user's executor is left running.

    A file that any job fails on is skipped for all, so that their means compare. Raises CodecError
    if that leaves none.
    """
    waiting: deque[tuple[Clip, list[Future[Result]]]] = deque()
    measured, cores = 0, min(thread_count(threads), len(corpus.paths) * len(jobs))

    def must_take_oldest() -> bool:
        return (
            waiting[0][1][-1].done()
            or len(waiting) * len(jobs) > MOST_QUEUED_JOBS
            or sum(len(clip.pcm) for clip, _ in waiting) * len(jobs) > MOST_QUEUED_SAMPLES
        )

    with contextlib.nullcontext(executor) if executor else own_pool(cores) as pool:
        try:
            for unread, path in zip(range(len(corpus.paths))[::-1], corpus.paths, strict=True):
                if clip := read(path):
                    with _skipping_on_failure(corpus, clip):
                        calls = [_Portable(job(clip)) for job in jobs]
                        waiting.append((clip, [pool.submit(operator.call, each) for each in calls]))
                while waiting and (not unread or must_take_oldest()):
                    (clip, futures), results = waiting[0], None
                    with _skipping_on_failure(corpus, clip):
                        results = [future.result() for future in futures]
                    waiting.popleft()
                    progress(len(corpus.paths) - unread - len(waiting), len(corpus.paths))
                    if results:
                        measured += 1
                        yield clip, results
        finally:
            for future in (future for _, futures in waiting for future in futures):
                future.cancel()
    if not measured:
        raise corpus.unusable()
