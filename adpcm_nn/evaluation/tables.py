"""A comparison as sentences and rows of text, for the terminal and the page, and as CSV."""

import csv
import io
from collections.abc import Sequence

from adpcm_nn.evaluation import opus
from adpcm_nn.evaluation.codec import PRODUCT
from adpcm_nn.evaluation.comparison import Comparison
from adpcm_nn.evaluation.measures import PERCEPTUAL
from adpcm_nn.evaluation.rivals import OPUS_FILE_FRAME_MS
from adpcm_nn.evaluation.summary import JUDGES, MEASURES, Row

Table = tuple[list[str], list[list[str]]]

#: Each measure's heading and format, with what matters most first.
COLUMNS = {
    "kbps": ("kbit/s", ".1f"),
    **{name: (each.title, ".3f" if name == "stoi" else ".2f") for name, each in PERCEPTUAL.items()},
    "top_error_db": ("top error", ".1f"),
    "segsnr_db": ("segSNR", ".1f"),
    "snr_db": ("SNR", ".1f"),
    "delay_ms": ("delay ms", ".4g"),
    "gain_db": ("gain", ".1f"),
    "encode_speed": ("enc x", ".0f"),
    "decode_speed": ("dec x", ".0f"),
}
WITH_INTERVAL = ("pesq", "visqol", "distill_mos", "plcmos", "segsnr_db", "snr_db")
LEGEND = (
    "SNR, segSNR and open-loop prediction gain are in dB, and +- gives a 95% interval. PESQ is on "
    "the scale of P.862.1 at 8 kHz and of P.862.2 above. Speeds are multiples of real time on one "
    "core. SNR and segSNR understate perceptual codecs such as Opus, which do not try to keep the "
    "waveform, and SNR flatters variable rates."
)
TOP_BAND = (
    "PESQ, STOI and Distill-MOS hear nothing above 8 kHz. ViSQOL, in its audio mode, hears it all. "
    "The top error is how far the levels above 8 kHz are from the original's, in dB: 0 is best."
)
BD_RATE = (
    "A BD-rate is how many more bits a codec spends than the anchor on the same score, over the "
    "scores that both reach: -30% is 30% fewer. Its 95% interval is in brackets. Where they reach "
    "none in common, the table says whether all the codec's scores are higher or lower."
)
FILE_DELAY = (
    "These figures are for files, where adpcm-nn may look ahead across a long frame. For calls, "
    "compare with --loss 0 or more: all codecs then use packets, and our delay is one packet."
)
#: The CSV repeats these in every row, so that a table put together from several runs is clear.
CSV_CONDITIONS = ("samplerate", "loss_percent", "burst", "packet_ms", "redundancy", "libopus")


def _packet_sentences(given: Row) -> list[str]:
    lost, sent, expected = given["packets_lost"], given["packets"], given["expected_loss"]
    pattern = f"in bursts of {given['burst']:g}" if given["burst"] > 1 else "with no bursts"
    measures = {
        "Redundancy is on.": given["redundancy"],
        "Redundancy is off.": not given["repair_copies"],
        "Redundancy is left to the encoders.": given["repair_copies"] and not given["redundancy"],
        f"Encoders expect {expected or 0:g}% loss.": expected is not None,
        "Receivers wait one packet, to repair a loss from the next.": given["waits"],
        "Pauses are not sent (DTX).": given["dtx"],
    }
    return [
        f"Packet loss: {given['loss_percent']:g}%, {pattern}. Of {sent} packets of "
        f"{given['packet_ms']:g} ms, {lost} were lost ({100 * lost / sent:.1f}%).",
        " ".join(sentence for sentence, holds in measures.items() if holds),
    ]


def conditions(comparison: Comparison) -> list[str]:
    """What a reader must know before the figures."""
    given = comparison.conditions
    lines = [
        f"Files measured: {given['files']} ({given['seconds']:.0f} s, in mono at "
        f"{given['samplerate']} Hz). Files skipped: {given['skipped']}."
    ]
    if given["narrowed"]:
        lines[0] += f" Resampled from a higher rate: {given['narrowed']}; see --samplerate."
    if given["packet_ms"] is None:
        has_opus = any(row.get("rival") == "opus" for row in comparison.results)
        frames = f", and Opus had {OPUS_FILE_FRAME_MS} ms frames" * has_opus
        lines.append(f"No packet loss: {PRODUCT} coded whole files{frames}.")
    else:
        lines += _packet_sentences(given)
    options = "".join(f", {name}={value}" for name, value in given["options"].items())
    rival = f"; {given['libopus']}" if given["libopus"] else ""
    rival += ", which is a weaker rival than 1.6: see the notes" * opus.is_old(given["libopus"])
    return [*lines, f"{PRODUCT} {given['version']}{options}{rival}."]


def legend(comparison: Comparison) -> list[str]:
    """How to read the tables."""
    has_ours = any(row["ours"] for row in comparison.results)
    notes = {
        LEGEND: True,
        TOP_BAND: comparison.samplerate > 16000,
        BD_RATE: comparison.bd_rates,
        FILE_DELAY: has_ours and comparison.conditions["packet_ms"] is None,
    }
    return [note for note, applies in notes.items() if applies]


def cell(row: Row, measure: str, plus_minus: str | None = None) -> str:
    """A measure, and with `plus_minus` its interval if it has one."""
    if row[measure] is None:
        return "-"
    form, interval = COLUMNS[measure][1], row.get("ci95", {}).get(measure)
    if plus_minus and interval is not None and measure in WITH_INTERVAL:
        return f"{row[measure]:{form}} {plus_minus}{interval:{form}}"
    return format(row[measure], form)


def measures_table(
    rows: Sequence[Row],
    labels: Sequence[str] = ("codec",),
    plus_minus: str = "+-",
    first: str = "kbps",
) -> Table:
    """The rows' weights are shown too, unless all that have any have the same."""
    order = dict.fromkeys((first, *COLUMNS))
    shown = [measure for measure in order if any(row[measure] is not None for row in rows)]
    weights = {row["weights"] for row in rows if row.get("weights")}
    after = ["weights"] * (len(weights) > 1 or any("[" in row["codec"] for row in rows if weights))
    cells = [
        [row[label] for label in labels]
        + [cell(row, measure, plus_minus) for measure in shown]
        + [row[label] or "-" for label in after]
        for row in rows
    ]
    return [*labels, *(COLUMNS[measure][0] for measure in shown), *after], cells


def bd_table(comparison: Comparison, first: str = "pesq") -> Table:
    if not (rows := comparison.bd_rates):
        return [], []
    means = {row["codec"]: row for row in comparison.results}
    anchor = means[rows[0]["anchor"][0]]

    def percent(row: Row, measure: str) -> str:
        if not (found := row[measure]):
            lead = (means[row["codecs"][0]][measure] or 0) - anchor[measure]
            return "all higher" if lead > 0 else "all lower"
        interval = " ({:+.0f} to {:+.0f})".format(*found["ci95"]) if found["ci95"] else ""
        return f"{found['percent']:+.0f}%{interval}"

    rate = f" at {anchor['kbps']:.1f} kbit/s" * (len(rows[0]["anchor"]) == 1)
    shown = [measure for measure in dict.fromkeys((first, *JUDGES)) if measure in rows[0]]
    cells = [[row["title"], *(percent(row, measure) for measure in shown)] for row in rows]
    headings = (f"in {COLUMNS[measure][0]}" for measure in shown)
    return [f"BD-rate against {anchor['title']}{rate}", *headings], cells


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe prevents that."""
    is_risky = name.lstrip().startswith(("=", "+", "-", "@")) or name.startswith(("\t", "\r"))
    return "'" + name if is_risky else name


def csv_report(comparison: Comparison) -> str:
    """The means, with an empty `file` and their intervals, then a row for each codec and file."""
    writer = csv.writer(text := io.StringIO())
    intervals = (f"{measure}_ci95" for measure in MEASURES)
    writer.writerow(["codec", "file", *MEASURES, *intervals, *CSV_CONDITIONS, "weights"])
    given = [comparison.conditions[name] for name in CSV_CONDITIONS]
    weights = {row["codec"]: _as_text(row["weights"] or "") for row in comparison.results}
    for row in (*comparison.results, *comparison.files):
        names = (_as_text(row.get(name, "")) for name in ("codec", "file"))
        numbers = (each.get(name) for each in (row, row.get("ci95", {})) for name in MEASURES)
        rounded = (number and round(number, 4) for number in numbers)
        writer.writerow([*names, *rounded, *given, weights[row["codec"]]])
    return text.getvalue()
