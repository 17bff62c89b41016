"""The decoded audio of a comparison: excerpts for the page, and whole files for export."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import soundfile

from adpcm_nn.errors import CodecError
from adpcm_nn.evaluation.corpus import Clip
from adpcm_nn.evaluation.excerpts import most_speech
from adpcm_nn.files.destination import destination
from adpcm_nn.pcm import Pcm

LONGEST_EXCERPT_S, SHORTEST_EXCERPT_S = 8, 2
# A page takes about 1.5 bytes a sample. Excerpts shrink to keep it to the first size, and only
# past the second, which a browser still opens, are files left without one.
USUAL_SAMPLES, MOST_SAMPLES = 40_000_000, 150_000_000


@dataclass(frozen=True)
class Excerpt:
    """The same stretch of one recording, under "original" and each codec's name."""

    name: str
    start_s: float
    whole_s: float
    audio: dict[str, Pcm]


class ExcerptPlan:
    """Chooses how much of each recording a page holds."""

    def __init__(self, paths: Sequence[Path], codecs: int, samplerate: int) -> None:
        each_second = max(len(paths), 1) * (codecs + 1) * samplerate
        self._seconds = min(max(USUAL_SAMPLES / each_second, SHORTEST_EXCERPT_S), LONGEST_EXCERPT_S)
        self._heard = set(paths[:: math.ceil(self._seconds * each_second / MOST_SAMPLES)])

    def stretch(self, clip: Clip) -> slice | None:
        if clip.path not in self._heard:
            return None
        return most_speech(clip.pcm, clip.samplerate, self._seconds)


class Export:
    """Writes FOLDER/CODEC/NAME.wav, aligned with FOLDER/original/NAME.wav."""

    def __init__(
        self, folder: Path, codecs: Iterable[str], inputs: Sequence[Path], force: bool
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise CodecError(f"{folder} is not a folder")
        if not force and folder.exists() and any(folder.iterdir()):
            raise CodecError(f"{folder} is not empty; use -f to write into it")
        self._force = force
        self._folders: dict[str, Path] = {}
        self._taken: set[str] = set()
        for codec in codecs:
            safe = re.sub(r"[^\w@=,+\[\]. -]", "_", codec).strip(". ") or "_"
            self._folders[codec] = target = folder / self._unused(safe, "")
            if any(path.resolve().is_relative_to(target.resolve()) for path in inputs):
                raise CodecError(f"{target} holds inputs, which are never overwritten")
        folder.mkdir(parents=True, exist_ok=True)

    def _unused(self, name: str, suffix: str) -> str:
        """Some file systems take names that differ only in case for the same."""
        number, candidate = 1, name + suffix
        while candidate.casefold() in self._taken:
            number += 1
            candidate = f"{name} ({number}){suffix}"
        self._taken.add(candidate.casefold())
        return candidate

    def write(self, clip: Clip, audio: dict[str, Pcm]) -> None:
        relative = PurePosixPath(clip.name.replace(":", "_").replace("\\", "_").lstrip("/"))
        name = self._unused(str(relative.with_suffix("")), ".wav")
        for codec, pcm in audio.items():
            (path := self._folders[codec] / name).parent.mkdir(parents=True, exist_ok=True)
            with destination(path, self._force, like=clip.path.stat()) as file:
                soundfile.write(file, pcm, clip.samplerate, format="WAV")
