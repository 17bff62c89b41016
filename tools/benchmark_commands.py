"""Time every verb, and take its peak memory, on short and long files and on many small ones.

    python tools/benchmark_commands.py SPEECH_FOLDER [--docs docs]

Needs an otherwise idle Linux machine with GNU time.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
from doc_tables import measuring_parser

LENGTHS = {"5 s": 5, "5 min": 300}
LAYOUTS = {"8 kHz mono": (8000, 1), "48 kHz stereo": (48000, 2)}


def measure(folder: Path, command: str) -> str:
    """Wall time, and the peak memory of the largest process."""
    words = ["time", "-f", "%e %M", sys.executable, "-m", "adpcm_nn", *command.split()]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True)
    seconds, kilobytes = done.stderr.split()[-2:]
    return f"{float(seconds):.1f} s, {int(kilobytes) // 1024} MB"


def write_speech(
    path: Path, sources: list[Path], seconds: int, samplerate: int, channels: int
) -> None:
    speech = np.concatenate([read_audio(source, samplerate)[0] for source in sources])[samplerate:]
    with soundfile.SoundFile(path, "w", samplerate, channels) as file:
        while left := seconds * samplerate - file.frames:
            file.write(
                np.stack(
                    [np.roll(speech, -1000 * channel)[:left] for channel in range(channels)], axis=1
                )
            )


def main() -> None:
    parser = measuring_parser(__doc__, "speech")
    arguments = parser.parse_args()
    sources, docs = audio_files([arguments.speech]), arguments.docs
    commands = {
        "`encode`": "encode in.wav a.adnn -f",
        "`encode --effort 0`": "encode in.wav b.adnn -f --effort 0",
        "`decode`": "decode a.adnn out.wav -f",
        "`decode`, the last second": "decode a.adnn out.wav -f --start {last}",
        "`info`": "info a.adnn",
        "`encode` to G.726": "encode in.wav g.wav -f",
        "`decode` from G.726": "decode g.wav out.wav -f",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for layout, (samplerate, channels) in LAYOUTS.items():
            columns = []
            # The first pass fills the cache of compiled code.
            for seconds in (1, *LENGTHS.values()):
                write_speech(folder / "in.wav", sources, seconds, samplerate, channels)
                columns.append(
                    [
                        measure(folder, command.format(last=seconds - 1))
                        for command in commands.values()
                    ]
                )
            rows = [list(row) for row in zip(commands, *columns[1:], strict=True)]
            docs.table(f"commands-{samplerate}", [layout, *LENGTHS], rows)
        (folder / "many").mkdir()
        speech = np.concatenate([read_audio(source, 8000)[0] for source in sources])
        for number, clip in enumerate(np.resize(speech, (300, 16000))):
            soundfile.write(folder / "many" / f"{number}.wav", clip, 8000)
        batches = {
            "`encode`": "encode many -o coded",
            "`decode`": "decode coded -o decoded",
            "`encode` to G.726": "encode many -o standard --format wav",
            "`decode` from G.726": "decode standard -o restored",
        }
        rows = [[label, measure(folder, command)] for label, command in batches.items()]
        docs.table("commands-many", ["300 files of 2 s at 8 kHz", "Time and memory"], rows)


if __name__ == "__main__":
    main()
