"""Puts a captured stream's audio together in order and in true time, and mixes streams."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.dsp.recent import joined
from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import Audio, as_int16, resampled
from adpcm_nn.packets.timeline import MEMORY, Placed
from adpcm_nn.pcm import FULL_SCALE, Pcm
from adpcm_nn.rtp.rendering import Renderer

#: Packets that stay this much later than those before them follow a pause that the timestamps
#: do not show. They are compared over this long on each side, which covers a sender's bursts.
SHORTEST_PAUSE_S, SURROUNDINGS_S = 0.05, 2.5
#: Packets are not in a burst if a quarter of this many are near their floor.
AROUND_PACKETS, PACED = 512, 16
#: A delay that is made up within this many packets was a queue in the network, and no pause.
AHEAD_PACKETS = 1500
#: Gaps may come to this much plus this many times the audio, lest a tiny file fill a disk.
FREE_GAPS_S, GAPS_TO_AUDIO = 900, 100
BLOCK_SAMPLES = 1 << 16


def in_order(packets: Iterable[Placed]) -> Iterator[Placed]:
    """No packet is placed further out of order than the heap is long."""
    waiting: list[Placed] = []
    for placed in packets:
        heapq.heappush(waiting, placed)
        if len(waiting) > MEMORY:
            yield heapq.heappop(waiting)
    yield from sorted(waiting)


def _transit(placed: Placed) -> int:
    return placed.packet.time - placed.position


def _pause(before: deque[Placed], ahead: deque[Placed], samplerate: int) -> int:
    """For how long the sender stopped between the two. What a network holds up catches up."""
    shortest, span = SHORTEST_PAUSE_S * samplerate, SURROUNDINGS_S * samplerate
    first, last = ahead[0], before[-1]
    if _transit(first) - _transit(last) < shortest:
        return 0
    past = sorted(_transit(each) for each in before if each.position > last.position - span)
    near = itertools.islice(ahead, AROUND_PACKETS)
    soon = [each for each in near if each.packet.time < first.packet.time + span]
    floor = min(map(_transit, soon))
    if floor - past[len(past) // 10] < shortest:  # The lowest of all may be a stray.
        return 0
    length = last.packet.length or 1
    # A short burst does not fall to the floor of longer ones. It shows a pause only by coming
    # later than any of them did.
    in_bursts = 4 * sum(_transit(each) - floor < shortest for each in soon[:PACED]) < PACED
    pause = min(floor - past[0], _transit(first) - past[-1]) if in_bursts else floor - past[0]
    if pause < shortest + length * in_bursts or min(map(_transit, ahead)) < past[0] + pause / 2:
        return 0
    return round(pause / length) * length


def _with_gaps(packets: Iterable[Placed], samplerate: int) -> Iterator[tuple[int, Placed]]:
    """Each packet, after the length of the gap before it. The audio starts at the time 0."""
    before, ahead = deque[Placed](maxlen=AROUND_PACKETS), deque[Placed]()
    for following in itertools.chain(packets, [None] * AHEAD_PACKETS):
        if following:
            ahead.append(following)
        if not ahead or (following and len(ahead) < AHEAD_PACKETS):
            continue
        placed = ahead[0]
        if not before:  # The stream may have opened with other packets, such as key presses.
            lateness = placed.position + min(map(_transit, itertools.islice(ahead, AROUND_PACKETS)))
            gap = lateness if lateness >= SHORTEST_PAUSE_S * samplerate else 0
        else:
            last = before[-1]
            gap = max(placed.position - last.position - (last.packet.length or 0), 0)
            if pause := _pause(before, ahead, samplerate):
                gap += pause
                before.clear()
        before.append(ahead.popleft())
        yield gap, placed


def _pieces(packets: Iterable[Placed], renderer: Renderer, samplerate: int) -> Iterator[Pcm]:
    allowance, events = FREE_GAPS_S * samplerate, deque[int]()

    def timed() -> Iterator[Placed]:
        for placed in in_order(packets):
            if placed.packet.length is not None:
                yield placed
            elif placed.packet.payload:  # A key press, or audio for another track.
                events.append(placed.order)

    for gap, placed in _with_gaps(timed(), samplerate):
        while events and events[0] < placed.order:
            renderer.note_event(events.popleft())
        allowance += GAPS_TO_AUDIO * (placed.packet.length or 0) - gap
        if allowance < 0:
            raise FormatError(f"its gaps are over {GAPS_TO_AUDIO} times as long as its audio")
        while gap > 0:
            yield (pcm := renderer.fill(gap, placed, samplerate))
            gap -= len(pcm)
        yield renderer.play(placed)


def audio_blocks(packets: Iterable[Placed], renderer: Renderer, samplerate: int) -> Iterator[Pcm]:
    """Blocks of shape (n, 1), from packets in the order of their arrival."""
    block, held = list[Pcm](), 0
    for piece in _pieces(packets, renderer, samplerate):
        block.append(piece)
        if (held := held + len(piece)) >= BLOCK_SAMPLES:
            yield joined(block)[:, None]
            block, held = [], 0
    if held:
        yield joined(block)[:, None]


class MixInput:
    """Audio for one channel of a mix, which is not opened until its start."""

    def __init__(self, audio: Callable[[], Audio], channel: int, start_s: float) -> None:
        self._audio, self._channel, self._start_s = audio, channel, start_s
        self._blocks: Iterator[Pcm] | None = None
        self._held = np.zeros(0, np.int16)

    def add_to(self, block: NDArray[np.int32], at: int, samplerate: int) -> int:
        """Mix it into the block that starts at `at`, and say how far into that block it lasts."""
        filled = max(round(self._start_s * samplerate) - at, 0)
        while filled < len(block):
            if not len(self._held):
                self._blocks = self._blocks or as_int16(resampled(self._audio(), samplerate)).blocks
                if (more := next(self._blocks, None)) is None:
                    break
                self._held = more[:, 0]
            piece, self._held = np.split(self._held, [len(block) - filled])
            block[filled : filled + len(piece), self._channel] += piece
            filled += len(piece)
        return filled


def mix(tracks: list[MixInput], samplerate: int, channels: int) -> Audio:
    def blocks(playing: list[MixInput]) -> Iterator[Pcm]:
        for at in itertools.count(0, BLOCK_SAMPLES):
            block = np.zeros((BLOCK_SAMPLES, channels), np.int32)
            ends = {each: each.add_to(block, at, samplerate) for each in playing}
            yield block[: max(ends.values())].clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
            if not (playing := [each for each, end in ends.items() if end >= BLOCK_SAMPLES]):
                return

    return Audio(samplerate, channels, blocks(tracks))
