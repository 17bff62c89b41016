"""The quality that the docs promise, on speech that nothing was trained on."""

import pytest

import adpcm_nn
from support import package, shared


def measured(codec, folder="8k", **options):
    package("pesq")
    return adpcm_nn.compare(
        shared(f"speech/dev/{folder}"), codecs=[codec], measures=["pesq"], threads=1, **options
    ).results[0]


@pytest.mark.parametrize(
    ("bits", "known"),
    [
        (2, (14.3, 14.8, 2.52)),
        (3, (18.7, 20.6, 3.51)),
        (4, (23.7, 26.5, 4.11)),
        (5, (27.2, 30.9, 4.31)),
    ],
)
def test_g726_scores_what_spandsp_does(bits, known):
    row = measured(f"g726@{bits}bit")
    # Where SpanDSP's output wraps around ours saturates, which can only raise the SNR.
    assert known[0] - 0.1 < row["snr_db"] < known[0] + 0.2
    assert row["segsnr_db"] == pytest.approx(known[1], abs=0.1)
    assert row["pesq"] == pytest.approx(known[2], abs=0.02)


@pytest.mark.parametrize(
    ("codec", "options", "floors"),
    [
        ("gru@16kbps", {}, {"pesq": 4.45}),
        ("gru@16kbps", {"shaping": False}, {"snr_db": 23.9, "segsnr_db": 26.6}),
        ("gru@12kbps", {}, {"pesq": 4.38}),
        ("gru@4bit", {}, {"segsnr_db": 34.9}),
        ("gru@3bit", {}, {"snr_db": 23.7, "segsnr_db": 26.5, "pesq": 4.11}),
        ("gru@2bit", {}, {"pesq": 3.75}),
        ("gru@2bit", {"effort": 2}, {"pesq": 4.02}),
        ("gru@28kbps", {"folder": "16k", "samplerate": 16000}, {"pesq": 4.35}),
        ("gru@16kbps", {"loss": 3, "redundancy": True}, {"pesq": 4.0}),
        ("prnn@4bit", {}, {"snr_db": 23.7, "segsnr_db": 29.5, "pesq": 4.11}),
        *((f"{name}@4bit", {}, {"segsnr_db": 26.5}) for name in ("lms", "rls", "elman", "repn")),
    ],
)
def test_quality_floors(codec, options, floors):
    row = measured(codec, **options)
    assert {name: row[name] for name, floor in floors.items() if row[name] < floor} == {}
    if codec.endswith("kbps") and "loss" not in options:
        assert row["kbps"] == pytest.approx(float(codec[4:6]), rel=0.05)
