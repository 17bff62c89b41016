"""Tests a predictor for what the codec needs of it: safety, causality, lockstep and stability."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adpcm_nn.errors import DamageError
from adpcm_nn.evaluation.gain import OpenLoop, prediction_gain
from adpcm_nn.evaluation.inspection import inspect
from adpcm_nn.evaluation.measures import segsnr_db
from adpcm_nn.evaluation.probe_signals import SAMPLERATE, ordeals, vowels
from adpcm_nn.pcm import Pcm
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.decoder import decode
from adpcm_nn.streams.encoder import Encoder

MOST_LOSS_DB = 2.0


class Finding(NamedTuple):
    test: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok  ' if self.passed else 'FAIL'} {self.test}: {self.detail}"


def _coded(predictor: Predictor, pcm: Pcm, key_interval: float = 0) -> tuple[bytes, Pcm]:
    """The stream, and the audio that its encoder expects of a decoder."""
    encoder = Encoder(SAMPLERATE, predictor=predictor, bits=4, effort=0, key_interval=key_interval)
    data, most = encoder.encode(pcm), encoder.reconstructed
    return data + encoder.flush(), np.append(most, encoder.reconstructed)


def _causality(predictor: Predictor, speech: Pcm) -> Finding:
    changed, place = speech.copy(), len(speech) // 2
    changed[place:] = speech[place:] // -2
    first, second = (
        OpenLoop(predictor, SAMPLERATE).run(pcm)[: place + 1] for pcm in (speech, changed)
    )
    same = np.array_equal(first, second, equal_nan=True)
    return Finding(
        "causality",
        same,
        "predictions depend on "
        f"{'earlier samples alone' if same else 'more than the earlier samples'}",
    )


def _lockstep(predictor: Predictor, speech: Pcm) -> Finding:
    if predictor.compiled and predictor.revision(SAMPLERATE) != predictor.revision(SAMPLERATE):
        return Finding(
            "lockstep", False, "the starting state or the constants differ from call to call"
        )
    data, reconstructed = _coded(predictor, speech, key_interval=1)
    try:
        same = np.array_equal(decode(data, model=predictor, enhance=False)[0], reconstructed)
    except DamageError:
        same = False
    return Finding(
        "lockstep",
        same,
        f"a fresh decoder {'gives' if same else 'does not give'} the encoder's audio",
    )


def _bounds(overrun: str | None) -> Finding:
    return Finding("bounds", not overrun, overrun or "every index stayed inside its array")


def _portability(used: list[str]) -> Finding:
    detail = (
        f"uses {' and '.join(used)}, so machines may disagree"
        if used
        else "uses only exactly specified arithmetic"
    )
    return Finding("portability", not used, detail)


def _usefulness(predictor: Predictor, speech: Pcm) -> Finding:
    """One that has diverged from the start would pass for stable, since it cannot get worse."""
    gain_db = prediction_gain(speech, SAMPLERATE, predictor=predictor)
    return Finding("prediction", gain_db > -1, f"the open-loop gain on speech is {gain_db:.1f} dB")


def _stability(predictor: Predictor, speech: Pcm, seconds: float) -> Iterator[Finding]:
    def settled_segsnr_db(before: Pcm) -> float:
        decoded = _coded(predictor, np.append(before, speech))[1][len(before) :]
        return segsnr_db(speech[SAMPLERATE:], decoded[SAMPLERATE:], SAMPLERATE)

    normal = settled_segsnr_db(speech[:0])
    for name, ordeal in ordeals(seconds).items():
        if not np.isfinite(
            OpenLoop(predictor, SAMPLERATE).run(np.concatenate([speech, ordeal, speech]))
        ).all():
            yield Finding(f"stability after {name}", False, "a prediction was NaN or infinite")
            continue
        loss = normal - settled_segsnr_db(np.append(speech, ordeal))
        yield Finding(
            f"stability after {name}",
            loss < MOST_LOSS_DB,
            f"segSNR a second later is {-loss:+.1f} dB from normal",
        )


def check_predictor(
    predictor: str | Predictor, *, speech: Pcm | None = None, seconds: float = 60
) -> list[Finding]:
    """Run the tests, with key frames off and that many `seconds` of each hard signal.

    `speech` is two or more seconds of 8 kHz int16, in place of a synthetic voice.
    """
    chosen, speech = parse_predictor(predictor), vowels(3) if speech is None else speech
    findings = []
    if chosen.compiled:  # Python checks its own indexes, and has no code to read.
        inspection = inspect(chosen, speech)
        if inspection.overrun:  # Running it here would corrupt this process's memory.
            return [_bounds(inspection.overrun)]
        findings += [_bounds(None), _portability(inspection.unportable)]
    return [
        *findings,
        _causality(chosen, speech),
        _lockstep(chosen, speech),
        _usefulness(chosen, speech),
        *_stability(chosen, speech, seconds),
    ]
