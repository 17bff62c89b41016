"""The band above the coded one: described by its levels, or coded if it holds most of the sound."""

import numpy as np
import pytest
import soxr

import adpcm_nn
from adpcm_nn.codecs.adpcm import top_band
from adpcm_nn.evaluation.measures import snr_db
from support import SPEECH, chunked, hiss, level_db, round_trip

RATE = 48000
TIME = np.arange(3 * RATE) / RATE


def voice(samplerate=RATE):
    return soxr.resample(SPEECH // 2, 8000, samplerate)[: 3 * samplerate]


def as_pcm(signal):
    return np.rint(signal).astype(np.int16)


@pytest.mark.parametrize(
    ("samplerate", "bitrate"), [(16000, 8), (22050, None), (44100, 5), (48000, 16), (96000, None)]
)
def test_the_top_keeps_its_level_and_its_timing(samplerate, bitrate):
    low, high = 0.3 * min(samplerate, RATE), 0.45 * min(samplerate, RATE)
    on = np.arange(3 * samplerate) % (samplerate // 2) < samplerate // 4
    pcm = as_pcm(voice(samplerate) + on * hiss(low, high, 300, len(on), samplerate))
    decoded = round_trip(pcm, samplerate, bitrate=bitrate)
    band = 0.85 * low, samplerate / 2, samplerate
    assert level_db(decoded, *band) == pytest.approx(level_db(pcm, *band), abs=2)
    off = slice(round(1.29 * samplerate), round(1.46 * samplerate))
    before = slice(off.start - 9000, off.start)
    assert level_db(decoded[off], *band) < level_db(decoded[before], *band) - 25


SWEEP = 10000 * np.sin(2 * np.pi * (13000 + 500 * TIME) * TIME)


@pytest.mark.parametrize(
    "signal",
    [SWEEP, SWEEP / 30, voice() / 8 + 3000 * np.sin(2 * np.pi * 19000 * TIME), hiss(9e3, 2e4, 900)],
    ids=["sweep", "quiet sweep", "speech under a tone", "hiss"],
)
def test_sound_that_lies_mostly_above_the_split_is_coded(signal):
    pcm = as_pcm(signal)
    data = adpcm_nn.encode(pcm, RATE)
    assert snr_db(pcm, adpcm_nn.decode(data)[0]) > 10
    encoder = adpcm_nn.Encoder(RATE)
    assert b"".join(map(encoder.encode, chunked(pcm, 1, 9000))) + encoder.flush() == data


def test_one_channel_of_such_sound_is_enough():
    pcm = as_pcm(np.stack([voice(), SWEEP], axis=1))
    assert snr_db(pcm[:, 1], round_trip(pcm, RATE)[:, 1]) > 20


def test_hiss_before_the_speech_does_not_widen_the_band():
    pcm = as_pcm(hiss(0, RATE, 400) + voice() * (TIME > 1))
    assert adpcm_nn.trace(pcm, RATE).samplerate == 16000


@pytest.mark.parametrize("bitrate", [None, 8])
def test_such_sound_keeps_its_level_when_it_cannot_be_coded(bitrate):
    pcm = as_pcm(np.where((1 if bitrate is None else 0) > TIME, voice(), SWEEP))
    late, decoded = slice(3 * RATE // 2, None), round_trip(pcm, RATE, bitrate=bitrate)
    assert level_db(decoded[late], 1e4, 2e4) == pytest.approx(level_db(pcm[late], 1e4, 2e4), abs=3)


def test_a_band_that_is_asked_for_is_all_that_is_kept():
    pcm = as_pcm(voice() + hiss(9000, 20000, 300))
    assert level_db(round_trip(pcm, RATE, band=8000), 9e3, 2e4) < level_db(pcm, 9e3, 2e4) - 50


def test_nothing_is_made_up_above_a_narrow_sound_or_in_silence():
    pcm = as_pcm(voice() * (TIME < 2))
    decoded = round_trip(pcm, RATE)
    assert level_db(decoded, 9e3, 24e3) < level_db(pcm, 9e3, 24e3) + 6
    assert not decoded[-RATE // 2 :].any()


def test_a_copy_of_a_channel_has_the_same_top_and_another_talker_has_its_own():
    left = voice() + hiss(9000, 20000, 300)
    pcm = as_pcm(np.stack([left, left, -left / 2, left[::-1]], axis=1))
    decoded = round_trip(pcm, RATE).astype(float)
    assert np.array_equal(decoded[:, 0], decoded[:, 1])
    assert np.abs(decoded[:, 0] + 2 * decoded[:, 2]).max() <= 4
    brightness = np.diff(decoded, 6, axis=0)
    assert abs(np.corrcoef(brightness[:, 0], brightness[:, 3])[0, 1]) < 0.05


def test_a_seek_gives_the_same_top():
    data = adpcm_nn.encode(as_pcm(voice() + hiss(9000, 20000, 300)), RATE, bitrate=16)
    part, _ = adpcm_nn.decode(data, start=1.999, duration=0.5)
    assert np.array_equal(part, adpcm_nn.decode(data)[0][95952:][:24000])


@pytest.mark.parametrize("gate_ms", [10, 20, 35])
def test_a_top_that_keeps_leaping_stays_within_the_bitrate(gate_ms):
    gate = np.arange(10 * RATE) // (48 * gate_ms) % 2
    pcm = as_pcm(gate * hiss(0, RATE, 5000, len(gate)))
    assert len(adpcm_nn.encode(pcm, RATE, bitrate=6, effort=0)) * 8 / 10_000 < 6 * 1.05


def test_any_levels_come_back_from_their_bytes():
    random = np.random.default_rng(5)
    for _ in range(200):
        shape = int(random.integers(1, 9)), int(random.integers(1, 9))
        levels = random.integers(random.choice([1, 3, 32]), size=shape)
        assert np.array_equal(top_band.read_levels(top_band.pack_levels(levels), shape), levels)
