"""Takes the link, IP and transport headers off a captured frame."""

import contextlib
from collections import Counter
from typing import Any, NamedTuple

import dpkt
from dpkt import ethernet, ip, ip6, sll, sll2, tcp, udp

UDP_HEADER_BYTES = 8
MOST_SHORTCUTS, MOST_PLACES = 20_000, 8
#: VXLAN carries mirrored Ethernet frames to this UDP port, behind a header of this size.
VXLAN_PORT, VXLAN_BYTES = 4789, 8


class Flow(NamedTuple):
    """Hosts are packed. The ports are None for a TCP segment or a later IP fragment."""

    source: bytes
    source_port: int | None
    destination: bytes
    destination_port: int | None


def _bare_ip(data: bytes) -> Any:
    return ip6.IP6(data) if data[0] >> 4 == 6 else ip.IP(data)


#: By the numbers of tcpdump.org's list of link types.
_LINKS = {
    0: lambda frame: _bare_ip(frame[4:]),  # BSD and Windows loopback
    1: ethernet.Ethernet,
    12: _bare_ip,
    14: _bare_ip,
    101: _bare_ip,
    108: lambda frame: _bare_ip(frame[4:]),
    113: sll.SLL,  # tcpdump -i any
    228: _bare_ip,
    229: _bare_ip,
    276: sll2.SLL2,
}


def _innermost_ip(layer: Any) -> Any:
    """Tags and tunnels that dpkt knows, such as VLAN, PPPoE and GRE, are passed through."""
    found = None
    while isinstance(layer, dpkt.Packet):
        if isinstance(layer, ip.IP | ip6.IP6):
            found = layer
            if layer.p in (ip.IP_PROTO_ICMP, ip.IP_PROTO_ICMP6):  # It quotes other packets.
                return None
        if isinstance(layer, udp.UDP) and layer.dport == VXLAN_PORT:
            return _innermost_ip(ethernet.Ethernet(layer.data[VXLAN_BYTES:]))
        layer = layer.data
    return found


class Dissector:
    """dpkt takes 20 times as long over a frame as a look-up does, so its findings are kept.

    The addresses, ports and length of a UDP packet lie side by side. A frame that has the same
    bytes in the same place is of the same flow.
    """

    def __init__(self) -> None:
        #: How many frames there were of each link type that is not known.
        self.unknown_links = Counter[int]()
        self._shortcuts: dict[tuple[int, int], dict[bytes, tuple[Flow, int, int]]] = {}

    def dissect(self, link: int, frame: bytes) -> tuple[Flow, bytes, bool] | None:
        """The flow, the payload, and whether the capture holds all of it."""
        for (start, end), known in self._shortcuts.items():
            if shortcut := known.get(frame[start:end]):
                flow, first, last = shortcut
                return flow, frame[first:last], last <= len(frame)
        if link not in _LINKS:
            self.unknown_links[link] += 1
            return None
        # dpkt meets malformed frames with errors of many kinds, not only with its own.
        with contextlib.suppress(Exception):
            if packet := _innermost_ip(_LINKS[link](frame)):
                return self._transport(packet, frame)
        return None

    def _transport(self, packet: Any, frame: bytes) -> tuple[Flow, bytes, bool] | None:
        segment = packet.data
        if not isinstance(segment, udp.UDP):
            data = segment.data if isinstance(segment, tcp.TCP) else segment
            flow = Flow(packet.src, None, packet.dst, None)
            return (flow, data, True) if isinstance(data, bytes) else None
        flow = Flow(packet.src, segment.sport, packet.dst, segment.dport)
        size = max(segment.ulen - UDP_HEADER_BYTES, 0)
        self._remember(frame, packet.src + packet.dst + segment.pack_hdr()[:-2], flow, size)
        return flow, segment.data[:size], size <= len(segment.data)

    def _remember(self, frame: bytes, mark: bytes, flow: Flow, size: int) -> None:
        start = frame.find(mark)
        place = (start, start + len(mark))
        if start >= 0 and (place in self._shortcuts or len(self._shortcuts) < MOST_PLACES):
            known = self._shortcuts.setdefault(place, {})
            if len(known) >= MOST_SHORTCUTS:
                known.clear()
            first = place[1] + 2  # After the checksum.
            known[mark] = (flow, first, first + size)
