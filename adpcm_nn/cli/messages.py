"""Lines and progress bars on standard error, and tables on standard output."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from adpcm_nn.errors import OptionError, reason_for

if TYPE_CHECKING:
    from adpcm_nn.files.folders import Found

FAILED, WRONG_USAGE = 1, 2
_MOST_KINDS_NAMED = 8
# A bar appears only once a job has taken this long, since drawing one costs start-up time.
PATIENCE_S = 0.5


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a file name cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def complain(error: BaseException, subject: object = None) -> int:
    """Say what went wrong with `subject`, and return the exit status for it."""
    subject = getattr(error, "filename", None) or subject
    say(f"adpcm-nn: {f'{subject}: ' if subject else ''}{reason_for(error)}")
    return WRONG_USAGE if isinstance(error, OptionError) else FAILED


def say_passed_over(found: Found | None) -> None:
    if found and found.others:
        kinds = [kind or "no extension" for kind, _ in found.others.most_common()]
        named = ", ".join(kinds[:_MOST_KINDS_NAMED]) + "..." * (len(kinds) > _MOST_KINDS_NAMED)
        say(f"adpcm-nn: passed over {counted(found.others.total(), 'other file')} ({named})")


def say_of_files(skipped: Iterable[dict[str, Any]], remarks: Iterable[dict[str, Any]] = ()) -> None:
    """These are the rows of a `Corpus`."""
    for row in skipped:
        say("skipped {file}: {reason}".format(**row))
    for row in remarks:
        say("{file}: {remark}".format(**row))


def say_about(name: object, *remarks: str) -> None:
    for remark in remarks:
        say(f"adpcm-nn: {name}: {remark}")


class MessageHandler(logging.Handler):
    """Says each of the package's log messages once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(f"adpcm-nn: {message}")


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float | None], None]]:
    """Gives a function to call with the work done and its total, if that is known."""
    began, bars = time.monotonic(), list[Any]()
    # Jobs that run side by side are all under their parent's bar.
    shown = sys.stderr.isatty() and threading.current_thread() is threading.main_thread()

    def update(done: float, total: float | None) -> None:
        if not bars and shown and time.monotonic() - began > PATIENCE_S:
            from rich.console import Console
            from rich.progress import Progress

            bars.append(
                stack.enter_context(
                    Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                )
            )
            bars[0].add_task(label, total=total)
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with contextlib.ExitStack() as stack:
        yield update


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned left and the others right. Nothing is ever cut or wrapped."""
    table = [list(map(printable, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in (table[0], ["-" * width for width in widths], *table[1:]):
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=False), sep="  ")
