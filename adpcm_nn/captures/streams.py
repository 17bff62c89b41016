"""Sorts a capture's packets into RTP streams, in one pass, and notes what SDP says of each."""

import ipaddress
import os
import struct
from array import array
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from adpcm_nn.captures.dissection import Dissector, Flow, keep_recent
from adpcm_nn.captures.frames import frames
from adpcm_nn.errors import DamageError, FormatError
from adpcm_nn.packets.timeline import TIMESTAMPS, Timeline, distance
from adpcm_nn.rtp import rtp_packet, sdp
from adpcm_nn.rtp.addresses import spelled
from adpcm_nn.rtp.rtp_packet import RTCP_TYPES, RtpPacket
from adpcm_nn.rtp.sdp import PayloadFormat, Section

#: A quarter of all random bytes look like an RTP header. It takes this many packets of one type,
#: with sequence numbers close together, to show a stream.
WITNESSES = 3
MOST_CANDIDATES, MOST_CANDIDATE_PACKETS, LARGEST_PACKET = 5000, 8, 16384
MOST_STREAMS, MOST_KINDS = 100_000, 64
#: DNS, NTP, NetBIOS, multicast DNS and LLMNR, whose identifiers can look like a header.
OTHER_PROTOCOLS = frozenset((53, 123, 137, 5353, 5355))
#: After a pause of the first length, numbers and timestamps that both start afresh are another
#: call with the same SSRC and ports. After one of the second, any packet is.
PAUSE_S, LONGEST_PAUSE_S = 5.0, 600.0
MOST_PACKETS_A_SECOND, MOST_TICKS_A_SECOND = 400, 100_000
#: Of session descriptions. One may be split between TCP segments, so this much of it is held over.
MOST_ENTRIES, HELD_BYTES, MOST_HELD = 50_000, 4096, 1000
#: A shelf goes to the file at this size, and they all do when they come to this much together.
SHELF_BYTES, ALL_SHELVES_BYTES = 1 << 16, 1 << 25
_RECORD = struct.Struct("<HdIHH")


class Spooled(NamedTuple):
    sequence: int
    time_s: float
    timestamp: int
    #: Which of the stream's kinds of payload it is.
    kind: int
    payload: bytes


class Shelf:
    """One stream's records: the latest in memory, and the places of the others."""

    def __init__(self) -> None:
        self.held = bytearray()
        self.offsets, self.sizes = array("q"), array("q")


class Spool:
    """Keeps all packets in one scratch file, so that memory does not grow with a capture."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._held_bytes = file, 0
        self._in_use: set[Shelf] = set()

    def add(self, shelf: Shelf, record: Spooled) -> None:
        *fields, payload = record
        shelf.held += _RECORD.pack(*fields, len(payload)) + payload
        self._in_use.add(shelf)
        self._held_bytes += _RECORD.size + len(payload)
        if len(shelf.held) >= SHELF_BYTES:
            self._store(shelf)
        if self._held_bytes >= ALL_SHELVES_BYTES:
            for each in list(self._in_use):
                self._store(each)

    def _store(self, shelf: Shelf) -> None:
        shelf.offsets.append(self._file.seek(0, os.SEEK_END))
        shelf.sizes.append(self._file.write(shelf.held))
        self._held_bytes -= len(shelf.held)
        self._in_use.remove(shelf)
        shelf.held = bytearray()

    def _pieces(self, shelf: Shelf) -> Iterator[bytes]:
        for offset, size in zip(shelf.offsets, shelf.sizes, strict=True):
            self._file.seek(offset)
            yield self._file.read(size)
        yield bytes(shelf.held)

    def records(self, shelf: Shelf) -> Iterator[Spooled]:
        """In the order in which they were added."""
        for piece in self._pieces(shelf):
            end = 0
            while end < len(piece):
                sequence, time_s, timestamp, kind, size = _RECORD.unpack_from(piece, end)
                end += _RECORD.size + size
                yield Spooled(sequence, time_s, timestamp, kind, piece[end - size : end])


class Directory:
    """The session descriptions so far. Later calls use ports again, so the latest one counts."""

    def __init__(self) -> None:
        #: Goes up whenever an answer may have changed.
        self.edition = 0
        self._sections: OrderedDict[tuple[bytes, int], Section] = OrderedDict()
        self._held: OrderedDict[tuple[bytes, bytes], bytes] = OrderedDict()

    def read(self, flow: Flow, data: bytes) -> None:
        """Take any packet that is not RTP."""
        hosts = (flow.source, flow.destination)
        if flow.source_port is None:
            data = self._held.pop(hosts, b"") + data
        start = data.rfind(b"\nv=0")
        if start >= 0 and len(data) - start < HELD_BYTES:
            keep_recent(self._held, hosts, data[start:], MOST_HELD)
        if b"\nm=" in data:
            for section in sdp.read(data):
                self._file(section, flow.source)

    def _file(self, section: Section, author: bytes) -> None:
        # Behind a NAT, the host in a description is not the one that packets show. An RTSP
        # server's description has port 0, and tells what that server sends.
        if section.port or section.audio:
            self.edition += 1
            for host in (section.host, author, b""):
                keep_recent(self._sections, (host, section.port), section, MOST_ENTRIES)

    def sections(self, flow: Flow) -> list[Section]:
        """Those that may describe the flow, the likeliest first: the receiver's, the sender's."""
        keys = [
            (flow.destination, flow.destination_port or 0),
            (flow.source, flow.source_port or 0),
            (b"", flow.destination_port or 0),
            (flow.source, 0),
        ]
        return [self._sections[key] for key in keys if key in self._sections]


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
class RtpStream:
    flow: Flow
    ssrc: int
    first_s: float
    latest: _Sighting
    shelf: Shelf = field(default_factory=Shelf)
    #: A record's `kind` is its place in this list.
    kinds: list[Kind] = field(default_factory=list)
    packets_of_kind: Counter[int] = field(default_factory=Counter)
    #: Packets that are shorter than their headers say.
    short: int = 0
    edition: int = -1
    places: dict[int, int] = field(default_factory=dict)

    def endpoints(self) -> list[str]:
        """The source and the destination, spelled out."""
        flow = self.flow
        ends = ((flow.source, flow.source_port), (flow.destination, flow.destination_port))
        return [spelled((str(ipaddress.ip_address(host)), port)) for host, port in ends]

    def goes_on_with(self, sighting: _Sighting) -> bool:
        pause_s = abs(sighting.time_s - self.latest.time_s)
        if not PAUSE_S < pause_s < LONGEST_PAUSE_S:
            return pause_s <= PAUSE_S
        last, packet = self.latest.packet, sighting.packet
        lead = distance(packet.sequence, last.sequence)
        ticks = distance(packet.timestamp, last.timestamp, TIMESTAMPS)
        return (
            0 < lead < MOST_PACKETS_A_SECOND * pause_s or 0 < ticks < MOST_TICKS_A_SECOND * pause_s
        )


class Capture:
    """The streams in `chunks`, in the order in which they start."""

    def __init__(self, chunks: Iterable[bytes], spool: Spool) -> None:
        self.spool = spool
        self.streams: list[RtpStream] = []
        self.faults: list[str] = []
        self.frames = 0
        #: The time of the first frame.
        self.start_s = 0.0
        #: Whether the program that captured it kept only the start of any frame.
        self.snapped = False
        self._directory = Directory()
        self._current: dict[tuple[Flow, int], RtpStream] = {}
        self._candidates: OrderedDict[tuple[Flow, int], list[_Sighting]] = OrderedDict()
        dissector = Dissector()
        try:
            for time_s, link, frame, size in frames(chunks):
                self.start_s = self.start_s if self.frames else time_s
                self.frames += 1
                if dissected := dissector.dissect(time_s, link, frame):
                    self.snapped |= size > len(frame) and not dissected[2]
                    self._sort(time_s, *dissected)
        except DamageError as error:
            self.faults.append(str(error))
        self.faults += [
            f"{count} frames were left out, since their link type ({link}) is not known"
            for link, count in dissector.unknown_links.items()
        ]
        #: What was not looked into, and may or may not hold calls.
        self.notes = [
            f"{count} frames are in a tunnel that is not read: {name}"
            for name, count in dissector.closed_tunnels.items()
            if count >= WITNESSES
        ]
        self.streams.sort(key=lambda stream: stream.first_s)

    def _sort(self, time_s: float, flow: Flow, data: bytes, whole: bool) -> None:
        if flow.source_port in OTHER_PROTOCOLS or flow.destination_port in OTHER_PROTOCOLS:
            return
        packet = None if flow.source_port is None else rtp_packet.parse(data, rtcp_types=())
        if not packet or len(data) > LARGEST_PACKET:
            self._directory.read(flow, data)
        elif (
            packet.payload_type not in RTCP_TYPES or self._kind(flow, packet.payload_type).encoding
        ):
            sighting = _Sighting(packet, time_s, whole)
            stream = self._current.get((flow, packet.ssrc))
            if stream and stream.goes_on_with(sighting):
                self._add(stream, sighting)
            else:
                self._consider(flow, sighting)

    def _consider(self, flow: Flow, sighting: _Sighting) -> None:
        key, packet = (flow, sighting.packet.ssrc), sighting.packet
        close = [
            each
            for each in (*self._candidates.pop(key, ()), sighting)
            if abs(distance(each.packet.sequence, packet.sequence)) < Timeline.near
            and abs(each.time_s - sighting.time_s) < LONGEST_PAUSE_S
        ]
        alike = [each.packet for each in close if each.packet.payload_type == packet.payload_type]
        if len({each.sequence for each in alike}) < WITNESSES:
            keep_recent(self._candidates, key, close[-MOST_CANDIDATE_PACKETS:], MOST_CANDIDATES)
            return
        if len(self.streams) == MOST_STREAMS:
            raise FormatError(f"it has over {MOST_STREAMS:,} streams; split it with editcap")
        stream = self._current[key] = RtpStream(*key, close[0].time_s, sighting)
        self.streams.append(stream)
        for each in close:
            self._add(stream, each)

    def _add(self, stream: RtpStream, sighting: _Sighting) -> None:
        packet, time_s, whole = stream.latest = sighting
        place = self._place(stream, packet.payload_type)
        payload = packet.payload if whole and place < MOST_KINDS else b""
        stream.short += not whole
        stream.packets_of_kind[place] += bool(payload)
        record = Spooled(packet.sequence, time_s, packet.timestamp, place, payload)
        self.spool.add(stream.shelf, record)

    def _place(self, stream: RtpStream, payload_type: int) -> int:
        """Where the kind that this type now stands for is in the stream's list, if it has room."""
        if stream.edition != self._directory.edition:
            stream.edition, stream.places = self._directory.edition, {}
        if payload_type not in stream.places:
            kind = self._kind(stream.flow, payload_type)
            if kind not in stream.kinds and len(stream.kinds) < MOST_KINDS:
                stream.kinds.append(kind)
            stream.places[payload_type] = [*stream.kinds, kind].index(kind)
        return stream.places[payload_type]

    def _kind(self, flow: Flow, payload_type: int) -> Kind:
        sections = self._directory.sections(flow)
        for section in sections:
            if encoding := section.encodings.get(payload_type):
                return Kind(payload_type, encoding, section.audio, section.encrypted)
        # A static type needs no `a=rtpmap` line.
        return Kind(payload_type, encrypted=bool(sections) and sections[0].encrypted)
