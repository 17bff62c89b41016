"""Chooses the band to code, and how finely to describe what lies above it.

Few bits spread over a wide band make hiss, which is worse than noise at the right level in its top.
The numbers are those that scored best on training speech.
"""

import math

import numpy as np

from adpcm_nn.codecs.adpcm.top_band import MOST_BANDS, Top, band_edges_hz
from adpcm_nn.pcm import FULL_SCALE, Pcm

NARROWBAND, WIDEBAND = 8000, 16000
#: The kbit/s of one channel: the least there can be, and the most that is spent by default.
LOWEST_KBPS, HIGHEST_DEFAULT_KBPS = 5, 36
# Up to wideband, the coded band is as wide as leaves it the first number of bits a sample. Speech
# has little but noise above that, so the band grows further only when it can have the second.
SCANT_BITS, PLENTY_OF_BITS = 1.0, 2
#: Resampling to keep more than this share of the band is not worth it.
NEARLY_ALL = 0.9
BANDS_PER_OCTAVE = 4.6
#: Levels come this often, or twice as often from that many kbit/s.
ROW_S, QUICK_ROWS_KBPS = 0.02, 14
#: Sound above the split that is quieter than this is never worth the whole band.
FAINTEST_TOP_RMS = FULL_SCALE * 10 ** (-50 / 20)


def channels_to_pay(channels: int) -> float:
    """Several channels mostly have much in common, or take turns."""
    return max(0.75 * channels, 1.0)


def lowest_kbps(samplerate: int, channels: int) -> float:
    share = min(channels_to_pay(channels), samplerate * channels / NARROWBAND)
    return LOWEST_KBPS * share


def coded_rate(samplerate: int, channels: int, kbps: float, shaping: bool) -> int:
    """Without `shaping` it is the SNR that counts, so the band is as wide as has a bit a sample."""
    plentiful = 1000 * kbps / channels / (PLENTY_OF_BITS if shaping else 1)
    scant = 2000 * round(kbps / channels_to_pay(channels) / SCANT_BITS / 2)
    rate = max(NARROWBAND, min(scant, WIDEBAND), int(plentiful) // NARROWBAND * NARROWBAND)
    return rate if max(rate / NEARLY_ALL, plentiful) < samplerate else samplerate


def packet_rate(samplerate: int, kbps: float) -> int:
    """The same for packets, whose band lasts while their bitrate changes: so at most wideband."""
    rate = max(NARROWBAND, min(2000 * int(kbps / SCANT_BITS / 2), WIDEBAND))
    return rate if max(rate / NEARLY_ALL, 1000 * kbps / PLENTY_OF_BITS) < samplerate else samplerate


def top_for(samplerate: int, coded_rate: int, kbps: float) -> Top:
    """For a channel with that many kbit/s."""
    edges = band_edges_hz(samplerate, coded_rate, MOST_BANDS)
    bands = round(BANDS_PER_OCTAVE * math.log2(edges[1] / edges[0]) * MOST_BANDS)
    row_s = ROW_S / 2 if kbps >= QUICK_ROWS_KBPS else ROW_S
    return Top(min(max(bands, 1), MOST_BANDS), round(row_s * coded_rate))


def lies_above(pcm: Pcm, share: float) -> bool:
    """Whether most of some channel's sound lies above that `share` of its band.

    Hiss that is as dense below as above does not count, since speech may yet follow.
    """
    for samples in pcm.T if len(pcm) > 1 else ():
        powers = 2 * np.abs(np.fft.rfft(samples)[1:] / len(samples)) ** 2
        below, above = np.split(powers, [math.ceil(share * len(powers))])
        standing_out = np.maximum(above - 4 * np.median(below), 0).sum()
        if standing_out > max(powers.sum() / 2, FAINTEST_TOP_RMS**2):
            return True
    return False
