"""Telephone keys as RTP events (RFC 4733): the reports of a press, and the keys in such reports."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from adpcm_nn.errors import OptionError
from adpcm_nn.packets.timeline import TIMESTAMPS, Arrival

#: By their event codes (section 3.2).
KEYS = "0123456789*#ABCD"
#: Exchanges need 40 ms of a key and as much between two.
PRESS_S, BETWEEN_S = 0.1, 0.06
#: In dB below the reference level. The last report goes out this many times (section 2.5.1.4).
VOLUME, ENDINGS = 10, 3
#: Reports with one timestamp are of one press, unless they are this far apart.
SAME_PRESS_S, RECENT_PRESSES = 3.0, 16

_EVENT, _END, _LONGEST = struct.Struct("!BBH"), 0x80, 0xFFFF


class KeyReport(NamedTuple):
    #: The samples from the start of the press to the start of this packet's time.
    elapsed: int
    payload: bytes


def reports(keys: str, samplerate: int, packet_samples: int) -> Iterator[KeyReport | None]:
    """One for each packet's time. None is a turn for the audio, between two keys."""
    if not isinstance(keys, str) or not set(keys) <= set(KEYS + KEYS.lower()):
        raise OptionError(f"keys must be a string of {KEYS}, not {keys!r}")
    held, between = (math.ceil(each * samplerate / packet_samples) for each in (PRESS_S, BETWEEN_S))
    for key in keys.upper():
        for turn in range(held + ENDINGS - 1):
            duration = min(min(turn + 1, held) * packet_samples, _LONGEST)
            flags = VOLUME | _END * (turn + 1 >= held)
            yield KeyReport(turn * packet_samples, _EVENT.pack(KEYS.index(key), flags, duration))
        yield from [None] * between


def looks_like_event(payload: bytes) -> bool:
    """Events have no static payload type, but no audio is as short."""
    return len(payload) == _EVENT.size


class KeyLog:
    """Takes reports in any order, with any of them lost or repeated."""

    def __init__(self, rate: int) -> None:
        self.keys = ""
        self._patience = SAME_PRESS_S * rate
        # For the start and the code of each recent press, when its latest report came.
        self._recent: dict[tuple[int, int], int] = {}

    def add(self, packet: Arrival) -> None:
        start, payload = packet.timestamp, packet.payload
        for code, _, duration in _EVENT.iter_unpack(payload[: len(payload) // 4 * 4]):
            if code < len(KEYS) and duration:
                # A press that outlasts the duration field goes on with a later timestamp.
                known = (start, code), ((start - _LONGEST) % TIMESTAMPS, code)
                heard = max(self._recent.get(each, -math.inf) for each in known)
                self.keys += KEYS[code] * (packet.time - heard > self._patience)
                self._recent[start, code] = packet.time
            start = (start + duration) % TIMESTAMPS  # Short events may share a packet.
        while len(self._recent) > RECENT_PRESSES:
            del self._recent[next(iter(self._recent))]
