"""Rate-quality curves and spectrograms, drawn with matplotlib."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave
from numpy.typing import NDArray

from adpcm_nn.evaluation.contenders import REFERENCE
from adpcm_nn.evaluation.summary import Row, curves

PANELS = {
    "pesq": "PESQ: how it sounds",
    "segsnr_db": "Segmental SNR, dB: how close the waveform is",
}
#: The curves that tell the story are bold, in colours that the colour-blind can tell apart.
BOLD = {
    "gru, variable rate": "#d55e00",
    "gru": "#e69f00",
    "g726": "#000000",
    "opus": "#0072b2",
    "opus-5ms": "#56b4e9",
}
NAMES = {
    "g726": "G.726",
    "g711": "G.711",
    "g722": "G.722",
    "opus": "Opus, 20 ms",
    "opus-5ms": "Opus, 5 ms",
}
FAINT = ("#009e73", "#cc79a7", "#8c6d31", "#7f7f7f", "#9467bd")
SPECTROGRAM_RANGE_DB = 80


def rate_quality(results: Sequence[Row]) -> bytes:
    """Quality against bitrate for each codec, with G.726 at 32 kbit/s as the line to beat."""
    panels = [measure for measure in PANELS if any(row[measure] is not None for row in results)]
    figure = Figure(figsize=(2.2 + 4.6 * len(panels), 4.4), dpi=130, layout="constrained")
    lines = sorted(curves(results).items(), key=lambda curve: [*BOLD, curve[0]].index(curve[0]))
    reference = next((row for row in results if row["codec"] == REFERENCE), None)
    for measure, axes in zip(
        panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True
    ):
        faint = zip(cycle(FAINT), cycle("s^vDP<>"))
        for name, rows in lines:
            colour, marker = (BOLD[name], "o") if name in BOLD else next(faint)
            weight: dict[str, Any] = (
                {"lw": 2.6, "ms": 6, "zorder": 3}
                if name in BOLD
                else {"lw": 1, "ms": 4, "alpha": 0.7}
            )
            values = np.array([row[measure] for row in rows], np.float64)
            label = NAMES.get(name, name).replace("$", r"\$")
            axes.plot(
                [row["kbps"] for row in rows],
                values,
                color=colour,
                marker=marker,
                label=label,
                **weight,
            )
        if reference and reference[measure] is not None:
            axes.axhline(reference[measure], color="black", lw=0.8, ls=":")
            place = (0, reference[measure])
            axes.annotate(
                "G.726 at 32",
                place,
                (4, -11),
                axes.get_yaxis_transform(),
                "offset points",
                size=9,
            )
        axes.set(
            title=PANELS[measure], xlabel="kbit/s  (up and to the left is better)", xscale="log"
        )
        low, high = axes.get_xlim()
        ticks = [
            tick
            for tick in (6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
            if low <= tick <= high
        ]
        axes.set_xticks(ticks, [str(tick) for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()


def spectrum_db(signal: NDArray[Any], samplerate: int) -> NDArray[Any]:
    """Power by frequency, upward from the last row, and by time: 32 ms windows every 12 ms."""
    length = 32 * samplerate // 1000
    windows = np.lib.stride_tricks.sliding_window_view(signal, length)[:: 12 * samplerate // 1000]
    return np.asarray(
        10 * np.log10(np.abs(np.fft.rfft(windows * np.hanning(length))) ** 2 + 1).T[::-1]
    )


def spectrogram(power_db: NDArray[Any], top_db: float) -> bytes:
    """A JPEG. With one `top_db` for signal and error, equal colours mean equal power."""
    imsave(image := io.BytesIO(), power_db, top_db - SPECTROGRAM_RANGE_DB, top_db, "magma", "jpeg")
    return image.getvalue()
