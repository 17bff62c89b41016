"""Tells whether an output is what an earlier run of the same job made, so that it can stay."""

import math
import os
from pathlib import Path

from adpcm_nn.errors import FormatError
from adpcm_nn.files.adnn_writer import AdnnOutput
from adpcm_nn.files.audio import Audio
from adpcm_nn.files.readers.stream import scan
from adpcm_nn.files.report import Tally
from adpcm_nn.files.source import Source

# FAT keeps times to 2 s, and exFAT to 10 ms; other file systems to a microsecond or better.
_COARSE_NS, _COARSEST_NS, _FINE_NS = 10**7, 2 * 10**9, 1000
#: The audio that is coded again is fed in pieces of this length, until this many frames are out.
_PIECE_S, _FRAMES = 0.5, 2


def has_date_of(target: str | Path, status: os.stat_result | None) -> bool:
    if not (status and os.path.isfile(target)):
        return False
    time_ns = os.stat(target).st_mtime_ns
    return abs(time_ns - status.st_mtime_ns) < (_FINE_NS if time_ns % _COARSE_NS else _COARSEST_NS)


def tally_if_done(target: str | Path, audio: Audio, output: AdnnOutput) -> Tally | None:
    """The output must be sound, as long as the audio, and begin with the bytes it would now.

    The encoder is deterministic, so its first frames show the options as well as the audio. All
    the input is read, which is quick beside coding it, and brings its faults to light again.
    """
    encoder, audio = output.encoder_for(audio)
    opening, coded, length = b"", 0, 0
    enough = encoder.header.output_length(_FRAMES * encoder.header.frame_samples)
    piece = math.ceil(_PIECE_S * audio.samplerate)
    for block in audio.blocks:
        length += len(block)
        for start in range(0, len(block), piece):
            if coded >= enough:
                break
            opening += encoder.encode(block[start : start + piece])
            coded += len(encoder.reconstructed)
    opening += encoder.flush() if coded < enough else b""
    try:
        with Source(target) as earlier:
            if earlier.head(len(opening)) != opening:
                return None
            found = scan(earlier)
    except FormatError:
        return None
    whole = not found.faults and found.length == length
    return Tally(audio.samplerate, length, found.size) if whole else None
