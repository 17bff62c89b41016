"""Pairs each input with its output, so that no two share one and none gets a second."""

import filecmp
import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.archive import name_hash, origin_of
from adpcm_nn.files.destination import folded, refuse_overwriting
from adpcm_nn.files.folders import Found, find_recordings
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.pcm_reader import is_playable
from adpcm_nn.files.source import STANDARD_STREAM

# FAT keeps times to 2 s, and exFAT to 10 ms; other file systems to a microsecond or better.
_COARSE_NS, _COARSEST_NS, _FINE_NS = 10**7, 2 * 10**9, 1000
#: An earlier run's output is looked for under so many of the names that it could have.
_NAMES_SEARCHED = 12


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
    #: Whether that name is taken by another input.
    copy_is_input: bool = False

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


def _possible_names(place: Path, suffix: str) -> Iterator[Path]:
    """a.adnn, a.wav.adnn, a.wav.2.adnn and so on; or to keep its own suffix, a.wav, a.2.wav..."""
    stem = place.stem if place.suffix == suffix else place.name
    yield place.with_suffix(suffix)
    yield place.with_name(stem + suffix)
    yield from (place.with_name(f"{stem}.{number}{suffix}") for number in itertools.count(2))


def _same_date(output: Path, source: Path) -> bool:
    """Every output has the date of its input."""
    if not (output.is_file() and source.is_file()):
        return False
    time_ns = output.stat().st_mtime_ns
    tolerance_ns = _FINE_NS if time_ns % _COARSE_NS else _COARSEST_NS
    return abs(time_ns - source.stat().st_mtime_ns) < tolerance_ns


class _Names:
    """Gives out names that differ on every system, which two in another letter case do not."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._origin_of, self._listing = cache(origin_of), cache(self._read_folder)

    @staticmethod
    def _read_folder(folder: Path) -> dict[str, list[Path]]:
        listing: dict[str, list[Path]] = {}
        for name in os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else ():
            listing.setdefault(folded(name), []).append(folder / name)
        return listing

    def _existing(self, name: Path) -> list[Path]:
        return self._listing(name.parent).get(folded(name.name), [])

    def reserve(self, name: Path) -> Path:
        self._taken.add(folded(name))
        return name

    def _earlier(self, source: Path, names: Iterator[Path], by_date: bool) -> Path | None:
        """The output that an earlier run made of `source`, whatever else was there then."""
        first, *others = itertools.islice(names, _NAMES_SEARCHED)
        for name in (*others, first):
            if name in self._existing(name) and folded(name) not in self._taken:
                origin = self._origin_of(name)
                if by_date and (not origin or source.suffix == name.suffix):
                    if _same_date(name, source):
                        return self.reserve(name)
                elif origin and origin[0] == name_hash(source.name):
                    return self.reserve(name)
        return None

    def _is_free(self, name: Path) -> bool:
        """An output of another recording is left alone: its original may be long gone."""
        in_the_way = (each.is_dir() or self._origin_of(each) for each in self._existing(name))
        return folded(name) not in self._taken and not any(in_the_way)

    def assign(self, places: dict[Path, Path], suffix: str | None) -> dict[Path, Path]:
        """A name for each source, at its place but with `suffix`, if there is one."""

        def names(source: Path) -> Iterator[Path]:
            place = places[source]
            return _possible_names(place, place.suffix if suffix is None else suffix)

        chosen: dict[Path, Path] = {}
        for by_date, source in itertools.product((False, True), places):
            if source not in chosen and (name := self._earlier(source, names(source), by_date)):
                chosen[source] = name
        # Inputs that differ only in their extension keep it: a.wav.adnn and a.flac.adnn.
        uses = Counter(folded(next(names(source))) for source in places)
        for source in places:
            if source not in chosen:
                shared = uses[folded(next(names(source)))] > 1
                free = filter(self._is_free, itertools.islice(names(source), shared, None))
                chosen[source] = self.reserve(next(free))
        return chosen


def _new_inputs(found: Found, folder: Path, suffix: str, decoding: bool) -> list[Path]:
    """The recordings, less what earlier runs put in an output folder that lies among them."""
    real_folder = os.path.realpath(folder)
    inside = {
        file for file in found.kinds if Path(os.path.realpath(file)).is_relative_to(real_folder)
    }
    if decoding:
        made = {file for file in inside if is_playable(file, found.kinds[file])}
    else:
        made = {file for file in inside if found.kinds[file] is known_formats.ADNN}
    # Any other output, such as a kept original, is known by the input that it stands for.
    by_real_name = {os.path.realpath(file): file for file in inside}
    for file in found.recordings if inside else ():
        place = folder / found.places[file]
        copy, output = (
            by_real_name.get(os.path.realpath(each)) for each in (place, place.with_suffix(suffix))
        )
        if copy and copy != file and filecmp.cmp(copy, file, shallow=False):
            made.add(copy)
        if output and output != file and _same_date(output, file):
            made.add(output)
    return [file for file in found.recordings if file not in made]


def _folder_plan(
    names: Sequence[str], folder: Path, suffix: str, options: InputOptions, decoding: bool
) -> Plan:
    found = find_recordings(names, options, everything=True)
    found.places[Path(STANDARD_STREAM)] = Path("stdin")
    places = {
        file: folder / found.places[file] for file in _new_inputs(found, folder, suffix, decoding)
    }
    if not (places or found.left_out):
        raise CodecError(f"{', '.join(names)} has no files to work on")
    for place, count in Counter(places.values()).most_common(1):
        if count > 1:
            raise CodecError(f"two outputs would both be written to {place.with_suffix(suffix)}")
    given = _Names()
    for parent in {parent for place in places.values() for parent in place.parents}:
        given.reserve(parent)
    # What has to be decoded comes first in the choice of names.
    late = {file for file in places if decoding and is_playable(file, found.kinds.get(file))}
    targets = given.assign({file: at for file, at in places.items() if file not in late}, suffix)
    targets |= given.assign({file: at for file, at in places.items() if file in late}, suffix)

    copies: dict[Path, Path] = {}
    real_folder = os.path.realpath(folder)
    in_place = any(os.path.realpath(name) == real_folder for name in names)
    if suffix == ".adnn" and not in_place:
        inside = {f for f in places if Path(os.path.realpath(f)).is_relative_to(real_folder)}
        coded = {file for file in places if file.suffix.lower() == suffix}
        others = {file: at for file, at in places.items() if file not in inside | coded}
        copies = (
            given.assign(others, None) | {f: targets[f] for f in coded} | {f: f for f in inside}
        )
    inputs = set(map(os.path.realpath, places))
    jobs = [
        Job(
            str(file),
            str(targets[file]),
            found.options[file],
            in_folder=True,
            depth=len(found.places[file].parts) * (file in found.kinds),
            copy=str(copies[file]) if file in copies else None,
            copy_is_input=file in copies and os.path.realpath(copies[file]) in inputs,
        )
        for file in places
    ]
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
    refuse_overwriting([job.source for job in plan.jobs], [job.target for job in plan.jobs])
    return plan
