"""The live terminal view of a loopback or a call, and the keys pressed in it."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from adpcm_nn.live.meters import Readout
from adpcm_nn.live.session import Session

BAR_CELLS, BAR_RANGE_DB, LOUD_DB = 40, 60, -6
#: Waits up to so many seconds, and returns the keys pressed.
KeyReader = Callable[[float], str]

if sys.platform == "win32":
    import msvcrt

    @contextlib.contextmanager
    def _key_reader() -> Iterator[KeyReader]:
        def read(seconds: float) -> str:
            time.sleep(seconds)
            return msvcrt.getwch() if msvcrt.kbhit() else ""

        yield read

else:
    import select
    import termios
    import tty

    @contextlib.contextmanager
    def _key_reader() -> Iterator[KeyReader]:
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


def _level(level_db: float) -> Text:
    lit = round(BAR_CELLS * max(1 + level_db / BAR_RANGE_DB, 0))
    colour = "red" if level_db > LOUD_DB else "green"
    return Text.assemble(
        ("\N{FULL BLOCK}" * lit, colour),
        ("\N{MIDDLE DOT}" * (BAR_CELLS - lit), "dim"),
        f" {level_db:4.0f} dB",
    )


def _panel(session: Session, statistics: Readout) -> Panel:
    meters = session.meters
    samplerate, microphone, speaker = session.hookup
    level_in, level_out = map(_level, meters.levels_db())
    latency_s = session.latency_s + statistics.delay_s
    rows: dict[str, Text | str] = {
        "codec": Text(statistics.label, "bold yellow"),
        "in": level_in,
        "out": level_out,
        **statistics.rows,
        "load": (
            f"{meters.callback_load.percentile(50):.1%} of a block, "
            f"{meters.callback_load.percentile(99):.1%} at the 99th percentile"
        ),
        "dropouts": str(meters.dropouts),
        "latency": f"{1000 * latency_s:.0f} ms, with the driver's own estimate",
        "devices": f"{microphone.name if microphone else 'a file'} to {speaker.name}, "
        f"{samplerate} Hz",
    }
    grid = Table.grid(padding=(0, 2))
    for name, value in rows.items():
        grid.add_row(Text(name, "cyan"), Text(value) if isinstance(value, str) else value)
    minutes, seconds = divmod(int(meters.blocks * meters.block_s), 60)
    title = f"adpcm-nn {statistics.name}  {minutes}:{seconds:02}"
    return Panel(grid, title=title, subtitle=statistics.keys, width=68)


@contextlib.contextmanager
def live_view(session: Session) -> Iterator[Callable[[Readout, float], str]]:
    """Gives a function that redraws the view, waits up to so many seconds, and returns any keys."""
    with (
        _key_reader() as read_keys,
        Live(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as live,
    ):

        def show(statistics: Readout, seconds: float) -> str:
            live.update(_panel(session, statistics), refresh=True)
            return read_keys(seconds).lower()

        yield show
