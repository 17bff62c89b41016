"""Rate-quality curves, drawn with matplotlib, and the colour that each codec has everywhere."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from adpcm_nn.evaluation.codec import PRODUCT
from adpcm_nn.evaluation.summary import Row

PANELS = {
    "pesq": "PESQ: how it sounds",
    "visqol": "ViSQOL: how like the original it sounds",
    "distill_mos": "Distill-MOS: how natural it sounds",
    "plcmos": "PLCMOS: how well losses are hidden",
    "segsnr_db": "Segmental SNR, dB: the waveform",
}
#: The curves that tell the story are bold, in colours that the colour-blind can tell apart.
BOLD = {
    PRODUCT: "#d55e00",
    f"{PRODUCT}, fixed rate": "#e69f00",
    "Opus": "#0072b2",
    "Opus, 5 ms frames": "#56b4e9",
    "G.726": "#000000",
}
OTHERS = (
    "#009e73", "#cc79a7", "#6a3d9a", "#8c6d31", "#808080", "#b2182b", "#a6b727", "#00b3b3",
    "#f032e6", "#1b5e20", "#9e9ac8", "#4e342e", "#1a237e", "#ff9896", "#66e08a", "#c7b299",
)  # fmt: skip
#: With no more curves than this, all are bold.
FEW_CURVES = 6
TICKS_KBPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
#: A panel is drawn at about the width of a phone, so that its text never shrinks.
PANEL_INCHES = (3.7, 3.3)


def colours(results: Sequence[Row]) -> dict[str, str]:
    """By title, with the bold ones first."""
    titles = dict.fromkeys(row["title"] for row in results)
    others = zip((title for title in titles if title not in BOLD), cycle(OTHERS), strict=False)
    return {title: colour for title, colour in BOLD.items() if title in titles} | dict(others)


def panels(results: Sequence[Row]) -> list[str]:
    """The measures that there is something to draw of."""
    rows = [row for row in results if row["kbps"]]
    return [measure for measure in PANELS if any(row[measure] is not None for row in rows)]


def draw(axes: Any, results: Sequence[Row], measure: str) -> None:
    """Quality against bitrate, with G.726 where it really spends 32 kbit/s as the line to beat."""
    palette = colours(results)
    for number, (title, colour) in enumerate(palette.items()):
        rows = [row for row in results if row["title"] == title and row["kbps"]]
        points = np.array([(row["kbps"], row[measure]) for row in rows], np.float64).reshape(-1, 2)
        is_bold = title in BOLD or len(palette) <= FEW_CURVES
        # Ours are round and on top; the others are square, so that they show where curves meet.
        is_ours = any(row["ours"] for row in rows)
        weight = {"lw": 2.2, "ms": 5.5 if is_ours else 7} if is_bold else {"lw": 1, "ms": 4}
        axes.plot(
            *points[np.argsort(points[:, 0])].T,
            "o-" if is_ours else "s--",
            zorder=2 + is_bold + is_ours / 2,
            color=colour,
            label=title.replace("$", r"\$"),
            gid=f"{measure}-curve-{number}",
            **weight,
        )
    g726 = (row for row in results if row.get("rival") == "g726")
    reference = next((row[measure] for row in g726 if round(row["kbps"] / 8) == 4), None)
    if reference is not None:
        line = axes.axhline(reference, color="black", lw=0.8, ls=":")
        axes.legend([line], ["G.726, spending 32"], frameon=False, fontsize="small")
    axes.set(xlabel="kbit/s (up and to the left is better)", xscale="log")
    axes.set_title(PANELS[measure], size="medium", weight="bold", loc="left")
    bitrates = [row["kbps"] for row in results if row["kbps"]]
    low, high = axes.set_xlim(min(bitrates) / 1.25, max(bitrates) * 1.25)
    ticks = [tick for tick in TICKS_KBPS if low <= tick <= high]
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.2)
    axes.spines[["top", "right"]].set_visible(False)


def panel_svg(results: Sequence[Row], measure: str) -> str:
    """One measure against bitrate, as an element for a page that has the legend."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": measure, "font.size": 10}):
        figure = Figure(figsize=PANEL_INCHES, layout="constrained")
        draw(figure.subplots(), results, measure)
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(image := io.StringIO(), format="svg", metadata=nothing)
    return "<svg" + image.getvalue().partition("<svg")[2]
