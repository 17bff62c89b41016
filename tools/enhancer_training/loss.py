"""How far enhanced sound is from the original, as a share of how far the decoded sound was.

Clips are scaled to a root mean square of about 1. Spectra are compressed, as loudness is.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad


class Term(NamedTuple):
    """One of the errors that the loss adds up."""

    weight: float
    #: Sound that was added is heard sooner than sound that is missing, and counts this many times.
    excess: float = 1.0
    exponent: int = 2


TERMS = {
    "loudness in the ear's bands": Term(1.5, excess=3),
    "level in the ear's bands": Term(3, exponent=1),
    "complex spectrum": Term(4),
    "magnitudes": Term(0.4, excess=3.5),
    "magnitudes in short windows": Term(0.4, excess=3.5),
    "magnitudes in long windows": Term(0.4, excess=3.5),
}
#: A power has the floor added, and is then raised to this.
COMPRESSION, FLOOR = 0.25, 1e-4
#: The floor under a level, which is the logarithm of a power.
LEVEL_FLOOR = 2e-6


@cache
def _bands(length: int) -> Tensor:
    """Triangles one equivalent rectangular bandwidth apart (Glasberg and Moore), for 32 ms."""
    numbers = 21.4 * np.log10(1 + np.arange(length // 2 + 1) / 0.032 / 229)
    triangles = 1 - np.abs(numbers[:, None] - np.arange(2, numbers[-1] + 0.5))
    return torch.from_numpy(triangles.clip(0)).float()


def _spectra(sound: Tensor, length: int) -> tuple[Tensor, Tensor]:
    window = torch.hann_window(length) / (0.375 * length) ** 0.5
    pieces = pad(sound, (length // 4, length // 4)).unfold(-1, length, length // 2)
    spectra = torch.fft.rfft(pieces * window)
    return spectra, torch.view_as_real(spectra).square().sum(-1)


def _compared(sound: Tensor, length: int) -> list[Tensor]:
    """What each of the `TERMS` compares."""
    spectra, power = _spectra(sound, length)
    bands = _bands(length)
    magnitude = (power + FLOOR) ** COMPRESSION
    return [
        ((power + FLOOR) @ bands) ** COMPRESSION,
        ((power + LEVEL_FLOOR) @ bands).log(),
        torch.view_as_real(spectra * (magnitude * (power + FLOOR).rsqrt())).flatten(2),
        magnitude,
        (_spectra(sound, length // 4)[1] + FLOOR) ** COMPRESSION,
        (_spectra(sound, 2 * length)[1] + FLOOR) ** COMPRESSION,
    ]


def _errors(sound: Tensor, wanted: list[Tensor], length: int) -> Tensor:
    errors = []
    for got, target, term in zip(_compared(sound, length), wanted, TERMS.values(), strict=True):
        error = (got - target).abs() ** term.exponent * torch.where(got > target, term.excess, 1.0)
        errors.append(error.mean((1, 2)))
    return torch.stack(errors)


def loss(original: Tensor, decoded: Tensor, enhanced: Tensor, length: int) -> Tensor:
    """About 0.9 for no change. Each clip counts alike, unless it was all but perfect."""
    wanted = _compared(original, length)
    before = _errors(decoded, wanted, length)
    before = before + 0.1 * before.mean(1, keepdim=True) + 1e-7
    shares = (_errors(enhanced, wanted, length) / before).mean(1)
    weights = [term.weight for term in TERMS.values()]
    return sum(share * weight for share, weight in zip(shares, weights, strict=True)) / sum(weights)
