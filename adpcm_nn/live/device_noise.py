"""Hides what PortAudio and ALSA print for their own developers when a device fails."""

import contextlib
import os
import sys
from collections.abc import Iterator

STANDARD_ERROR = 2


@contextlib.contextmanager
def c_libraries_hushed() -> Iterator[None]:
    """Point the C library's standard error at nothing, while Python's carries on."""
    sys.stderr.flush()
    with (
        open(os.dup(STANDARD_ERROR), "w", 1, sys.stderr.encoding, "backslashreplace") as ours,
        open(os.devnull, "wb") as nothing,
        contextlib.redirect_stderr(ours),
    ):
        os.dup2(nothing.fileno(), STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(ours.fileno(), STANDARD_ERROR)
