"""Real `call` processes on 127.0.0.1, through PortAudio and a sound card that keeps real time.

Each side sends a tone of its own. The tests wait for what is heard and not for a set time, so a
machine that stalls only makes them slower.
"""

import contextlib
import ctypes.util
import os
import pty
import re
import shlex
import socket
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from adpcm_nn.cli.call import KEY_VARIABLE, invitation
from adpcm_nn.rtp import addresses
from support import COMMAND, package, program, read, require, type_on_sight
from virtual_card import sound_card

PATIENCE_S = 240
WRONG_KEY = "0123456789abcdef" * 2


def tenths_with(pcm, hertz):
    """How many tenths of a second are mostly that tone."""
    power = np.abs(np.fft.rfft(pcm[: len(pcm) // 800 * 800].reshape(-1, 800))) ** 2
    near = power[:, hertz // 10 - 2 : hertz // 10 + 3].sum(axis=1)
    return np.count_nonzero((near > 0.7 * power.sum(axis=1)) & (near > 1e10))


class Side:
    """A process that sends a tone and records what it hears."""

    def __init__(self, folder, environment, hertz, *words):
        self.folder = folder / str(hertz)
        self.folder.mkdir()
        second = 6000 * np.sin(2 * np.pi * hertz / 8000 * np.arange(8000))
        soundfile.write(self.folder / "in.wav", np.tile(second.astype(np.int16), 300), 8000)
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "call", *map(str, words), "--input", "in.wav", "--record", "heard.wav"],
                cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=log, text=True,
            )  # fmt: skip

    @property
    def said(self):
        return (self.folder / "log").read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.said
            time.sleep(0.1)

    def heard_so_far(self):
        data = b"".join(path.read_bytes()[44:] for path in self.folder.glob(".*.part"))
        return np.frombuffer(data, np.int16, len(data) // 2)

    def wait_to_hear(self, hertz):
        """Another second of it."""
        before = tenths_with(self.heard_so_far(), hertz)
        self.wait_until(lambda: tenths_with(self.heard_so_far(), hertz) >= before + 10)

    def hang_up(self):
        self.process.terminate()
        return self.process.wait(), read(self.folder / "heard.wav")


@pytest.fixture
def card():
    require(ctypes.util.find_library("portaudio"), "libportaudio2")
    program("pulseaudio")
    package("pylibsrtp")
    with sound_card(8000, "ear") as environment:
        yield environment


@pytest.fixture
def start(card, tmp_path):
    def start(hertz, *words, key=None):
        side = Side(tmp_path, card | ({KEY_VARIABLE: key} if key else {}), hertz, *words)
        stack.enter_context(side.process)
        stack.callback(side.process.kill)
        return side

    with contextlib.ExitStack() as stack:
        yield start


def test_two_sides_hear_each_other_through_an_intruder_garbage_and_restarts(start):
    listener = start(500, "--listen", "127.0.0.1:0", "--expected-loss", 5)
    assignment, *command = shlex.split(listener.process.stdout.readline())
    name, key = assignment.split("=")
    assert (name, command[:2]) == (
        KEY_VARIABLE,
        ["adpcm-nn", "call"],
    ) and "--expected-loss" in command
    address = command[2]
    dialler = start(900, *command[2:], "--loss", 2, "--jitter", 10, key=key)
    intruder = start(1300, *command[2:], key=WRONG_KEY)
    intruder.wait_until(lambda: "calling" in intruder.said)
    random = np.random.default_rng(1)
    with socket.socket(type=socket.SOCK_DGRAM) as noise:
        noise.bind(("127.0.0.1", 0))
        for size in [0, 57, 9000, *random.integers(200, size=200)]:
            noise.sendto(random.bytes(size), ("127.0.0.1", int(address.split(":")[1])))
    listener.wait_to_hear(900)
    dialler.wait_to_hear(500)
    for side in (listener, dialler):
        assert key.encode() not in Path(f"/proc/{side.process.pid}/cmdline").read_bytes()
    status, heard = intruder.hang_up()
    assert status == 1 and "no answer" in intruder.said and len(heard) and not heard.any()

    dialler.process.kill()
    listener.wait_until(lambda: "gone quiet" in listener.said)
    second_dialler = start(1700, *command[2:], key=key)
    listener.wait_to_hear(1700)
    status, heard = listener.hang_up()
    assert status == 0 and "packets received" in listener.said
    assert tenths_with(heard, 1300) == tenths_with(heard, 500) == 0

    second_listener = start(2100, "--listen", address, key=key)
    second_dialler.wait_to_hear(2100)
    second_listener.wait_to_hear(1700)
    assert second_dialler.hang_up()[0] == second_listener.hang_up()[0] == 0


def test_a_plain_call_prints_its_sdp_and_shows_its_view(start, card):
    listener = start(500, "--listen", "127.0.0.1:0", "--plain", "--payload", "g726-32")
    listener.wait_until(lambda: "waiting" in listener.said)
    command = shlex.split(re.search("^adpcm-nn (call .*)", listener.said, re.MULTILINE)[1])
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(
        [*COMMAND, *command], env=card | {"COLUMNS": "99"}, **terminal
    ) as dialler:
        os.close(theirs)
        type_on_sight(
            ours,
            (b"connected to", b"m"),
            (b"unencrypted, muted", b"q"),
            (b"percentile ", b""),
        )
        assert dialler.wait() == 0
    assert listener.hang_up()[0] == 0 and "not encrypted" in listener.said
    port = command[1].split(":")[1]
    assert (
        f"m=audio {port} RTP/AVP 96 101\na=rtpmap:96 G726-32/8000" in listener.process.stdout.read()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["127.0.0.1:9"], KEY_VARIABLE),
        (["127.0.0.1:99999", "--plain"], "not an address"),
        (["127.0.0.1:0", "--plain"], "host and port"),
        (["--payload", "opus"], "PCMU"),
        (["--payload", "PCMU", "--dtx"], "no option"),
        (["--payload", "PCMU", "--packet-ms", 200], "--packet-ms"),
        (["--jitter", -1], "jitter"),
    ],
)
def test_wrong_usage_gets_one_line_before_any_socket_is_opened(run, monkeypatch, words, message):
    package("pylibsrtp")
    import_module("adpcm_nn.rtp.srtp")
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    monkeypatch.setattr(socket, "socket", None)
    assert run("call", *words).failed_with(message, status=2)


@pytest.mark.parametrize("library", ["pylibsrtp", "OpenSSL"])
def test_without_a_library_the_extra_is_named(run, monkeypatch, library):
    monkeypatch.delitem(sys.modules, "adpcm_nn.rtp.srtp", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    assert run("call", "--listen", "127.0.0.1:0").failed_with("adpcm-nn[srtp]")


def test_a_listener_on_every_address_offers_those_that_others_can_reach(monkeypatch):
    hosts = ["127.0.0.1", "169.254.3.3", ("fe80::1", 0, 2), "192.0.2.7", ("2001:db8::7", 0, 0)]
    adapter = SimpleNamespace(ips=[SimpleNamespace(ip=host) for host in hosts])
    monkeypatch.setattr("ifaddr.get_adapters", lambda: [adapter])
    assert addresses.reachable_at(("0.0.0.0", 5004)) == [("192.0.2.7", 5004)]
    assert [*map(addresses.spelled, addresses.reachable_at(("::", 9)))] == ["[2001:db8::7]:9"]


def test_the_powershell_line_clears_the_key_and_keeps_words_as_they_are(monkeypatch):
    monkeypatch.setattr("adpcm_nn.cli.call.os", SimpleNamespace(name="nt"))
    arguments = SimpleNamespace(plugin=["C:\\it's $mine;.py"], samplerate=8000)
    assert invitation("[::1]:9", "ab12", arguments, {"predictor": "prnn:a=1,b=2"}) == (
        f"try {{ $env:{KEY_VARIABLE}='ab12'; adpcm-nn call '[::1]:9' "
        "--plugin 'C:\\it''s $mine;.py' "
        f"--predictor 'prnn:a=1,b=2' }} finally {{ Remove-Item Env:{KEY_VARIABLE} }}"
    )
