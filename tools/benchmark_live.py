"""Run the real loopback, with its view on, on a paced virtual sound card.

    python tools/benchmark_live.py [--minutes 5] [--together 1] [--docs docs]

Needs Debian's pulseaudio, pulseaudio-utils and libasound2-plugins, and an otherwise idle machine.
Each run has a private PulseAudio server whose null sinks are the microphone and the speaker.
"""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np

from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.streams.runs import run_all
from doc_tables import measuring_parser
from virtual_card import Environment, sound_card

CLIP = Path(__file__).parent.parent / "samples" / "audiobook-16k.wav"
CODECS = {"bypass": "--bypass", "`prnn`": "-p prnn", "`gru`": "-p gru"}
#: These add concealment, repair copies and comfort noise, and run at the second pair of rates.
LOSSY = {
    "`gru`, 10% loss": "--loss 10",
    "`gru`, 10% loss, expected, with DTX": "--loss 10 --expected-loss 10 --dtx",
}
#: The codec's sample rate and the card's.
RATES = ((8000, 8000), (16000, 16000), (16000, 48000))


class Run:
    """The command on a terminal of its own. It is under way once this has been made."""

    def __init__(self, environment: Environment, options: str) -> None:
        terminal, theirs = pty.openpty()
        words = [sys.executable, "-m", "adpcm_nn", "loopback", *options.split()]
        self.process = subprocess.Popen(words, stdin=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        self._screen, self._reader = b"", threading.Thread(target=self._read, args=[terminal])
        self._reader.start()
        while b"dropouts" not in self._screen and self.process.poll() is None:
            time.sleep(0.05)

    def _read(self, terminal: int) -> None:
        with contextlib.suppress(OSError):
            while shown := os.read(terminal, 65536):
                self._screen = self._screen[-4000:] + shown

    def summary(self) -> str:
        self.process.wait()
        self._reader.join()
        return self._screen.decode(errors="replace").splitlines()[-1]


def raw(samplerate: int) -> list[str]:
    return ["--raw", f"--rate={samplerate}", "--channels=1", "--format=s16le", "--latency-msec=30"]


def soak(codec: str, samplerate: int, card_rate: int, seconds: float) -> list[str]:
    speech = np.resize(read_audio(CLIP, card_rate)[0], int(seconds * card_rate))
    with sound_card(card_rate, "ear") as environment:
        run = Run(
            environment,
            f"{(CODECS | LOSSY)[codec]} --samplerate {samplerate} --device-samplerate "
            f"{card_rate} --duration {seconds}",
        )
        subprocess.run(
            ["paplay", "-d", "room", *raw(card_rate)],
            input=speech.tobytes(),
            env=environment,
            check=True,
        )
        found = re.search(
            r"(\d+) dropouts.* percentile (\S+) \(codec (\S+)\)", summary := run.summary()
        )
    if not found:
        raise SystemExit(summary)
    return [codec, str(samplerate), str(card_rate), found[1], found[3], found[2]]


def round_trip_ms(environment: Environment, samplerate: int) -> float:
    """Play a burst of noise into the loop, and find the period with which it comes round."""
    burst = np.random.default_rng().normal(0, 2000, samplerate // 50).astype(np.int16)
    with subprocess.Popen(
        ["parec", "-d", "room.monitor", *raw(samplerate)], stdout=subprocess.PIPE, env=environment
    ) as recorder:
        subprocess.run(
            ["paplay", "-d", "room", *raw(samplerate)],
            input=burst.tobytes(),
            env=environment,
            check=True,
        )
        assert recorder.stdout
        heard = np.frombuffer(recorder.stdout.read(12 * samplerate), np.int16)[2 * samplerate :]
        recorder.terminate()
    likeness = np.fft.irfft(np.abs(np.fft.rfft(heard, 2 * len(heard))) ** 2)[: len(heard)]
    shortest = samplerate // 200
    return 1000 * (shortest + int(np.argmax(likeness[shortest:]))) / samplerate


def latency(samplerate: int, card_rate: int) -> list[str]:
    with sound_card(card_rate, "room") as environment:
        run = Run(
            environment, f"--bypass --samplerate {samplerate} --device-samplerate {card_rate}"
        )
        trips = [round_trip_ms(environment, card_rate)]
        for _ in range(3):
            for number in (signal.SIGSTOP, signal.SIGCONT):
                run.process.send_signal(number)
                time.sleep(1)
        time.sleep(1)
        trips.append(round_trip_ms(environment, card_rate))
        run.process.terminate()
        run.summary()
    return [str(samplerate), str(card_rate), *(f"{trip:.0f}" for trip in trips)]


def main() -> None:
    parser = measuring_parser(__doc__)
    parser.add_argument(
        "--minutes", type=float, default=5, help="for each run; 0 measures only latency"
    )
    parser.add_argument("--together", type=int, default=1, help="how many runs go on at once")
    arguments = parser.parse_args()
    docs = arguments.docs
    docs.table(
        "live-latency",
        ["Codec, Hz", "Card, Hz", "Round trip, ms", "After three stalls of 1 s"],
        [latency(*rates) for rates in RATES],
    )
    if arguments.minutes:
        runs = [
            partial(soak, codec, *rates, 60 * arguments.minutes)
            for rates in RATES
            for codec in (CODECS | LOSSY if rates == RATES[1] else CODECS)
        ]
        headings = ["Codec", "Hz", "Card, Hz", "Dropouts", "Encode and decode", "Whole callback"]
        docs.table("live-soak", headings, run_all(runs, arguments.together))


if __name__ == "__main__":
    main()
