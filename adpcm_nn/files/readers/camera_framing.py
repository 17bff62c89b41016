"""The header that a camera puts before each frame of otherwise headerless audio."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from adpcm_nn.files.input_options import InputOptions

SHORTEST_FRAME, LONGEST_FRAME, LONGEST_HEADER = 12, 2048, 64
# A candidate shows in a few frames, and is believed on many.
FEWEST_FRAMES, ENOUGH_FRAMES = 6, 12
# A header's byte is constant, or counts: from frame to frame it changes by one of two amounts.
# It does so in this share of the frames, and a byte of audio in far fewer.
_REGULAR, _IRREGULAR = 0.9, 0.6
_MOST_CANDIDATES = 64
_EXAMINED_BYTES = 1 << 17

Bytes = NDArray[np.uint8]


class CameraFraming(NamedTuple):
    size: int
    header: int
    #: Where the first whole frame starts.
    start: int = 0

    def __str__(self) -> str:
        return f"--packet-size {self.size} --packet-header {self.header}"

    @property
    def note(self) -> str:
        return f"each {self.size} bytes open with a header of {self.header}, skipped as by {self}"


def framing_given(options: InputOptions) -> CameraFraming | None:
    return (
        CameraFraming(options.packet_size, options.packet_header or 0)
        if options.packet_size
        else None
    )


def payload(chunks: Iterable[bytes], framing: CameraFraming | None) -> Iterator[bytes]:
    """The chunks without the header of each frame."""
    position = 0
    for chunk in chunks:
        if framing and framing.header:
            places = (position - framing.start + np.arange(len(chunk))) % framing.size
            position += len(chunk)
            chunk = np.frombuffer(chunk, np.uint8)[places >= framing.header].tobytes()
        yield chunk


def hisilicon_framing(data: bytes) -> CameraFraming | None:
    """The commonest kind: 0, 1, the payload's size in 16-bit words, and one more byte."""
    if len(data) < 4 or data[:2] != b"\0\1" or data[2] < SHORTEST_FRAME // 2:
        return None
    size = 4 + 2 * data[2]
    headers = [data[start : start + 3] for start in range(0, len(data) - 3, size)]
    fits = len(headers) > 1 and headers.count(data[:3]) >= _REGULAR * len(headers)
    return CameraFraming(size, 4) if fits else None


def _candidate_sizes(octets: Bytes) -> list[int]:
    """The sizes at which some byte of the busiest stretch repeats in FEWEST_FRAMES frames."""
    longest = min(LONGEST_FRAME, len(octets) // ENOUGH_FRAMES)
    reach, changes = FEWEST_FRAMES * longest, np.cumsum(np.diff(octets, prepend=0) != 0)
    start = int(np.argmax(changes[reach - 1 :] - changes[: len(changes) - reach + 1]))
    window = np.ascontiguousarray(octets[start : start + reach])
    # Row `size` of this is the first frame of that size, without its runs of silence.
    repeats = np.tri(longest + 1, longest, -1, bool) & (window[:longest] != window[1 : longest + 1])
    for frame in range(1, FEWEST_FRAMES):
        repeats &= as_strided(window, (longest + 1, longest), (frame, 1)) == window[:longest]
    sizes = np.flatnonzero(repeats.any(axis=1))
    return [int(size) for size in sizes[sizes >= SHORTEST_FRAME][:_MOST_CANDIDATES]]


def _framing_of_size(octets: Bytes, size: int) -> CameraFraming | None:
    frames = octets[: len(octets) // size * size].reshape(-1, size)
    steps = frames[1:] - frames[:-1]
    busy = (steps != 0).mean(axis=1) > 0.3
    filled = frames.max(axis=1) > 0  # A lost frame may be all zeros.
    steps = steps[busy & filled[1:] & filled[:-1]]
    if len(steps) < ENOUGH_FRAMES:
        return None
    counts = np.bincount((steps + 256 * np.arange(size)).ravel(), minlength=256 * size)
    shares = np.partition(counts.reshape(size, 256), -2)[:, -2:].sum(axis=1) / len(steps)
    regular = np.flatnonzero(shares >= _REGULAR)
    if len(regular) < 2 or np.median(shares) > _IRREGULAR:
        return None
    # The audio is the longest run of other bytes, which may wrap around the frame's end.
    gaps = np.diff(regular, append=regular[0] + size)
    header, start = size - int(gaps.max()) + 1, int(regular[(gaps.argmax() + 1) % len(regular)])
    if 0 < start < 4:  # The file starts with a header, whose first bytes vary.
        header, start = header + start, 0
    # Looped audio can settle on the same two bytes each time round, but not at the file's start.
    fits = (4 if start else 2) <= header <= min(LONGEST_HEADER, size // 2, 2 * len(regular))
    return CameraFraming(size, header, start) if fits else None


def find_framing(data: bytes) -> CameraFraming | None:
    """Any repeating header in G.726, whose codes have no period of their own."""
    octets = np.frombuffer(data[:_EXAMINED_BYTES], np.uint8)
    if known := hisilicon_framing(data[:_EXAMINED_BYTES]):
        return known
    if len(octets) < ENOUGH_FRAMES * SHORTEST_FRAME:
        return None
    found = (_framing_of_size(octets, size) for size in _candidate_sizes(octets))
    return next(filter(None, found), None)
