"""Pauses: finding them, and standing in for their noise."""

import numpy as np
import pytest

from adpcm_nn.encoding.activity import ActivityDetector
from adpcm_nn.playback.comfort_noise import ComfortNoise, describe
from support import SPEECH


def noise(count, pole, level_db):
    white = np.random.default_rng(0).standard_normal(count)
    coloured = np.convolve(white, pole ** np.arange(200), "same")
    return coloured / coloured.std() * 32768 * 10 ** (level_db / 20)


def octaves_db(pcm):
    power = np.abs(np.fft.rfft(pcm - pcm.mean())) ** 2
    return 10 * np.log10(np.add.reduceat(power, len(power) >> np.arange(5, 0, -1)))


@pytest.mark.parametrize("pole", [-0.5, 0, 0.97])
def test_comfort_noise_has_the_level_spectrum_and_offset_described(pole):
    room = (700 + noise(16000, pole, -45)).astype(np.int16)
    made = ComfortNoise().generate(describe(room[:4000], 8000), len(room))
    assert octaves_db(made) == pytest.approx(octaves_db(room), abs=2)
    assert made.mean() == pytest.approx(700, abs=40)


def test_it_depends_on_the_seed_and_not_on_the_chunking():
    description, source = describe(SPEECH[:2000], 8000), ComfortNoise(7)
    pieces = np.concatenate([source.generate(description, count) for count in (1, 0, 499)])
    assert np.array_equal(pieces, ComfortNoise(7).generate(description, 500))
    assert not np.array_equal(pieces, ComfortNoise(8).generate(description, 500))


def test_silence_stays_silent():
    assert not ComfortNoise().generate(describe(np.zeros(800, np.int16), 8000), 800).any()


@pytest.mark.parametrize(("samplerate", "block"), [(8000, 40), (8000, 480), (48000, 960)])
@pytest.mark.parametrize(("pole", "level_db"), [(0, -65), (0.97, -38)])
def test_background_noise_is_a_pause_at_once(samplerate, block, pole, level_db):
    room = noise(3 * samplerate, pole, level_db).astype(np.int16)
    assert ActivityDetector(samplerate, block).active(room).mean() < 0.07


@pytest.mark.parametrize("lead_in", [0, 8000])
def test_speech_above_the_noise_is_always_active(lead_in):
    speech = np.concatenate([np.zeros(lead_in), SPEECH[800:24800]])
    pcm = (speech + noise(len(speech), 0.9, -50)).astype(np.int16)
    audible = speech.reshape(-1, 160).std(axis=1) > 2 * 32768 * 10 ** (-50 / 20)
    active = ActivityDetector(8000, 160).active(pcm)
    assert active[audible].all()
    detector = ActivityDetector(8000, 160)
    assert [detector.active(block)[0] for block in pcm.reshape(-1, 160)] == active.tolist()


@pytest.mark.parametrize("hertz", [[425], [697, 1209]])
def test_a_quiet_steady_tone_is_never_a_pause(hertz):
    tone = 200 * np.sin(2 * np.pi / 8000 * np.outer(np.arange(40000), hertz)).sum(axis=1)
    assert ActivityDetector(8000, 160).active((tone + noise(40000, 0, -65)).astype(np.int16)).all()


def test_it_learns_a_background_that_has_grown_louder():
    pcm = np.concatenate([noise(8000, 0.9, -65), noise(40000, 0.9, -45)]).astype(np.int16)
    assert ActivityDetector(8000, 160).active(pcm)[-50:].mean() < 0.1
