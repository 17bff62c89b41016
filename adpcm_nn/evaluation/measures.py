"""Quality measures. Each takes the original and the decoded signal, aligned and equally long."""

import math
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

Signal = NDArray[Any]

FRAME_MS = 20
#: A frame is active if it is within this of the loudest.
ACTIVE_RANGE_DB = 40
LOWEST_FRAME_SNR_DB, HIGHEST_FRAME_SNR_DB = -10, 60
# A longer recording scores the mean of its pieces: the PESQ reference code overruns its memory
# past 50 utterances, and STOI's memory grows with the length.
LONGEST_PIECE_S = 15
LOWEST_PESQ = 1.0
ALIGNED_SAMPLES = 1 << 16
#: Of each file, no more than this is measured: five minutes at 8 kHz.
MOST_SAMPLES = 2_400_000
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


def _mean_over_pieces(
    original: Signal,
    decoded: Signal,
    samplerate: int,
    score: Callable[[Signal, Signal], float | None],
) -> float | None:
    pieces = np.array_split(
        np.stack([original, decoded], axis=1),
        math.ceil(len(original) / samplerate / LONGEST_PIECE_S),
    )
    scores = [score(*piece.T.astype(np.float64)) for piece in pieces if piece[:, 0].any()]
    known = [each for each in scores if each is not None]
    return float(np.mean(known)) if known else None


def pesq(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    """P.862: narrowband at 8 kHz, wideband otherwise. None if it finds no speech."""
    import pesq as reference

    rate, mode = (8000, "nb") if samplerate <= 8000 else (16000, "wb")

    def score(*pair: Signal) -> float | None:
        if not pair[1].any():
            return LOWEST_PESQ  # The reference code cannot level silence.
        try:
            resampled = (
                each if rate == samplerate else soxr.resample(each, samplerate, rate)
                for each in pair
            )
            return float(reference.pesq(rate, *resampled, mode))
        except reference.PesqError:
            return None

    return _mean_over_pieces(original, decoded, samplerate, score)


def stoi(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    """Short-time objective intelligibility, from 0 to 1. None if there is too little speech."""
    import pystoi

    def score(*pair: Signal) -> float | None:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)  # Its only way to say "too short".
            try:
                return float(pystoi.stoi(*pair, samplerate))
            except RuntimeWarning:
                return None

    return _mean_over_pieces(original, decoded, samplerate, score)


def loudest(samples: Signal, length: int) -> slice:
    """Where the `length` consecutive samples with the most energy lie."""
    energy = np.concatenate([[0], np.cumsum(np.square(samples, dtype=np.int64))])
    length = min(length, len(samples))
    start = int(np.argmax(energy[length:] - energy[: len(energy) - length]))
    return slice(start, start + length)


def aligned(original: Signal, decoded: Signal, longest_delay: int) -> Signal:
    """`decoded`, moved earlier by the delay that best matches `original`, and made as long."""
    span = loudest(original, ALIGNED_SAMPLES)
    later = decoded[span.start : span.stop + longest_delay]
    spectra = [np.fft.rfft(signal, 2 * ALIGNED_SAMPLES) for signal in (later, original[span])]
    delay = int(np.argmax(np.fft.irfft(spectra[0] * spectra[1].conj())[: longest_delay + 1]))
    moved = decoded[delay : delay + len(original)]
    return np.pad(moved, (0, len(original) - len(moved)))
