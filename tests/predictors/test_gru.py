import subprocess
import sys

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.evaluation.measures import segsnr_db
from adpcm_nn.predictors.gru.model import Model, shipped_model
from support import CLIP, SPEECH, encode_and_reconstruct, round_trip

TIME = np.arange(16000) / 8000


@pytest.fixture
def own_model(tmp_path):
    design, weights = shipped_model().unpack()
    (path := tmp_path / "own.model").write_bytes(
        Model.pack(design, {name: 0.9 * w for name, w in weights.items()}).data
    )
    return path


def test_the_weights_are_small_and_survive_repacking():
    assert len(shipped_model().data) < 200_000
    assert Model.pack(*shipped_model().unpack()) == shipped_model()


def test_a_stream_names_the_model_that_it_needs(own_model):
    data, reconstructed = encode_and_reconstruct(SPEECH, model=own_model)
    assert np.array_equal(adpcm_nn.decode(data, model=own_model, enhance=False)[0], reconstructed)
    with pytest.raises(
        adpcm_nn.FormatError, match=f"unknown model {Model.read(own_model).hash.hex()}.*--model"
    ):
        adpcm_nn.decode(data)


def test_a_model_that_the_stream_does_not_need_is_ignored(own_model):
    assert np.array_equal(
        adpcm_nn.decode(adpcm_nn.encode(SPEECH, 8000), model=own_model)[0], round_trip(SPEECH)
    )


def test_a_file_that_is_not_a_model_is_named():
    with pytest.raises(adpcm_nn.FormatError, match=r"8k\.wav: not a weights file"):
        adpcm_nn.encode(SPEECH, 8000, model=CLIP)


def test_coding_does_not_import_torch():
    code = (
        "import sys, adpcm_nn; adpcm_nn.decode(adpcm_nn.encode([0.5], "
        "8000)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize(
    "signal",
    [
        0.3 * np.sin(2 * np.pi * 440 * TIME),
        0.2
        * (np.sin(2 * np.pi * 770 * TIME) + np.sin(2 * np.pi * 1336 * TIME))
        * (TIME % 0.2 < 0.1),
        SPEECH[:16000] / 32768 + np.random.default_rng(1).normal(0, 0.03, 16000),
    ],
    ids=["tone", "DTMF", "noisy speech"],
)
def test_it_keeps_up_with_rls_beyond_clean_speech(signal, bits):
    gru, rls = (
        segsnr_db(32768 * signal, round_trip(signal, predictor=name, bits=bits), 8000)
        for name in ("gru", "rls")
    )
    assert gru > rls - 1


@pytest.mark.parametrize("bitrate", [5, 8, 16])
def test_digital_silence_comes_back_as_zeros_and_costs_next_to_nothing(bitrate):
    pcm = np.concatenate([SPEECH[9000:17000], np.zeros(32000, np.int16)])
    trace = adpcm_nn.trace(pcm, 8000, bitrate=bitrate)
    assert not trace.reconstructed[10000:].any() and trace.bits[10000:].mean() < 0.03


def test_the_default_model_is_as_good_after_long_tones_and_silence_with_no_key_frame():
    time = np.arange(300 * 8000) / 8000
    tones = [12000 * np.sin(2 * np.pi * 440 * time), 0 * time, 0 * time + 9000]
    pcm = np.concatenate([SPEECH, *tones, SPEECH, SPEECH]).astype(np.int16)
    decoded = adpcm_nn.trace(pcm, 8000, effort=0, key_interval=0).reconstructed
    first, last = decoded[: len(SPEECH)], decoded[-len(SPEECH) :]
    assert segsnr_db(SPEECH, last, 8000) > segsnr_db(SPEECH, first, 8000) - 1
