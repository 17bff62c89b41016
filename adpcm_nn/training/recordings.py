"""The user's speech: read once, and split into a part to learn from and a part to judge by."""

import hashlib
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from adpcm_nn.errors import CodecError
from adpcm_nn.evaluation.corpus import Corpus
from adpcm_nn.files.report import Progress
from adpcm_nn.pcm import Pcm

SHORTEST_S = 0.5
#: About this share of the speech is held aside, and no speaker who has more than the second.
HELD_SHARE, MOST_HELD_SHARE = 0.1, 0.34


class Recording(NamedTuple):
    #: Its path below the folder that all share.
    name: str
    pcm: Pcm
    samplerate: int

    @property
    def seconds(self) -> float:
        return len(self.pcm) / self.samplerate


class SpeechSplit(NamedTuple):
    training: list[Recording]
    held_aside: list[Recording]
    #: What was held aside, in words.
    description: str

    def digest(self) -> str:
        """Tells this speech from any other."""
        sums = [
            [(each.samplerate, zlib.crc32(each.pcm.data)) for each in part] for part in self[:2]
        ]
        return hashlib.sha256(repr(sums).encode()).hexdigest()


def read_all(corpus: Corpus, scratch: BinaryIO, progress: Progress) -> list[Recording]:
    """The samples stay in the empty file `scratch`, so that a corpus need not fit in memory."""
    places = []
    for done, path in enumerate(corpus.paths):
        progress(done, len(corpus.paths))
        if clip := corpus.read(path, None, SHORTEST_S, most_samples=None):
            start = scratch.tell() // clip.pcm.itemsize
            scratch.write(clip.pcm.tobytes())
            places.append((clip.name, slice(start, start + len(clip.pcm)), clip.samplerate))
    if not places:
        raise corpus.unusable()
    scratch.flush()
    samples = np.asarray(np.memmap(scratch, np.int16, "r"))
    return [Recording(name, samples[place], samplerate) for name, place, samplerate in places]


def speaker_of(name: str) -> str:
    """As most corpora have it: the first folder, or the start of a name such as p255_001.wav."""
    folder, is_in_folder, _ = name.partition("/")
    if is_in_folder:
        return folder
    stem = Path(name).stem
    numbered = re.match(r"(.*?\d)[-_. ]", stem)
    return numbered[1] if numbered else stem.rstrip("0123456789-_. ") or stem


def _hold_aside(recordings: Sequence[Recording], group_of: Callable[[str], str]) -> set[str]:
    """Some groups, which are the same for the same speech; or none, if each is too large."""
    seconds = Counter[str]()
    for each in recordings:
        seconds[group_of(each.name)] += round(1000 * each.seconds)
    held: set[str] = set()
    share = 0.0
    for group in sorted(seconds, key=lambda group: zlib.crc32(os.fsencode(group))):
        own_share = seconds[group] / seconds.total()
        if share < HELD_SHARE and share + own_share <= MOST_HELD_SHARE:
            held.add(group)
            share += own_share
    return held


def _by_pattern(pattern: re.Pattern[str], name: str) -> str:
    if not (found := pattern.search(name)):
        raise CodecError(f"--speaker {pattern.pattern} finds no speaker in {name}")
    return found[found.lastindex or 0]


def split(recordings: Sequence[Recording], speaker: re.Pattern[str] | None) -> SpeechSplit:
    """Hold whole speakers aside; of too few, whole recordings; of too few of those, their ends."""
    groupings: dict[str, Callable[[str], str]] = {
        "speakers": (lambda name: _by_pattern(speaker, name)) if speaker else speaker_of,
        "recordings, as there are too few speakers": str,
    }
    for kind, group_of in groupings.items():
        if held := _hold_aside(recordings, group_of):
            groups = len({group_of(each.name) for each in recordings})
            some = ", ".join(sorted(held)[:4]) + ", ..." * (len(held) > 4)
            return SpeechSplit(
                [each for each in recordings if group_of(each.name) not in held],
                [each for each in recordings if group_of(each.name) in held],
                f"{len(held)} of {groups} {kind} ({some})",
            )
    cuts = [(each, int((1 - HELD_SHARE) * len(each.pcm))) for each in recordings]
    return SpeechSplit(
        [each._replace(pcm=each.pcm[:cut]) for each, cut in cuts],
        [each._replace(pcm=each.pcm[cut:]) for each, cut in cuts],
        "the last tenth of each recording, as there are so few",
    )
