"""Finding the recordings in the files and folders that a user names."""

import os
import re
import stat
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from adpcm_nn.errors import reason_for
from adpcm_nn.files import known_formats
from adpcm_nn.files.destination import UNFINISHED
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.known_formats import Family, Format

#: What macOS and Windows leave in any folder or on any disk, and what we left unfinished but
#: can make again.
_LITTER = re.compile(
    r"\.DS_Store|(eh)?thumbs\.db|desktop\.ini|\.Spotlight-V100|\.fseventsd|\.TemporaryItems"
    rf"|System Volume Information|{re.escape(UNFINISHED)}[0-9a-f]+-[0-9a-f]+\.part",
    re.IGNORECASE,
)
# macOS keeps a file's attributes in a twin whose name starts with "._", on other systems' disks.
_TWIN, _SHORTEST_TWIN = b"\0\5\x16\7", 26
#: Zip, which office documents are too, gzip, 7z and RAR.
_PACKED = re.compile(rb"PK\x03\x04|\x1f\x8b\x08|7z\xbc\xaf|Rar!\x1a")
_PICTURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff...(JFIF|Exif)|GIF8[79]a|RIFF....WEBP|%PDF-\d"
    rb"|....ftyp(hei[cx]|mif1|avif)",
    re.DOTALL,
)
#: JPEG, BMP, TIFF and Windows' icons, whose signatures are too short to go by alone.
_NAMED_PICTURE = re.compile(rb"\xff\xd8\xff|BM|II\*\0|MM\0\*|\0\0\x01\0")
#: A file is judged by so much of each of its ends.
_EXAMINED_BYTES = 1 << 14


@dataclass
class Found:
    recordings: list[Path] = field(default_factory=list)
    #: What may hold recordings but cannot be read, and why.
    left_out: dict[Path, str] = field(default_factory=dict)
    #: How many files of each extension are not for this job, such as text and pictures.
    others: Counter[str] = field(default_factory=Counter)
    hidden_folders: list[Path] = field(default_factory=list)
    #: For each recording, its path inside the folder that was named, or else its own name; the
    #: options that apply to it; and its format, if a search has told that.
    places: dict[Path, Path] = field(default_factory=dict)
    options: dict[Path, InputOptions] = field(default_factory=dict)
    kinds: dict[Path, Format | None] = field(default_factory=dict)


def _walk(top: Path, found: Found, hidden: bool) -> Iterator[Path]:
    """All but the folders under `top`. Links are followed last, and no folder is seen twice."""
    waiting, seen = deque([top]), set[str]()
    while waiting:
        if (real := os.path.realpath(folder := waiting.popleft())) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            found.left_out[folder] = reason_for(error)
            continue
        for entry in entries:
            if _LITTER.fullmatch(entry.name):
                continue
            if not os.path.isdir(path := Path(entry.path)):
                yield path
            elif entry.name.startswith(".") and not hidden:
                found.hidden_folders.append(path)
            elif not entry.is_symlink():
                waiting.appendleft(path)
            # A link that leads up the tree would bring in all that lies beside it.
            elif not Path(os.path.realpath(top)).is_relative_to(os.path.realpath(path)):
                waiting.append(path)


def _examine(path: Path) -> tuple[Format | None, bool]:
    """Its format, by its first bytes or its name; and if it has none, whether it may be audio."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError("it is not an ordinary file")
    with open(path, "rb") as file:
        head = file.read(_EXAMINED_BYTES)
        file.seek(max(file.seek(0, os.SEEK_END) - _EXAMINED_BYTES, len(head)))
        tail = file.read()
    named, media = known_formats.by_extension(path.suffix), known_formats.media_type(path.suffix)
    if signed := known_formats.by_signature(head):
        return signed, True
    if named and named is not known_formats.CAPTURE:
        return named, True
    if media in ("audio", "video"):
        return known_formats.OTHER_MEDIA, True
    if _PACKED.match(head):
        raise OSError("it is packed, and may hold recordings; unpack it or move it away")
    is_picture = _PICTURE.match(head) or (media == "image" and _NAMED_PICTURE.match(head))
    return None, not (is_picture or known_formats.is_text(head + tail, path.suffix))


def _is_twin(path: Path) -> bool:
    with open(path, "rb") as file:
        return (head := file.read(_SHORTEST_TWIN)).startswith(_TWIN) or len(head) < _SHORTEST_TWIN


def _search(folder: Path, found: Found, options: InputOptions, everything: bool) -> None:
    kinds: dict[Path, Format | None] = {}
    for path in _walk(folder, found, hidden=everything):
        try:
            if path.name.startswith("._") and path.is_file() and _is_twin(path):
                continue
            kind, may_be_audio = _examine(path)
        except OSError as error:
            found.left_out[path] = reason_for(error)
            continue
        if everything:
            wanted = may_be_audio
        else:
            wanted = kind is not known_formats.ADNN and bool(
                kind or (may_be_audio and options.format)
            )
        if wanted:
            kinds[path] = kind
        else:
            found.others[path.suffix.lower()] += 1
    # In a mixed folder, the rate given for a .raw file must not reach the .ul file beside it.
    unstated = {
        path
        for path, kind in kinds.items()
        if kind is known_formats.RAW or (kind is None and options.format)
    }
    named = {kind for kind in kinds.values() if kind and kind.headerless}
    # Nor can files whose names give several formats all be in the one that the user names.
    overruled = set() if unstated or (options.format and len(named) > 1) else named
    for path, kind in sorted(kinds.items(), key=lambda item: item[0]):
        found.places[path], found.kinds[path] = path.relative_to(folder), kind
        if path in unstated or kind in overruled:
            found.options[path] = options
        elif kind in (known_formats.WAV, known_formats.AU) or (kind and kind.family is Family.G726):
            found.options[path] = options.for_g726_only()
        else:
            found.options[path] = replace(AS_STATED, guess=False)


def find_recordings(
    paths: Iterable[str | PathLike[str]],
    options: InputOptions = AS_STATED,
    *,
    everything: bool = False,
) -> Found:
    """`paths`, once each, with each folder replaced by the recordings at any depth in it.

    Those are the files in a known format other than `.adnn`, outside hidden folders. With
    `everything` they are all the files that are not known to be text, pictures or litter.
    """
    found = Found()
    for path in map(Path, paths):
        if path.is_dir():
            _search(path, found, options, everything)
        else:
            found.options[path], found.places[path] = options, Path(path.name)
    # Of a file and the links to it, the file itself is taken.
    by_file: dict[str, Path] = {}
    for path in sorted(found.options, key=os.path.islink):
        by_file.setdefault(os.path.realpath(path), path)
    found.recordings = list(filter(set(by_file.values()).__contains__, found.options))
    return found


def audio_files(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    """The recordings alone, for folders that are known to be sound."""
    return find_recordings(paths).recordings
