"""The frame stage above the channels: decides what each one codes, and with how many bits.

It sees the frames in order and nothing but the input, so its drafts can be coded in any order.
"""

from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.channel import NO_CUES
from adpcm_nn.codecs.adpcm.layouts import PLAIN, Layout
from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.encoding import channel_mix
from adpcm_nn.encoding.channel import key_level
from adpcm_nn.encoding.channel_mix import Share
from adpcm_nn.encoding.exact_input import best_alphabet
from adpcm_nn.encoding.rate_plan import RatePlan
from adpcm_nn.encoding.settings import HIGHEST_AVERAGE
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.channels import coded_mask
from adpcm_nn.streams.options import StreamSettings


class Draft(NamedTuple):
    """One channel of one frame, ready to code."""

    layout: Layout
    samples: Pcm
    #: None unless it is a key frame.
    level: int | None
    cues: Cues


class Drafter:
    def __init__(self, settings: StreamSettings) -> None:
        self._settings, self._header = settings, settings.header
        channels, rate = range(self._header.channels), self._header.coded_rate
        self._plans = [RatePlan(self._header.law, rate) for _ in channels]
        self._latest = [np.zeros(0, np.int16) for _ in channels]
        self._pause_finders = []
        if settings.dtx:
            from adpcm_nn.encoding.pauses import PauseFinder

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
            plain if share.need and best_alphabet(plain.samples) else share
            for share, plain in zip(shares, whole, strict=True)
        ]

    def _without_pauses(self, channel: int, share: Share) -> Share:
        if not (self._pause_finders and share.need):
            return share
        layout = share.layout._replace(pauses=self._pause_finders[channel].pauses(share.samples))
        return Share(layout, share.samples[coded_mask(layout, len(share.samples))], share.need)

    def _cues(self, channel: int, samples: Pcm, need: float) -> Cues:
        if self._header.lossless:
            return np.array([best_alphabet(samples)], np.float64)
        if self._header.bits:
            return NO_CUES
        average = min(need * self._settings.payload_bits_per_sample, HIGHEST_AVERAGE)
        return self._plans[channel].cues(samples, average)

    def drafts(self, block: Pcm, key: bool) -> list[Draft]:
        """One for each channel of the next frame, which is of shape (n, channels)."""
        shares = self._shares(block)
        mean_need = sum(share.need for share in shares) / len(shares)
        unit = mean_need if self._settings.shares_bits and mean_need else 1.0
        drafts = []
        for channel, share in enumerate(shares):
            layout, samples, need = self._without_pauses(channel, share)
            first = samples[0] if len(samples) else 0
            level = key_level(self._latest[channel], first) if key else None
            self._latest[channel] = samples
            drafts.append(Draft(layout, samples, level, self._cues(channel, samples, need / unit)))
        return drafts
