"""The promises that hold for every predictor, step rule and code layer."""

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.codecs.adpcm.rules.uniform_rule import FIRST_LAW
from adpcm_nn.encoding.channel import ChannelEncoder
from adpcm_nn.encoding.options import choose_codec
from adpcm_nn.encoding.rate_plan import RatePlan
from adpcm_nn.evaluation.measures import segsnr_db, snr_db
from support import PREDICTORS, RATES, SPEECH, chunked, encode_and_reconstruct, round_trip

MODES = [
    *({"predictor": name, **rate} for name in PREDICTORS for rate in RATES),
    *(
        {"predictor": name, "quantizer": "g726", "bits": bits}
        for name in PREDICTORS
        for bits in (2, 3, 4, 5)
    ),
    {"quantizer": "envelope"},
]
SEARCHES = [{"effort": 0}, {"effort": 3, "bits": 2}, {"effort": 2, "predictor": "rls"}]
CLIP = SPEECH[2000:14000]


def label(mode):
    return "-".join(map(str, mode.values()))


@pytest.mark.parametrize("mode", MODES + SEARCHES, ids=label)
class TestEveryMode:
    def test_the_decoder_gives_the_encoders_reconstruction(self, mode):
        data, reconstructed = encode_and_reconstruct(CLIP, **mode)
        assert np.array_equal(adpcm_nn.decode(data, enhance=False)[0], reconstructed)
        assert snr_db(CLIP, reconstructed) > 3 * mode.get("bits", 3) - 3

    def test_any_chunking_gives_the_same_bytes(self, mode):
        encoder = adpcm_nn.Encoder(8000, **mode)
        assert b"".join(map(encoder.encode, chunked(CLIP, 1))) + encoder.flush() == adpcm_nn.encode(
            CLIP, 8000, **mode
        )

    def test_changing_a_sample_changes_nothing_before_it(self, mode):
        settings = choose_codec(mode)
        strategy = settings.strategy(mode.get("bits", 2))
        cues = RatePlan(FIRST_LAW, 8000).frame(CLIP[:2000], 2)[0]
        for place in (1, 160, 1234):
            changed = CLIP[:2000].copy()
            changed[place:] = 12345
            (first_data, first), (second_data, second) = (
                ChannelEncoder(settings.scheme, strategy, 8000).encode(pcm, 40, cues)
                for pcm in (CLIP[:2000], changed)
            )
            same = max(place - 16 * bool(settings.effort), 0)
            assert np.array_equal(first[:same], second[:same]) and not np.array_equal(first, second)
        # A range coder holds a few bytes back, and may yet carry into those before them.
        shared_bytes = same * (settings.scheme.bits or 1) // 8 - 8
        assert shared_bytes > 100 and first_data[:shared_bytes] == second_data[:shared_bytes]

    def test_empty_tiny_silent_and_full_scale_audio_round_trips(self, mode):
        wild = np.random.default_rng(1).choice([-32768, 0, 32767], 9000).astype(np.int16)
        for pcm in (CLIP[:0], CLIP[:1], np.full(900, 32767, np.int16), wild):
            data, reconstructed = encode_and_reconstruct(pcm, **mode)
            assert np.array_equal(adpcm_nn.decode(data, enhance=False)[0], reconstructed)
        # The standard's quantizer and predictor are coarser than 16 bits, and idle a little above
        # zero.
        coarse = mode.get("quantizer") == "g726" or mode.get("predictor") == "pole-zero"
        assert np.abs(round_trip(np.zeros(9000, np.int16), **mode)[2000:]).max() <= (
            48 if coarse else 0
        )


@pytest.mark.parametrize("name", PREDICTORS)
def test_predictors_work_at_any_level(name):
    # G.726's predictor works in 14-bit integers, so its range is narrower.
    divisor = 4 if name == "pole-zero" else 32
    loud, quiet = (
        snr_db(pcm, round_trip(pcm, predictor=name, bits=3)) for pcm in (SPEECH, SPEECH // divisor)
    )
    assert quiet == pytest.approx(loud, abs=1)


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_sudden_onset_does_not_set_off_a_burst(name):
    for start in range(2000, 30_000, 2000):
        pcm = np.pad(SPEECH[start : start + 1200] // 4, (1500, 0))
        assert (
            np.abs(round_trip(pcm, predictor=name, bits=2).astype(int)).max()
            < 4 * np.abs(pcm).max()
        )


def test_the_search_lowers_the_error():
    plain, searched = (
        segsnr_db(SPEECH, round_trip(SPEECH, bits=2, effort=effort), 8000) for effort in (0, 2)
    )
    assert searched > plain + 0.8


def test_shaping_moves_noise_under_the_signal():
    def likeness_of_spectra(shaping):
        signal, noise = (
            np.abs(np.fft.rfft(x[:32000].reshape(-1, 128) * np.hanning(128))) ** 2 + 1
            for x in (SPEECH * 1.0, SPEECH - round_trip(SPEECH, shaping=shaping) * 1.0)
        )
        return np.mean(
            [
                np.corrcoef(np.log(s), np.log(n))[0, 1]
                for s, n in zip(signal, noise, strict=True)
                if np.ptp(s) and np.ptp(n)
            ]
        )

    assert likeness_of_spectra(True) > likeness_of_spectra(False) + 0.1
