"""`play`, through the real PortAudio, into an ALSA device that is a file."""

import os
import subprocess
import sys

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.live import devices
from support import COMMAND, SPEECH, require


@pytest.mark.parametrize("channels", [1, 2])
def test_the_device_gets_the_decoded_samples(tmp_path, channels):
    require(sys.platform == "linux", "ALSA")
    pcm = np.stack([SPEECH, SPEECH // 2][:channels], axis=1)
    adpcm_nn.write(path := tmp_path / "a.adnn", pcm, 8000, predictor="rls")
    (tmp_path / "alsa.conf").write_text(
        f'pcm.default {{ type file; slave.pcm {{ type null }} file "{tmp_path}/out"; format raw }}'
    )
    settings = {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"), "JACK_NO_START_SERVER": "1"}
    done = subprocess.run(
        [*COMMAND, "play", path, "--start", "1"], env=os.environ | settings, capture_output=True
    )
    require(b"needs PortAudio" not in done.stderr, "PortAudio")
    assert done.returncode == 0, done.stderr
    expected = adpcm_nn.read(path, start=1)[0].tobytes()
    assert (tmp_path / "out").read_bytes()[: len(expected)] == expected


def test_a_bad_file_or_no_device_gets_one_line(run, monkeypatch):
    def no_devices():
        raise devices.DeviceError("there is no sound device")

    monkeypatch.setattr(devices, "all_devices", no_devices)
    adpcm_nn.write("a.adnn", SPEECH, 8000, predictor="rls")
    assert run("play", "missing.adnn").failed_with("No such file")
    assert run("play", "a.adnn").failed_with("device")
