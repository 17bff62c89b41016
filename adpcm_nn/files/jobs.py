"""Turns the names on a command line into jobs, each from one input to its output."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.audio_reader import is_playable
from adpcm_nn.files.destination import refuse_overwriting
from adpcm_nn.files.folders import Found, find_recordings
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.naming import NAMES_SEARCHED, Names, possible_names, same_bytes, same_date
from adpcm_nn.files.source import STANDARD_STREAM


class Job(NamedTuple):
    source: str
    target: str
    options: InputOptions = AS_STATED
    #: Whether the user named a folder for the output, and left its name to us.
    in_folder: bool = False
    #: How many of the folders above the target stand for those above the source.
    depth: int = 0
    #: Where an archive keeps the original, if that is better than coding it.
    copy: str | None = None
    #: Whether another input is there.
    copy_is_input: bool = False
    #: What earlier runs have archived from a capture of this name.
    streams: tuple[str, ...] = ()

    def make_folders(self) -> None:
        """Each is no more widely readable than the one it stands for."""
        targets, sources = Path(self.target).parents, Path(self.source).parents
        if len(targets) > self.depth:
            targets[self.depth].mkdir(parents=True, exist_ok=True)
        for level in reversed(range(self.depth)):
            targets[level].mkdir(sources[level].stat().st_mode & 0o777 | 0o700, exist_ok=True)


class Plan(NamedTuple):
    jobs: list[Job]
    #: What the search of any input folders came upon.
    found: Found | None = None


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


class _FolderPlanner:
    """For outputs that go in one folder, which may itself lie among the inputs."""

    def __init__(self, names: Sequence[str], folder: Path, suffix: str, found: Found) -> None:
        self._found, self._suffix = found, suffix
        self._real = {file: _real(file) for file in found.recordings}
        #: Where each input would be, if the output folder were a copy of the input's.
        self._places = {file: folder / found.places[file] for file in found.recordings}
        # An input folder inside the output folder is no part of the archive: it is to be deleted.
        out, tops = _real(folder), [_real(name) for name in names if os.path.isdir(name)]
        doomed = [top for top in tops if top != out and top.is_relative_to(out)]
        #: The inputs that a search has found in the output folder.
        self._inside = {
            file
            for file, real in self._real.items()
            if file in found.kinds
            and real.is_relative_to(out)
            and not any(map(real.is_relative_to, doomed))
        }

    def _is_in_place(self, file: Path) -> bool:
        return _real(self._places[file]) == self._real[file]

    def _earlier_outputs(self, decoding: bool) -> set[Path]:
        """Those among the inputs. Any other recording in the output folder is an input too."""
        kinds, inside = self._found.kinds, {self._real[file]: file for file in self._inside}
        if decoding:
            return {file for file in self._inside if is_playable(file, kinds[file])}
        made = {file for file in self._inside if kinds[file] is known_formats.ADNN}
        for file, place in self._places.items():
            if not inside or self._is_in_place(file):
                continue
            for name in itertools.islice(possible_names(place, place.suffix), NAMES_SEARCHED):
                if (copy := inside.get(_real(name))) and same_bytes(copy, file):
                    made.add(copy)
            for name in itertools.islice(possible_names(place, self._suffix), NAMES_SEARCHED):
                if (output := inside.get(_real(name))) and same_date(output, file):
                    made.add(output)
        return made

    def _copies(self, targets: dict[Path, Path], names: Names) -> dict[Path, Path]:
        """Where to keep each original. One that would be its own copy has to be coded."""
        files = [file for file in targets if not self._is_in_place(file)]
        settled = {file: targets[file] for file in files if file.suffix == self._suffix}
        settled |= {file: file for file in files if file in self._inside}
        others = {file: self._places[file] for file in files if file not in settled}
        return settled | names.assign(others, None)

    def jobs(self, decoding: bool) -> list[Job]:
        found, made = self._found, self._earlier_outputs(decoding)
        places = {file: place for file, place in self._places.items() if file not in made}
        for place, count in Counter(places.values()).most_common(1):
            if count > 1:
                clash = place.with_suffix(self._suffix)
                raise CodecError(f"two outputs would both be written to {clash}")
        calls = {f: at for f, at in places.items() if found.kinds.get(f) is known_formats.CAPTURE}
        # What has to be decoded comes first in the choice of names.
        late = {
            f: at for f, at in places.items() if decoding and is_playable(f, found.kinds.get(f))
        }
        early = {f: at for f, at in places.items() if f not in calls and f not in late}
        names = Names(folder for place in places.values() for folder in place.parents)
        targets = names.assign(early, self._suffix) | names.assign(late, self._suffix)
        stream_names = Names.for_captures(targets.values())
        targets |= stream_names.assign(calls, self._suffix)
        copies = self._copies(targets, names) if self._suffix == ".adnn" else {}
        inputs = {self._real[file]: file for file in places}
        return [
            Job(
                str(file),
                str(targets[file]),
                found.options[file],
                in_folder=True,
                depth=len(found.places[file].parts) * (file in found.kinds),
                copy=str(copies[file]) if file in copies else None,
                copy_is_input=file in copies and inputs.get(_real(copies[file]), file) != file,
                streams=stream_names.made_from(file, targets[file]),
            )
            for file in places
        ]


def _folder_plan(
    names: Sequence[str], folder: Path, suffix: str, options: InputOptions, decoding: bool
) -> Plan:
    found = find_recordings(names, options, everything=True)
    found.places[Path(STANDARD_STREAM)] = Path("stdin")
    jobs = _FolderPlanner(names, folder, suffix, found).jobs(decoding)
    if not (jobs or found.left_out):
        raise CodecError(f"{', '.join(names)} has no files to work on")
    return Plan(jobs, found if any(map(os.path.isdir, names)) else None)


def _single_job(names: Sequence[str], suffix: str, options: InputOptions) -> Job:
    source = Path(names[0])
    if len(names) > 2 or source.is_dir():
        raise OptionError("several inputs, or a folder, need --output-dir")
    if len(names) == 2 or names[0] == STANDARD_STREAM:
        return Job(names[0], names[-1], options)
    clashes = source.suffix.lower() == suffix
    return Job(names[0], str(source.with_suffix(".out" + suffix if clashes else suffix)), options)


def _names_a_file(name: str) -> bool:
    """Whether what follows -o is plainly a file, as it is for many other tools."""
    if os.path.isdir(name) or name.endswith(("/", os.sep)):
        return False
    return name == STANDARD_STREAM or known_formats.by_extension(Path(name).suffix) is not None


def plan_jobs(
    names: Sequence[str], output: str | None, suffix: str, options: InputOptions, *, decoding: bool
) -> Plan:
    """The jobs for IN [OUT], or for several inputs and an `output`. New names get `suffix`."""
    if output and not _names_a_file(output):
        plan = _folder_plan(names, Path(output), suffix, options, decoding)
    elif output and (len(names) > 1 or Path(names[0]).is_dir()):
        raise OptionError(f"several inputs need a folder, and {output} is a file's name")
    else:
        plan = Plan([_single_job([*names, output] if output else names, suffix, options)])
    # A capture's target is only the start of its outputs' names.
    kinds = plan.found.kinds if plan.found else {}
    targets = [
        j.target for j in plan.jobs if kinds.get(Path(j.source)) is not known_formats.CAPTURE
    ]
    refuse_overwriting([job.source for job in plan.jobs], targets)
    return plan
