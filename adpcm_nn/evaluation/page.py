"""A comparison as one self-contained HTML page. Its template, style and scripts are in report/.

Text is escaped where it is put into markup, and nowhere else.
"""

import base64
import io
import json
import re
from collections.abc import Iterable
from html import escape
from itertools import groupby
from pathlib import Path
from string import Template

import soundfile

from adpcm_nn.evaluation import plots, summary, tables
from adpcm_nn.evaluation.codec import ORIGINAL, PRODUCT
from adpcm_nn.evaluation.comparison import Comparison
from adpcm_nn.evaluation.listening import Excerpt
from adpcm_nn.evaluation.summary import Row
from adpcm_nn.pcm import Pcm

PLUS_MINUS, NO_BREAK = "\N{PLUS-MINUS SIGN}", "\N{NO-BREAK SPACE}"


def _part(name: str) -> str:
    return (Path(__file__).with_name("report") / name).read_text("utf-8")


def _items(lines: Iterable[str]) -> str:
    return "".join(f"<li>{escape(line)}</li>" for line in lines)


def _table(names: Iterable[str], table: tables.Table) -> str:
    """`names` is the markup that takes the place of each row's first cell."""
    headings, rows = table
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in headings)
    body = ""
    for name, (_, *cells) in zip(names, rows, strict=True):
        numbers = "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        body += f'<tr><th scope="row">{name}</th>{numbers}</tr>'
    whole = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll" tabindex="0">{whole}</div>' if rows else ""


def _about_file(row: Row, text: str) -> str:
    """A library's message may quote the file's path, which is no business of a page's readers."""
    folder = Path(row["file"]).parent
    spellings = {str(folder.resolve()), str(folder.absolute()), str(folder)} - {"."}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = re.sub(re.escape(spelling) + r"[/\\]", "", text)
    return f"{row['name']}: {text}"


def _flac(pcm: Pcm, samplerate: int) -> str:
    soundfile.write(file := io.BytesIO(), pcm, samplerate, format="FLAC")
    return base64.b64encode(file.getvalue()).decode()


def _figures(row: Row, measures: Iterable[str]) -> str:
    known = (each for each in measures if row[each] is not None)
    scores = [f"{tables.COLUMNS[each][0]} {tables.cell(row, each)}" for each in known]
    spent = [] if row["kbps"] is None else [f"spends {row['kbps']:.1f} kbit/s"]
    return ", ".join(each.replace(" ", NO_BREAK) for each in scores + spent)


class _Page:
    """Each codec has one name and one colour all over it."""

    def __init__(self, comparison: Comparison) -> None:
        self.found, self.given = comparison, comparison.conditions
        self.rows = {row["codec"]: row for row in comparison.results}
        self.colours = plots.colours(comparison.results)
        self.judge = summary.judge(comparison.results, comparison.samplerate)
        # The higher budgets, at which nothing changes, are left out.
        runs = groupby(comparison.best, lambda each: (each["codec"], each["rival"]))
        self.contests = [next(run) for _, run in runs]

    def curve(self, title: str, rate: str = "") -> str:
        dot = f'<i style="background:{self.colours[title]}"></i>'
        return f'<span class="codec">{dot}<b>{escape(title)}</b>{rate}</span>'

    def asked(self, codec: str) -> str:
        asked = self.rows[codec]["asked"]
        return f" at{NO_BREAK}{asked.replace(' ', NO_BREAK)}" if asked else ""

    def codec(self, codec: str) -> str:
        return self.curve(self.rows[codec]["title"], self.asked(codec))

    def headline(self) -> str:
        loss = self.given["loss_percent"]
        measure = tables.COLUMNS[self.judge][0] + (f" with {loss:g}% packet loss" if loss else "")
        has_others = not all(row["ours"] for row in self.rows.values())
        verdicts: dict[str, list[str]] = {}
        for each in (each for each in self.contests if each["rival"]):
            row = self.rows[each["codec"]]
            is_product = row["ours"] and has_others
            winner = f"{PRODUCT if is_product else row['title']} is best"
            verdict = winner if each["clear"] else "there is no clear winner"
            verdicts.setdefault(verdict, []).append(f"{each['kbps']:.1f}")
        if not verdicts:
            return f"Quality against bitrate, in {measure}"
        if self.given["files"] == 1:
            return f"{measure} on one file, which is too few to name a winner"
        clauses = (f"{said} within {', '.join(rates)} kbit/s" for said, rates in verdicts.items())
        return f"In {measure}, {'; '.join(clauses)}"

    def _entry(self, codec: str) -> str:
        row = self.rows[codec]
        badge = ' <span class="badge">this product</span>' * row["ours"]
        delay = "not known" if row["delay_ms"] is None else f"{row['delay_ms']:.4g}&nbsp;ms"
        delay += " as a file" * (row["ours"] and self.given["packet_ms"] is None)
        return f"{self.codec(codec)}{badge}<br>{_figures(row, [self.judge])}, delay {delay}"

    def best_table(self) -> str:
        lines, form = "", tables.COLUMNS[self.judge][1]
        for each in self.contests:
            best, rival = self._entry(each["codec"]), "none"
            if each["rival"]:
                rival = self._entry(each["rival"])
                interval = "" if each["ci95"] is None else f" {PLUS_MINUS}{each['ci95']:{form}}"
                doubt = "" if each["clear"] else ", which is not clear"
                doubt = doubt if interval else " on one file"
                best += (
                    f'<br><span class="lead">leads by {each["lead"]:{form}}{interval}{doubt}</span>'
                )
            budget = f'<th scope="row">{each["kbps"]:.1f}</th>'
            lines += f"<tr>{budget}<td>{best}</td><td>{rival}</td></tr>"
        head = "<tr><th>Up to kbit/s</th><th>The highest score</th><th>Its nearest rival</th></tr>"
        remark = f"<p>{tables.FILE_DELAY}</p>" * (tables.FILE_DELAY in tables.legend(self.found))
        return f'<table id="best">{head}{lines}</table>{remark}' if lines else ""

    def charts(self) -> dict[str, str]:
        results = self.found.results
        abouts = {row["title"]: escape(row["about"]) for row in results}
        panels = sorted(plots.panels(results), key=lambda measure: measure != self.judge)
        return {
            "charts": "".join(
                f'<figure role="img" aria-label="{escape(plots.PANELS[measure])}, against bitrate">'
                f"{plots.panel_svg(results, measure)}</figure>"
                for measure in panels
            ),
            "legend": "".join(
                f'<li tabindex="0" data-curve="{number}">{self.curve(title)} {abouts[title]}</li>'
                for number, title in enumerate(self.colours)
            ),
        }

    def measures(self) -> dict[str, str]:
        found = self.found
        means = tables.measures_table(found.results, plus_minus=PLUS_MINUS, first=self.judge)
        files = tables.measures_table(found.files, first=self.judge)
        file_names = (f"{escape(row['name'])}<br>{self.codec(row['codec'])}" for row in found.files)
        curves = (self.curve(row["title"]) for row in found.bd_rates)
        remark = f"<p>{tables.BD_RATE}</p>" * bool(found.bd_rates)
        return {
            "means": _table(map(self.codec, self.rows), means),
            "bd_rates": _table(curves, tables.bd_table(found, self.judge)) + remark,
            "files": _table(file_names, files),
        }

    def _file_data(self, excerpt: Excerpt, rows: list[Row]) -> str:
        """What the script needs of one file. It is parsed only when that file is chosen."""
        rate = self.found.samplerate
        length_s = len(excerpt.audio[ORIGINAL]) / rate
        caption = f"The whole file, {length_s:.1f} s."
        if length_s < excerpt.whole_s:
            caption = (
                f"An excerpt, from {excerpt.start_s:.1f} to {excerpt.start_s + length_s:.1f} s of "
                f"{excerpt.whole_s:.1f} s, where there is most speech. Figures are for all of it."
            )
        measures = (*summary.JUDGES, "snr_db", "top_error_db")
        data = {
            "caption": caption,
            "sounds": [_flac(excerpt.audio[each], rate) for each in (ORIGINAL, *self.rows)],
            "brief": ["", *(_figures(row, [self.judge]) for row in rows)],
            "figures": ["", *(_figures(row, measures) for row in rows)],
        }
        return f'<script type="application/json" class="file">{json.dumps(data)}</script>'

    def players(self) -> dict[str, str]:
        """Versions are numbered: 0 is the original, then come the codecs."""
        excerpts, files = self.found.excerpts, self.given["files"]
        by_name: dict[str, list[Row]] = {}
        for row in self.found.files:
            by_name.setdefault(row["name"], []).append(row)
        buttons = {"": '<button data-version="0"><b>Original</b><small></small></button>'}
        buttons |= dict.fromkeys(self.colours, "")
        options = "<option>Original</option>"
        for number, (codec, row) in enumerate(self.rows.items(), 1):
            button = f'<button data-version="{number}">{self.codec(codec)}<small></small></button>'
            buttons[row["title"]] += button
            options += f"<option>{escape(row['title'] + self.asked(codec))}</option>"
        # Ours at its lowest bitrate is where there is most to hear.
        title = max(self.found.results, key=lambda row: row["ours"])["title"]
        first = min(self.rows.values(), key=lambda row: (row["title"] != title, row["kbps"] or 0))
        room = f"The page has room for {len(excerpts)} of the {files} files; --export writes all."
        return {
            "file_options": "".join(f"<option>{escape(each.name)}</option>" for each in excerpts),
            "unheard": room * (len(excerpts) < files),
            "buttons": "".join(f"<div>{group}</div>" for group in buttons.values()),
            "version_options": options,
            "first_version": str(1 + self.found.results.index(first)),
            "audio": "\n".join(self._file_data(each, by_name[each.name]) for each in excerpts),
        }


def html_report(comparison: Comparison) -> str:
    """The page for a comparison that was made with `clips=True`."""
    if not comparison.excerpts:
        raise ValueError("the page needs a comparison made with clips=True")
    page, given = _Page(comparison), comparison.conditions
    notes = [
        *(f"Skipped {_about_file(row, row['reason'])}" for row in comparison.skipped),
        *(_about_file(row, row["remark"]) for row in comparison.remarks),
        *comparison.notes,
        *(
            note.replace("+-", PLUS_MINUS)
            for note in tables.legend(comparison)
            if note not in (tables.BD_RATE, tables.FILE_DELAY)  # Those stand by their tables.
        ),
    ]
    return Template(_part("page.html")).substitute(
        page.charts() | page.players() | page.measures(),
        style=_part("page.css"),
        script="".join(map(_part, ("spectrogram.js", "players.js", "blind_test.js"))),
        samplerate=comparison.samplerate,
        top_khz=f"{comparison.samplerate / 2000:g}",
        headline=escape(page.headline()),
        alert="alert" if given["loss_percent"] or given["skipped"] else "",
        conditions=_items(tables.conditions(comparison)),
        best=page.best_table(),
        notes=_items(notes),
    )
