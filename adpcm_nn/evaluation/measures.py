"""Quality measures. Each takes the original and the decoded signal, aligned and equally long."""

import contextlib
import math
import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

Signal = NDArray[Any]

FRAME_MS = 20
#: A frame is active if it is within this of the loudest.
ACTIVE_RANGE_DB = 40
LOWEST_FRAME_SNR_DB, HIGHEST_FRAME_SNR_DB = -10, 60
# The PESQ reference code has room for 50 utterances and overruns its memory beyond that.
LONGEST_PESQ_S = 15
#: The package that each optional measure needs.
OPTIONAL = {"pesq": "pesq", "stoi": "pystoi"}


def missing_measures() -> list[str]:
    return [measure for measure, package in OPTIONAL.items() if find_spec(package) is None]


def _energy(signal: Signal) -> Any:
    return np.square(signal, dtype=np.float64).sum(axis=-1)


def snr_db(original: Signal, decoded: Signal) -> float:
    """Over the whole signal. A perfect copy scores as if one sample were off by one."""
    return 10 * math.log10(
        _energy(original) / max(_energy(original.astype(np.float64) - decoded), 1)
    )


def frames_of(signal: Signal, samplerate: int) -> Signal:
    length = max(FRAME_MS * samplerate // 1000, 1)
    return signal[: len(signal) // length * length].reshape(-1, length)


def active_frames(original: Signal, samplerate: int) -> NDArray[np.bool_]:
    energies = _energy(frames_of(original, samplerate))
    return np.asarray(energies >= energies.max() * 10 ** (-ACTIVE_RANGE_DB / 10))


def segsnr_db(original: Signal, decoded: Signal, samplerate: int) -> float:
    """The mean SNR of the active 20 ms frames, each held to -10...60 dB."""
    signal = _energy(frames_of(original, samplerate))
    noise = _energy(frames_of(original.astype(np.float64) - decoded, samplerate))
    frame_snrs = 10 * np.log10(np.maximum(signal, 1e-9) / np.maximum(noise, 1e-9))
    return float(
        frame_snrs[active_frames(original, samplerate)]
        .clip(LOWEST_FRAME_SNR_DB, HIGHEST_FRAME_SNR_DB)
        .mean()
    )


def pesq(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    """P.862: narrowband at 8 kHz, wideband otherwise. None if it finds no speech.

    A long recording scores the mean of its pieces.
    """
    import pesq as reference
    import soxr

    rate, mode = (8000, "nb") if samplerate <= 8000 else (16000, "wb")
    pair = np.stack([original, decoded], axis=1).astype(np.float64)
    pair = pair if rate == samplerate else soxr.resample(pair, samplerate, rate)
    scores = []
    for piece in np.array_split(pair, math.ceil(len(pair) / rate / LONGEST_PESQ_S)):
        if piece[:, 0].any():
            with contextlib.suppress(reference.PesqError, ValueError):  # ValueError: silent output.
                scores.append(reference.pesq(rate, piece[:, 0], piece[:, 1], mode))
    return float(np.mean(scores)) if scores else None


def stoi(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    """Short-time objective intelligibility, from 0 to 1. None if there is too little speech."""
    import pystoi

    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # Its only way to say "too short".
        try:
            return float(
                pystoi.stoi(original.astype(np.float64), decoded.astype(np.float64), samplerate)
            )
        except RuntimeWarning:
            return None


def aligned(original: Signal, decoded: Signal, longest_delay: int) -> Signal:
    """`decoded`, moved earlier by the delay that best matches `original`, and made as long."""
    size = 1 << (len(original) + longest_delay).bit_length()
    spectra = (
        np.fft.rfft(signal[: len(original) + longest_delay], size) for signal in (decoded, original)
    )
    delay = int(
        np.argmax(np.fft.irfft(next(spectra) * next(spectra).conj(), size)[: longest_delay + 1])
    )
    moved = decoded[delay : delay + len(original)]
    return np.pad(moved, (0, len(original) - len(moved)))
