"""Runs the jobs of `encode` and `decode`, and says how they went."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import NamedTuple

from adpcm_nn.cli.messages import (
    FAILED,
    complain,
    counted,
    progress_bar,
    say,
    say_about,
    say_passed_over,
)
from adpcm_nn.errors import CodecError, reason_for
from adpcm_nn.files.conversion import Conversion, convert
from adpcm_nn.files.destination import is_closed_pipe, remove_unfinished
from adpcm_nn.files.jobs import Job, Plan
from adpcm_nn.files.report import Progress, Report, Tally
from adpcm_nn.kernels.compiler import working_time
from adpcm_nn.pcm import decibels
from adpcm_nn.streams.runs import thread_count


class _Outcome(NamedTuple):
    job: Job
    result: Report | Exception
    elapsed_s: float


def _attempt(job: Job, how: Conversion, progress: Progress) -> _Outcome:
    began = working_time()
    result: Report | Exception
    try:
        result = convert(job, how, progress)
    except (CodecError, OSError, MemoryError) as error:
        if is_closed_pipe(error):
            raise
        result = error.with_traceback(None)  # Its frames hold the audio.
    return _Outcome(job, result, max(working_time() - began, 1e-6))


def _facts(tally: Tally, speed: float) -> str:
    if tally.done_before:
        return "done before"
    if tally.kept_because:
        return f"the original is kept as it is, since {tally.kept_because}"
    seconds = tally.length / tally.samplerate
    facts = [f"{seconds:.2f} s"]
    if tally.coded_bytes is not None:
        facts.append(f"{tally.coded_bytes:,} bytes")
        if seconds:
            facts.append(f"{tally.coded_bytes * 8 / 1000 / seconds:.2f} kbit/s")
    if (snr_db := decibels(tally.signal_energy, tally.noise_energy)) is not None:
        facts.append(f"SNR {snr_db:.1f} dB")
    return ", ".join([*facts, *tally.facts, f"{speed:.{int(speed < 10)}f}x real time"])


def _say_done(job: Job, report: Report, remarks: list[str], elapsed_s: float) -> None:
    say_about(job.source, *remarks)
    speed = sum(each.length / each.samplerate for each in report.outputs) / elapsed_s
    for tally in report.outputs:
        say(f"{tally.title or job.source} -> {tally.target}: {_facts(tally, speed)}")


def _run_one(job: Job, how: Conversion, label: str) -> int:
    with progress_bar(label) as progress:
        _, result, elapsed_s = _attempt(job, how, progress)
    if isinstance(result, Exception):
        return complain(result, job.source)
    _say_done(job, result, [*result.notes, *result.lost, *result.faults], elapsed_s)
    if result.interrupted:
        raise KeyboardInterrupt
    return FAILED if result.faults else 0


class _Summary:
    """What came of many jobs. Problems are kept for the end, where they cannot scroll away."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._done = self._done_before = self._kept = self._bytes_read = self._bytes_written = 0
        left_out = plan.found.left_out if plan.found else {}
        self._left_out = [f"{path}: {reason}" for path, reason in left_out.items()]
        self._damaged: list[str] = []
        self._lost: list[str] = []

    def add(self, outcome: _Outcome) -> None:
        job, result, elapsed_s = outcome
        if isinstance(result, Exception):
            other = getattr(result, "filename", None) or job.source
            subject = job.source if str(other) == job.source else f"{job.source}: {other}"
            self._left_out.append(f"{subject}: {reason_for(result)}")
            return
        for remarks, lines in ((result.faults, self._damaged), (result.lost, self._lost)):
            lines += [f"{job.source}: {'; '.join(remarks)}"] if remarks else []
        done_before = bool(result.outputs) and all(each.done_before for each in result.outputs)
        self._done += 1
        self._done_before += done_before
        self._kept += any(each.kept_because for each in result.outputs)
        self._bytes_read += result.bytes_read
        self._bytes_written += sum(each.size for each in result.outputs)
        if not done_before:
            _say_done(job, result, result.notes, elapsed_s)

    def _totals(self) -> str:
        text = f"{self._done} of {counted(len(self._plan.jobs), 'file')} done"
        text += f" ({self._done_before} by an earlier run)" if self._done_before else ""
        if self._bytes_read:
            saved = self._bytes_read - self._bytes_written
            text += f": {self._bytes_read:,} bytes became {self._bytes_written:,}"
            text += f", {saved:,} saved ({saved / self._bytes_read:.0%})" if saved > 0 else ""
        text += f"; {counted(self._kept, 'original')} kept" if self._kept else ""
        text += f"; {len(self._damaged)} not whole" if self._damaged else ""
        return text + (f"; {len(self._left_out)} left out" if self._left_out else "")

    def close(self) -> int:
        say_passed_over(self._plan.found)
        problems = {"not kept": self._lost, "not whole": self._damaged, "left out": self._left_out}
        for heading, lines in problems.items():
            say_about(heading, *sorted(lines))
        say(f"adpcm-nn: {self._totals()}")
        return FAILED if self._damaged or self._left_out else 0


def run_jobs(plan: Plan, how: Conversion, threads: int | None) -> int:
    """Run them all, going on past failures, and return the exit status."""
    threads, jobs = thread_count(threads), plan.jobs
    label = "encoding" if how.encodes else "decoding"
    remove_unfinished(name for j in jobs if j.in_folder for name in (j.target, j.copy) if name)
    threads_each = max(threads // max(len(jobs), 1), 1)
    how = replace(how, decoding=replace(how.decoding, threads=threads_each))
    if len(jobs) == 1 and not plan.found:
        return _run_one(jobs[0], how, label)

    stopping, summary = threading.Event(), _Summary(plan)

    def stop_if_asked(done: float, total: float | None) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt

    untold: set[Future[_Outcome]] = set()
    try:
        with ThreadPoolExecutor(threads) as pool, progress_bar(label) as progress:
            try:
                untold.update(pool.submit(_attempt, job, how, stop_if_asked) for job in jobs)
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
