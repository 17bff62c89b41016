import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.encoding import channel
from adpcm_nn.evaluation.measures import pesq, segsnr_db
from support import SPEECH, encode_and_reconstruct, package, round_trip

RANDOM, TIME = np.random.default_rng(1), np.arange(80_000) / 8000
HARD_SIGNALS = {
    "white noise": RANDOM.uniform(-1, 1, 80_000),
    "swelling noise": RANDOM.uniform(-1, 1, 80_000) * 2 ** (TIME - 10),
    "clicks": 0.9 * (RANDOM.random(80_000) < 0.02),
    "noise after silence": RANDOM.uniform(-1, 1, 80_000) * (TIME > 2),
    "square wave": np.sign(np.sin(1382 * TIME)),
    "gated speech": np.resize(SPEECH, 80_000) / 32768 * (TIME % 0.04 < 0.02),
    "gated noise": RANDOM.uniform(-1, 1, 80_000) * (TIME % 0.04 < 0.02),
    "throbbing noise": RANDOM.uniform(-1, 1, 80_000) * 100 ** (np.sin(57 * TIME) - 1),
    "sweep": 0.6 * np.sin(1200 * TIME**2),
    "speech": np.resize(SPEECH, 80_000) / 32768,
}


@pytest.mark.parametrize("bitrate", [8, 16, 48])
@pytest.mark.parametrize("predictor", ["gru", "rls", "prnn"])
def test_no_ten_seconds_exceed_the_rate_by_a_twentieth(predictor, bitrate):
    for name, signal in HARD_SIGNALS.items():
        assert (
            len(adpcm_nn.encode(signal, 8000, predictor=predictor, bitrate=bitrate)) * 8 / 10_000
            < 1.05 * bitrate
        ), name


@pytest.mark.parametrize("key_interval", [0, 0.1, 2.5])
def test_a_frame_that_is_coded_again_decodes_alike_and_still_uses_its_rate(key_interval):
    pcm, options = HARD_SIGNALS["gated speech"], {"bitrate": 12, "key_interval": key_interval}
    data, reconstructed = encode_and_reconstruct(pcm, **options)
    assert np.array_equal(adpcm_nn.decode(data, enhance=False)[0], reconstructed)
    assert 0.8 * 12 < len(data) * 8 / 10_000 < 1.05 * 12


def test_a_long_stream_holds_its_rate_across_runs():
    speech = np.resize(SPEECH, 100 * 8000)
    assert len(adpcm_nn.encode(speech, 8000, bitrate=12)) * 8 / 100_000 == pytest.approx(
        12, rel=0.04
    )


def test_the_step_law_does_not_depend_on_the_level():
    sizes = [len(adpcm_nn.encode(pcm, 8000)) for pcm in (SPEECH, SPEECH // 10)]
    snrs = [segsnr_db(pcm, round_trip(pcm), 8000) for pcm in (SPEECH, SPEECH // 10)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)
    assert snrs[1] == pytest.approx(snrs[0], abs=0.5)


def kbps_each_second(pcm, **options):
    bits = adpcm_nn.trace(pcm, 8000, **options).bits
    return bits[: len(bits) // 8000 * 8000].reshape(-1, 8000).sum(axis=1) / 1000


@pytest.mark.parametrize("options", [{}, {"shaping": False}], ids=str)
@pytest.mark.parametrize("before", ["white noise", "mute", "square wave"])
def test_speech_is_neither_starved_nor_gorged_by_what_came_before(before, options):
    package("pesq")
    speech = SPEECH // 12
    lead = (HARD_SIGNALS.get(before, np.zeros(80_000))[:76_000] * 32767).astype(np.int16)
    pcm = np.concatenate([lead, speech])
    alone = pesq(speech, round_trip(speech, **options), 8000)
    assert pesq(speech, round_trip(pcm, **options)[len(lead) :], 8000) > alone - 0.2
    assert kbps_each_second(pcm, **options)[9:].max() < 1.25 * 16


@pytest.mark.parametrize("key_interval", [0.01, 0.02, 0.1, 0])
def test_the_rate_counts_the_container_at_any_key_interval(key_interval):
    data = adpcm_nn.encode(SPEECH, 8000, bitrate=16, key_interval=key_interval)
    assert len(data) * 64 / len(SPEECH) == pytest.approx(16, rel=0.06)


def test_a_rate_that_cannot_be_met_is_refused():
    with pytest.raises(adpcm_nn.OptionError, match=r"need 1\d\.\d kbit/s or more"):
        adpcm_nn.Encoder(8000, bitrate=12, key_interval=0.01)


def test_a_new_bitrate_compiles_and_keeps_nothing():
    adpcm_nn.encode(SPEECH[:100], 8000)
    before = channel._program.cache_info().misses
    for step in range(9):
        adpcm_nn.encode(SPEECH[:100], 8000, bitrate=15 + step / 7)
    assert channel._program.cache_info().misses == before
