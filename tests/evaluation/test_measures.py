import numpy as np
import pytest

from adpcm_nn import g726
from adpcm_nn.evaluation import measures
from support import SPEECH, package, require

TONE = 10_000 * np.sin(2 * np.pi * np.arange(1600) / 16)


def test_an_error_of_a_tenth_is_20_db():
    assert measures.snr_db(TONE, 0.9 * TONE) == pytest.approx(20)
    assert measures.snr_db(
        np.full(9, 32767, np.int16), np.full(9, -32767, np.int16)
    ) == pytest.approx(-6.0206, abs=1e-4)


def test_segsnr_averages_decibels_holds_them_to_a_range_and_skips_quiet_frames():
    original = np.concatenate([TONE, TONE, TONE, TONE / 101])
    decoded = np.concatenate([0.9 * TONE, TONE, -99 * TONE, 0 * TONE])
    assert measures.segsnr_db(original, decoded, 8000) == pytest.approx((20 + 60 - 10) / 3)


def test_pesq_and_stoi_reach_their_known_tops_and_fall_with_noise():
    package("pesq"), package("pystoi")
    noisy = SPEECH + np.random.default_rng(1).normal(0, SPEECH.std(), len(SPEECH))
    assert measures.pesq(SPEECH, SPEECH, 8000) == pytest.approx(4.549, abs=0.001)
    assert measures.pesq(SPEECH, SPEECH, 16000) == pytest.approx(4.644, abs=0.001)
    assert measures.stoi(SPEECH, SPEECH, 8000) == pytest.approx(1)
    assert measures.pesq(SPEECH, noisy, 8000) < 2 and measures.stoi(SPEECH, noisy, 8000) < 0.9
    assert measures.stoi(SPEECH[:2000], SPEECH[:2000], 8000) is None


@pytest.mark.parametrize("noise", [1, 60])
def test_long_pauses_are_not_scored_as_speech(noise):
    package("pesq"), package("pystoi")
    speech = np.tile(SPEECH, 4)[:120_000]
    pause = np.random.default_rng(1).integers(-noise, noise + 1, 360_000).astype(np.int16)
    for measure, tolerance in ((measures.pesq, 0.1), (measures.stoi, 0.01)):
        alone, paused = (
            measure(pcm, g726.decode(g726.encode(pcm, 2), bits=2), 8000)
            for pcm in (speech, np.append(speech, pause))
        )
        assert paused == pytest.approx(alone, abs=tolerance)


@pytest.mark.parametrize("name", ["visqol", "distill_mos", "plcmos"])
def test_the_slower_measures_fall_with_damage_and_repeat_exactly(name, capsys):
    measure = measures.PERCEPTUAL[name]
    require(measure.installed(), measure.title)
    chopped = SPEECH * (np.arange(len(SPEECH)) % 800 < 500)
    clean, damaged, again = (measure(SPEECH, each, 8000) for each in (SPEECH, chopped, chopped))
    assert 5 >= clean > damaged + 0.5 >= 1.5 and damaged == again
    assert capsys.readouterr().out == ""


def test_alignment_removes_a_delay():
    assert np.array_equal(measures.aligned(SPEECH, np.pad(SPEECH, (52, 9)), 240), SPEECH)
