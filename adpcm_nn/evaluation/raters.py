"""The packages that predict what listeners would say. Each rates one short piece of audio.

Signals are floats from -1 to 1. A model is loaded once in each process, when it is first needed.
"""

import contextlib
import io
import sys
import threading
import warnings
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
import soxr

from adpcm_nn.evaluation.excerpts import Signal

WIDEBAND, FULL_BAND = 16000, 48000
LOWEST_SCORE = 1.0

# An executor may run measurements in threads, and these packages keep global state.
one_at_a_time = threading.Lock()


def _at(rate: int, signal: Signal, samplerate: int) -> Signal:
    return signal if rate == samplerate else np.asarray(soxr.resample(signal, samplerate, rate))


def pesq(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    import pesq

    if not decoded.any():
        return LOWEST_SCORE  # The reference code cannot level silence.
    rate, mode = (8000, "nb") if samplerate <= 8000 else (WIDEBAND, "wb")
    try:
        return float(
            pesq.pesq(rate, _at(rate, original, samplerate), _at(rate, decoded, samplerate), mode)
        )
    except pesq.PesqError:
        return None


def stoi(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    import pystoi

    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # Its only way to say "too short".
        try:
            return float(pystoi.stoi(original, decoded, samplerate))
        except RuntimeWarning:
            return None


@cache
def _visqol_model(rate: int) -> Any:
    from visqol import VisqolApi

    model = VisqolApi()
    model.create(mode="speech" if rate == WIDEBAND else "audio", use_lattice_model=rate == WIDEBAND)
    return model


def visqol(original: Signal, decoded: Signal, samplerate: int) -> float | None:
    """In its speech mode up to 16 kHz. Above that in its audio mode, which hears the top band."""
    if not decoded.any():
        return LOWEST_SCORE
    rate = WIDEBAND if samplerate <= WIDEBAND else FULL_BAND
    pair = (_at(rate, each, samplerate) for each in (original, decoded))
    model = _visqol_model(rate)
    try:
        score = float(model.measure_from_arrays(*pair, rate).moslqo)
    except ValueError:  # Too short, or no speech.
        return None
    return score if np.isfinite(score) else None


@cache
def _distill_mos_model() -> Any:
    # It imports torchaudio for its own command line alone, and that must match torch's version.
    stand_in = sys.modules.setdefault("torchaudio", unused := ModuleType("torchaudio")) is unused
    try:
        from distillmos import ConvTransformerSQAModel
    finally:
        if stand_in:
            del sys.modules["torchaudio"]
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return ConvTransformerSQAModel().eval()


def distill_mos(original: Signal, decoded: Signal, samplerate: int) -> float:
    import torch

    heard = torch.tensor(_at(WIDEBAND, decoded, samplerate), dtype=torch.float32)
    with torch.no_grad():
        return float(_distill_mos_model()(heard[None]).item())


@cache
def _plcmos_model() -> Any:
    from speechmos.plcmos import PLCMOS

    return PLCMOS()


def plcmos(original: Signal, decoded: Signal, samplerate: int) -> float:
    """It draws its raters from NumPy's global generator: the same each time, so scores pair up."""
    model, heard = _plcmos_model(), _at(WIDEBAND, decoded, samplerate).clip(-1, 1)
    callers_state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        return float(model.get_mos(heard))
    finally:
        np.random.set_state(callers_state)  # noqa: NPY002
