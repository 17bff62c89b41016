"""What a plug-in's author is told of code that cannot be compiled as it stands."""

import os
import subprocess

import numpy as np
import pytest

import adpcm_nn
from support import CLIP, COMMAND

PLUGIN = """from dataclasses import dataclass
import numpy as np
from adpcm_nn import Predictor
TABLE = dict(a=1)
def helper(x): return x
@dataclass(frozen=True)
class Slip(Predictor):
    name = "slip"
    rate: float = 0.1
    def state(self, samplerate):
        return dict(w=np.zeros(4), h=np.zeros(4), count=0, gain=0.0, more={more})
    def other(self): return 1.0
    def predict(self, state):
        return {prediction}
    def update(self, state, reconstructed, dequantized, step):
        {update}
"""


def written(folder, update="pass", prediction="0.0", more="0"):
    (path := folder / "slip.py").write_text(
        PLUGIN.format(update=update, prediction=prediction, more=more)
    )
    return path


def gain_of(path):
    kind = adpcm_nn.load_plugin(path)["slip"]
    return adpcm_nn.prediction_gain(np.array([1, 5, 2], np.int16), predictor=kind())


@pytest.mark.parametrize(
    ("update", "advice"),
    [
        ("state.w = state.w + state.h", "write state.w[:] = ..."),
        ("state.w = 0.0", "write state.w[:] = ..."),
        ("state.gain = state.h", "state.gain is one number"),
        ("state.count += 0.5", "start it as 0.0"),
        ("self.rate = 0.5", "keep what changes in state"),
        ("state.new = 1.0", "there is no field 'new'"),
        ("state.gain = self.other()", "call a function marked @adpcm_nn.kernel"),
        ("state.gain = helper(1.0)", "mark helper with @adpcm_nn.kernel"),
        ("state.gain = TABLE['a']", "the global TABLE must be"),
        ("state.gain = state.h[step]", "write int(index)"),
        ("state.h[:] = np.r_[step, state.h[1:]]", "numba has no numpy.r_"),
        ("state.h.append(step)", "or set compiled = False"),
    ],
)
def test_a_slip_gets_its_line_and_what_to_write(tmp_path, update, advice):
    with pytest.raises(adpcm_nn.OptionError) as caught:
        gain_of(written(tmp_path, update))
    (line,) = str(caught.value).splitlines()
    assert advice in line and "slip.py, line 16" in line


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ({"prediction": "state.w"}, r"line 14\): Slip.predict must return one number"),
        ({"more": "None"}, "more is a NoneType"),
        ({"update": "state.h[:] = state.h[1:]"}, "slip failed: ValueError: cannot assign slice"),
    ],
)
def test_so_do_slips_elsewhere(tmp_path, slip, words):
    with pytest.raises(adpcm_nn.OptionError, match=words):
        gain_of(written(tmp_path, **slip))


def test_a_matrix_product_without_scipy_gets_one_line(tmp_path):
    (tmp_path / "scipy.py").write_text("raise ImportError")
    path = written(tmp_path, prediction="state.w @ state.h")
    places = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [*COMMAND, "encode", CLIP, tmp_path / "a.adnn", "-p", "slip", "--plugin", path],
        env=os.environ | {"PYTHONPATH": places, "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    (line,) = [line for line in done.stderr.splitlines() if "compiling" not in line]
    assert done.returncode == 2 and "line 14" in line and "write (w * h).sum()" in line


def test_arithmetic_in_place_and_printing_are_no_slips(tmp_path, capfd):
    gain_of(written(tmp_path, "state.w += reconstructed; print(state.w)"))
    assert capfd.readouterr().out.splitlines()[-1] == "[8. 8. 8. 8.]"
