"""The verdicts of tools/papers.py, and the table of tools/figures.py that the README repeats."""

import math

import numpy as np
import pytest
import soundfile

import figures
from doc_tables import Docs
from papers import Claim
from support import SPEECH, package


@pytest.mark.parametrize(
    ("low", "high", "found", "verdict"),
    [
        (1, 3, 2, "Yes"),
        (1, 3, 5, "By more"),
        (1, 3, 0.6, "By less"),
        (1, 3, 0.9, "Unclear"),
        (1, 3, 0.1, "No"),
        (1, 3, -2, "No"),
        (-2.5, -1.9, -4.5, "By more"),
        (-math.inf, -1, -0.5, "By less"),
        (-math.inf, 0, 1, "No"),
        (0, 0.5, 0.8, "By more"),
        (-0.5, 0.5, 0.8, "No"),
    ],
)
def test_a_verdict_says_how_the_measurement_lies_to_the_claim(low, high, found, verdict):
    claim = Claim("text", low, high, {"": found + np.array([-0.1, 0, 0.1])})
    assert claim.row()[2:] == [f"{found:+.2f} ± 0.25", f"**{verdict}**"]


def test_cases_that_differ_each_get_their_verdict():
    claim = Claim("text", -0.05, math.inf, {"a": np.array([2.0, 2]), "b": np.array([-1.0, -1])})
    assert claim.row()[1:] == [
        "-0.05 or more",
        "a +2.00 ± 0.00 (yes); b -1.00 ± 0.00 (no)",
        "**By case**",
    ]


def test_the_swapping_table_has_each_predictor_at_one_bitrate(tmp_path, capsys):
    package("pesq")
    soundfile.write(tmp_path / "a.wav", SPEECH, 8000)
    figures.swapping(tmp_path, Docs(None))
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[5:11]]
    assert [row[0] for row in rows] == [
        "G.726",
        "`pole-zero`",
        "`rls`",
        "`elman`",
        "`prnn`",
        "`gru`",
    ]
    for column in (1, 3):
        assert [float(row[column]) for row in rows] == pytest.approx([32] + [16] * 5, rel=0.08)
