import csv
import json
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.evaluation import file_loop, measures, opus, tables
from adpcm_nn.evaluation.codec import file_delay_ms
from adpcm_nn.predictors.gru.model import PRECISE_MODEL, Model, shipped_model
from adpcm_nn.streams.options import stream_settings
from support import CLIP, SPEECH, package, program, require, round_trip

AWKWARD_NAME = '=<img src=x onerror=document.title=1>,$x".wav'


def test_a_row_holds_the_measures_of_real_bytes(run):
    (row,) = json.loads(run("compare", CLIP, "-c", "prnn@4bit", "--json").out)["results"]
    assert row["codec"] == "prnn@4bit"
    assert row["kbps"] == pytest.approx(
        64 * len(adpcm_nn.encode(SPEECH, 8000, predictor="prnn", bits=4)) / len(SPEECH)
    )
    assert row["segsnr_db"] == measures.segsnr_db(
        SPEECH, round_trip(SPEECH, predictor="prnn", bits=4), 8000
    )


@pytest.mark.parametrize("options", [{"bitrate": 16}, {"bits": 2}, {"bits": 4}])
def test_no_sample_depends_on_audio_later_than_the_delay_shown(options):
    delay = round(8 * file_delay_ms(stream_settings(8000, 1, options)))
    changed = np.append(SPEECH[:13_000], SPEECH[13_000:] // -4)
    differences = round_trip(SPEECH, **options) != round_trip(changed, **options)
    assert 13_000 - delay < np.argmax(differences) < 13_100


def test_rivals_are_found_and_aligned():
    program("ffmpeg"), require(opus.library(), "libopus0")
    rows = adpcm_nn.compare(
        CLIP, codecs=["g711", "ima-adpcm", "g722", "opus@24kbps", "opus-5ms@32kbps"]
    ).results
    assert [row["delay_ms"] for row in rows] == [0.125, 0.125, 1.5, 66.5, 7.5]
    assert [row["kbps"] for row in rows] == pytest.approx([64, 32, 64, 24, 32], rel=0.1)
    assert min(row["snr_db"] for row in rows) > 5


def test_a_missing_rival_or_measure_is_named_with_how_to_install_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(measures, "find_spec", lambda name: None)
    comparison = adpcm_nn.compare(CLIP, codecs=["g722", "g711"], threads=1)
    assert comparison.results[0]["pesq"] is None
    with pytest.raises(adpcm_nn.OptionError, match="ViSQOL is missing: pip install"):
        adpcm_nn.compare(CLIP, measures="visqol")
    assert "install FFmpeg" in comparison.notes[0] and "pip install pesq" in comparison.notes[1]


def test_bad_silent_and_short_files_are_listed_and_names_stay_text(run):
    Path("bad.wav").write_text("no")
    soundfile.write("silent.wav", np.zeros(8000), 8000)
    soundfile.write("short.wav", SPEECH[:99], 8000)
    shutil.copy(CLIP, AWKWARD_NAME)
    outcome = run("compare", ".", "-c", "g726", "--bits", "2,5", "--csv", "out.csv", "--per-file")
    assert outcome.status == 0 and "g726@5bit" in outcome.out
    assert [line.split(":")[0] for line in outcome.messages[:3]] == [
        "skipped bad.wav",
        "skipped short.wav",
        "skipped silent.wav",
    ]
    with open("out.csv", newline="") as file:
        assert [row["file"] for row in csv.DictReader(file)] == [
            "",
            "",
            "'" + AWKWARD_NAME,
            "'" + AWKWARD_NAME,
        ]
    assert run("compare", "bad.wav").failed_with("no file could be used")
    assert run("compare", ".", "--csv", "out.csv").failed_with("use -f")
    assert run("compare", ".", "--html", "silent.wav", "-f").failed_with("never overwritten")
    assert run("compare", ".", "-c", "mp3").failed_with("unknown codec 'mp3'", 2)


@pytest.mark.parametrize("text", ["hello\n", "not audio\n" * 5000, "caf\u00e9, " * 999], ids=len)
def test_text_is_called_text_and_never_taken_for_g726(run, text):
    Path("notes.wav").write_text(text, "utf-8")
    assert run("compare", "notes.wav").failed_with("it is text")


def test_loss_hurts_redundancy_repairs_and_the_conditions_are_stated(run):
    clean, lossy, repaired = (
        adpcm_nn.compare(
            CLIP, codecs=["g726@4bit", "gru@18kbps"], loss=loss, redundancy=more, measures=()
        )
        for loss, more in ((0, False), (10, False), (10, True))
    )
    g726, gru = zip(*(each.results for each in (clean, lossy, repaired)), strict=True)
    assert g726[1]["snr_db"] < g726[2]["snr_db"] <= g726[0]["snr_db"]
    assert gru[1]["snr_db"] < gru[0]["snr_db"] - 3
    assert [row["delay_ms"] for row in (*g726, *gru)] == [20, 20, 40] * 2
    given = repaired.as_dict()["conditions"]
    assert (given["loss_percent"], given["redundancy"], given["packets"]) == (10, True, 224)
    assert 5 < given["packets_lost"] == lossy.conditions["packets_lost"] < 40
    said = run("compare", CLIP, "-c", "g726@4bit", "--loss", 10, "--burst", 1, "--redundancy").out
    assert "Packet loss: 10%" in said and "Redundancy is on" in said
    assert f"224 packets of 20 ms, {given['packets_lost']} were lost" in said


def test_opus_spends_what_is_named_and_repairs_with_its_fec():
    require(opus.library(), "libopus0"), package("pesq")
    plain, repaired = (
        adpcm_nn.compare(CLIP, codecs="opus@20kbps", loss=10, redundancy=more, measures="pesq")
        for more in (False, True)
    )
    before, after = plain.results[0], repaired.results[0]
    assert [before["kbps"], after["kbps"]] == pytest.approx([20, 20], rel=0.02)
    assert after["pesq"] > before["pesq"] + 0.4 and after["delay_ms"] == before["delay_ms"] + 20
    assert plain.conditions["libopus"].startswith("libopus 1.")


def test_homebrews_libopus_is_found(monkeypatch, tmp_path):
    (brewed := tmp_path / "libopus.dylib").touch()
    monkeypatch.setattr(opus, "HOMEBREW", brewed)
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    monkeypatch.setattr("ctypes.CDLL", opened := MagicMock())
    assert opus.library.__wrapped__() and opened.call_args.args == (str(brewed),)


def test_a_pool_on_windows_has_at_most_61_workers(monkeypatch):
    monkeypatch.setattr(file_loop, "ProcessPoolExecutor", pool := MagicMock())
    monkeypatch.setattr(file_loop, "sys", SimpleNamespace(platform="win32"))
    with file_loop.own_pool(128):
        assert pool.call_args.args == (61,)


def test_standard_output_takes_only_one_format(run):
    assert run("compare", CLIP, "--json", "--csv", "-").failed_with("only one of", 2)


def test_folders_give_all_that_can_be_read_and_name_the_rest(run):
    Path("calls").mkdir(), Path("elsewhere").mkdir()
    Path("calls/a.g726").write_bytes(adpcm_nn.g726.encode(SPEECH))
    Path("calls/broken.m4a").write_bytes(bytes(999))
    Path("calls/notes.txt").write_text("hello")
    shutil.copy(CLIP, "elsewhere/b.wav")
    Path("calls/linked").symlink_to("../elsewhere")
    for words in (("compare", "-c", "g711", "--measures", ""), ("gain", "-p", "rls")):
        found = json.loads(run(*words, "calls", "--json").out)
        assert {Path(row["file"]).name for row in found["files"]} == {"a.g726", "b.wav"}
        assert [row["name"] for row in found["skipped"]] == ["broken.m4a"]
        assert found["notes"][-1].endswith("passed over: 1")


def test_every_model_runs_beside_the_shipped_one(run):
    design, weights = shipped_model().unpack()
    for name, share in (("m.v1", 0.5), ("m.v2", 0)):
        scaled = {key: share * array for key, array in weights.items()}
        Path(name).write_bytes(Model.pack(design, scaled).data)
    models = ("--model", "m.v1", "--model", "m.v2", "--json")
    rows = json.loads(run("compare", CLIP, "-c", "gru@16kbps", *models).out)["results"]
    assert [row["codec"] for row in rows] == ["gru[m.v1]@16kbps", "gru[m.v2]@16kbps", "gru@16kbps"]
    assert len({row["segsnr_db"] for row in rows}) == 3
    gains = json.loads(run("gain", CLIP, "-p", "gru", *models).out)["results"]
    assert [row["gain_db"] for row in gains[1:3]] == [row["gain_db"] for row in rows[:2]]
    assert run("gain", CLIP, "-p", "rls", "--model", "missing").failed_with("No such file")
    assert run("compare", CLIP, "-c", "rls", "--model", "m.v1").failed_with("not be used", 2)


def test_a_model_is_set_beside_the_shipped_weights_of_its_size(run):
    """A copy of either shipped network must score just as the row beside it does."""
    for name, model in (("small", shipped_model()), ("large", shipped_model(PRECISE_MODEL))):
        Path(f"{name}.model").write_bytes(model.data)
        for words, measure in (
            (("gain", "-p", "gru"), "gain_db"),
            (("compare", "-c", "gru@4bit", "--measures", ""), "segsnr_db"),
        ):
            words += (CLIP, "--model", f"{name}.model", "--threads", 1)
            mine, shipped = json.loads(run(*words, "--json").out)["results"][-2:]
            assert mine[measure] == shipped[measure]
            assert mine["weights"].startswith(f"{name}.model {model.hash.hex()[:8]} (")
            assert shipped["weights"].startswith(f"shipped {model.hash.hex()[:8]} (")
            assert all(row["weights"] in run(*words).out for row in (mine, shipped))
    assert shipped_model(PRECISE_MODEL).hash.hex()[:8] in run("gain", CLIP, "-p", "gru").out


def test_the_default_run_is_a_dozen_rows_with_bd_rates_against_opus(run):
    require(opus.library(), "libopus0")
    soundfile.write("a.wav", SPEECH[:12000], 8000), soundfile.write("b.wav", SPEECH[12000:], 8000)
    found = adpcm_nn.compare(".", measures=(), threads=1)
    ours = [f"{name}@{kbps}kbps" for name in ("gru", "prnn", "opus") for kbps in (8, 12, 16)]
    names = [row["codec"] for row in found.results if row["codec"].startswith(("g", "pr", "op"))]
    assert names == [*ours, "g726@2bit", "g726@3bit", "g726@4bit"]
    headings, (gru, *_) = tables.bd_table(found)
    assert headings == ["BD-rate against Opus", "in segSNR"] and gru == ["adpcm-nn", "all higher"]
    assert "Opus had 60 ms frames" in tables.conditions(found)[1]


def test_an_anchor_is_run_if_it_was_not_named_and_may_be_one_rate(run):
    words = ("compare", CLIP, "-c", "gru", "--bitrate", "12,24", "--measures", "", "--threads", 1)
    found = json.loads(run(*words, "--anchor", "g726@4bit", "--json").out)
    (ours,) = found["bd_rates"]
    assert ours["anchor"] == ["g726@4bit"] and -62 < ours["segsnr_db"]["percent"] < -25
    assert "BD-rate against adpcm-nn" in run(*words, "-c", "g726", "--anchor", "GRU").out
    assert run(*words, "--anchor", "mp3").failed_with("unknown codec 'mp3'", 2)
    assert run(*words, "--anchor", "g711", "--loss", 1).failed_with("the anchor g711 is left out")


def test_usual_rates_that_the_options_forbid_give_way_to_fixed_ones():
    rows = adpcm_nn.compare(CLIP, codecs="pole-zero", quantizer="g726", measures=()).results
    assert [row["asked"] for row in rows] == ["2 bits", "3 bits", "4 bits"]
    found = adpcm_nn.compare(CLIP, codecs="gru", packet_ms=5, measures=(), anchor="gru")
    assert found.notes[0].startswith("gru@8kbps is left out: bitrate must be")
    assert "no BD-rates" in found.notes[-1]
    with pytest.raises(adpcm_nn.OptionError, match="effort must be"):
        adpcm_nn.compare(CLIP, codecs="gru", effort=9)
    with pytest.raises(adpcm_nn.OptionError, match="thread"):
        adpcm_nn.compare(CLIP, codecs="g711", thread=1)


@pytest.mark.parametrize(
    ("version", "is_old"), [("1.3.1", True), ("1.5.2-fixed", True), ("1.6", False), ("1.10", False)]
)
def test_an_old_libopus_is_named_with_how_to_get_a_new_one(run, monkeypatch, version, is_old):
    require(opus.library(), "libopus0")
    monkeypatch.setattr(opus, "version", lambda: f"libopus {version}")
    soundfile.write("a.wav", SPEECH[4000:8000], 8000)
    said = run("compare", "a.wav", "-c", "opus@8kbps", "--measures", "")
    assert f"libopus {version}" in said.out and ("weaker rival" in said.out) == is_old
    assert any("--enable-osce" in line for line in said.messages) == is_old


@pytest.mark.parametrize(
    ("rates", "chosen", "narrowed"),
    [
        ((44100,), 48000, 0),
        ((11025,), 16000, 0),
        ((8000, 48000, 96000), 48000, 1),
        ((6000,), 8000, 0),
    ],
)
def test_audio_is_compared_at_the_rate_that_most_of_it_needs(tmp_path, rates, chosen, narrowed):
    for rate in rates:
        soundfile.write(tmp_path / f"{rate}.wav", SPEECH, rate)
    found = adpcm_nn.compare(tmp_path, codecs="g711", measures=(), threads=1)
    assert (found.samplerate, found.conditions["narrowed"]) == (chosen, narrowed)
    assert ("from a higher rate" in tables.conditions(found)[0]) == bool(narrowed)


def test_losing_the_top_band_loses_by_default(tmp_path):
    require(measures.visqol.installed(), "ViSQOL")
    speech = measures.resampled(SPEECH[4000:20000], 8000, 48000) // 2
    soundfile.write(
        tmp_path / "a.wav", speech + speech * np.resize(np.int16([1, -1, -1, 1]), 96000), 48000
    )

    def through(band_rate):
        down = partial(measures.resampled, source_hz=48000, target_hz=band_rate)
        return lambda pcm, rate: (measures.resampled(down(pcm), band_rate, rate), 1000)

    found = adpcm_nn.compare(tmp_path, codecs={"cut": through(16000), "whole": through(44100)})
    cut, whole = found.results
    assert (
        cut["visqol"] < whole["visqol"] - 1 and cut["top_error_db"] > 5 > 10 * whole["top_error_db"]
    )
    assert (found.best[0]["measure"], found.best[0]["codec"]) == ("visqol", "whole")
