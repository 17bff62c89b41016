import math
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.playback.enhancer import WEIGHTS, Enhancer
from adpcm_nn.playback.enhancer.frame import hop_length, window_length
from support import SPEECH, package


@pytest.fixture(autouse=True)
def _needs_torch():
    package("torch")


@pytest.mark.parametrize(("samplerate", "block_hops"), [(8000, 100), (8000, 1), (22050, 2)])
def test_training_computes_what_the_kernels_do(tmp_path, samplerate, block_hops):
    import torch

    from enhancer_training import frames
    from enhancer_training.network import Network

    network = Network()
    network.take(np.load(WEIGHTS))
    noise_view = 6  # The two draw different noise.
    network.first.weight.data[:, noise_view::8] = 0
    network.gains.weight.data[noise_view::8] = network.gains.bias.data[noise_view::8] = 0
    np.savez(tmp_path / "weights.npz", **network.arrays())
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


@pytest.fixture(params=["enhancer", "concealer"])
def train(request, tmp_path, monkeypatch, capsys):
    """Runs either tool briefly, and gives the file that it wrote and the losses that it printed."""
    import torch

    from enhancer_training import examples

    tool, threads = import_module(f"train_{request.param}"), torch.get_num_threads()
    monkeypatch.chdir(tmp_path)
    soundfile.write("voice.wav", np.tile(SPEECH, 4), 8000)
    for share in ("FIXED_RATE_SHARE", "GREEDY_SHARE"):  # Those would compile more encoders.
        monkeypatch.setattr(examples, share, 0)
    quick = {
        "enhancer": ["--clips", 4, "--batches", 6, "--batch", 2, "--predictors", "gru=1"],
        "concealer": ["--clips", 12, "--batches", 40, "--batch", 16],
    }[request.param] + ["--rounds", 2, "--rate", 0.01]

    def train(name, *more):
        tool.main(list(map(str, ["voice.wav", name, *quick, *more])))
        losses = re.findall(r"aside ([\d.]+)", capsys.readouterr().out)
        return Path(name).read_bytes(), list(map(float, losses))

    train.shipped = getattr(tool, f"{request.param.title()}Learner").shipped
    yield train
    torch.set_num_threads(threads)


def test_training_learns_and_resumes_to_the_same_weights(train, monkeypatch):
    whole, (first, second) = train("whole.npz")
    assert second < first

    def interrupt(*words, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("builtins.print", interrupt)
        train("resumed.npz")
    assert Path("resumed.npz").read_bytes() != whole
    with pytest.raises(SystemExit, match="differs in its seed"):
        train("resumed.npz", "--seed", 2)
    assert train("resumed.npz") == (whole, [second])
    with pytest.raises(SystemExit, match="use -f"):
        train("resumed.npz")


def test_fine_tuning_that_only_harms_keeps_the_shipped_weights(train):
    _, (start, harmed) = train("my.npz", "--start-from", "shipped", "--rounds", 1, "--rate", 1)
    assert start < harmed
    with np.load("my.npz") as written, np.load(train.shipped) as shipped:
        assert all(np.array_equal(written[name], shipped[name]) for name in shipped)


def test_the_critic_pulls_hiss_out_of_a_tone():
    import torch

    from enhancer_training.critic import Critic

    torch.manual_seed(0)
    tone, hiss = torch.sin(0.3 * torch.arange(2048.0))[None], 0.1 * torch.randn(1, 2048)
    critic = Critic()
    pulls = [critic.pull(tone, tone + hiss, 256) for _ in range(10)]
    assert all((pull * hiss).sum() > 0 for pull in pulls)


def test_the_enhancer_learns_from_each_predictors_output(monkeypatch):
    from adpcm_nn.training.recordings import Recording
    from enhancer_training import examples

    asked, coded = set(), adpcm_nn.trace(np.resize(SPEECH, 16000), 8000, bitrate=8)

    def trace(pcm, samplerate, predictor, **options):
        asked.add(predictor.name)
        return coded

    monkeypatch.setattr(adpcm_nn, "trace", trace)
    monkeypatch.setattr(examples, "SAMPLERATES", {8000: 1.0})
    recordings = [Recording("voice", SPEECH, 8000)]
    examples.record(np.random.default_rng(1), recordings, 80, examples.PREDICTORS)
    assert asked == {"gru", "prnn", "rls", "elman", "pole-zero"}
