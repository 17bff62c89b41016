"""A comparison as one self-contained HTML page."""

import base64
import io
from html import escape
from pathlib import Path
from string import Template

import soundfile

from adpcm_nn.evaluation import plots, tables
from adpcm_nn.evaluation.comparison import Comparison
from adpcm_nn.evaluation.tables import Table


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _table(table: Table) -> str:
    headings, rows = table
    lines = ["".join(f"<th>{escape(heading)}</th>" for heading in headings)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return (
        f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>".replace(" +-", " &plusmn;")
        if rows
        else ""
    )


def _headline(comparison: Comparison) -> str:
    """The codecs that need the fewest bits to equal G.726, by the best measure at hand."""
    for measure, verb in (
        ("pesq", "sound as good as"),
        ("segsnr_db", "match the segmental SNR of"),
    ):
        reached = sorted(
            (row[measure]["kbps"], row["codec"], row[measure]["at_most"])
            for row in comparison.matches
            if row[measure]
        )
        if reached:
            best = "; ".join(
                f"{plots.NAMES.get(name, name)}: {kbps:.0f} kbit/s{' or less' * at_most}"
                for kbps, name, at_most in reached[:3]
            )
            return f"To {verb} G.726 at 32 kbit/s \N{EM DASH} {best}"
    return "Quality against bitrate"


def _buttons(comparison: Comparison) -> tuple[str, str]:
    """A button for each clip, with its audio and its error's picture; and the signal's picture."""
    rate, original = comparison.samplerate, comparison.clips["original"].astype(float)
    spectrum = plots.spectrum_db(original, rate)
    families: dict[str, list[str]] = {}
    for name, pcm in comparison.clips.items():
        soundfile.write(sound := io.BytesIO(), pcm, rate, format="WAV")
        error = plots.spectrogram(plots.spectrum_db(pcm - original, rate), spectrum.max())
        families.setdefault(name.partition("@")[0], []).append(
            f'<button data-audio="{_data_url("audio/wav", sound.getvalue())}" '
            f'data-error="{_data_url("image/jpeg", error)}">{escape(name)}</button>'
        )
    buttons = "\n".join(f"<span>{''.join(family)}</span>" for family in families.values())
    return buttons, _data_url("image/jpeg", plots.spectrogram(spectrum, spectrum.max()))


def html_report(comparison: Comparison) -> str:
    """The page for a comparison that was made with `clips=True`."""
    if not comparison.clips:
        raise ValueError("the page needs a comparison made with clips=True")
    buttons, signal = _buttons(comparison)
    remarks = [
        *(f"Skipped {row['file']}: {row['reason']}" for row in comparison.skipped),
        *comparison.notes,
        tables.LEGEND,
    ]
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        headline=escape(_headline(comparison)),
        file_count=len({row["file"] for row in comparison.files}),
        curves=_data_url("image/png", plots.rate_quality(comparison.results)),
        clip_name=escape(Path(comparison.files[0]["file"]).name),
        buttons=buttons,
        signal=signal,
        top_khz=f"{comparison.samplerate / 2000:g}",
        range_db=plots.SPECTROGRAM_RANGE_DB,
        means=_table(tables.measures_table(comparison.results)),
        matches=_table(tables.matches_table(comparison)),
        files=_table(tables.measures_table(comparison.files, ("file", "codec"))),
        remarks="".join(f"<li>{escape(remark)}</li>" for remark in remarks),
    )
