"""The enhancer's frames and views for a whole batch, as `playback.enhancer` finds them singly.

Tensors are indexed by clip, then frame, then sample or bin. Nothing here is learned.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import fold, pad

from adpcm_nn.playback.enhancer import block, frame, network, views


class Frames(NamedTuple):
    inputs: Tensor  #: What the network sees in each bin.
    cues: Tensor  #: What it sees of the frame as a whole.
    bins: Tensor  #: The views that its gains multiply.
    spread: Tensor  #: The window that each frame's correction is added with.
    share: Tensor  #: What the sum is then multiplied by, for each sample of a clip.


@cache
def _windows(length: int) -> tuple[Tensor, Tensor, Tensor]:
    """The views' windows, the correction's, and the turn that moves bins to half frequencies."""
    spread = views.bell(length, block.SPREAD_HOPS * frame.hop_length(length))
    turn = torch.exp(-1j * math.pi * torch.arange(length) / length)
    windows = torch.from_numpy(views.view_windows(length)).T.contiguous()
    return windows, torch.from_numpy(spread).float(), turn


def _rough_log2(positive: Tensor) -> Tensor:
    return positive.view(torch.int32) * 2.0**-23 - 127.0


def _best_lag(bright: Tensor, start: Tensor | int, direction: int) -> tuple[Tensor, Tensor]:
    span = bright.shape[-1] // 4
    shortest = span // 8
    places = torch.arange(2 * span)
    places = start + (places if direction > 0 else span - 1 - places)
    run = bright.gather(-1, places.expand(*bright.shape[:-1], -1))
    spectrum = torch.fft.rfft(run) * torch.fft.rfft(run[..., :span], 2 * span).conj()
    products = torch.fft.irfft(spectrum)[..., shortest:span]
    sums = pad(run.square().cumsum(-1), (1, 0))
    own = sums[..., span, None]
    energy = sums[..., span + shortest : -1] - sums[..., shortest:span] + 1e-4 * own
    likeness, best = (products / (energy * own + 1e-20).sqrt()).clamp(0, 1).max(-1, keepdim=True)
    return best + shortest, likeness


def _make_up_future(tracks: Tensor, known: Tensor, fade: int, lag: Tensor) -> Tensor:
    places = torch.arange(tracks.shape[-1])
    earlier = tracks.gather(-1, (places - lag).clamp(min=0).expand_as(tracks))
    tracks = earlier.lerp(tracks, ((known - places - 0.5) / fade).clamp(0, 1))
    places = torch.where(places < known, places, known - lag + (places - known) % lag)
    return tracks.gather(-1, places.expand_as(tracks))


def _overlap(pieces: Tensor) -> Tensor:
    _, count, length = pieces.shape
    hop = frame.hop_length(length)
    whole = fold(pieces.mT, (1, (count - 1) * hop + length), (1, length), stride=(1, hop))
    return whole[:, 0, 0, (length - hop) // 2 :][:, : count * hop]


def describe(coded: Tensor, length: int, block_hops: Tensor, rate_octaves: Tensor) -> Frames:
    """`coded` has each clip's samples, steps and scales; it is cut into blocks of `block_hops`."""
    sound, step, scale = coded.unbind(1)
    hop, fade = frame.hop_length(length), frame.fade_length(length)
    windows, spread, turn = _windows(length)
    times = torch.arange(sound.shape[1])
    centres = times[hop // 2 :: hop, None]
    blocks = hop * block_hops[:, None, None]
    starts = centres // blocks * blocks
    ends = (starts + blocks).clamp(max=len(times))
    known = (ends - centres + length).clamp(max=2 * length + fade)

    tracks = torch.stack([sound, sound - frame.EMPHASIS * pad(sound, (1, -1)), step, scale])
    tracks = pad(tracks, (length - hop // 2, length - hop // 2)).unfold(-1, 2 * length, hop)
    middle = 3 * length // 4
    latest = (known - length // 2).clamp(max=middle)
    back, back_likeness = _best_lag(tracks[frame.BRIGHT], latest, -1)
    tracks = _make_up_future(tracks, known, fade, back)
    ahead, ahead_likeness = _best_lag(tracks[frame.BRIGHT], middle, 1)

    under = times[:length] + length // 2
    sound, bright, step, scale = tracks[..., length // 2 : -length // 2]
    energy = (windows[0] * step).square().sum(-1, keepdim=True) + 1e-12
    power = energy / (views.HANN_POWER * length)
    before = tracks[frame.SOUND].gather(-1, under - back) - sound
    after = tracks[frame.SOUND].gather(-1, under + ahead) - sound
    swell = (step.square() - power) / (step.square() + power)
    noise = math.sqrt(12) * (torch.rand_like(step) - 0.5) * torch.minimum(step, scale)
    eight = [sound, before, after, sound, sound, bright * swell, noise, sound * swell]
    bins = torch.fft.fft(torch.stack(eight, -2) * (windows * turn))[..., : length // 2].mT
    bins = bins.contiguous() * energy.rsqrt()[..., None]
    powers = bins.real.square() + bins.imag.square() + views.FLOOR
    phases = bins * bins[..., :1].conj() * (powers * powers[..., :1]).rsqrt()
    inputs = torch.cat([0.25 * _rough_log2(powers), phases.real, phases.imag], -1)

    step, scale = (track.unflatten(-1, (network.PARTS, -1)).mean(-1) for track in (step, scale))
    singles = [4 * back / length, 4 * ahead / length, back_likeness, ahead_likeness]
    singles += [(2 - known / length).clamp(0, 1), (1 - centres / length).clamp(0, 1)]
    cues = [
        0.5 * _rough_log2(step / power.sqrt() + views.LEAST_RATIO),
        1.0 + _rough_log2(scale / (step + 1e-9) + views.LEAST_RATIO),
        *torch.broadcast_tensors(*singles, rate_octaves[:, None, None]),
    ]

    places = centres + under - length
    spread = spread * ((places >= starts) & (places < ends))
    inside = times % blocks[:, 0] + 0.5
    edge = torch.minimum(inside, torch.minimum(blocks[:, 0] - inside, len(times) - 0.5 - times))
    return Frames(
        inputs,
        torch.cat(cues, -1),
        bins * (views.CEILING / (powers + views.CEILING)).sqrt(),
        spread * energy.sqrt(),
        (edge / fade).clamp(max=1) / _overlap(spread * windows[0]),
    )


def correction(frames: Frames, gains: Tensor) -> Tensor:
    """What the network's `gains` add to each clip."""
    length = frames.spread.shape[-1]
    turn = _windows(length)[2]
    along, across = gains.chunk(2, -1)
    mask = (views.MASK_OCTAVES * across[..., 0]).clamp(-10, 1).exp2()
    across = pad(across[..., 1:], (1, 0))
    real, imaginary = frames.bins.real, frames.bins.imag
    mixed = torch.complex(
        (real * along - imaginary * across).sum(-1), (imaginary * along + real * across).sum(-1)
    )
    mixed = mask * mixed + (mask - 1) * frames.bins[..., 0]
    samples = 2 * (torch.fft.ifft(mixed, length) * turn.conj()).real
    return _overlap(samples * frames.spread) * frames.share
