"""Tests a predictor for what the codec needs of it: safety, causality, lockstep and stability."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.lockstep import bounded_prediction
from adpcm_nn.errors import DamageError, OptionError
from adpcm_nn.evaluation.gain import OpenLoop, prediction_gain
from adpcm_nn.evaluation.measures import segsnr_db
from adpcm_nn.kernels.compiler import compilation, compiled, explaining_failures
from adpcm_nn.kernels.records import make_records
from adpcm_nn.pcm import Pcm, to_int16
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.decoder import decode
from adpcm_nn.streams.encoder import Encoder

SAMPLERATE = 8000

#: A state's sizes may depend on the sample rate.
SAMPLERATES = (SAMPLERATE, 16000)
LEVEL, STEP = 32.0, 16.0
# In LLVM's output, the signs of arithmetic whose last bit depends on the machine.
_UNPORTABLE = {
    "the platform's maths library": (
        r"call [^@\n]*@(?:llvm\.|npy_|numba_)?"
        r"(?:a?(?:sin|cos|tan)h?|atan2|exp|exp2|expm1|log|log2|log10|log1p|pow|cbrt|hypot|erfc?)f?\b"
    ),
    "fast-math": r"= f(?:add|sub|mul|div) (?:fast|reassoc|contract)|llvm\.fmuladd",
    "BLAS": r"@numba_(?:xx|ez_)",
    "random numbers": r"@numba_(?:get_\w+_random_state|rnd_)",
}
# floor(log10(an integer)): numba counts digits so, for its message about slices that do not fit.
_COUNTING_DIGITS = re.compile(
    r"(%\S+) = [su]itofp [^\n]*\n"
    r"\s*(%\S+) = [^\n]*@llvm\.log10\.f64\(double \1\)[^\n]*\n"
    r"\s*%\S+ = [^\n]*@llvm\.floor\.f64\(double \2\)"
)

MOST_LOSS_DB = 2.0


def vowels(seconds: float) -> Pcm:
    """Something like voiced speech: gliding harmonics under moving formants, in a little noise."""
    time = np.arange(round(seconds * SAMPLERATE)) / SAMPLERATE
    pitch_hz = 140 + 30 * np.sin(2 * np.pi * 0.7 * time)
    harmonics = np.arange(1, 23)[:, None]
    formants_hz = (
        500 + 200 * np.sin(2 * np.pi * 1.3 * time),
        1600 + 500 * np.sin(2 * np.pi * 0.9 * time),
    )
    strengths = (
        sum(100 / (100 + np.abs(harmonics * pitch_hz - formant)) for formant in formants_hz)
        / harmonics
    )
    voice = (strengths * np.sin(2 * np.pi * harmonics * np.cumsum(pitch_hz) / SAMPLERATE)).sum(
        axis=0
    )
    noise = np.random.default_rng(1).normal(0, 0.002, len(time))
    return to_int16(0.2 * voice * (1.1 + np.sin(2 * np.pi * 3 * time)) + noise)


def ordeals(seconds: float) -> dict[str, Pcm]:
    """The signals that make adaptive filters wind up or overflow."""
    time = np.arange(round(seconds * SAMPLERATE)) / SAMPLERATE
    return {
        "silence": to_int16(0 * time),
        "DC": to_int16(0 * time + 0.5),
        "a pure tone": to_int16(0.5 * np.sin(2 * np.pi * 440 * time)),
        "a full-scale square wave": to_int16(np.where(time * 220 % 1 < 0.5, 1.0, -1.0)),
    }


class Inspection(NamedTuple):
    #: How it went outside an array, if it did.
    overrun: str | None
    #: What it uses that may differ between machines.
    unportable: list[str]


def _probing_loop(predictor: Predictor) -> Any:
    """Calls all four methods, around a plain quantizer."""
    start, predict, scale, update = map(predictor.method, ("start", "predict", "scale", "update"))

    def loop(constants: Any, states: Any, samples: Any, scales: Any) -> None:
        options = constants[0]
        state = states[0]
        start(options, state, LEVEL)
        for index in range(len(samples)):
            prediction = bounded_prediction(predict(options, state))
            scales[index] = scale(options, state)
            dequantized = STEP * np.rint((samples[index] - prediction) / STEP)
            update(options, state, prediction + dequantized, dequantized, STEP)

    return loop


def _inspect_here(predictor: Predictor, speech: Pcm) -> Inspection:
    samples = np.concatenate([speech, *ordeals(2).values(), speech]).astype(np.float64)
    loop = _probing_loop(predictor)
    for samplerate in SAMPLERATES:
        fields = predictor.constants(samplerate), predictor.state(samplerate)
        arguments = *map(make_records, fields), samples, np.empty_like(samples)
        try:
            with explaining_failures(predictor):
                compiled(loop)(*arguments)
        except IndexError:
            return Inspection("an index went past the end of an array", [])
        except OptionError:
            raise
        except ValueError as error:
            return Inspection(f"arrays do not fit: {error}", [])
    code = _COUNTING_DIGITS.sub("", compilation(loop, arguments, "loop", True).text)
    return Inspection(None, [name for name, sign in _UNPORTABLE.items() if re.search(sign, code)])


def _inspect(predictor: Predictor, speech: Pcm) -> Inspection:
    """Compile it with every index checked, in a process of its own, and read its code.

    numba checks indexes only if it is told before it first compiles a function, and a wild write
    can take a process down. Raises OptionError if the predictor does not compile.
    """
    environment = {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with tempfile.TemporaryDirectory() as folder:
        (letter := Path(folder, "letter")).write_bytes(pickle.dumps((predictor, speech)))
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, letter],
            env=os.environ | environment,
            capture_output=True,
        )
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return Inspection(f"it ended its process: {last_words or done.returncode}", [])
        reply = pickle.loads(letter.read_bytes())
    if isinstance(reply, OptionError):
        raise reply
    return Inspection(*reply)


def _answer(letter: Path) -> None:
    try:
        reply: object = tuple(_inspect_here(*pickle.loads(letter.read_bytes())))
    except OptionError as error:
        reply = error
    letter.write_bytes(pickle.dumps(reply))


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
        inspection = _inspect(chosen, speech)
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


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
