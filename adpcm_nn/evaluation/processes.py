"""Spreads measurements over processes, since PESQ holds the GIL."""

import logging
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from adpcm_nn.predictors import registry

Task = TypeVar("Task")
Result = TypeVar("Result")

# Enough are queued to keep every process busy past one slow task, and few enough to bound memory.
QUEUED_PER_PROCESS = 16


def _prepare(plugin_files: list[Path]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.getLogger("adpcm_nn").setLevel(logging.WARNING)
    for file in plugin_files:
        registry.load_plugin(file)


def map_in_order(
    function: Callable[[Task], Result], tasks: Iterable[Task], processes: int
) -> Iterator[Result]:
    if processes == 1:
        yield from map(function, tasks)
        return
    pool = ProcessPoolExecutor(
        processes, initializer=_prepare, initargs=(list(registry.plugin_files),)
    )
    waiting: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(function, task))
            if len(waiting) >= QUEUED_PER_PROCESS * processes:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
