"""Plans each frame: what each of its channels codes, and with how many bits.

It sees the frames in order and nothing but the input, so its plans can be coded in any order.
"""

import math
from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.channel import NO_CUES
from adpcm_nn.codecs.adpcm.layouts import PLAIN, Layout, borrowed
from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.codecs.adpcm.rules import alphabets
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.encoding import channel_mix
from adpcm_nn.encoding.channel import LEVEL_SAMPLES, key_level
from adpcm_nn.encoding.channel_mix import Share
from adpcm_nn.encoding.options import HIGHEST_AVERAGE
from adpcm_nn.encoding.rate_plan import RatePlan
from adpcm_nn.encoding.top_levels import TopMeter, packed
from adpcm_nn.pcm import FULL_SCALE, Pcm

#: The described top takes this share of the bits at most. Speech needs a third of that.
MOST_TOP_SHARE = 0.3


class TrackPlan(NamedTuple):
    """One channel of one frame, ready to code."""

    layout: Layout
    samples: Pcm
    #: None unless it is a key frame.
    level: int | None
    cues: Cues
    #: At a variable rate, the bits a sample that the channel averages, and those for this frame.
    average: float
    bits: float
    top: bytes


def _best_alphabet(samples: Pcm) -> int:
    """The number of the smallest alphabet that holds all of `samples`."""
    used_bits = int(np.bitwise_or.reduce(samples)) | 1 << alphabets.FIRST_LISTED - 1
    shift = (used_bits & -used_bits).bit_length() - 1
    if shift < alphabets.FIRST_LISTED - 1:
        for number, values in enumerate(alphabets.listed(), alphabets.FIRST_LISTED):
            if np.isin(samples.astype(np.int32), values.astype(np.int32), kind="table").all():
                return number
    return shift


class FramePlanner:
    """`average` is the bits a sample of a channel's payload, at a variable rate.

    With `shares_bits`, those that one channel does not need go to the others.
    """

    def __init__(self, header: Header, average: float, shares_bits: bool, dtx: bool) -> None:
        self._header, self._average, self._shares_bits = header, average, shares_bits
        channels, rate = range(self._header.channels), self._header.coded_rate
        self._plans = [RatePlan(self._header.law, rate) for _ in channels]
        self._latest = [np.zeros(0, np.int16) for _ in channels]
        self._meters = [
            TopMeter(header.samplerate, rate, header.top) for _ in channels if header.top
        ]
        self._pause_finders = []
        if dtx:
            from adpcm_nn.encoding.activity import PauseFinder

            self._pause_finders = [PauseFinder(rate) for _ in channels]

    def _shares(self, block: Pcm) -> list[Share]:
        whole = [Share(PLAIN, samples, 1.0) for samples in block.T]
        if self._header.channels == 1 or self._header.bits:
            return whole
        shares = channel_mix.shares(block, exact=bool(self._header.lossless))
        if not self._header.lossless:
            return shares
        # What is left of G.711 or 8-bit samples after borrowing has far more values to code.
        return [
            plain if share.need and _best_alphabet(plain.samples) else share
            for share, plain in zip(shares, whole, strict=True)
        ]

    def _without_pauses(self, channel: int, share: Share) -> Share:
        if not (self._pause_finders and share.need):
            return share
        layout = share.layout._replace(pauses=self._pause_finders[channel].pauses(share.samples))
        return Share(layout, share.samples[layout.coded_mask(len(share.samples))], share.need)

    def _top(self, channel: int, layout: Layout, length: int, whole_band: Pcm) -> bytes:
        if not self._meters:
            return b""
        own = whole_band[:, channel]
        if layout.source is not None:
            rest = own - borrowed(whole_band[:, layout.source], layout.weight)
            own = rest.clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
        most_bytes = MOST_TOP_SHARE * self._average * length / 8
        return packed(self._meters[channel].measure(own, length), most_bytes)

    def _cues_and_bits(self, channel: int, samples: Pcm, average: float) -> tuple[Cues, float]:
        if self._header.lossless:
            return np.array([_best_alphabet(samples)], np.float64), math.inf
        if self._header.bits:
            return NO_CUES, math.inf
        return self._plans[channel].frame(samples, average)

    def _level(self, channel: int, samples: Pcm) -> int:
        """A fixed rate may see only the first sample, since it promises not to look ahead."""
        if not self._header.bits and not samples[:LEVEL_SAMPLES].any():
            return 0  # At any higher level the predictor would stir digital silence.
        return key_level(self._latest[channel], samples[0] if len(samples) else 0)

    def plan(self, number: int, block: Pcm, whole_band: Pcm) -> list[TrackPlan]:
        """One for each channel of the next frame: `block` as coded, and `whole_band` as given."""
        shares = self._shares(block)
        tops = [self._top(n, each.layout, len(block), whole_band) for n, each in enumerate(shares)]
        left = self._average - min(8 * sum(map(len, tops)) / block.size, self._average / 2)
        mean_need = sum(share.need for share in shares) / len(shares)
        unit = mean_need if self._shares_bits and mean_need else 1.0
        plans = []
        for channel, share in enumerate(shares):
            layout, samples, need = self._without_pauses(channel, share)
            level = self._level(channel, samples) if self._header.is_key(number) else None
            self._latest[channel] = samples
            average = min(need / unit * left, HIGHEST_AVERAGE)
            cues, bits = self._cues_and_bits(channel, samples, average)
            plans.append(TrackPlan(layout, samples, level, cues, average, bits, tops[channel]))
        return plans
