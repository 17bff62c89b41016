"""From the rows for each file to means, winners and BD-rates, each with its 95% interval."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = dict[str, Any]
Array = NDArray[np.float64]

MEASURES = (
    "kbps", "delay_ms", "snr_db", "segsnr_db", "pesq", "stoi", "visqol", "distill_mos", "plcmos",
    "gain_db", "encode_speed", "decode_speed", "top_error_db",
)  # fmt: skip
#: The measures that can rank codecs, best first, each with about the most that it gains from
#: twice the bitrate.
JUDGES = {"pesq": 1, "visqol": 1, "distill_mos": 1, "plcmos": 1, "stoi": 0.1, "segsnr_db": 12}
#: A lead that this few octaves of bitrate would buy is no lead.
LEAST_LEAD_OCTAVES = 0.01
#: Bitrates within this factor of each other are rivals for one budget.
SAME_BITRATE = 1.08
#: The jackknife leaves out one of at most this many groups of files at a time.
MOST_GROUPS = 40
# Student's t at 97.5% for 1 to 9 degrees of freedom. From there on 1.96 + 2.6 / n is within 0.5%.
_T_QUANTILES = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def half_interval(values: Sequence[float] | Array) -> float | None:
    """Half the width of the 95% confidence interval of the mean, or None for a single value."""
    if (freedom := len(values) - 1) < 1:
        return None
    quantile = _T_QUANTILES[freedom - 1] if freedom <= len(_T_QUANTILES) else 1.96 + 2.6 / freedom
    return float(quantile * np.std(values, ddof=1) / np.sqrt(len(values)))


def means(rows: Sequence[Row]) -> list[Row]:
    """A row for each codec: each measure's mean over files, and its interval under "ci95"."""
    results = []
    for codec in dict.fromkeys(row["codec"] for row in rows):
        own = [row for row in rows if row["codec"] == codec]
        known = {name: [row[name] for row in own if row[name] is not None] for name in MEASURES}
        averages = {name: float(np.mean(each)) if each else None for name, each in known.items()}
        intervals = {name: half_interval(each) for name, each in known.items()}
        results.append({"codec": codec, "files": len(own), **averages, "ci95": intervals})
    return results


def judge(results: Sequence[Row], samplerate: int) -> str:
    """The measure that says which codec is best. Only ViSQOL hears above 8 kHz."""
    names = ["visqol"] * (samplerate > 16000) + list(JUDGES)
    return next(name for name in names if any(row[name] is not None for row in results))


def _by_file(rows: Sequence[Row], codecs: Sequence[Row], measure: str) -> Array:
    """(file, codec, bitrate or score), for the files that all of `codecs` have a score for."""
    columns = [
        [(row["kbps"], row[measure]) for row in rows if row["codec"] == each["codec"]]
        for each in codecs
    ]
    table = np.array(columns, np.float64).swapaxes(0, 1)
    return np.asarray(table[~np.isnan(table).any(axis=(1, 2))])


def _contest(best: Row, rival: Row, measure: str, rows: Sequence[Row]) -> Row:
    """The lead is clear if its interval lies above what the leader's extra bits would buy."""
    scores = _by_file(rows, (best, rival), measure)[..., 1]
    lead, interval = best[measure] - rival[measure], half_interval(scores[:, 0] - scores[:, 1])
    extra = best["kbps"] / rival["kbps"]
    octaves = max(math.log2(extra) if extra <= SAME_BITRATE else 0, LEAST_LEAD_OCTAVES)
    clear = interval is not None and lead - interval > JUDGES[measure] * octaves
    return {"rival": rival["codec"], "lead": lead, "ci95": interval, "clear": clear}


def best_by_bitrate(results: Sequence[Row], rows: Sequence[Row], samplerate: int) -> list[Row]:
    """For each budget, the best codec that really spends no more, and its best rival.

    The rival of one of ours is another product, and the other way round, if there is one.
    """
    measure = judge(results, samplerate)
    known = [row for row in results if row["kbps"] and row[measure] is not None]
    groups: list[list[float]] = []
    for kbps in sorted(row["kbps"] for row in known):
        if not groups or kbps > SAME_BITRATE * groups[-1][0]:
            groups.append([])
        groups[-1].append(kbps)
    found = []
    for budget in map(max, groups):
        affordable = (row for row in known if row["kbps"] <= budget)
        best, *others = sorted(affordable, key=lambda row: -row[measure])
        rivals = [row for row in others if row["ours"] != best["ours"]]
        rivals += [row for row in others if row["title"] != best["title"]]
        unopposed = dict.fromkeys(("rival", "lead", "ci95", "clear"))
        contest = _contest(best, rivals[0], measure, rows) if rivals else unopposed
        found.append({"kbps": budget, "measure": measure, "codec": best["codec"], **contest})
    return found


def pchip(xs: Array, ys: Array, places: Array) -> Array:
    """Fritsch and Butland's monotone cubic through rising points, as BD-rates are now made."""
    if len(xs) < 3:
        return np.interp(places, xs, ys)
    widths = np.diff(xs)
    chords = np.diff(ys) / widths
    left, right = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
    inner = (left + right) / (left / chords[:-1] + right / chords[1:])
    ends, nexts = [0, -1], [1, -2]
    bends = (chords[ends] - chords[nexts]) * widths[ends] / (widths[ends] + widths[nexts])
    first, last = np.maximum(chords[ends] + bends, 0)
    slopes = np.array([first, *inner, last])
    at = np.searchsorted(xs[1:-1], places)
    along = (places - xs[at]) / widths[at]
    bulge = (slopes[at] - chords[at]) * (1 - along) - (slopes[at + 1] - chords[at]) * along
    return np.asarray(ys[at] + widths[at] * along * (chords[at] + (1 - along) * bulge))


def _rising(points: Array) -> tuple[Array, Array]:
    """The scores and log bitrates of the points that beat all that are cheaper."""
    kbps, scores = points[np.unique(points[:, 0], return_index=True)[1]].T
    kept = scores > np.maximum.accumulate(np.append(-np.inf, scores))[:-1]
    return scores[kept], np.log(kbps[kept])


def _log_ratio(points: Array, split: int) -> float:
    """Bjøntegaard's mean log ratio of two curves' bitrates, over the scores that both reach."""
    curves = _rising(points[:split]), _rising(points[split:])
    low, high = max(each[0][0] for each in curves), min(each[0][-1] for each in curves)
    scores = low + (high - low) * (np.arange(200) + 0.5) / 200
    ratios = pchip(*curves[0], scores) - pchip(*curves[1], scores)
    return float(ratios.mean()) if low <= high else math.nan


def _bd_rate(table: Array, split: int) -> Row | None:
    """Of the mean curves, in percent, with the jackknife's interval over the files."""
    if not len(table) or math.isnan(whole := _log_ratio(table.mean(axis=0), split)):
        return None
    groups = np.arange(len(table)) % MOST_GROUPS
    count, half = groups.max() + 1, None
    if count > 1:
        without = [_log_ratio(table[groups != each].mean(axis=0), split) for each in range(count)]
        half = half_interval((count - 1) * np.array(without))
    ends = None if half is None or math.isnan(half) else (whole - half, whole + half)
    return {
        "percent": 100 * math.expm1(whole),
        "ci95": ends and [100 * math.expm1(end) for end in ends],
    }


def bd_rates(results: Sequence[Row], rows: Sequence[Row], anchors: Sequence[str]) -> list[Row]:
    """For each curve and measure, how much more it spends than the anchor on the same score.

    The anchor is the longest curve among the codecs `anchors`. With none named, it is Opus, G.726
    or the first curve, whichever has more than one rate.
    """
    curves: dict[str, list[Row]] = {}
    for row in (row for row in results if row["kbps"]):
        curves.setdefault(row["title"], []).append(row)
    if anchors:
        options = [[row for row in each if row["codec"] in anchors] for each in curves.values()]
        anchor = max(options, key=len, default=[])
    else:
        options = [curves.get("Opus", []), curves.get("G.726", []), *curves.values()]
        anchor = max(options, key=lambda each: min(len(each), 2))
    measures = [name for name in JUDGES if anchor and anchor[0][name] is not None]
    return [
        {"title": title, "codecs": [row["codec"] for row in curve]}
        | {"anchor": [row["codec"] for row in anchor]}
        | {name: _bd_rate(_by_file(rows, curve + anchor, name), len(curve)) for name in measures}
        for title, curve in curves.items()
        if anchor and title != anchor[0]["title"]
    ]
