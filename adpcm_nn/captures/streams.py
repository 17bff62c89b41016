"""Sorts a capture's packets into RTP streams, in one pass."""

import ipaddress
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from adpcm_nn.captures.directory import Directory, keep_recent
from adpcm_nn.captures.dissection import Dissector, Flow
from adpcm_nn.captures.frames import frames
from adpcm_nn.captures.spool import Record, Shelf, Spool
from adpcm_nn.errors import DamageError, FormatError
from adpcm_nn.rtp import rtp_packet
from adpcm_nn.rtp.addresses import spelled
from adpcm_nn.rtp.reception import LARGEST_JUMP, Reception
from adpcm_nn.rtp.rtp_packet import SEQUENCE_NUMBERS, RtpPacket
from adpcm_nn.rtp.sdp import PayloadFormat

#: A quarter of all random bytes look like an RTP header. It takes this many packets of one type,
#: with sequence numbers this close, to show a stream.
WITNESSES, CLOSE_SEQUENCE = 3, 50
MOST_CANDIDATES, MOST_CANDIDATE_PACKETS, LARGEST_PACKET = 5000, 8, 4096
MOST_STREAMS, MOST_KINDS = 100_000, 64
#: DNS, NTP, NetBIOS, multicast DNS and LLMNR, whose identifiers can look like a header.
OTHER_PROTOCOLS = frozenset((53, 123, 137, 5353, 5355))
#: After a pause of the first length, numbering that starts afresh is another call with the same
#: SSRC and ports. After one of the second, any packet is.
PAUSE_S, LONGEST_PAUSE_S = 1.0, 600.0
MOST_PACKETS_A_SECOND = 200


class Kind(NamedTuple):
    """A payload type, with what the session description said of it when the packet came."""

    payload_type: int
    encoding: PayloadFormat | None = None
    audio: bool = True
    encrypted: bool = False


class _Sighting(NamedTuple):
    packet: RtpPacket
    time_s: float
    whole: bool


@dataclass(eq=False)
class Stream:
    flow: Flow
    ssrc: int
    first_s: float
    last_s: float
    reception: Reception = field(default_factory=Reception)
    shelf: Shelf = field(default_factory=Shelf)
    #: A record's `kind` is its place in this list, and in the next.
    kinds: list[Kind] = field(default_factory=list)
    packets_of_kind: list[int] = field(default_factory=list)
    #: Packets of which the capture holds only the start.
    clipped: int = 0
    edition: int = -1
    places: dict[int, int] = field(default_factory=dict)

    def endpoints(self) -> list[str]:
        """The source and the destination, spelled out."""
        flow = self.flow
        ends = ((flow.source, flow.source_port), (flow.destination, flow.destination_port))
        return [spelled((str(ipaddress.ip_address(host)), port)) for host, port in ends]


class Capture:
    """The streams in `chunks`, in the order in which they start."""

    def __init__(self, chunks: Iterable[bytes], spool: Spool) -> None:
        self.spool = spool
        self.streams: list[Stream] = []
        self.faults: list[str] = []
        self.frames = 0
        #: The time of the first frame.
        self.start_s = 0.0
        self._directory = Directory()
        self._current: dict[tuple[Flow, int], Stream] = {}
        self._candidates: OrderedDict[tuple[Flow, int], list[_Sighting]] = OrderedDict()
        dissector = Dissector()
        try:
            for time_s, link, frame in frames(chunks):
                self.start_s = self.start_s if self.frames else time_s
                self.frames += 1
                if dissected := dissector.dissect(link, frame):
                    self._sort(time_s, *dissected)
        except DamageError as error:
            self.faults.append(str(error))
        self.faults += [
            f"{count} frames were left out, since their link type ({link}) is not known"
            for link, count in dissector.unknown_links.items()
        ]
        self.streams.sort(key=lambda stream: stream.first_s)

    def _sort(self, time_s: float, flow: Flow, data: bytes, whole: bool) -> None:
        if flow.source_port in OTHER_PROTOCOLS or flow.destination_port in OTHER_PROTOCOLS:
            return
        packet = None if flow.source_port is None else rtp_packet.parse(data)
        if not packet or len(data) > LARGEST_PACKET:
            self._directory.read(flow, data)
            return
        sighting = _Sighting(packet, time_s, whole)
        stream = self._current.get((flow, packet.ssrc))
        if stream and self._continues(stream, sighting):
            self._add(stream, sighting)
        else:
            self._consider(flow, sighting)

    def _continues(self, stream: Stream, sighting: _Sighting) -> bool:
        lead = stream.reception.lead(sighting.packet.sequence)
        pause_s = abs(sighting.time_s - stream.last_s)
        if pause_s <= PAUSE_S:
            return abs(lead) < LARGEST_JUMP
        return 0 < lead < MOST_PACKETS_A_SECOND * pause_s and pause_s < LONGEST_PAUSE_S

    def _consider(self, flow: Flow, sighting: _Sighting) -> None:
        key, packet = (flow, sighting.packet.ssrc), sighting.packet
        close = [
            each
            for each in (*self._candidates.pop(key, ()), sighting)
            if (each.packet.sequence - packet.sequence + CLOSE_SEQUENCE) % SEQUENCE_NUMBERS
            < 2 * CLOSE_SEQUENCE
            and abs(each.time_s - sighting.time_s) < LONGEST_PAUSE_S
        ]
        alike = [each.packet for each in close if each.packet.payload_type == packet.payload_type]
        if len({each.sequence for each in alike}) < WITNESSES:
            keep_recent(self._candidates, key, close[-MOST_CANDIDATE_PACKETS:], MOST_CANDIDATES)
            return
        stream, first = self._current.get(key), close[0]
        if not stream or abs(first.time_s - stream.last_s) > PAUSE_S:
            if len(self.streams) == MOST_STREAMS:
                raise FormatError(f"it has over {MOST_STREAMS:,} streams; split it with editcap")
            stream = self._current[key] = Stream(*key, first.time_s, first.time_s)
            self.streams.append(stream)
        stream.reception.restart(first.packet.sequence)
        for each in close:
            self._add(stream, each)

    def _add(self, stream: Stream, sighting: _Sighting) -> None:
        packet, time_s, whole = sighting
        lead = stream.reception.lead(packet.sequence)
        sequence = stream.reception.highest + lead
        stream.last_s = time_s
        if not stream.reception.count(lead):
            return
        if not whole:
            stream.clipped += 1
        elif packet.payload and (place := self._place(stream, packet.payload_type)) is not None:
            stream.packets_of_kind[place] += 1
            record = Record(sequence, time_s, packet.timestamp, place, packet.payload)
            self.spool.add(stream.shelf, record)

    def _place(self, stream: Stream, payload_type: int) -> int | None:
        """Where the kind that this type now stands for is in the stream's list."""
        if stream.edition != self._directory.edition:
            stream.edition, stream.places = self._directory.edition, {}
        if payload_type not in stream.places:
            kind = self._kind(stream.flow, payload_type)
            if kind not in stream.kinds:
                if len(stream.kinds) == MOST_KINDS:
                    return None
                stream.kinds.append(kind)
                stream.packets_of_kind.append(0)
            stream.places[payload_type] = stream.kinds.index(kind)
        return stream.places[payload_type]

    def _kind(self, flow: Flow, payload_type: int) -> Kind:
        for section in self._directory.sections(flow):
            if encoding := section.encodings.get(payload_type):
                return Kind(payload_type, encoding, section.audio, section.encrypted)
        return Kind(payload_type)
