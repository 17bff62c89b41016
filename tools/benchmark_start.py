"""Install the package in a new environment, and time its first runs there.

    python tools/benchmark_start.py [--installed VENV] [--docs docs]

Each run has an empty cache. Needs an otherwise idle Linux machine, and what benchmark_live.py does.
"""

import contextlib
import os
import pty
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

from doc_tables import measuring_parser
from virtual_card import sound_card

ROOT = Path(__file__).resolve().parent.parent
RUNS = 7
YARDSTICK = ["python", "-c", "import numpy, soundfile"]
JOBS = {
    "`encode` of 5 s, `gru`": ["adpcm-nn", "encode", "in.wav", "gru.adnn", "-f"],
    "`decode` of 5 s, `gru`": ["adpcm-nn", "decode", "gru.adnn", "out.wav", "-f"],
    "`encode` of 5 s, `prnn`": ["adpcm-nn", "encode", "in.wav", "prnn.adnn", "-f", "-p", "prnn"],
    "`decode` of 5 s, `prnn`": ["adpcm-nn", "decode", "prnn.adnn", "out.wav", "-f"],
    "`rtp.Sender(8000)` and `rtp.Receiver(8000)`": [
        *("python", "-c", "from adpcm_nn import rtp; rtp.Sender(8000); rtp.Receiver(8000)")
    ],
}


def install(folder: Path) -> tuple[Path, float]:
    """A new environment that holds a wheel of the last commit, and the seconds of its build."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip, began = [str(folder / "venv/bin/pip"), "-q"], time.perf_counter()
    subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, f"git+{ROOT.as_uri()}"], check=True)
    seconds = time.perf_counter() - began
    subprocess.run([*pip, "install", *folder.glob("*.whl")], check=True)
    return folder / "venv", seconds


def cost(words: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Seconds of processor time, and the peak memory in MB."""
    # A child's peak counts that of its parent, so the parent has to be a small one.
    timed = ["time", "-f", "%M", *words]
    before = os.times()
    done = subprocess.run(timed, env=environment, capture_output=True, text=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), int(done.stderr.split()[-1]) / 1024


def seconds_to_first_sound(environment: dict[str, str]) -> float:
    """Until the loopback, on a terminal, shows the view of a running stream."""
    terminal, theirs = pty.openpty()
    words, began, screen = ["adpcm-nn", "loopback"], time.perf_counter(), b""
    with subprocess.Popen(words, stdin=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        while b"dropouts" not in screen:
            screen += os.read(terminal, 65536)
        seconds = time.perf_counter() - began
        process.terminate()
        with contextlib.suppress(OSError):
            while os.read(terminal, 65536):
                pass
    return seconds


def main() -> None:
    parser = measuring_parser(__doc__)
    parser.add_argument("--installed", type=Path, metavar="VENV", help="use this environment")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    rows = []
    with tempfile.TemporaryDirectory() as name, sound_card(48000, "ear") as environment:
        venv, build_s = (arguments.installed, 0) if arguments.installed else install(Path(name))
        environment["PATH"] = f"{venv.resolve() / 'bin'}:{environment['PATH']}"
        environment["NUMBA_CACHE_DIR"] = str(cache := Path(name, "cache"))
        speech, samplerate = soundfile.read(ROOT / "samples/audiobook-16k.wav", dtype="int16")
        with contextlib.chdir(name):
            soundfile.write("in.wav", speech[: 5 * samplerate], samplerate)
            for label, words in JOBS.items():
                pairs = [
                    [cost(each, environment) for each in (YARDSTICK, words)] for _ in range(RUNS)
                ]
                yardstick, seconds = (sum(pair[n][0] for pair in pairs) / RUNS for n in (0, 1))
                megabytes = max(pair[1][1] for pair in pairs)
                rows.append(
                    [label, f"{seconds:.2f} s", f"{seconds / yardstick:.1f}", f"{megabytes:.0f} MB"]
                )
            waits = [seconds_to_first_sound(environment) for _ in range(RUNS)]
        rows.append(
            [
                "The loopback's first sound, by the clock",
                f"{statistics.median(waits):.2f} s",
                "",
                "",
            ]
        )
        if cache.exists():
            raise SystemExit("something was compiled that the install should have built")
    if build_s:
        rows.append(["Building the wheel, by the clock", f"{build_s:.0f} s", "", ""])
    arguments.docs.table("first-run", ["First run", "Time", "Times the imports", "Memory"], rows)


if __name__ == "__main__":
    main()
