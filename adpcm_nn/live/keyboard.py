"""Single key presses from the terminal."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

#: Waits up to so many seconds, and returns the keys pressed.
KeyReader = Callable[[float], str]

if sys.platform == "win32":
    import msvcrt

    @contextlib.contextmanager
    def key_reader() -> Iterator[KeyReader]:
        def read(seconds: float) -> str:
            time.sleep(seconds)
            return msvcrt.getwch() if msvcrt.kbhit() else ""

        yield read

else:
    import select
    import termios
    import tty

    @contextlib.contextmanager
    def key_reader() -> Iterator[KeyReader]:
        terminal = sys.stdin.fileno()

        def read(seconds: float) -> str:
            if not select.select([terminal], [], [], seconds)[0]:
                return ""
            time.sleep(seconds / 10)  # Keeps a held key from redrawing the view flat out.
            return os.read(terminal, 64).decode(errors="ignore") or "q"

        saved = termios.tcgetattr(terminal)
        tty.setcbreak(terminal)
        try:
            yield read
        finally:
            with contextlib.suppress(termios.error):  # The terminal may be gone.
                termios.tcsetattr(terminal, termios.TCSAFLUSH, saved)
