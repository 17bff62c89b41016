"""The RTP streams of a capture file, each with its facts and its audio, and the calls they make."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from adpcm_nn.captures.assembly import MixInput, audio_blocks, mix
from adpcm_nn.captures.identification import EVENTS, NOISE, Coding, PayloadHints, identify
from adpcm_nn.captures.streams import PAUSE_S, WITNESSES, Capture, RtpStream, Spool, Spooled
from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import Audio
from adpcm_nn.packets.timeline import TIMESTAMPS, Arrival, Placed, Timeline, distance
from adpcm_nn.rtp.rendering import Renderer
from adpcm_nn.rtp.telephone_keys import KeyLog

#: A payload type is judged by its first packets. A call may open with a minute of silence.
EXAMINED_PACKETS = 4000
#: Packets that are closer than this on average have no true times, as from text2pcap.
LEAST_SPACING_S = 0.0005


@contextlib.contextmanager
def read_capture(chunks: Iterable[bytes], scratch: Path | None = None) -> Iterator[Capture]:
    """The payloads are kept in a nameless file in the folder `scratch`."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        yield Capture(chunks, Spool(file))


def _timeline(rate: int) -> Timeline:
    return Timeline(rate, max(rate // 50, 1))


class CapturedStream:
    def __init__(self, capture: Capture, stream: RtpStream, hints: PayloadHints) -> None:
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
        #: The sample rates of its audio. A few packets of another type may be strays.
        self.rates = {
            coding.samplerate
            for place, coding in self._codings.items()
            if coding.decoder and (coding is self.coding or self._is_common(place))
        }
        #: Why some or all of its audio cannot be had.
        self.faults = list(self._faults())

    def _records(self) -> Iterator[Spooled]:
        return self._capture.spool.records(self.stream.shelf)

    def _first_of_kind(self, place: int) -> list[Spooled]:
        records = (each for each in self._records() if each.kind == place and each.payload)
        count = min(self.stream.packets_of_kind[place], EXAMINED_PACKETS)
        return list(itertools.islice(records, count))

    def _is_common(self, place: int) -> bool:
        return self.stream.packets_of_kind[place] >= WITNESSES

    def _playable(self, rate: int) -> dict[int, Coding]:
        codings = self._codings.items()
        return {place: each for place, each in codings if each.decoder and each.samplerate == rate}

    def _faults(self) -> Iterator[str]:
        if short := self.stream.short:
            # Some programs cut frames and do not record it.
            if self._capture.snapped or short > self.stream.packets_of_kind.total():
                yield f"only the start of {short} packets was captured; capture with tcpdump -s 0"
            else:
                yield f"{short} packets are shorter than their headers say, and were left out"
        for place, coding in self._codings.items():
            if coding is self.coding and coding.problem:
                yield f"it cannot be decoded: {coding.problem}"
            elif coding.problem and self._is_common(place):
                count, kind = self.stream.packets_of_kind[place], self.stream.kinds[place]
                what = f"{count} packets of type {kind.payload_type}"
                yield f"{what} cannot be decoded: {coding.problem}"

    def _timed(self, tick_s: float) -> Iterator[tuple[float, Spooled]]:
        """Each record, with the seconds from the start of the stream to its arrival."""
        stream, time_s, before = self.stream, 0.0, None
        span_s = stream.latest.time_s - stream.first_s
        clocked = abs(span_s) >= LEAST_SPACING_S * stream.packets_of_kind.total()
        for record in self._records():
            if clocked:
                time_s = record.time_s - stream.first_s
            elif before:
                step_s = distance(record.timestamp, before.timestamp, TIMESTAMPS) * tick_s
                time_s += step_s if abs(step_s) < PAUSE_S else 0
            yield time_s, (before := record)

    def _placed(self, timeline: Timeline, coding: Coding) -> Iterator[Placed]:
        """In the order of their arrival. Only those of the `coding`'s sample rate have a length."""
        rate, scale = coding.samplerate, coding.per_tick
        lengths = {place: each.length for place, each in self._playable(rate).items()}
        if rate == self.coding.samplerate:
            lengths |= {at: lambda _: 0 for at, each in self._codings.items() if each.name == NOISE}
        for time_s, (number, _, timestamp, kind, payload) in self._timed(scale / rate):
            length = lengths[kind](payload) if payload and kind in lengths else None
            time = round(time_s * rate)
            yield from timeline.add(Arrival(number, scale * timestamp, time, length, payload, kind))

    def _audio_at(self, rate: int) -> Audio:
        codings = self._playable(rate)
        decoders = {place: each.decoder() for place, each in codings.items() if each.decoder}
        placed = self._placed(_timeline(rate), next(iter(codings.values())))
        return Audio(rate, 1, audio_blocks(placed, Renderer(decoders, realtime=False), rate))

    def audio(self) -> Audio:
        """Where the codec changes to one of another sample rate, all is given at the highest."""
        if not self.rates:
            raise FormatError(self.faults[0] if self.faults else "it holds no audio")
        if len(self.rates) == 1:
            return self._audio_at(self.coding.samplerate)
        tracks = [MixInput(partial(self._audio_at, rate), 0, 0) for rate in self.rates]
        return mix(tracks, max(self.rates), 1)

    @cached_property
    def _counts(self) -> dict[str, Any]:
        timeline, log = _timeline(self.coding.samplerate), KeyLog(self.coding.samplerate)
        events = {place for place, each in self._codings.items() if each.name in EVENTS}
        encrypted = self.coding.problem and "encrypted" in self.coding.problem
        for placed in self._placed(timeline, self.coding):
            if placed.packet.kind in events and not encrypted:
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


type CapturedCall = list[CapturedStream]


def _end_s(call: CapturedCall) -> float:
    return max(each.stream.latest.time_s for each in call)


def calls_in(streams: Iterable[CapturedStream]) -> list[CapturedCall]:
    """A call is the streams between two ports, until all have stopped. Each list is by start."""
    calls, latest = list[CapturedCall](), dict[frozenset[tuple[bytes, int | None]], CapturedCall]()
    for each in streams:
        ends = frozenset((each.stream.flow[:2], each.stream.flow[2:]))
        if ends not in latest or each.stream.first_s > _end_s(latest[ends]) + PAUSE_S:
            latest[ends] = []
            calls.append(latest[ends])
        latest[ends].append(each)
    # Some ends send from another port than they listen at. Then only hosts and times pair them.
    unanswered: dict[tuple[bytes, bytes], CapturedCall] = {}
    for call in [call for call in calls if len({each.stream.flow for each in call}) == 1]:
        first = call[0].stream
        hosts = first.flow.source, first.flow.destination
        other = unanswered.pop(hosts[::-1], None)
        if other and first.first_s < _end_s(other):
            other += call
            call.clear()
        else:
            unanswered[hosts] = call
    return [call for call in calls if call]


def stereo(call: CapturedCall) -> Audio:
    """The direction that starts first is on the left. Each stream starts at its time of capture."""
    first = call[0].stream
    tracks = [
        MixInput(
            each.audio, int(each.stream.flow != first.flow), each.stream.first_s - first.first_s
        )
        for each in call
    ]
    return mix(tracks, max(rate for each in call for rate in each.rates), 2)
