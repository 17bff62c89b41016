"""Lays a captured stream's packets out in time, with its losses concealed."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from adpcm_nn.captures.spool import Record
from adpcm_nn.errors import FormatError
from adpcm_nn.packets.payloads import AudioDecoder, conceal
from adpcm_nn.pcm import Pcm
from adpcm_nn.rtp.reception import LARGEST_JUMP
from adpcm_nn.rtp.rtp_packet import TIMESTAMPS, unwrapped

#: Timestamps that disagree with the capture's clock by more have been reset or held.
LARGEST_DISAGREEMENT_S = 5.0
#: A longer gap has faded to silence by its end, so there is nothing to join.
LONGEST_BRIDGE_PACKETS = 10
#: Gaps may come to this much plus this many times the audio, lest a tiny file fill a disk.
FREE_GAPS_S, GAPS_TO_AUDIO = 900, 100
BLOCK_PIECES = 500


def in_order(records: Iterable[Record]) -> Iterator[Record]:
    """By sequence number. No packet of a stream is further out of order than the heap is long."""
    waiting: list[Record] = []
    for record in records:
        heapq.heappush(waiting, record)
        if len(waiting) > LARGEST_JUMP:
            yield heapq.heappop(waiting)
    yield from sorted(waiting)


def _gap(previous: Record, length: int, record: Record, samplerate: int) -> int:
    """The samples between the end of one packet and the start of the next."""
    stamped = unwrapped(record.timestamp - previous.timestamp, 0, TIMESTAMPS)
    clocked = (record.time_s - previous.time_s) * samplerate
    lost = (record.sequence - previous.sequence) * length
    agrees = stamped > 0 and abs(stamped - clocked) <= LARGEST_DISAGREEMENT_S * samplerate
    if agrees or (stamped == lost and clocked < stamped):
        return max(stamped - length, 0)
    return max(round(clocked / length) - 1, 0) * length


def _filled(decoder: AudioDecoder, gap: int, following: bytes) -> Iterator[Pcm]:
    while gap:
        yield (pcm := conceal(decoder, gap, following))
        gap -= len(pcm)


def _pieces(
    records: Iterable[Record], decoders: Mapping[int, AudioDecoder], samplerate: int
) -> Iterator[Pcm]:
    previous: Record | None = None
    length = sequence = 0
    allowance, lost = FREE_GAPS_S * samplerate, False
    for record in in_order(records):
        lost, sequence = lost or record.sequence != sequence + 1, record.sequence
        decoder = decoders.get(record.kind)
        if not (decoder and decoder.length(record.payload)):
            continue
        gap = _gap(previous, length, record, samplerate) if previous else 0
        allowance += GAPS_TO_AUDIO * length - gap
        if allowance < 0:
            raise FormatError(f"its gaps are over {GAPS_TO_AUDIO} times as long as its audio")
        if lost and gap <= LONGEST_BRIDGE_PACKETS * length:
            yield from _filled(decoder, gap, record.payload)
        elif gap:
            decoder.skip()
            fill = decoder.stretch if lost else lambda count: np.zeros(count, np.int16)
            yield from (fill(min(samplerate, left)) for left in range(gap, 0, -samplerate))
        pcm = decoder.decode(record.payload)
        previous, length, lost = record, len(pcm), False
        yield pcm


def audio_blocks(
    records: Iterable[Record], decoders: Mapping[int, AudioDecoder], samplerate: int
) -> Iterator[Pcm]:
    """Blocks of shape (n, 1). `decoders` has one for each kind of record that is audio."""
    block: list[Pcm] = []
    for piece in _pieces(records, decoders, samplerate):
        block.append(piece)
        if len(block) == BLOCK_PIECES:
            yield np.concatenate(block)[:, None]
            block = []
    if block:
        yield np.concatenate(block)[:, None]
