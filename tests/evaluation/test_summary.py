"""Intervals, winners and BD-rates, on made-up scores whose answers are known."""

import numpy as np
import pytest

from adpcm_nn.evaluation import summary
from support import package


def rows_of(scores):
    """The means and the rows by file, from {codec: (kbit/s, PESQ of each file)}."""
    files = [
        dict.fromkeys(summary.MEASURES) | {"codec": codec, "kbps": kbps, "pesq": pesq}
        for codec, (kbps, each) in scores.items()
        for pesq in each
    ]
    titled = [(row, row["codec"].partition("@")[0]) for row in summary.means(files)]
    return [row | {"title": title, "ours": title == "ours"} for row, title in titled], files


def curve(name, bitrates, factors):
    """A codec that needs each file's factor times the bits of the law PESQ = log(kbit/s)."""
    return {f"{name}@{kbps}": (kbps, np.log(kbps / np.array(factors))) for kbps in bitrates}


def test_confidence_intervals_use_students_t():
    assert summary.half_interval([1, 2, 3]) == pytest.approx(4.303 / 3**0.5, rel=1e-3)
    assert summary.half_interval([-1, 1] * 24) == pytest.approx(2.012 * (1 / 47) ** 0.5, rel=5e-3)
    assert summary.half_interval([1]) is None


def test_the_best_codec_spends_no_more_than_the_budget_shown():
    scores = {"ours@8": (8, [3, 3.2]), "ours@16": (16.4, [4, 4.2]), "x@16": (15.9, [4.1, 4.05])}
    best = summary.best_by_bitrate(*rows_of(scores | {"y@64": (64, [2, 2.2])}), 8000)
    assert [(row["kbps"], row["codec"], row["rival"], row["clear"]) for row in best] == [
        (8, "ours@8", None, None),
        (16.4, "ours@16", "x@16", False),
        (64, "ours@16", "x@16", False),
    ]


@pytest.mark.parametrize(
    ("kbps", "scores", "clear"),
    [
        (16, [4.05, 3.051], True),
        (17, [4.05, 3.051], False),  # The extra bits would buy as much.
        (17, [4.5, 3.501], True),
        (16, [4.002, 3.002], False),
        (16, [4.5], False),
    ],
)
def test_a_lead_is_clear_only_if_neither_luck_nor_extra_bits_explain_it(kbps, scores, clear):
    both = {"ours@16": (kbps, scores), "x@16": (16, [4, 3][: len(scores)])}
    assert summary.best_by_bitrate(*rows_of(both), 8000)[0]["clear"] is clear


def test_a_bd_rate_is_the_ratio_of_bitrates_with_the_interval_of_its_logarithm():
    factors = [0.6, 0.7, 0.75, 0.8]
    both = curve("ours", (6, 11, 20), factors) | curve("Opus", (8, 12, 16, 24), [1] * 4)
    (row,) = summary.bd_rates(*rows_of(both), [])
    logs = np.log(factors)
    ends = logs.mean() + np.array([-1, 1]) * summary.half_interval(logs)
    assert row["pesq"]["percent"] == pytest.approx(100 * np.expm1(logs.mean()))
    assert row["pesq"]["ci95"] == pytest.approx(100 * np.expm1(ends))
    (other,) = summary.bd_rates(*rows_of(both), ["ours@11"])
    assert other["pesq"]["percent"] == pytest.approx(100 * np.expm1(-logs.mean()))


def test_a_bd_rate_is_never_extrapolated_and_ignores_rates_that_gain_nothing():
    anchor = curve("Opus", (8, 16), [1])
    assert summary.bd_rates(*rows_of(anchor | curve("ours", (8, 16), [0.4])), [])[0]["pesq"] is None
    wasteful = curve("ours", (8, 16), [0.8]) | {"ours@32": (32, [2.5])}
    (row,) = summary.bd_rates(*rows_of(anchor | wasteful), [])
    assert row["pesq"] == {"percent": pytest.approx(-20), "ci95": None}


@pytest.mark.parametrize("points", [3, 4, 7])
def test_the_curve_is_scipys_pchip(points):
    package("scipy")
    from scipy.interpolate import PchipInterpolator

    xs, ys = np.random.default_rng(points).exponential(size=(2, points)).cumsum(axis=1)
    places = np.linspace(xs[0], xs[-1], 50)
    assert summary.pchip(xs, ys, places) == pytest.approx(PchipInterpolator(xs, ys)(places))
