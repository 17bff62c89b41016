"""Runs the jobs of `encode` and `decode`, and says how they went."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING, NamedTuple

from adpcm_nn.cli.jobs import Job, Plan
from adpcm_nn.cli.messages import FAILED, complain, counted, progress_bar, say
from adpcm_nn.errors import CodecError, reason_for
from adpcm_nn.files.destination import is_closed_pipe

if TYPE_CHECKING:
    from adpcm_nn.files.report import Progress, Report

#: Does one job, with so many threads. One that has said how it went returns only its exit status.
Worker = Callable[[Job, int, "Progress"], "Report | int"]
_MOST_KINDS_NAMED = 8


class _Outcome(NamedTuple):
    job: Job
    result: "Report | int | Exception"
    elapsed_s: float


def _attempt(job: Job, plan: Plan, worker: Worker, threads: int, progress: "Progress") -> _Outcome:
    began = time.perf_counter()
    result: Report | int | Exception
    try:
        if plan.folder:
            job.make_folders()
        result = worker(job, threads, progress)
    except (CodecError, OSError, MemoryError) as error:
        if is_closed_pipe(error):
            raise
        result = error.with_traceback(None)  # Its frames hold the audio.
    return _Outcome(job, result, time.perf_counter() - began)


def _say_done(job: Job, report: "Report", elapsed_s: float) -> None:
    facts = [f"{report.seconds:.2f} s"]
    if report.coded_bytes is not None:
        facts.append(f"{report.coded_bytes:,} bytes")
        if report.seconds:
            facts.append(f"{report.coded_bytes * 8 / 1000 / report.seconds:.2f} kbit/s")
    speed = report.seconds / elapsed_s
    facts += [*report.facts, f"{speed:.{int(speed < 10)}f}x real time"]
    say(f"{job.source} -> {job.target}: {', '.join(facts)}")


def _run_one(plan: Plan, worker: Worker, threads: int, label: str) -> int:
    with progress_bar(label) as progress:
        job, result, elapsed_s = _attempt(plan.jobs[0], plan, worker, threads, progress)
    if isinstance(result, Exception):
        return complain(result, job.source)
    if isinstance(result, int):
        return result
    for remark in (*result.notes, *result.faults):
        say(f"adpcm-nn: {job.source}: {remark}")
    if result.done_before:
        say(f"{job.source} -> {job.target}: done before")
    else:
        _say_done(job, result, elapsed_s)
    if result.interrupted:
        raise KeyboardInterrupt
    return FAILED if result.faults else 0


class _Summary:
    """What came of many jobs. Problems are kept for the end, where they cannot scroll away."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._done = self._done_before = self._bytes_read = self._bytes_written = 0
        left_out = plan.found.left_out if plan.found else {}
        self._left_out = [f"{path}: {reason}" for path, reason in left_out.items()]
        self._damaged: list[str] = []

    def add(self, outcome: _Outcome) -> None:
        job, result, elapsed_s = outcome
        if isinstance(result, Exception):
            other = getattr(result, "filename", None) or job.source
            subject = job.source if str(other) == job.source else f"{job.source}: {other}"
            self._left_out.append(f"{subject}: {reason_for(result)}")
            return
        self._done += 1
        if isinstance(result, int):
            self._damaged += [f"{job.source}: as said above"] if result else []
            return
        if result.faults:
            self._damaged.append(f"{job.source}: {'; '.join(result.faults)}")
        self._done_before += result.done_before
        self._bytes_read += result.bytes_read
        self._bytes_written += result.bytes_written
        if not result.done_before:
            for note in result.notes:
                say(f"adpcm-nn: {job.source}: {note}")
            _say_done(job, result, elapsed_s)

    def _totals(self) -> str:
        text = f"{self._done} of {counted(len(self._plan.jobs), 'file')} done"
        text += f" ({self._done_before} by an earlier run)" if self._done_before else ""
        if self._bytes_read:
            saved = self._bytes_read - self._bytes_written
            text += f": {self._bytes_read:,} bytes became {self._bytes_written:,}"
            text += f", {saved:,} saved ({saved / self._bytes_read:.0%})" if saved > 0 else ""
        text += f"; {len(self._damaged)} not whole" if self._damaged else ""
        return text + (f"; {len(self._left_out)} left out" if self._left_out else "")

    def close(self) -> int:
        found = self._plan.found
        if found and found.others:
            kinds = [kind or "no extension" for kind, _ in found.others.most_common()]
            named = ", ".join(kinds[:_MOST_KINDS_NAMED]) + "..." * (len(kinds) > _MOST_KINDS_NAMED)
            say(f"adpcm-nn: passed over {counted(found.other_files, 'other file')} ({named})")
        for folder in found.hidden_folders if found else ():
            say(f"adpcm-nn: passed over the hidden folder {folder}")
        for line in sorted(self._damaged):
            say(f"adpcm-nn: not whole: {line}")
        for line in sorted(self._left_out):
            say(f"adpcm-nn: left out: {line}")
        say(f"adpcm-nn: {self._totals()}")
        return FAILED if self._damaged or self._left_out else 0


def run_jobs(plan: Plan, worker: Worker, threads: int | None, label: str) -> int:
    """Run them all, going on past failures, and return the exit status."""
    from adpcm_nn.streams.runs import thread_count

    threads, jobs = thread_count(threads), plan.jobs
    if len(jobs) == 1 and not plan.found:
        return _run_one(plan, worker, threads, label)

    stopping, summary = threading.Event(), _Summary(plan)

    def stop_if_asked(done: float, total: float | None) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt

    threads_each = max(threads // max(len(jobs), 1), 1)
    untold: set[Future[_Outcome]] = set()
    try:
        with ThreadPoolExecutor(threads) as pool, progress_bar(label) as progress:
            try:
                untold.update(
                    pool.submit(_attempt, job, plan, worker, threads_each, stop_if_asked)
                    for job in jobs
                )
                for done, future in enumerate(as_completed(untold), 1):
                    untold.remove(future)
                    summary.add(future.result())
                    progress(done, len(jobs))
            finally:
                stopping.set()
                pool.shutdown(cancel_futures=True)
    finally:
        for future in untold:  # Those that finished while the rest were being stopped.
            if future.done() and not future.cancelled() and not future.exception():
                summary.add(future.result())
        status = summary.close()
    return status
