"""Quality measures. Each takes the original and the decoded signal, aligned and equally long."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import soxr

from adpcm_nn.errors import OptionError
from adpcm_nn.evaluation import raters
from adpcm_nn.evaluation.excerpts import (
    Signal,
    active_frames,
    energy,
    frames_of,
    loudest,
    speech_pieces,
)
from adpcm_nn.pcm import FULL_SCALE, Pcm, rounded

LOWEST_FRAME_SNR_DB, HIGHEST_FRAME_SNR_DB = -10, 60
ALIGNED_SAMPLES = 1 << 16
LEAST_CORRELATION = 0.2
#: The top band lies between these frequencies, and its levels are taken in bands this wide.
TOP_HZ, TOP_BAND_HZ = (8000, 20000), 2000
#: A level there counts down to this far below the mean power of the whole band.
TOP_FLOOR_DB = 50


def snr_db(original: Signal, decoded: Signal) -> float:
    """Over the whole signal. A perfect copy scores as if one sample were off by one."""
    return 10 * math.log10(energy(original) / max(energy(original.astype(np.float64) - decoded), 1))


def segsnr_db(original: Signal, decoded: Signal, samplerate: int) -> float:
    """The mean SNR of the active 20 ms frames, each held to -10...60 dB."""
    signal = energy(frames_of(original, samplerate))
    noise = energy(frames_of(original.astype(np.float64) - decoded, samplerate))
    frame_snrs = 10 * np.log10(np.maximum(signal, 1e-9) / np.maximum(noise, 1e-9))
    active_snrs = frame_snrs[active_frames(original, samplerate)]
    return float(active_snrs.clip(LOWEST_FRAME_SNR_DB, HIGHEST_FRAME_SNR_DB).mean())


def top_error_db(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    """The mean error of the levels above 8 kHz, by active frame and band. None if it has no top."""
    if (top_hz := min(TOP_HZ[1], samplerate // 2)) < TOP_HZ[0] + TOP_BAND_HZ:
        return None
    active = active_frames(original, samplerate)
    frames = np.stack([frames_of(each, samplerate)[active] for each in (original, decoded)])
    powers = np.abs(np.fft.rfft(frames * np.hanning(frames.shape[-1]))) ** 2
    edges = np.arange(TOP_HZ[0], top_hz + 1, TOP_BAND_HZ) * frames.shape[-1] // samplerate
    floor = powers[0].sum(axis=-1).mean() * 10 ** (-TOP_FLOOR_DB / 10)
    levels = 10 * np.log10(np.add.reduceat(powers, edges, axis=-1)[..., :-1] + floor)
    return float(np.abs(levels[0] - levels[1]).mean())


@dataclass(frozen=True)
class Perceptual:
    """A measure that models listeners, and needs packages that may not be installed."""

    title: str
    rate_piece: Callable[[Signal, Signal, int], float | None]
    modules: tuple[str, ...]
    install: str

    def installed(self) -> bool:
        return all(map(find_spec, self.modules))

    def __call__(self, original: Signal, decoded: Signal, samplerate: int) -> float | None:
        """The mean over the pieces with speech, of signals in 16-bit units. None without any."""
        with raters.one_at_a_time:
            scores = [
                self.rate_piece(first / 32768, second / 32768, samplerate)
                for first, second in speech_pieces(original, decoded, samplerate)
                if first.any()
            ]
        known = [score for score in scores if score is not None]
        return float(np.mean(known)) if known else None


#: On the scale of P.862.1 at 8 kHz, and of P.862.2 (wideband) above.
pesq = Perceptual("PESQ", raters.pesq, ("pesq",), "pip install pesq")
stoi = Perceptual("STOI", raters.stoi, ("pystoi",), "pip install pystoi")
visqol = Perceptual(
    "ViSQOL", raters.visqol, ("visqol", "ai_edge_litert"), 'pip install "visqol-python[lattice]"'
)
distill_mos = Perceptual(
    "Distill-MOS",
    raters.distill_mos,
    ("distillmos", "xls_r_sqa", "torch"),
    "install PyTorch, then pip install --no-deps distillmos xls-r-sqa",
)
plcmos = Perceptual(
    "PLCMOS", raters.plcmos, ("speechmos", "onnxruntime"), "pip install speechmos onnxruntime"
)

PERCEPTUAL = {
    "pesq": pesq,
    "stoi": stoi,
    "visqol": visqol,
    "distill_mos": distill_mos,
    "plcmos": plcmos,
}


def scores(
    original: Signal, decoded: Signal, samplerate: int, perceptual: Sequence[str]
) -> dict[str, float | None]:
    """Every measure by name, with None for the perceptual ones that are not asked for."""
    return {
        "snr_db": snr_db(original, decoded),
        "segsnr_db": segsnr_db(original, decoded, samplerate),
        "top_error_db": top_error_db(original, decoded, samplerate),
        **dict.fromkeys(PERCEPTUAL),
        **{name: PERCEPTUAL[name](original, decoded, samplerate) for name in perceptual},
    }


def chosen_measures(
    names: str | Sequence[str] | None, samplerate: int
) -> tuple[list[str], list[str]]:
    """The perceptual measures to take, and how to install each usual one that is missing.

    `names` may be "all", for every one that is installed. One that is named must be.
    """
    listed = names.split(",") if isinstance(names, str) else names or ()
    asked = [name.strip().lower().replace("-", "_") for name in listed if name.strip()]
    for name in asked:
        if name not in (*PERCEPTUAL, "all"):
            raise OptionError(f"unknown measure {name!r}: use all, or {', '.join(PERCEPTUAL)}")
        if name != "all" and not PERCEPTUAL[name].installed():
            raise OptionError(f"{PERCEPTUAL[name].title} is missing: {PERCEPTUAL[name].install}")
    # The others take ten times as long, so they wait to be asked for, unless there is a top band.
    usual = ["pesq", "stoi"] + ["visqol"] * (samplerate > raters.WIDEBAND)
    wanted = usual if names is None else PERCEPTUAL if "all" in asked else asked
    measures = {name: measure for name, measure in PERCEPTUAL.items() if name in wanted}
    missing = [each for each in measures.values() if not each.installed()]
    return (
        [name for name, measure in measures.items() if measure not in missing],
        [f"{measure.title} is left out: {measure.install}" for measure in missing],
    )


def _delay(original: Signal, decoded: Signal, longest: int) -> int | None:
    """None if the waveforms are too unlike to tell, as a vocoder's may be."""
    span = loudest(original, ALIGNED_SAMPLES)
    later = decoded[span.start : span.stop + longest]
    spectra = [np.fft.rfft(signal, 2 * ALIGNED_SAMPLES) for signal in (later, original[span])]
    products = np.fft.irfft(spectra[0] * spectra[1].conj())[: longest + 1]
    is_clear = products.max() > LEAST_CORRELATION * math.sqrt(
        energy(later) * energy(original[span])
    )
    return int(np.argmax(products)) if is_clear else None


def aligned(
    original: Signal, decoded: Signal, longest_delay: int, longest_advance: int = 0
) -> Signal:
    """`decoded`, moved by the delay that best matches `original`, and made as long."""
    padded = np.pad(decoded, (longest_advance, 0))
    start = _delay(original, padded, longest_advance + longest_delay) if longest_delay else None
    moved = (decoded if start is None else padded[start:])[: len(original)]
    return np.pad(moved, (0, len(original) - len(moved)))


def resampled(pcm: Pcm, source_hz: int, target_hz: int) -> Pcm:
    if source_hz == target_hz:
        return pcm
    return rounded(soxr.resample(pcm / np.float32(FULL_SCALE), source_hz, target_hz, "VHQ"))
