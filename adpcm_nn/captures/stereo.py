"""Finds the streams that belong to one call, and gives its two directions a channel each."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.captures.listing import CapturedStream
from adpcm_nn.captures.streams import PAUSE_S
from adpcm_nn.files.audio import Audio, as_int16, resampled
from adpcm_nn.pcm import FULL_SCALE, Pcm

BLOCK_SAMPLES = 1 << 16

Call = list[CapturedStream]


def _end_s(call: Call) -> float:
    return max(each.stream.latest.time_s for each in call)


def _is_one_way(call: Call) -> bool:
    return len({each.stream.flow for each in call}) == 1


def calls_in(streams: list[CapturedStream]) -> list[Call]:
    """A call is the streams between two ports, until all have stopped. Each list is by start."""
    calls, latest = list[Call](), dict[frozenset[tuple[bytes, int | None]], Call]()
    for each in streams:
        ends = frozenset((each.stream.flow[:2], each.stream.flow[2:]))
        if ends not in latest or each.stream.first_s > _end_s(latest[ends]) + PAUSE_S:
            latest[ends] = []
            calls.append(latest[ends])
        latest[ends].append(each)
    # Some ends send from another port than they listen at. Then only hosts and times pair them.
    unanswered: dict[tuple[bytes, bytes], Call] = {}
    for call in filter(_is_one_way, calls):
        first = call[0].stream
        hosts = first.flow.source, first.flow.destination
        other = unanswered.pop(hosts[::-1], None)
        if other and first.first_s < _end_s(other):
            other += call
            call.clear()
        else:
            unanswered[hosts] = call
    return [call for call in calls if call]


class _Track:
    """One stream's audio, which starts at the sample `start` of the call."""

    def __init__(self, stream: CapturedStream, channel: int, start: int, samplerate: int) -> None:
        self._stream, self._channel, self._start, self._rate = stream, channel, start, samplerate
        self._blocks: Iterator[Pcm] | None = None
        self._held = np.zeros(0, np.int16)

    def add_to(self, block: NDArray[np.int32], at: int) -> int:
        """Mix it into the block that starts at `at`, and say how far into that block it lasts."""
        filled = max(self._start - at, 0)
        while filled < len(block):
            if not len(self._held):
                self._blocks = (
                    self._blocks or as_int16(resampled(self._stream.audio(), self._rate)).blocks
                )
                if (more := next(self._blocks, None)) is None:
                    break
                self._held = more[:, 0]
            piece, self._held = np.split(self._held, [len(block) - filled])
            block[filled : filled + len(piece), self._channel] += piece
            filled += len(piece)
        return filled


def stereo(call: Call) -> Audio:
    """The direction that starts first is on the left. Each stream starts at its time of capture."""
    first, rate = call[0].stream, max(each.coding.samplerate for each in call)

    def track(each: CapturedStream) -> _Track:
        start = round((each.stream.first_s - first.first_s) * rate)
        return _Track(each, int(each.stream.flow != first.flow), start, rate)

    def blocks() -> Iterator[Pcm]:
        tracks = list(map(track, call))
        for at in count(0, BLOCK_SAMPLES):
            block = np.zeros((BLOCK_SAMPLES, 2), np.int32)
            ends = {each: each.add_to(block, at) for each in tracks}
            yield block[: max(ends.values())].clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
            if not (tracks := [each for each, end in ends.items() if end >= BLOCK_SAMPLES]):
                return

    return Audio(rate, 2, blocks())
