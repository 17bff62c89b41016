"""The recordings that `compare` and `gain` measure, and a record of all that was left out."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from adpcm_nn.errors import CodecError, OptionError, reason_for
from adpcm_nn.files.audio_reader import read_recording
from adpcm_nn.files.folders import find_recordings
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.pcm import Pcm

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

#: Of each file, no more than this is measured: five minutes at 8 kHz.
MOST_SAMPLES = 2_400_000
#: A recording that spans no more steps than this holds only dither.
SILENT_RANGE = 8


class Clip(NamedTuple):
    """One recording, in mono."""

    path: Path
    #: Its path below the folder that all share, with forward slashes.
    name: str
    #: Whether another recording's file has the same name, but for the extension.
    has_namesake: bool
    pcm: Pcm
    samplerate: int


def _short_names(paths: list[Path]) -> dict[Path, str]:
    parts = [Path(os.path.abspath(path)).parts for path in paths]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {path: "/".join(each[shared:]) for path, each in zip(paths, parts, strict=True)}


class Corpus:
    """Lists the recordings in files and folders. Raises CodecError if there are none."""

    def __init__(self, paths: Paths, options: InputOptions = AS_STATED) -> None:
        named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        found = find_recordings(named, options)
        self.paths = found.recordings
        self._options = found.options
        self._names = _short_names(self.paths)
        self._stems = Counter(path.stem for path in self.paths)
        self._other_files = found.others.total()
        #: Rows for the files that are not measured, and for remarks on those that are.
        self.skipped: list[dict[str, Any]] = []
        self.remarks: list[dict[str, Any]] = []
        for path, reason in found.left_out.items():
            self.skip(path, reason)
        for folder in found.hidden_folders:
            self.remarks.append(self._row(folder, remark="a hidden folder, which was not searched"))
        if not self.paths:
            raise self.unusable()

    def _row(self, path: Path, **text: str) -> dict[str, Any]:
        return {"file": str(path), "name": self._names.get(path, path.name), **text}

    def skip(self, path: Path, reason: str) -> None:
        self.skipped.append(self._row(path, reason=reason))

    @cached_property
    def samplerates(self) -> dict[Path, int]:
        """Each recording's own. A pipe can be read only once, so it has none here."""
        found = {}
        for path in filter(Path.is_file, self.paths):
            with contextlib.suppress(CodecError, OSError):  # `read` will say why.
                found[path] = read_recording(path, None, 1, self._options[path]).samplerate
        return found

    def usual_samplerate(self, among: Sequence[int]) -> int:
        """The lowest `among` some that holds the whole band of half the recordings or more."""
        median = median_low(self.samplerates.values() or [0])
        return min((rate for rate in among if rate >= median), default=max(among))

    def read(
        self,
        path: Path,
        samplerate: int | None,
        shortest_s: float = 0,
        most_samples: int | None = MOST_SAMPLES,
    ) -> Clip | None:
        """The recording at `samplerate`, or at its own; or None, with the reason in `skipped`."""
        try:
            pcm, rate, remarks = read_recording(path, samplerate, most_samples, self._options[path])
            if len(pcm) < shortest_s * rate:
                raise CodecError(f"it is shorter than {shortest_s} s")
            if not len(pcm) or int(pcm.max()) - int(pcm.min()) <= SILENT_RANGE:
                raise CodecError("; ".join(["it is silent", *remarks]))
        except OptionError:
            raise
        except (CodecError, OSError) as error:
            self.skip(path, reason_for(error))
            return None
        if len(pcm) == most_samples:
            remarks = [*remarks, f"only its first {len(pcm) / rate:g} s were measured"]
        self.remarks += [self._row(path, remark=remark) for remark in remarks]
        return Clip(path, self._names[path], self._stems[path.stem] > 1, pcm, rate)

    def notes(self) -> list[str]:
        count = self._other_files
        return [f"Files that are not recordings, and were passed over: {count}"] if count else []

    def unusable(self) -> CodecError:
        """The error for when nothing could be measured."""
        if self.skipped:
            return CodecError("no file could be used; {file}: {reason}".format(**self.skipped[0]))
        return CodecError("there are no audio files to measure")
