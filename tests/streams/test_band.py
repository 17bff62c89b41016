"""A narrower band inside, and channels that cost only what they add."""

import numpy as np
import pytest
import soxr

import adpcm_nn
from adpcm_nn.evaluation.measures import snr_db
from support import SPEECH, chunked, encode_and_reconstruct, round_trip


def speech_at(samplerate, seconds=2.3):
    return soxr.resample(SPEECH // 2, 8000, samplerate)[: round(seconds * samplerate)]


@pytest.mark.parametrize(
    ("samplerate", "options", "band_hz"),
    [
        (8000, {}, 4000),
        (16000, {"bitrate": 16}, 8000),
        (16000, {"bitrate": 8}, 4000),
        (44100, {}, 8000),
        (44100, {"bitrate": 48}, 12000),
        (44100, {"bitrate": 24}, 8000),
        (44101, {"bitrate": 12}, 6000),
        (48000, {"bitrate": 96}, 24000),
        (48000, {"band": 5000}, 5000),
        (48000, {"predictor": "rls", "bitrate": 48, "shaping": False}, 24000),
        (48000, {"predictor": "rls", "bitrate": 24}, 8000),
    ],
)
def test_the_band_follows_the_bitrate_and_the_audio_comes_back_whole(samplerate, options, band_hz):
    pcm, decoder = speech_at(samplerate), adpcm_nn.Decoder(enhance=False)
    data, reconstructed = encode_and_reconstruct(pcm, samplerate, **options)
    decoded = np.append(decoder.decode(data), decoder.flush())
    assert (decoder.samplerate, decoder.header.band_hz) == (samplerate, band_hz)
    assert np.array_equal(decoded, reconstructed) and snr_db(pcm, decoded) > 12
    assert len(data) * 8 / 2300 < 1.1 * options.get("bitrate", 36)


@pytest.mark.parametrize("length", [0, 1, 2, 440, 44099, 44100, 44101, 44500])
def test_the_exact_length_comes_back(length):
    assert round_trip(speech_at(44100)[:length], 44100, bitrate=16).shape == (length,)


@pytest.mark.parametrize("key_interval", [1, 0.15])
def test_chunks_threads_and_seeks_change_no_sample(key_interval):
    pcm, options = speech_at(44100, 3.5), {"bitrate": 16, "key_interval": key_interval}
    data = adpcm_nn.encode(pcm, 44100, threads=1, **options)
    encoder, exact = adpcm_nn.Encoder(44100, threads=3, **options), adpcm_nn.Decoder(enhance=False)
    pieces = []
    for chunk in chunked(pcm, 1, 30_000):
        pieces.append(encoder.encode(chunk))
        assert np.array_equal(exact.decode(pieces[-1]), encoder.reconstructed[:, 0])
    assert b"".join(pieces) + encoder.flush() == data

    whole, decoder = adpcm_nn.decode(data, threads=1)[0], adpcm_nn.Decoder(threads=3)
    pieces = [*map(decoder.decode, chunked(data, 2)), decoder.flush()]
    assert np.array_equal(np.concatenate(pieces), whole)
    for start, duration in [(0, 0.01), (1, 1), (1.99, 0.02), (2.5, 9), (3.499, 1), (9, 1), (1, 0)]:
        part, _ = adpcm_nn.decode(data, start=start, duration=duration)
        assert np.array_equal(part, whole[round(start * 44100) :][: round(duration * 44100)])


def test_damage_and_a_cut_keep_the_timing():
    data = adpcm_nn.encode(speech_at(44100, 3.5), 44100, bitrate=16)
    whole, middle = adpcm_nn.decode(data)[0], len(data) * 4 // 10
    mended, _ = adpcm_nn.decode(data[:middle] + data[middle + 9 :], conceal=True)
    assert len(mended) == len(whole) and np.array_equal(mended[95_000:], whole[95_000:])
    cut, _ = adpcm_nn.decode(data[:-99], conceal=True)
    assert len(cut) == 3 * 44100 and np.array_equal(cut[:-999], whole[: len(cut) - 999])


@pytest.mark.parametrize("factor", [1, -1, 0.6, 0])
@pytest.mark.parametrize("swapped", [False, True])
def test_a_duplicate_or_silent_channel_costs_almost_nothing(factor, swapped):
    stereo = np.stack([SPEECH, np.rint(factor * SPEECH).astype(np.int16)], axis=1)
    stereo = stereo[:, ::-1] if swapped else stereo
    data = adpcm_nn.encode(stereo, 8000)
    assert len(data) < 1.03 * len(adpcm_nn.encode(SPEECH, 8000))
    assert snr_db(stereo.ravel(), adpcm_nn.decode(data)[0].ravel()) > 18


def test_a_given_bitrate_goes_to_the_channel_that_needs_it():
    data = adpcm_nn.encode(np.stack([SPEECH, SPEECH], axis=1), 8000, bitrate=24)
    assert len(data) * 64 / len(SPEECH) == pytest.approx(24, rel=0.08)


def test_a_quiet_talker_under_a_copy_of_the_other_channel_is_kept():
    loud, quiet = SPEECH // 2 * (np.arange(len(SPEECH)) % 8000 < 4000), SPEECH[::-1] // 60
    decoded = round_trip(np.stack([loud, loud + quiet], axis=1).astype(np.int16))
    assert snr_db(quiet, decoded[:, 1] - decoded[:, 0]) > 6


def common_sounds():
    time = np.arange(len(SPEECH)) / 8000
    rumble = np.convolve(np.random.default_rng(0).normal(0, 60, len(time)), np.hanning(400), "same")
    return {
        "offset": 1000 + 0 * time,
        "large offset": 20000 + 0 * time,
        "hum": 3000 * np.sin(2 * np.pi * 50 * time),
        "buzz": sum(2000 / n * np.sin(2 * np.pi * 60 * n * time) for n in (1, 3, 5, 7)),
        "tone": 9000 * np.sin(2 * np.pi * 1004 * time),
        "rumble": rumble,
        "a louder talker": np.roll(SPEECH, 9000) / 4,
        "bursts": np.roll(SPEECH, 9000) / 2 * (time % 1 < 0.3),
    }


@pytest.mark.parametrize("name", common_sounds())
@pytest.mark.parametrize("left_share", [1, 0])
def test_a_channel_is_not_coded_much_worse_for_what_it_shares_with_another(name, left_share):
    talkers = np.stack([left_share * SPEECH, SPEECH[::-1]], axis=1) / 40
    stereo = np.rint(talkers + common_sounds()[name][:, None]).astype(np.int16)
    together, alone = round_trip(stereo)[:, 1], round_trip(stereo[:, 1])
    assert snr_db(stereo[:, 1], together) > snr_db(stereo[:, 1], alone) - 4
