"""Golden streams: each is named for what it exercises, and must decode to the audio on record.

    python tools/golden.py check [FOLDER] [--only PATTERN] [--flush-to-zero]
    python tools/golden.py add [FOLDER] [--speech SPEECH_FOLDER]

`check` needs only numpy and numba. PATTERN chooses streams by name, as in 'v2-*'.

`add` writes those of `golden_cases.py` that are missing. It never replaces a stream, because what
a release wrote must decode for ever. With `--speech` it makes long streams of that speech instead.
The streams whose names do not start with `v2-` are of version 1, from the encoder of 74ffd0b.
"""

import argparse
import ctypes
import ctypes.util
import hashlib
import json
import platform
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))  # Other interpreters run this uninstalled.

import adpcm_nn
from adpcm_nn.codecs.adpcm.channel import ChannelDecoder
from adpcm_nn.codecs.adpcm.layouts import assemble
from adpcm_nn.codecs.adpcm.top_band import Levels, read_levels
from adpcm_nn.codecs.container.frames import Frame, audio_check, pack_size
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.plugins import find_plugin
from adpcm_nn.streams.scanner import Scanner

FOLDER = Path(__file__).parent.parent / "tests" / "golden"


def scanned(data: bytes) -> tuple[Header, list[Frame], int]:
    """A sound stream's header and frames, and the length of its audio."""
    scanner = Scanner()
    frames = list(scanner.scan(data, final=True))
    if not scanner.header or not scanner.ended or scanner.faults or scanner.missing_frames:
        raise adpcm_nn.FormatError("the stream is damaged")
    return scanner.header, frames, scanner.length


def coded_samples(header: Header, frames: list[Frame]) -> Any:
    """What every decoder must agree on: samples at the coded rate, with silence in the pauses."""
    scheme = header.scheme(find_plugin, None)
    decoders = [ChannelDecoder(scheme, header.coded_rate) for _ in range(header.channels)]
    blocks = []
    for frame in frames:
        exact = [
            decoder.decode(payload, layout.coded_length(frame.length), level)
            for decoder, (level, layout, payload, _) in zip(decoders, frame.tracks, strict=True)
        ]
        if audio_check(exact) != frame.audio_check:
            raise adpcm_nn.FormatError(f"frame {frame.number} fails its audio check")
        blocks.append(assemble([track.layout for track in frame.tracks], exact, frame.length))
    return np.concatenate(blocks)


def top_levels(header: Header, frames: list[Frame]) -> list[Levels]:
    """Of each track of each frame."""
    top = header.top
    tracks = [(track.top, frame.length) for frame in frames for track in frame.tracks]
    return [read_levels(data, top.shape(length)) for data, length in tracks] if top else []


def digest(data: bytes) -> str:
    """A hash of all that is exact in a stream, so not of resampling, noise or the enhancer."""
    header, frames, length = scanned(data)
    pauses = (each for frame in frames for track in frame.tracks for each in track.layout.pauses)
    if header.narrowed_rate or any(pause.noise for pause in pauses):
        exact = coded_samples(header, frames).astype("<i2").tobytes() + str(length).encode()
    else:
        dtype = "uint8" if header.lossless in ("mu", "a") else "int16"
        samples = adpcm_nn.decode(data, enhance=False, dtype=dtype, threads=1)[0]
        exact = samples.astype("<i2").tobytes()
    exact += b"".join(levels.astype("u1").tobytes() for levels in top_levels(header, frames))
    tags = json.dumps(dict(header.tags)).encode() if header.tags else b""
    later = [each for each in Scanner().events(data, final=True) if isinstance(each, Header)][1:]
    numbers = [*(header.origin or ()), *(each.size_before for each in later)]
    return hashlib.sha256(exact + tags + " ".join(map(str, numbers)).encode()).hexdigest()


def on_record(folder: Path) -> dict[str, str]:
    index = folder / "hashes.json"
    return json.loads(index.read_text()) if index.exists() else {}


def add(folder: Path, speech: Path | None) -> None:
    import golden_cases  # It reads and resamples audio, which `check` must do without.

    folder.mkdir(exist_ok=True)
    hashes = on_record(folder)
    cases = golden_cases.long_cases(speech) if speech else golden_cases.short_cases()
    for case, (pcm, samplerate, options) in cases.items():
        if (name := f"v2-{case}.adnn") not in hashes:
            data = adpcm_nn.encode(pcm, samplerate, **options)
            if case == "sized":  # An encoder adds this only to a stream that is too large to keep.
                data += pack_size(scanned(data)[0], len(data))
            (folder / name).write_bytes(data)
            hashes[name] = digest(data)
    (folder / "hashes.json").write_text(json.dumps(hashes, indent=1, sort_keys=True) + "\n")


def check(folder: Path, pattern: str = "*") -> list[str]:
    """The names of the streams that do not decode to the audio on record."""
    hashes = on_record(folder)
    names = [name for name in hashes if fnmatchcase(name.removesuffix(".adnn"), pattern)]
    if not names:
        raise SystemExit(f"no stream on record in {folder} is named {pattern}")
    wrong = []
    for name in names:
        try:
            if digest((folder / name).read_bytes()) != hashes[name]:
                wrong.append(name)
        except adpcm_nn.FormatError as error:
            wrong.append(f"{name} ({error})")
    print(f"{len(names) - len(wrong)} of {len(names)} streams match", *wrong, sep="\n")
    return wrong


def flush_to_zero() -> None:
    """Switch it on as a fast-math library would, through glibc's floating-point environment."""
    word, bits = {"x86_64": (7, 0x8040), "aarch64": (0, 1 << 24)}[platform.machine()]
    libm, environment = ctypes.CDLL(ctypes.util.find_library("m")), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    environment[word] |= bits
    libm.fesetenv(environment)
    if sys.float_info.min / 4:
        raise SystemExit("flush-to-zero did not come on")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=("check", "add"))
    parser.add_argument("folder", type=Path, nargs="?", default=FOLDER)
    parser.add_argument("--only", default="*", metavar="PATTERN")
    parser.add_argument("--speech", type=Path)
    parser.add_argument("--flush-to-zero", action="store_true")
    arguments = parser.parse_args()
    if arguments.flush_to_zero:
        flush_to_zero()
    if arguments.action == "add":
        add(arguments.folder, arguments.speech)
    else:
        raise SystemExit(bool(check(arguments.folder, arguments.only)))


if __name__ == "__main__":
    main()
