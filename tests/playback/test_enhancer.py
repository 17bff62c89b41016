from functools import cache

import numpy as np
import pytest
import soxr

import adpcm_nn
from adpcm_nn.errors import OptionError
from adpcm_nn.evaluation.measures import pesq, snr_db
from adpcm_nn.playback.enhancer import Enhancer, supports
from enhancer_training.not_speech import sounds, spectral_error_db
from support import ROOT, SPEECH, chunked, package, read

WIDE = read(ROOT / "samples" / "audiobook-16k.wav")[:48000]
NARROW = SPEECH[:24000]


def coded(pcm, samplerate=8000, bits=1.0):
    trace = adpcm_nn.trace(pcm, samplerate, bitrate=bits * samplerate / 1000, band=samplerate)
    return trace.reconstructed, trace.step.astype(np.float32), trace.scale.astype(np.float32)


@cache
def coded_speech():
    return coded(NARROW)


def enhanced(tracks, samplerate=8000, block=None):
    enhancer, block = Enhancer(samplerate), block or samplerate
    starts = range(0, len(tracks[0]), block)
    return np.concatenate([enhancer.enhance(*(t[n : n + block] for t in tracks)) for n in starts])


@pytest.mark.parametrize("samplerate", [8000, 11025, 12000, 16000, 24000])
def test_speech_comes_closer_to_the_original_and_stays_aligned(samplerate):
    pcm = soxr.resample(WIDE, 16000, samplerate)
    tracks = coded(pcm, samplerate)
    better = enhanced(tracks, samplerate)
    errors = [spectral_error_db(pcm, decoded, samplerate) for decoded in (better, tracks[0])]
    assert errors[0] < errors[1] - 0.3
    assert snr_db(pcm, better) > snr_db(pcm, tracks[0]) - 0.1


@pytest.mark.parametrize(("pcm", "samplerate"), [(NARROW, 8000), (WIDE, 16000)], ids=["8k", "16k"])
def test_decoded_streams_score_higher(pcm, samplerate):
    package("pesq")
    data = adpcm_nn.encode(pcm, samplerate, bitrate=samplerate / 1000)
    plain, better = (adpcm_nn.decode(data, enhance=enhance)[0] for enhance in (False, True))
    assert pesq(pcm, better, samplerate) > pesq(pcm, plain, samplerate) + 0.05


@pytest.mark.parametrize(("block", "least_gain_db"), [(20, 0), (40, 0), (160, 0.2), (480, 0.3)])
def test_packets_gain_too(block, least_gain_db):
    better = enhanced(coded_speech(), block=block)
    errors = [spectral_error_db(NARROW, decoded, 8000) for decoded in (better, coded_speech()[0])]
    assert errors[0] <= errors[1] - least_gain_db


@pytest.mark.parametrize(("samplerate", "bits"), [(8000, 1), (8000, 2), (16000, 1)])
def test_other_sounds_are_not_harmed(samplerate, bits):
    speech = (NARROW if samplerate == 8000 else WIDE)[: 2 * samplerate]
    for name, pcm in sounds(speech, samplerate).items():
        tracks = coded(pcm, samplerate, bits)
        better = enhanced(tracks, samplerate)
        errors = [spectral_error_db(pcm, decoded, samplerate) for decoded in (better, tracks[0])]
        assert errors[0] < errors[1] + 0.1, name
        assert snr_db(pcm, better) > snr_db(pcm, tracks[0]) - 0.5, name


def test_digital_silence_stays_zeros():
    silence = np.zeros(4000, np.int16)
    tracks = coded(np.concatenate([silence, NARROW[4000:12000], silence]))
    better = enhanced(tracks)
    assert not tracks[0][:3900].any() and not tracks[0][-2000:].any()
    assert not better[:3900].any() and not better[-2000:].any()


def test_the_level_makes_no_difference():
    pcm, step, scale = coded_speech()
    quiet = pcm // 4
    soft = enhanced((quiet, step / 4, scale / 4))
    assert np.abs(enhanced((4 * quiet, step, scale)) - 4 * soft).max() <= 3
    assert np.abs(soft - quiet).max() > 30


def test_fine_steps_are_left_alone():
    pcm, _, scale = coded_speech()
    assert np.array_equal(enhanced((pcm, scale / 3.1, scale)), pcm)


def test_concealed_blocks_come_back_as_they_are():
    pcm, step, scale = (track.copy() for track in coded_speech())
    step[8000:8320] = scale[8000:8320] = 0
    changes = enhanced((pcm, step, scale), block=160) - pcm
    assert not changes[8000:8320].any()
    assert changes[8320:8480].any()


def test_blocks_join_without_a_click_even_from_a_cold_start():
    pcm, step, scale = (track.reshape(-1, 400) for track in coded_speech())
    changes = [
        Enhancer(8000).enhance(*block) - block[0] for block in zip(pcm, step, scale, strict=True)
    ]
    sizes = np.sqrt(np.mean(np.square(changes / step.mean(axis=1, keepdims=True)), axis=0))
    assert max(sizes[0], sizes[-1]) < 0.25 * np.median(sizes)
    assert sizes.max() < 3 * np.median(sizes)


def test_blocks_of_any_length_give_the_same_samples_every_time():
    def run(realtime):
        enhancer = Enhancer(8000, realtime=realtime)
        blocks = zip(*(chunked(track, 1, 400) for track in coded_speech()), strict=True)
        return np.concatenate([enhancer.enhance(*block) for block in blocks])

    assert np.array_equal(run(False), run(True))
    assert snr_db(NARROW, run(False)) > snr_db(NARROW, coded_speech()[0]) - 0.3


def test_a_damaged_streams_values_change_samples_by_no_more_than_a_few_steps():
    random = np.random.default_rng(1)
    pcm = random.choice([-32768, 0, 32767], 8000).astype(np.int16)
    step = np.repeat(2 ** random.uniform(-4, 7, 100), 80).astype(np.float32)
    scale = (step * 2 ** random.uniform(-20, 1, 8000)).astype(np.float32)
    assert np.abs(enhanced((pcm, step, scale)).astype(int) - pcm).max() < 20 * step.max()


def test_what_it_cannot_take_is_refused():
    assert supports(22050) and not supports(44100)
    with pytest.raises(OptionError, match="not 44100"):
        Enhancer(44100)
    with pytest.raises(ValueError, match="for each sample"):
        Enhancer(8000).enhance(NARROW, np.ones(3), np.ones(3))
