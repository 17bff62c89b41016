"""The loopback's live terminal view, and its closing summary."""

import contextlib
import math
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from adpcm_nn.live.keyboard import key_reader
from adpcm_nn.live.loopback import Loopback
from adpcm_nn.live.switchboard import HELP

REFRESH_S = 0.1
BAR_CELLS, BAR_RANGE_DB, LOUD_DB = 40, 60, -6


def _snr(snr_db: float | None) -> str:
    return "-" if snr_db is None else "exact" if math.isinf(snr_db) else f"{snr_db:.1f} dB"


def _level(level_db: float) -> Text:
    lit = round(BAR_CELLS * max(1 + level_db / BAR_RANGE_DB, 0))
    colour = "red" if level_db > LOUD_DB else "green"
    return Text.assemble(
        ("\N{FULL BLOCK}" * lit, colour),
        ("\N{MIDDLE DOT}" * (BAR_CELLS - lit), "dim"),
        f" {level_db:4.0f} dB",
    )


def _panel(loopback: Loopback) -> Panel:
    meters, (samplerate, microphone, speaker) = loopback.meters, loopback.hookup
    level_in, level_out = map(_level, meters.levels_db())
    rows: dict[str, Text | str] = {
        "codec": Text(loopback.switchboard.current.label, "bold yellow"),
        "in": level_in,
        "out": level_out,
        "bitrate": f"{meters.kbps(recent=True):.1f} kbit/s, with packet headers",
        "SNR": _snr(meters.snr_db(recent=True)),
        "load": (
            f"{meters.callback_load.percentile(50):.1%} of a block, "
            f"{meters.callback_load.percentile(99):.1%} at the 99th percentile"
        ),
        "dropouts": f"{meters.dropouts}, and {meters.lost} packets lost on purpose"
        if meters.lost
        else str(meters.dropouts),
        "latency": f"{1000 * meters.latency_s:.0f} ms, as the driver reports it",
        "devices": Text(
            f"{microphone.name if microphone else 'a file'} to {speaker.name}, {samplerate} Hz"
        ),
    }
    grid = Table.grid(padding=(0, 2))
    for name, value in rows.items():
        grid.add_row(Text(name, "cyan"), value)
    minutes, seconds = divmod(int(meters.blocks * meters.block_s), 60)
    return Panel(grid, title=f"adpcm-nn loopback  {minutes}:{seconds:02}", subtitle=HELP, width=68)


@contextlib.contextmanager
def live_view(loopback: Loopback) -> Iterator[Callable[[], None]]:
    """Gives a function that redraws the view, then waits a moment for keys and acts on them."""
    with (
        key_reader() as read_keys,
        Live(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as live,
    ):

        def wait() -> None:
            live.update(_panel(loopback), refresh=True)
            for key in read_keys(REFRESH_S).lower():
                if key == "q":
                    loopback.stop()
                loopback.switchboard.press(key)

        yield wait


def summary(loopback: Loopback) -> str:
    meters = loopback.meters
    return (
        f"{loopback.switchboard.current.label}: {meters.blocks * meters.block_s:.1f} s, "
        f"{meters.kbps():.1f} kbit/s, "
        f"SNR {_snr(meters.snr_db())}, {meters.dropouts} dropouts, {meters.lost} packets lost, "
        f"latency {1000 * meters.latency_s:.0f} ms, load at the 99th percentile "
        f"{meters.callback_load.percentile(99):.1%} (codec {meters.codec_load.percentile(99):.1%})"
    )
