"""Measure calls: their sound and delay on simulated networks, and how many one core carries.

    python tools/benchmark_calls.py SPEECH [--only quality|capacity|capture] [--docs docs]

SPEECH is a folder of speech at 8 kHz. Sound needs the `eval` extra, and capacity the `srtp` extra
and an otherwise idle machine. The capture test needs 4 GB of temporary disk space.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from pesq import pesq

import made_captures
from adpcm_nn import rtp
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
from adpcm_nn.packets.links import SimulatedNetwork
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.srtp import MASTER_BYTES, SrtpSession
from doc_tables import Docs, measuring_parser
from simulated_call import datagrams_of, delays_ms, heard

SAMPLERATE, MINUTE = 8000, 60 * 8000
PAYLOADS: dict[str, Any] = {
    "`gru`, 16 kbit/s": {},
    "G.726, 32 kbit/s": {"payload": "G726-32"},
    "G.711, 64 kbit/s": {"payload": "PCMU"},
}
#: Loss in percent, mean jitter in ms, and drift in parts per million.
NETWORKS = ((0, 0, 0), (3, 0, 0), (3, 15, 200), (10, 30, 200))
CALLS, CALL_S, ROUNDS = 50, 4, 3
CAPTURE_BYTES = 10**9


def sound_and_delay(minutes: list[Pcm], options: Any) -> list[str]:
    """A cell for each network. Each minute has its own losses, and every other drifts back."""
    sent = [datagrams_of(rtp.Sender(SAMPLERATE, **options), pcm) for pcm in minutes]
    cells = []
    for loss, jitter_ms, drift_ppm in NETWORKS:
        results = []
        for seed, (pcm, datagrams) in enumerate(zip(minutes, sent, strict=True)):
            network, drift = SimulatedNetwork(loss, jitter_ms, seed), drift_ppm * (-1) ** seed
            played = heard(datagrams, rtp.Receiver(SAMPLERATE, **options), network, drift)
            delay_ms = np.nanmean(delays_ms(pcm, played, SAMPLERATE, drift))
            results.append((pesq(SAMPLERATE, pcm, played, "nb"), delay_ms))
        cells.append("{:.2f}, {:.0f} ms".format(*np.mean(results, axis=0)))
    return cells


def quality(speech: Pcm, docs: Docs) -> None:
    minutes = np.split(speech[: len(speech) // MINUTE * MINUTE], len(speech) // MINUTE)
    payloads = {
        **PAYLOADS,
        "`gru`, 18 kbit/s, `expected_loss=10`": {"bitrate": 18, "expected_loss": 10},
    }
    docs.table(
        "calls-quality",
        ["Payload", *(f"{loss}% loss, {jitter} ms jitter" for loss, jitter, _ in NETWORKS)],
        [[name, *sound_and_delay(minutes, options)] for name, options in payloads.items()],
    )


class End:
    """One end of a call. It hears its own datagrams, which cost what the other end's would."""

    def __init__(self, options: Any, encrypted: bool, loss: float, seed: int) -> None:
        self._sender = rtp.Sender(SAMPLERATE, **options)
        self._receiver = rtp.Receiver(SAMPLERATE, **options)
        key = os.urandom(MASTER_BYTES)
        self._session = SrtpSession(key, key) if encrypted else None
        self._arrives = iter(np.random.default_rng(seed).random(50 * CALL_S) >= loss / 100)

    def exchange(self, block: Pcm) -> None:
        datagram = self._sender.encode(block)
        if self._session:
            datagram = self._session.unprotect(self._session.protect(datagram)) or b""
        if next(self._arrives):
            self._receiver.push(datagram)
        self._receiver.pull(len(block))


def calls_a_core(speech: Pcm, options: Any, encrypted: bool, loss: float) -> float:
    """The calls take turns packet by packet, as on a gateway, so that each finds the cache cold."""
    ends = [End(options, encrypted, loss, seed) for seed in range(CALLS)]
    talk = np.resize(speech, (CALLS, 50 * CALL_S, 160))
    began = time.process_time()
    for blocks in talk.swapaxes(0, 1):
        for end, block in zip(ends, blocks, strict=True):
            end.exchange(block)
    return CALLS * CALL_S / (time.process_time() - began)


def capacity(speech: Pcm, docs: Docs) -> None:
    cases = {"Plain RTP": (False, 0), "SRTP": (True, 0), "SRTP, 3% loss": (True, 3)}
    rows = [
        [name]
        + [
            f"{np.median([calls_a_core(speech, options, *case) for _ in range(ROUNDS)]):.0f}"
            for case in cases.values()
        ]
        for name, options in PAYLOADS.items()
    ]
    docs.table("calls-capacity", ["Payload", *cases], rows)


def capture(speech: Pcm, docs: Docs) -> None:
    """Ten two-way calls at a time, of a minute each, half in G.711 and half in G.726."""
    frames = []
    for number in range(20):
        sender = rtp.Sender(SAMPLERATE, payload=("PCMU", "G726-32")[number // 10])
        datagrams = datagrams_of(sender, speech[:MINUTE])
        frames += made_captures.stream(datagrams, source=(made_captures.ALICE, 4000 + 2 * number))
    with tempfile.TemporaryDirectory() as folder:
        path, start_s = Path(folder, "calls.pcap"), 0
        with open(path, "wb") as file:
            while file.tell() < CAPTURE_BYTES:
                data = made_captures.capture((start_s + at, frame) for at, frame in frames)
                file.write(data[made_captures.PCAP_HEADER_BYTES if start_s else 0 :])
                start_s += 70
        words = [sys.executable, "-m", "adpcm_nn", "decode", str(path), "-o", f"{folder}/out"]
        process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("the capture did not decode")
        streams = len(list(Path(folder, "out").iterdir()))
        size = f"{path.stat().st_size / 1e9:.1f}"
    figures = [f"{usage.ru_utime + usage.ru_stime:.0f}", f"{usage.ru_maxrss / 1024:.0f}"]
    headings = ["Capture, GB", "Streams of a minute", "Processor time, s", "Peak memory, MB"]
    docs.table("calls-capture", headings, [[size, str(streams), *figures]])


def main() -> None:
    parts = {"quality": quality, "capacity": capacity, "capture": capture}
    parser = measuring_parser(__doc__, "speech")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    speech = np.concatenate(
        [read_audio(path, SAMPLERATE)[0] for path in audio_files([arguments.speech])]
    )
    if len(speech) < MINUTE:
        parser.error("it takes a minute of speech or more")
    for name, measure in parts.items():
        if arguments.only in (None, name):
            measure(speech, arguments.docs)


if __name__ == "__main__":
    main()
