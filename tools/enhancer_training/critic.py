"""A discriminator that learns to tell enhanced sound from the original, in three spectrograms."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch.nn.utils.parametrizations import weight_norm

CHANNELS = 16
#: The lengths of its windows, as shares of the enhancer's.
WINDOW_SHARES = (1 / 8, 1 / 2, 2)
#: Matching the judges' layers counts this many times as much as fooling them.
MATCHING = 2.0


class _Judge(nn.Module):
    def __init__(self, window_share: float) -> None:
        super().__init__()
        self._window_share = window_share
        shapes = ((1, 2), (CHANNELS, 2), (CHANNELS, 2), (CHANNELS, 1))
        self.layers = nn.ModuleList(
            weight_norm(nn.Conv2d(inputs + 1, CHANNELS, 3, stride, 1)) for inputs, stride in shapes
        )
        self.verdict = nn.Conv2d(CHANNELS, 1, 3, 1, 1)

    def forward(self, sound: Tensor, length: int) -> tuple[Tensor, list[Tensor]]:
        """Near 1 where `sound` seems original; and what each layer saw."""
        size = int(length * self._window_share)
        window = torch.hann_window(size) / (0.375 * size) ** 0.5
        spectra = torch.fft.rfft(sound.unfold(-1, size, size // 4) * window)[..., 1:]
        power = torch.view_as_real(spectra).square().sum(-1)
        seen = [1 + 0.2 * (power[:, None] + 1e-5).log()]
        for layer in self.layers:
            # Each layer is also told the frequency, since hiss matters more in some than in others.
            hertz = torch.linspace(-1, length / 256 - 1, seen[-1].shape[-1])
            inputs = torch.cat([seen[-1], hertz.expand_as(seen[-1][:, :1])], 1)
            seen.append(leaky_relu(layer(inputs), 0.2))
        return self.verdict(seen[-1]), seen[1:]


class Critic:
    """It is not in a checkpoint, since it learns again within a few hundred batches."""

    def __init__(self) -> None:
        self._judges = nn.ModuleList(map(_Judge, WINDOW_SHARES))
        self._optimiser = torch.optim.AdamW(self._judges.parameters(), 5e-4, (0.8, 0.99))

    def pull(self, original: Tensor, enhanced: Tensor, length: int) -> Tensor:
        """The gradient of its objections to `enhanced`. It learns from the same batch."""
        enhanced = enhanced.detach().requires_grad_()
        objections, mistakes = torch.zeros(()), torch.zeros(())
        for judge in self._judges:
            (real, wanted), (fake, seen) = judge(original, length), judge(enhanced, length)
            mistakes = mistakes + (1 - real).square().mean() + fake.square().mean()
            objections = objections + (1 - fake).square().mean()
            for target, layer in zip(map(Tensor.detach, wanted), seen, strict=True):
                unlikeness = (target - layer).abs().mean() / target.abs().mean()
                objections = objections + MATCHING * unlikeness / len(seen)
        (gradient,) = torch.autograd.grad(objections, enhanced, retain_graph=True)
        self._optimiser.zero_grad()
        mistakes.backward(inputs=list(self._judges.parameters()))
        self._optimiser.step()
        return gradient
