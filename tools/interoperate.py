"""Measure who reads whose G.726 files, and how often the probe reads a headerless one right.

    python tools/interoperate.py SPEECH_FOLDER [--docs docs]

Needs FFmpeg and SoX.
"""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from adpcm_nn import g726
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.files import known_formats
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.conversion import Conversion, convert
from adpcm_nn.files.folders import audio_files
from adpcm_nn.files.g726 import probe as g726_probe
from adpcm_nn.files.g726.probe import likeliest_dialect
from adpcm_nn.files.g726.writer import G726Output
from adpcm_nn.files.jobs import Job
from adpcm_nn.pcm import Pcm
from doc_tables import Docs, measuring_parser


def _output_of(*command: object) -> Pcm:
    return np.frombuffer(
        subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout, "<i2"
    )


READERS: dict[str, Callable[[Path], Pcm]] = {
    "adpcm-nn": lambda path: read_audio(path)[0],
    "FFmpeg": lambda path: _output_of("ffmpeg", "-i", path, "-f", "s16le", "-"),
    "libsndfile": lambda path: soundfile.read(path, soundfile.info(path).frames, dtype="int16")[0],
    "SoX": lambda path: _output_of("sox", path, "-t", "s16", "-"),
}


def write_ours(source: Path, target: Path, bits: int) -> None:
    kind = known_formats.WAV if target.suffix == ".wav" else known_formats.AU
    convert(Job(str(source), str(target)), Conversion(G726Output(kind, bits), True, force=True))


def write_ffmpeg(source: Path, target: Path, bits: int) -> None:
    codec = "g726le" if target.suffix in (".au", ".g726le") else "g726"
    raw = ["-f", codec] if target.suffix.startswith(".g726") else []
    _output_of("ffmpeg", "-y", "-i", source, "-c", codec, "-b:a", f"{8 * bits}k", *raw, target)


def write_libsndfile(source: Path, target: Path, bits: int) -> None:
    soundfile.write(
        target, read_audio(source)[0], 8000, {3: "G723_24", 4: "G721_32", 5: "G723_40"}[bits]
    )


#: Each writer and container, with the widths that it can write.
WRITERS = {
    ("adpcm-nn", ".wav"): (write_ours, (2, 3, 4, 5)),
    ("adpcm-nn", ".au"): (write_ours, (3, 4, 5)),
    ("FFmpeg", ".wav"): (write_ffmpeg, (2, 3, 4, 5)),
    ("FFmpeg", ".au"): (write_ffmpeg, (2, 3, 4, 5)),
    ("libsndfile", ".wav"): (write_libsndfile, (4,)),
    ("libsndfile", ".au"): (write_libsndfile, (3, 4, 5)),
}


def heard_snr_db(reader: str, path: Path, original: Pcm) -> float | None:
    """None if the reader refuses the file."""
    try:
        decoded = READERS[reader](path)[: len(original)]
    except subprocess.CalledProcessError, soundfile.LibsndfileError:
        return None
    return snr_db(original, np.pad(decoded, (0, len(original) - len(decoded))))


def who_reads_what(speech: Pcm, docs: Docs) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(source := Path(folder, "source.wav"), speech, 8000)
        for (writer, suffix), (write, widths) in WRITERS.items():
            for bits in widths:
                write(source, target := Path(folder, "coded" + suffix), bits)
                snrs = map(partial(heard_snr_db, path=target, original=speech), READERS)
                rows.append(
                    [
                        writer,
                        suffix,
                        str(8 * bits),
                        *("no" if snr is None else f"{snr:.1f}" for snr in snrs),
                    ]
                )
    docs.table("g726-readers", ["Written by", "As", "kbit/s", *READERS], rows)


def probe_accuracy(recordings: list[Pcm], docs: Docs) -> None:
    rows = []
    for bits in (2, 3, 4, 5):
        trials = []
        for pcm in recordings:
            for packing in ("msb", "lsb"):
                data, theirs = (
                    g726.encode(pcm, bits, packing, dialect=dialect)
                    for dialect in ("standard", "ffmpeg")
                )
                ranking = g726_probe.rank_readings(data)
                right = ranking.readings[0][:2] == (bits, packing)
                dialects = [
                    likeliest_dialect(each, bits, packing, "standard") for each in (data, theirs)
                ]
                trials.append(
                    [
                        right,
                        right and ranking.clear,
                        ranking.clear and not right,
                        dialects[0] == "standard",
                        dialects[1] == "ffmpeg",
                    ]
                )
        rows.append([str(8 * bits), *(f"{share:.0%}" for share in np.mean(trials, axis=0))])
    headings = [
        "kbit/s",
        "Ranked first",
        "And clear",
        "Clear but wrong",
        "Standard dialect kept",
        "FFmpeg's dialect found",
    ]
    docs.table("g726-probe", headings, rows)


def main() -> None:
    parser = measuring_parser(__doc__, "speech")
    arguments = parser.parse_args()
    recordings = [read_audio(path, 8000)[0] for path in audio_files([arguments.speech])]
    who_reads_what(np.concatenate(recordings[::4]), arguments.docs)
    probe_accuracy(recordings, arguments.docs)


if __name__ == "__main__":
    main()
