"""Puts a captured stream's packets in order, and its audio together in true time."""

import heapq
import itertools
from collections import deque
from collections.abc import Iterable, Iterator

from adpcm_nn.dsp.recent import joined
from adpcm_nn.errors import FormatError
from adpcm_nn.packets.timeline import MEMORY, Placed
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.rendering import Renderer

#: Packets that stay this much later than those before them follow a pause that the timestamps
#: do not show. They are compared over this long on each side, which covers a sender's bursts.
SHORTEST_PAUSE_S, SURROUNDINGS_S = 0.05, 2.5
#: Packets are not in a burst if a quarter of this many are near their floor.
AROUND_PACKETS, PACED = 512, 16
#: Gaps may come to this much plus this many times the audio, lest a tiny file fill a disk.
FREE_GAPS_S, GAPS_TO_AUDIO = 900, 100
BLOCK_SAMPLES = 1 << 16
#: The kind of a packet that is a telephone event.
EVENT = -1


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
    soon = [each for each in ahead if each.packet.time < first.packet.time + span]
    floor = min(map(_transit, soon))
    if floor - past[len(past) // 10] < shortest:  # The lowest of all may be a stray.
        return 0
    length = last.packet.length or 1
    # A short burst does not fall to the floor of longer ones. It shows a pause only by coming
    # later than any of them did.
    in_bursts = 4 * sum(_transit(each) - floor < shortest for each in soon[:PACED]) < PACED
    pause = min(floor - past[0], _transit(first) - past[-1]) if in_bursts else floor - past[0]
    return round(pause / length) * length if pause >= shortest + length * in_bursts else 0


def _with_gaps(packets: Iterable[Placed], samplerate: int) -> Iterator[tuple[int, Placed]]:
    """Each packet, after the length of the gap before it."""
    before, ahead = deque[Placed](maxlen=AROUND_PACKETS), deque[Placed]()
    for following in itertools.chain(packets, [None] * AROUND_PACKETS):
        if following:
            ahead.append(following)
        if not ahead or (following and len(ahead) < AROUND_PACKETS):
            continue
        placed, gap = ahead[0], 0
        if before:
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
            elif placed.packet.kind == EVENT:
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
