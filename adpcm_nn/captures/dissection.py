"""Takes the link, IP, tunnel and transport headers off a captured frame."""

import contextlib
from collections import Counter, OrderedDict
from typing import Any, NamedTuple

import dpkt
from dpkt import ethernet, gre, ip, ip6, tcp, udp

UDP_HEADER_BYTES = 8
MOST_SHORTCUTS, MOST_PLACES = 20_000, 8
#: This many packets may be in fragments at once, each for this long, since identifiers repeat.
MOST_FRAGMENTED, FRAGMENT_LIFE_S, MOST_FRAGMENTS = 1000, 2.0, 64
#: Tunnels that are not read, by their IP protocol or their UDP port.
_CLOSED_PROTOCOLS = {50: "IPsec", 115: "L2TP"}
_CLOSED_PORTS = {1194: "OpenVPN", 1701: "L2TP", 4500: "IPsec", 5247: "CAPWAP", 51820: "WireGuard"}


def keep_recent[Key, Value](
    entries: OrderedDict[Key, Value], key: Key, value: Value, most: int
) -> None:
    """Set an entry, and forget the oldest if there are too many."""
    entries[key] = value
    entries.move_to_end(key)
    if len(entries) > most:
        entries.popitem(last=False)


class Flow(NamedTuple):
    """Hosts are packed. The ports are None for a TCP segment."""

    source: bytes
    source_port: int | None
    destination: bytes
    destination_port: int | None


def _bare_ip(data: bytes) -> Any:
    return ip6.IP6(data) if data[0] >> 4 == 6 else ip.IP(data)


def _typed(ether_type: bytes, data: bytes) -> Any:
    """As Ethernet, the only link on which dpkt follows VLAN tags."""
    return ethernet.Ethernet(bytes(12) + ether_type + data)


#: By the numbers of tcpdump.org's list of link types.
_LINKS = {
    **dict.fromkeys((0, 108), lambda frame: _bare_ip(frame[4:])),  # BSD and Windows loopback
    1: ethernet.Ethernet,
    **dict.fromkeys((12, 14, 101, 228, 229), _bare_ip),
    113: lambda frame: _typed(frame[14:16], frame[16:]),  # tcpdump -i any
    276: lambda frame: _typed(frame[:2], frame[20:]),
}


def _tzsp(data: bytes) -> Any:
    """Four bytes, and then tags: 0 is padding, 1 is the last, and the others have a length."""
    at = 4
    while data[at] != 1:
        at += 2 + data[at + 1] if data[at] else 1
    return ethernet.Ethernet(data[at + 1 :]) if data[2:4] == b"\0\1" else "TZSP"


def _gtp(data: bytes) -> Any:
    """Eight bytes, four more with any flag, and extensions that each name the next."""
    at = 12 if data[0] & 7 else 8
    while data[0] & 4 and data[at - 1]:
        at += 4 * data[at] or len(data)
    return _bare_ip(data[at:]) if data[1] == 0xFF else None


#: By their UDP port. Each gives the layer inside, or its own name if it cannot.
_UDP_TUNNELS = {
    2152: _gtp,
    4789: lambda data: ethernet.Ethernet(data[8:]),  # VXLAN
    6081: lambda data: _typed(data[2:4], data[8 + 4 * (data[0] & 63) :]),  # Geneve
    8472: lambda data: ethernet.Ethernet(data[8:]),  # Linux's VXLAN
    37008: _tzsp,
}


def _inside(layer: Any) -> Any:
    """The next layer: a packet, bytes, or the name of a tunnel that is not read."""
    data = layer.data
    if not isinstance(data, bytes):
        return data
    if isinstance(layer, gre.GRE):
        if layer.p == 0x88BE:  # ERSPAN II has a sequence number and a header, and I has neither.
            return ethernet.Ethernet(data[8 if layer.flags & gre.GRE_SP else 0 :])
        if layer.p == 0x22EB:  # ERSPAN III, whose last bit announces eight more bytes.
            return ethernet.Ethernet(data[12 + 8 * (data[11] & 1) :])
        return f"GRE of type {layer.p:#06x}"
    # Any port may be given to RTP, whose first byte is that of no tunnel here.
    if isinstance(layer, udp.UDP) and data and data[0] >> 6 != 2:
        if layer.dport in _UDP_TUNNELS:
            return _UDP_TUNNELS[layer.dport](data)
        return _CLOSED_PORTS.get(layer.dport) or _CLOSED_PORTS.get(layer.sport, data)
    return data


def _fragment(packet: Any, frame: bytes) -> tuple[int, int, bool, bytes] | None:
    """Its identifier, its offset, whether more follow, and its bytes, which dpkt does not keep."""
    if packet.v == 4 and (packet.mf or packet.offset):
        start = frame.rfind(packet.src + packet.dst) - 12
        data = frame[start + 4 * packet.hl : start + packet.len]
        return packet.id, 8 * packet.offset, packet.mf, data
    if packet.v == 6 and (header := packet.extension_hdrs.get(ip.IP_PROTO_FRAGMENT)) is not None:
        start = frame.rfind(packet.src + packet.dst) + 32
        headers = sum(each.length for each in packet.all_extension_headers)
        data = frame[start + headers : start + packet.plen]
        return header.id, 8 * header.frag_off, header.m_flag, data
    return None


class Dissector:
    """dpkt takes 20 times as long over a frame as a look-up does, so its findings are kept.

    The addresses, ports and length of a UDP packet lie side by side. A frame that has the same
    bytes in the same place is of the same flow.
    """

    def __init__(self) -> None:
        #: How many frames there were of each link type that is not known, and in each such tunnel.
        self.unknown_links, self.closed_tunnels = Counter[int](), Counter[str]()
        self._shortcuts: dict[tuple[int, int], dict[bytes, tuple[Flow, int, int]]] = {}
        self._fragments: OrderedDict[Any, dict[int, tuple[float, bool, bytes]]] = OrderedDict()

    def dissect(self, time_s: float, link: int, frame: bytes) -> tuple[Flow, bytes, bool] | None:
        """The flow, the payload, and whether the capture holds all of it."""
        for (start, end), known in self._shortcuts.items():
            if (shortcut := known.get(frame[start:end])) and shortcut[2] <= len(frame):
                flow, first, last = shortcut
                return flow, frame[first:last], True
        if link not in _LINKS:
            self.unknown_links[link] += 1
            return None
        # dpkt meets malformed frames with errors of many kinds, not only with its own.
        with contextlib.suppress(Exception):
            return self._descend(_LINKS[link](frame), time_s, frame)
        return None

    def _descend(self, layer: Any, time_s: float, frame: bytes) -> tuple[Flow, bytes, bool] | None:
        packet: Any = None
        while isinstance(layer, dpkt.Packet):
            if isinstance(layer, ip.IP | ip6.IP6):
                packet = layer
                if fragment := _fragment(packet, frame):
                    if not (frame := self._reassembled(packet, time_s, *fragment)):
                        return None
                    packet.data = ip.IP.get_proto(packet.p)(frame)
                if packet.p in (ip.IP_PROTO_ICMP, ip.IP_PROTO_ICMP6):  # It quotes other packets.
                    return None
                layer = _CLOSED_PROTOCOLS.get(packet.p, packet.data)
            else:
                layer = _inside(layer)
        if isinstance(layer, str):
            self.closed_tunnels[layer] += 1
        elif isinstance(segment := packet.data, tcp.TCP):
            return Flow(packet.src, None, packet.dst, None), segment.data, True
        elif isinstance(segment, udp.UDP):
            flow = Flow(packet.src, segment.sport, packet.dst, segment.dport)
            size = max(segment.ulen - UDP_HEADER_BYTES, 0)
            if flow.destination_port not in _UDP_TUNNELS:
                self._remember(frame, packet.src + packet.dst + segment.pack_hdr()[:-2], flow, size)
            return flow, segment.data[:size], size <= len(segment.data)
        return None

    def _reassembled(
        self, packet: Any, time_s: float, number: int, offset: int, more: bool, data: bytes
    ) -> bytes:
        """Empty until the last of the fragments has come."""
        key = packet.src, packet.dst, number
        held = list(self._fragments.pop(key, {}).items())[-MOST_FRAGMENTS:]
        pieces = {at: piece for at, piece in held if abs(time_s - piece[0]) < FRAGMENT_LIFE_S}
        pieces[offset], whole = (time_s, more, data), b""
        for at, (_, unfinished, piece) in sorted(pieces.items()):
            if at > len(whole):
                break
            whole = whole[:at] + piece
            if not unfinished:
                return whole
        keep_recent(self._fragments, key, pieces, MOST_FRAGMENTED)
        return b""

    def _remember(self, frame: bytes, mark: bytes, flow: Flow, size: int) -> None:
        start = frame.find(mark)
        place = (start, start + len(mark))
        if start >= 0 and (place in self._shortcuts or len(self._shortcuts) < MOST_PLACES):
            known = self._shortcuts.setdefault(place, {})
            if len(known) >= MOST_SHORTCUTS:
                known.clear()
            first = place[1] + 2  # After the checksum.
            known[mark] = (flow, first, first + size)
