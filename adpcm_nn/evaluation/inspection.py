"""Compiles a predictor with every index checked, in a process of its own, and reads its code.

numba checks indexes only if it is told before it first compiles a function, and a wild write
can take a process down.
"""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.lockstep import bounded_prediction
from adpcm_nn.errors import OptionError
from adpcm_nn.evaluation.probe_signals import SAMPLERATE, ordeals
from adpcm_nn.kernels.compiler import compilation, compiled, explaining_failures
from adpcm_nn.kernels.records import make_records
from adpcm_nn.pcm import Pcm
from adpcm_nn.predictors.base import Predictor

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


def inspect(predictor: Predictor, speech: Pcm) -> Inspection:
    """Raises OptionError if the predictor does not compile."""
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


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
