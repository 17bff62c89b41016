"""Splits a packet's band in two, as a file's: the lower part is coded, and the top is described.

The top's levels are plain bits, since no earlier row can predict them. They end the payload, so
that a decoder with another split still finds the key packets, and sees them fail their check.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.top_band import LEVEL_BITS, LEVELS, Top
from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.dsp.resampling import BlockResampler, Lowpass, Resampler
from adpcm_nn.encoding import band_choice
from adpcm_nn.encoding.top_levels import TopMeter
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.widening import Widener

#: A `split` that leaves no top.
WHOLE_BAND = 1 << 30
#: Each end's filter waits this long.
FILTER_MS = 2
#: The bands that a packet can afford: fewer, if it is short.
MOST_BANDS, SHORT_BANDS = 6, 3
#: The top of made-up sound falls by this share in each 20 ms.
FADE = 0.6


class Split(NamedTuple):
    samplerate: int
    packet_samples: int
    coded_rate: int
    coded_samples: int
    top: Top

    @classmethod
    def at(cls, samplerate: int, packet_samples: int, coded_rate: int) -> Split:
        bands, row_samples = band_choice.top_for(samplerate, coded_rate, 0)
        coded_samples = round(packet_samples * coded_rate / samplerate)
        most = MOST_BANDS if 2 * coded_samples > row_samples else SHORT_BANDS
        top = Top(min(bands, most), row_samples)
        return cls(samplerate, packet_samples, coded_rate, coded_samples, top)

    @property
    def top_bytes(self) -> int:
        rows, bands = self.top.shape(self.coded_samples)
        return -(-rows * bands * LEVEL_BITS // 8)

    @property
    def lowpass(self) -> Lowpass:
        """60 dB down from 1.03 of the coded band, at 16 kHz."""
        return Lowpass(FILTER_MS * self.coded_rate // 1000, 0.97, 6.0)

    @property
    def delay_samples(self) -> int:
        return round(2 * self.lowpass.reach * self.packet_samples / self.coded_samples)


class Splitter:
    def __init__(self, split: Split) -> None:
        self._split = split
        self._narrow = BlockResampler(split.packet_samples, split.coded_samples, split.lowpass)
        self._meter = TopMeter(split.samplerate, split.coded_rate, split.top)
        self(silence(split.packet_samples))  # Compiles.

    def __call__(self, samples: Pcm) -> tuple[Pcm, bytes]:
        """What there is to code of a packet, and its top."""
        levels = self._meter.measure(samples, self._split.coded_samples).ravel().tolist()
        top = sum(round(level) << LEVEL_BITS * place for place, level in enumerate(levels))
        return self._narrow(samples), top.to_bytes(self._split.top_bytes)


class Joiner:
    """Gives a whole packet's samples for each packet's worth of the coded band."""

    def __init__(self, split: Split) -> None:
        self._split = split
        ratio = split.coded_samples, split.packet_samples
        resampler = Resampler(*ratio, 1, split.lowpass)
        self._widener = Widener(resampler, split.coded_rate, split.samplerate, split.top.bands)
        self._position = resampler.reach
        self._widener.widen(silence(self._position)[:, None])
        self._top, self._gain, self._spare = bytes(split.top_bytes), 1.0, silence(0)
        self.deferred(silence(split.coded_samples), None)()  # Compiles.

    def deferred(self, coded: Pcm, top: bytes | None, fading: bool = False) -> Callable[[], Pcm]:
        """With no `top`, the latest goes on. The work is done if what this returns is called."""
        split = self._split
        if top is not None:
            self._top, self._gain = top, 1.0
        elif fading:
            self._gain *= FADE ** (len(coded) / split.top.row_samples)
        if len(coded):
            (rows, bands), bits = split.top.shape(split.coded_samples), int.from_bytes(self._top)
            each = [(bits >> LEVEL_BITS * place) % LEVELS for place in range(rows * bands)]
            levels = np.array(each).reshape(rows, bands)
            # The noise follows from the samples, so that both ends make the same.
            seed = zlib.crc32(coded.tobytes() + self._top)
            heard = levels[-1:] if top is None else levels
            self._widener.describe(0, self._position, coded, heard, seed, self._gain)
            self._position += len(coded)
        widened = self._widener.deferred(coded[:, None])
        return lambda: widened()[:, 0]

    def coded_count(self, count: int) -> int:
        """How many coded samples it takes to give `count` more."""
        missing = count - len(self._spare) + 1  # One more, since the resampler rounds.
        return max(-(-missing * self._split.coded_samples // self._split.packet_samples), 0)

    def join(self, coded: Pcm, top: bytes | None, fading: bool, count: int) -> Pcm:
        pcm = joined([self._spare, self.deferred(coded, top, fading)()])
        self._spare = pcm[count:]
        return pcm[:count]
