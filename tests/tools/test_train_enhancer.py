import math
import shutil

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.playback.enhancer import WEIGHTS, Enhancer
from adpcm_nn.playback.enhancer.frame import hop_length, window_length
from support import CLIP, SPEECH, package


@pytest.fixture(autouse=True)
def _needs_torch():
    package("torch")


@pytest.mark.parametrize(("samplerate", "block_hops"), [(8000, 100), (8000, 1), (22050, 2)])
def test_training_computes_what_the_kernels_do(tmp_path, samplerate, block_hops):
    import torch

    from enhancer_training import frames
    from enhancer_training.network import Network

    network = Network()
    network.read(WEIGHTS)
    noise_view = 6  # The two draw different noise.
    network.first.weight.data[:, noise_view::8] = 0
    network.gains.weight.data[noise_view::8] = network.gains.bias.data[noise_view::8] = 0
    network.write(tmp_path / "weights.npz")
    length = window_length(samplerate)
    size, block = 50 * hop_length(length), block_hops * hop_length(length)
    trace = adpcm_nn.trace(SPEECH[4000 : 4000 + size], 8000, bitrate=8)
    pcm, step = trace.reconstructed, trace.step
    scale = np.minimum(trace.scale, 1.9 * step)  # Training does not fade out at high rates.

    enhancer = Enhancer(samplerate, weights=tmp_path / "weights.npz")
    parts = [slice(start, start + block) for start in range(0, size, block)]
    actual = np.concatenate([enhancer.enhance(pcm[p], step[p], scale[p]) for p in parts]) - pcm
    coded = torch.tensor(np.stack([pcm, step, scale])[None]).float()
    octaves = torch.tensor([math.log2(samplerate / 16000)])
    described = frames.describe(coded, length, torch.tensor([block_hops]), octaves)
    expected = frames.correction(described, network(described.inputs, described.cues))
    errors = np.std((actual - expected[0].detach().numpy()).reshape(50, -1), axis=1)
    # Most hops differ only by the rounding to whole samples. In a few, two pitch lags may tie.
    assert np.median(errors) < 0.5
    assert errors.mean() < 0.05 * np.std(actual)


def test_training_learns_and_resumes_to_the_same_weights(tmp_path, monkeypatch, capsys):
    import train_enhancer
    from enhancer_training import examples

    shutil.copy(CLIP, tmp_path)
    monkeypatch.setattr(train_enhancer, "STEPS_A_CHECKPOINT", 4)
    monkeypatch.setattr(train_enhancer, "WARM_UP_STEPS", 1)
    for share in ("FIXED_RATE_SHARE", "GREEDY_SHARE"):  # Those would compile more encoders.
        monkeypatch.setattr(examples, share, 0)

    def train(name, *more):
        words = [tmp_path, tmp_path / name, "--clips", 4, "--steps", 8, "--batch", 2, *more]
        train_enhancer.main(list(map(str, words)))
        return (tmp_path / name).read_bytes()

    whole = train("whole.npz")
    first, second = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert second < first

    def interrupt(*words, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("builtins.print", interrupt)
        train("resumed.npz")
    assert (tmp_path / "resumed.npz").read_bytes() != whole
    assert train("resumed.npz") == whole
    with pytest.raises(SystemExit, match="was made with"):
        train("resumed.npz", "--seed", 2)
