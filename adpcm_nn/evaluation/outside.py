"""Codecs that the user brings: a function, or a folder of audio that was decoded elsewhere."""

import math
import numbers
from collections import defaultdict
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from adpcm_nn.errors import CodecError, OptionError, reason_for
from adpcm_nn.evaluation.codec import Trial
from adpcm_nn.evaluation.corpus import MOST_SAMPLES, Clip
from adpcm_nn.evaluation.measures import aligned
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
from adpcm_nn.pcm import Pcm, to_mono_int16

#: Takes int16 samples and their rate. Gives the decoded audio, the bytes spent (or their number)
#: and, if it likes, its delay in milliseconds.
CodecFunction = Callable[[Pcm, int], tuple[Any, ...]]

# The audio may come back late by as much as AAC's priming at 8 kHz, or trimmed a little too far.
LONGEST_DELAY_MS, LONGEST_ADVANCE_MS = 300, 50
#: Audio that is shorter or longer by more than this is of something else, or at another rate.
LENGTH_TOLERANCE_S, LENGTH_TOLERANCE = 0.5, 0.02


def _fitted(clip: Clip, decoded: Pcm, name: str) -> Pcm:
    original, rate = clip.pcm, clip.samplerate
    tolerance = LENGTH_TOLERANCE_S * rate + LENGTH_TOLERANCE * len(original)
    if abs(len(decoded) - len(original)) > tolerance:
        seconds = [f"{len(each) / rate:.2f} s" for each in (decoded, original)]
        raise CodecError("{} gave {} of audio for its {}".format(name, *seconds))
    latest, earliest = (ms * rate // 1000 for ms in (LONGEST_DELAY_MS, LONGEST_ADVANCE_MS))
    return aligned(original, decoded, latest, earliest)


def run_function(name: str, function: CodecFunction, clip: Clip) -> Trial:
    result = function(clip.pcm.copy(), clip.samplerate)
    if not isinstance(result, tuple | list) or len(result) not in (2, 3):
        raise OptionError(f"{name} must return (decoded audio, bytes spent)")
    decoded, spent = result[:2]
    delay_ms = result[2] if len(result) == 3 else None
    size = len(spent) if isinstance(spent, bytes | bytearray) else spent
    for amount in (size, 0 if delay_ms is None else delay_ms):
        if not (isinstance(amount, numbers.Real) and 0 <= float(amount) < math.inf):
            raise OptionError(f"{name} must give its bytes and delay as numbers from 0 up")
    try:
        heard = to_mono_int16(np.atleast_1d(np.squeeze(decoded)))
    except CodecError as error:
        raise CodecError(f"{name}: {error}") from None
    delay_ms = None if delay_ms is None else float(delay_ms)
    return Trial(_fitted(clip, heard, name), float(size), delay_ms)


def _folders_in_common(path: Path, name: str) -> int:
    """How many of the folders next above the two files have the same names."""
    pairs = zip(path.parent.parts[::-1], PurePosixPath(name).parent.parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def folder_as_codec(name: str, folder: Path, kbps: float | None) -> Callable[[Clip], Trial]:
    """Its files are named as the originals are, with any extension. `kbps` is as the user says."""
    by_stem = defaultdict(list)
    for path in audio_files([folder]) if folder.is_dir() else ():
        by_stem[path.stem].append(path)
    if not by_stem:
        raise CodecError(f"{folder} is not a folder with decoded audio in it")

    def run(clip: Clip) -> Trial:
        candidates, rate = by_stem[clip.path.stem], clip.samplerate
        scores = [_folders_in_common(path, clip.name) for path in candidates]
        # With namesakes among the originals, only the same subfolders tell which is meant.
        if max(scores, default=-1) < (clip.name.count("/") if clip.has_namesake else 0):
            raise CodecError(f"{name} has no decoded audio of that name")
        if scores.count(max(scores)) > 1:
            raise CodecError(f"{name} has several files of that name")
        path = candidates[scores.index(max(scores))]
        try:
            decoded, _ = read_audio(path, rate, MOST_SAMPLES + LONGEST_DELAY_MS * rate // 1000)
        except (CodecError, OSError) as error:
            raise CodecError(f"{name} has {path.name}, but: {reason_for(error)}") from None
        size = None if kbps is None else 125 * kbps * len(clip.pcm) / rate
        return Trial(_fitted(clip, decoded, name), size)

    return run
