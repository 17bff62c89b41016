"""The RTP streams of a capture file, each with its facts and its audio."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from adpcm_nn.captures.assembly import EVENT, audio_blocks
from adpcm_nn.captures.identification import EVENTS, NOISE, Coding, PayloadHints, identify
from adpcm_nn.captures.spool import Record, Spool
from adpcm_nn.captures.streams import WITNESSES, Capture, Stream
from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import Audio
from adpcm_nn.packets.timeline import Arrival, Placed, Timeline
from adpcm_nn.rtp.rendering import Renderer
from adpcm_nn.rtp.telephone_keys import KeyLog

#: A payload type is judged by its first packets. A call may open with a minute of silence.
EXAMINED_PACKETS = 4000


@contextlib.contextmanager
def read_capture(chunks: Iterable[bytes], scratch: Path | None = None) -> Iterator[Capture]:
    """The payloads are kept in a nameless file in the folder `scratch`."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        yield Capture(chunks, Spool(file))


class CapturedStream:
    def __init__(self, capture: Capture, stream: Stream, hints: PayloadHints) -> None:
        self._capture, self.stream = capture, stream
        self._codings = {
            place: identify(stream.kinds[place], self._first_of_kind(place), hints)
            for place, count in stream.packets_of_kind.most_common()
            if count
        }
        #: The commonest that can be decoded, else that is audio, else of any kind.
        self.coding = min(
            self._codings.values(),
            key=lambda coding: (not coding.decoder, not coding.problem),
            default=Coding("unknown", 8000, "the data"),
        )
        #: Why some or all of its audio cannot be had.
        self.faults = list(self._faults())

    def _records(self) -> Iterator[Record]:
        return self._capture.spool.records(self.stream.shelf)

    def _first_of_kind(self, place: int) -> list[Record]:
        records = (each for each in self._records() if each.kind == place and each.payload)
        count = min(self.stream.packets_of_kind[place], EXAMINED_PACKETS)
        return list(itertools.islice(records, count))

    def _is_played(self, coding: Coding) -> bool:
        return bool(coding.decoder) and coding.samplerate == self.coding.samplerate

    def _faults(self) -> Iterator[str]:
        if short := self.stream.short:
            # Some programs cut frames and do not record it.
            if self._capture.snapped or short > self.stream.packets_of_kind.total():
                yield f"only the start of {short} packets was captured; capture with tcpdump -s 0"
            else:
                yield f"{short} packets are shorter than their headers say, and were left out"
        for place, coding in self._codings.items():
            count = self.stream.packets_of_kind[place]
            is_audio = count >= WITNESSES and (coding.decoder or coding.problem)
            if coding is self.coding and coding.problem:
                yield f"it cannot be decoded: {coding.problem}"
            elif is_audio and not self._is_played(coding):
                why = coding.problem or f"they are at {coding.samplerate} Hz"
                kind = self.stream.kinds[place].payload_type
                yield f"{count} packets of type {kind} cannot be decoded: {why}"

    def _timeline(self) -> Timeline:
        return Timeline(self.coding.samplerate, max(self.coding.samplerate // 50, 1))

    def _placed(self, timeline: Timeline) -> Iterator[Placed]:
        """In the order of their arrival, with times and timestamps in samples."""
        rate, scale, first_s = self.coding.samplerate, self.coding.per_tick, self.stream.first_s
        named = self._codings.items()
        lengths = {place: each.length for place, each in named if self._is_played(each)}
        lengths |= {place: lambda _: 0 for place, each in named if each.name == NOISE}
        events = {place for place, each in named if each.name in EVENTS}
        for number, time_s, timestamp, kind, payload in self._records():
            length = lengths[kind](payload) if payload and kind in lengths else None
            kind = EVENT if kind in events else kind
            time = round((time_s - first_s) * rate)
            yield from timeline.add(Arrival(number, scale * timestamp, time, length, payload, kind))

    def audio(self) -> Audio:
        decoders = {
            place: coding.decoder()
            for place, coding in self._codings.items()
            if coding.decoder and self._is_played(coding)
        }
        if not decoders:
            raise FormatError(self.faults[0] if self.faults else "it holds no audio")
        renderer, rate = Renderer(decoders, realtime=False), self.coding.samplerate
        return Audio(rate, 1, audio_blocks(self._placed(self._timeline()), renderer, rate))

    @cached_property
    def _counts(self) -> dict[str, Any]:
        timeline, log = self._timeline(), KeyLog(self.coding.samplerate)
        encrypted = self.coding.problem and "encrypted" in self.coding.problem
        for placed in self._placed(timeline):
            if placed.packet.kind == EVENT and not encrypted:
                log.add(placed.packet)
        return {
            "packets": timeline.received,
            "lost": timeline.lost,
            "duplicates": timeline.duplicates,
            "keys": log.keys,
        }

    def facts(self) -> dict[str, Any]:
        """Ready for JSON."""
        stream, coding = self.stream, self.coding
        source, destination = stream.endpoints()
        return {
            "source": source,
            "destination": destination,
            "ssrc": f"{stream.ssrc:08x}",
            "payload_types": sorted({kind.payload_type for kind in stream.kinds}),
            "payload": coding.name,
            "evidence": coding.evidence,
            "dialect": coding.dialect,
            "samplerate": coding.samplerate,
            "start_s": round(stream.first_s - self._capture.start_s, 3),
            "seconds": round(stream.latest.time_s - stream.first_s, 3),
            **self._counts,
            "decodable": bool(coding.decoder),
            "faults": self.faults,
        }
