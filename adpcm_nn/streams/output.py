"""The last stage of decoding: from the coded rate and values to those that the caller gets."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from adpcm_nn import g711
from adpcm_nn.codecs.adpcm.rules.alphabets import MU_LAW_NEGATIVE_ZERO, NEGATIVE_ZERO
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.errors import OptionError
from adpcm_nn.pcm import FULL_SCALE, Pcm
from adpcm_nn.playback.band import Resampler

SAMPLE_TYPES = ("int16", "float32", "float64", "uint8")


def widener(header: Header) -> Resampler | None:
    """What takes a narrowed stream back to its own sample rate."""
    if not header.narrowed_rate:
        return None
    frame_s = header.frame_samples / header.narrowed_rate
    return Resampler(header.narrowed_rate, header.samplerate, header.channels, frame_s, early=True)


def sample_type(dtype: DTypeLike) -> str:
    for name in SAMPLE_TYPES:
        if np.dtype(name) == dtype:
            return name
    raise OptionError(f"dtype must be one of {', '.join(SAMPLE_TYPES)}, not {dtype!r}")


def converted(pcm: Pcm, header: Header, dtype: str = "int16") -> NDArray[Any]:
    """Floats have 1 for full scale, and uint8 are the octets of a lossless G.711 stream."""
    if dtype == "uint8":
        if header.lossless not in ("mu", "a"):
            raise OptionError("only a lossless stream of G.711 decodes to uint8 octets")
        octets = np.frombuffer(g711.encode(pcm.ravel(), law=header.lossless), np.uint8)
        kept = (pcm == NEGATIVE_ZERO) & (header.lossless == "mu")
        return np.where(kept, np.uint8(MU_LAW_NEGATIVE_ZERO), octets.reshape(pcm.shape))
    if header.lossless == "mu":
        pcm = pcm * (pcm != NEGATIVE_ZERO)
    return pcm if dtype == "int16" else pcm.astype(dtype) / FULL_SCALE
