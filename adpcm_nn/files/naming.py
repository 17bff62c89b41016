"""Names the outputs in a folder, so that no two inputs share one and none gets a second."""

import contextlib
import itertools
import operator
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from adpcm_nn.errors import CodecError
from adpcm_nn.files.destination import STREAM_LABEL, folded
from adpcm_nn.files.readers.adnn import first_header
from adpcm_nn.files.source import Source

#: An earlier run's output is looked for under so many of the names that it could have.
NAMES_SEARCHED = 12
# FAT keeps times to 2 s, and exFAT to 10 ms; other file systems to a microsecond or better.
_COARSE_NS, _COARSEST_NS, _FINE_NS = 10**7, 2 * 10**9, 1000


def name_hash(name: str) -> int:
    return zlib.crc32(os.fsencode(name)) >> 4  # A number of four bytes holds 28 bits.


def origin_of(path: str | Path) -> tuple[int, int] | None:
    """None unless it is a `.adnn` file that a folder job has made."""
    with contextlib.suppress(CodecError, OSError):
        if os.fspath(path).endswith(".adnn") and os.path.isfile(path):
            with Source(path) as source:
                return first_header(source).origin
    return None


def same_date(output: Path, source: Path) -> bool:
    """Every output has the date of its input."""
    if not (output.is_file() and source.is_file()):
        return False
    time_ns = output.stat().st_mtime_ns
    tolerance_ns = _FINE_NS if time_ns % _COARSE_NS else _COARSEST_NS
    return abs(time_ns - source.stat().st_mtime_ns) < tolerance_ns


def same_bytes(one: str | Path, other: str | Path) -> bool:
    """`filecmp` would remember its answer, and miss a change that keeps the size and the date."""
    # The job itself will say what cannot be read.
    with contextlib.suppress(OSError), Source(one) as first, Source(other) as second:
        pairs = itertools.zip_longest(first.chunks(), second.chunks())
        return first.size == second.size and all(itertools.starmap(operator.eq, pairs))
    return False


def possible_names(place: Path, suffix: str) -> Iterator[Path]:
    """a.adnn, a.wav.adnn, a.wav.2.adnn and so on; or with its own suffix, a.wav, a.2.wav..."""
    stem = place.stem if place.suffix == suffix else place.name
    yield place.with_suffix(suffix)
    yield place.with_name(stem + suffix)
    yield from (place.with_name(f"{stem}.{number}{suffix}") for number in itertools.count(2))


class Names:
    """Gives out names that differ on every system, which two in another letter case do not."""

    def __init__(self, taken: Iterable[Path], *, labelled: bool = False) -> None:
        self._taken, self._labelled = set(map(folded, set(taken))), labelled
        self._origin_of, self._listing = cache(origin_of), cache(self._read_folder)

    @classmethod
    def for_captures(cls, other_outputs: Iterable[Path]) -> Names:
        """Each of its names stands for all that are like it but for a stream's label."""
        alike = (each for each in other_outputs if STREAM_LABEL.search(each.name))
        return cls(
            (each.with_name(STREAM_LABEL.sub("", each.name)) for each in alike), labelled=True
        )

    def _name_of(self, path: Path) -> str:
        return STREAM_LABEL.sub("", path.name) if self._labelled else path.name

    def _read_folder(self, folder: Path) -> dict[str, list[Path]]:
        listing: dict[str, list[Path]] = {}
        with contextlib.suppress(OSError):  # Mostly it has yet to be made.
            for path in folder.iterdir():
                if not self._labelled or STREAM_LABEL.search(path.name):
                    listing.setdefault(folded(self._name_of(path)), []).append(path)
        return listing

    def _existing(self, name: Path) -> list[Path]:
        return self._listing(name.parent).get(folded(name.name), [])

    def _names_as_source(self, path: Path, source: Path) -> bool:
        origin = self._origin_of(path)
        return bool(origin and origin[0] == name_hash(source.name))

    def _is_copy_of(self, path: Path, source: Path) -> bool:
        return source.suffix == path.suffix and path.is_file() and same_bytes(path, source)

    def _resembles(self, path: Path, source: Path) -> bool:
        """By its date, or as one `.adnn` file does another that was made from the same name."""
        if not (origin := self._origin_of(path)):
            return same_date(path, source)
        own = self._origin_of(source)
        return own is not None and own[0] == origin[0]

    def made_from(self, source: Path, name: Path) -> tuple[str, ...]:
        """The files of that name which an earlier run made from a source named like this one."""
        there = (each for each in self._existing(name) if self._name_of(each) == name.name)
        return tuple(str(each) for each in there if self._names_as_source(each, source))

    def _earlier(
        self, source: Path, names: Iterator[Path], is_output_of: Callable[[Path, Path], bool]
    ) -> Path | None:
        """The name that an earlier run gave, whatever other inputs there were then."""
        first, *others = itertools.islice(names, NAMES_SEARCHED)
        for name in (*others, first):
            there = (each for each in self._existing(name) if self._name_of(each) == name.name)
            owned = any(is_output_of(each, source) for each in there)
            if owned and folded(name) not in self._taken:
                return name
        return None

    def _is_free(self, name: Path) -> bool:
        """The output of another recording is left alone: its original may be long gone."""
        in_the_way = (each.is_dir() or self._origin_of(each) for each in self._existing(name))
        return folded(name) not in self._taken and not any(in_the_way)

    def assign(self, places: dict[Path, Path], suffix: str | None) -> dict[Path, Path]:
        """A name for each source: its place, but with `suffix` if there is one."""

        def names(source: Path) -> Iterator[Path]:
            place = places[source]
            return possible_names(place, place.suffix if suffix is None else suffix)

        def give(source: Path, name: Path) -> None:
            chosen[source] = name
            self._taken.add(folded(name))

        chosen: dict[Path, Path] = {}
        searched = [source for source, place in places.items() if self._listing(place.parent)]
        surest_first = (self._names_as_source, self._is_copy_of, self._resembles)
        for test, source in itertools.product(surest_first, searched):
            if source not in chosen and (name := self._earlier(source, names(source), test)):
                give(source, name)
        # Inputs that differ only in their extension keep it: a.wav.adnn and a.flac.adnn.
        uses = Counter(folded(next(names(source))) for source in places)
        for source in places:
            if source not in chosen:
                shared = uses[folded(next(names(source)))] > 1
                candidates = itertools.islice(names(source), shared, None)
                give(source, next(filter(self._is_free, candidates)))
        return chosen
