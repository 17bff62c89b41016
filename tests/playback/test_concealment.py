import numpy as np
import pytest

from adpcm_nn.dsp import all_pole
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.playback.concealment import Concealer
from support import SPEECH


def vowel(samplerate):
    phase = 2 * np.pi * 125 * np.arange(samplerate) / samplerate
    return (8000 * np.sin(phase) + 4000 * np.sin(3 * phase)).astype(np.int16)


@pytest.mark.parametrize("samplerate", [1000, 8000, 44100, 384000])
def test_a_gap_continues_the_pitch_then_fades_out(samplerate):
    start, voice, concealer = samplerate * 2 // 5, vowel(samplerate), Concealer(samplerate)
    concealer.hear(voice[:start])
    filled = np.concatenate([concealer.fill(samplerate // 100) for _ in range(12)])
    assert snr_db(voice[start:][: samplerate // 100], filled[: samplerate // 100]) > 15
    assert np.abs(filled).max() <= np.abs(voice).max() and not filled[samplerate // 10 :].any()


@pytest.mark.parametrize("samplerate", [8000, 48000])
@pytest.mark.parametrize("gap_ms", [2.5, 20, 60])
def test_a_gap_is_bridged_from_both_sides(samplerate, gap_ms):
    start, count = samplerate // 2, int(gap_ms * samplerate / 1000)
    voice, concealer = vowel(samplerate), Concealer(samplerate)
    concealer.hear(voice[:start])
    following = voice[start + count :][:count]
    assert snr_db(voice[start : start + count], concealer.fill(count, following)) > 7
    assert np.array_equal(concealer.hear(following), following)


def test_the_fill_does_not_depend_on_how_it_is_asked_for():
    whole, pieces = Concealer(8000), Concealer(8000)
    whole.hear(SPEECH[:5000])
    for start in range(0, 5000, 50):
        pieces.hear(SPEECH[start : start + 50])
    assert np.array_equal(whole.fill(300), np.concatenate([pieces.fill(n) for n in (1, 0, 299)]))


def test_any_sound_and_any_lengths_stay_within_the_peak_beside_the_gap():
    random = np.random.default_rng(0)
    sounds = (np.full(900, -32768), np.resize([32767, -32768], 900), np.eye(900)[880] * 900)
    for sound in (*sounds, np.zeros(900), SPEECH[4000:4900]):
        concealer, pcm = Concealer(8000), sound.astype(np.int16)
        for _ in range(12):
            concealer.hear(pcm)
            count, known = random.choice([1, 7, 160, 700], 2)
            filled = concealer.fill(count, pcm[: known * random.integers(2)])
            assert len(filled) == count and np.abs(filled * 1.0).max() <= np.abs(sound).max()


def test_the_return_is_cross_faded():
    concealer = Concealer(8000)
    concealer.fill(160)
    returned = concealer.hear(np.full(160, 10_000, np.int16))
    assert np.diff(returned, prepend=0).max() < 500 and returned[-1] == 10_000


def test_refining_solves_the_least_squares_problem():
    signal = SPEECH[4000:4500] * 1.0
    signal[200:300] = 1
    polynomial = all_pole.fit(signal, 20)
    filtering = np.array([np.convolve(unit, polynomial, "valid") for unit in np.eye(500)]).T
    change = np.linalg.lstsq(filtering[:, 200:300], -filtering @ signal, rcond=None)[0]
    all_pole.refine(signal[:200], signal[200:300], signal[300:], 20, trust=0.0)
    assert signal[200:300] == pytest.approx(1 + change, abs=0.01 * np.abs(change).max())
