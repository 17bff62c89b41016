"""Compiles what the built-in codecs need into the package: `python -m adpcm_nn.precompile`.

Installing runs this. It does what users do and keeps whatever that compiles, so there is no list
of functions to keep up. Code that is already there is not compiled again.
"""

import itertools
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import adpcm_nn
from adpcm_nn import g711, g726, rtp
from adpcm_nn.kernels import machine, store
from adpcm_nn.live.devices import Hookup, Port
from adpcm_nn.live.loopback import Loopback
from adpcm_nn.live.session import Session
from adpcm_nn.pcm import Pcm
from adpcm_nn.predictors.base import BUILT_IN, Predictor
from adpcm_nn.predictors.gru.model import SHIPPED
from adpcm_nn.predictors.gru.predictor import Gru
from adpcm_nn.predictors.linking import link
from adpcm_nn.streams.runs import thread_count

#: Each takes some 300 MB, and more of them would mostly compile the same kernels.
MOST_PROCESSES = 4


def _voice(samplerate: int, channels: int = 1) -> Pcm:
    """A buzz, a pause and the buzz again, over a little noise."""
    time = np.arange(3 * samplerate // 2) / samplerate
    buzz = 6000 * (120 * time % 1 - 0.5) * (abs(time - 0.75) > 0.4)
    noise = np.random.default_rng(1).normal(0, 8, (channels, len(time)))
    return np.squeeze((buzz + noise).T).astype(np.int16)


def _file(samplerate: int = 8000, channels: int = 1, **options: Any) -> None:
    data = adpcm_nn.encode(_voice(samplerate, channels), samplerate, **options)
    adpcm_nn.decode(data)
    middle = len(data) // 2
    adpcm_nn.decode(data[:middle] + data[middle + 1 :], conceal=True)


def _packets(samplerate: int = 8000, **options: Any) -> None:
    encoder = adpcm_nn.PacketEncoder(samplerate, **options)
    decoder = adpcm_nn.PacketDecoder(samplerate, **options)
    blocks = _voice(samplerate).reshape(-1, encoder.packet_samples)
    packets = [None if n % 7 > 4 else encoder.encode(block) for n, block in enumerate(blocks)]
    for packet, following in itertools.pairwise(packets):
        decoder.decode(packet, None if packet else following)


def _call(**options: Any) -> None:
    """Datagrams come in bursts and then evenly, so that the receiver stretches time both ways."""
    sender, receiver = rtp.Sender(8000, **options), rtp.Receiver(8000, **options)
    held = []
    for number, block in enumerate(np.tile(_voice(8000), 4).reshape(-1, sender.packet_samples)):
        held.append(sender.encode(block))
        while held and (number > 60 or number % 10 == 0):
            if datagram := held.pop(0):
                receiver.push(datagram)
        receiver.pull(len(block))


def _standards() -> None:
    pcm = _voice(8000)
    octets = g711.encode(pcm)
    g711.decode(octets)
    g726.decode(g726.encode(octets, law="mu"), law="mu")
    for dialect in ("standard", "ffmpeg", "libsndfile"):
        for piece in (pcm, pcm[:160]):  # A packet's worth has a loop that keeps the GIL.
            g726.decode(g726.encode(piece, dialect=dialect), dialect=dialect)
    for payload in ("G726-32", "PCMU"):
        _call(payload=payload)


def _files() -> None:
    for options in ({}, {"effort": 0}, {"shaping": False}, {"dtx": True}, {"lossless": True}):
        _file(**options)
    for samplerate in (16000, 44100, 48000):
        _file(samplerate, channels=2)
        _file(samplerate, bitrate=10)


def _real_time() -> None:
    for options in ({}, {"effort": 0}, {"expected_loss": 0.1, "dtx": True}):
        _packets(**options)
    _packets(16000, bitrate=16)
    _packets(48000)
    _call()
    loopback = Loopback(8000, {}, None, bypass=False)
    card = Hookup(48000, None, Port(0, "", 2))
    session = Session(card, loopback.carry, 8000, loopback.length)
    session.callback(*np.zeros((2, 6 * loopback.length, 2), np.int16))


def _fixed_rates() -> None:
    for use in (_file, _packets):
        for effort in (0, 1):
            use(bits=4, effort=effort)


def _predictor(name: str) -> None:
    for samplerate in (8000, 16000):
        _file(samplerate, predictor=name)
        _packets(samplerate, predictor=name)
    _file(predictor=name, bits=4)
    _packets(predictor=name, bits=4)
    _file(predictor=name, lossless=True)
    adpcm_nn.prediction_gain(_voice(8000), predictor=name)


@dataclass(frozen=True)
class _Plain(Predictor):
    compiled = False


def _other_predictors() -> None:
    """The weights that older streams name, and the calls to a predictor in plain Python."""
    for path in SHIPPED.glob("*.model"):
        link(Gru().with_model(path), 8000)
    link(_Plain(), 8000)


#: In an order in which those that run side by side have little in common.
JOBS: list[Callable[[], None]] = [
    _files,
    _standards,
    _real_time,
    _fixed_rates,
    _other_predictors,
    *(partial(_predictor, name) for name in BUILT_IN),
]


def _files_for(job: Callable[[], None]) -> tuple[set[Path], bool]:
    """The built files that `job` uses, and whether it ran to its end."""
    store.built_files = used = set[Path]()
    try:
        job()
    except Exception:
        traceback.print_exc()
        return used, False
    return used, True


def main() -> int:
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    if not (fitting := machine.fitting_builds()):
        print("adpcm-nn: on this processor, code is compiled when it is first used")
        return 0
    # numba then optimises for the plainest of the processors, whose code suits them all.
    os.environ.update(NUMBA_CPU_NAME=fitting[-1].name, NUMBA_CPU_FEATURES="")
    os.environ.update(OPENBLAS_NUM_THREADS="1")
    processes = min(thread_count(None), MOST_PROCESSES)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        used, finished = zip(*pool.map(_files_for, JOBS), strict=True)
    for outdated in set(store.BUILT.folder.glob("*")).difference(*used):
        outdated.unlink(missing_ok=True)
    return 0 if all(finished) else 1


if __name__ == "__main__":
    sys.exit(main())
