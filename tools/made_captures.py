"""Makes packet captures for the tests, the fuzzer and the benchmark, with dpkt's writers."""

import io
import ipaddress
from collections.abc import Iterable
from typing import Any

from dpkt import ethernet, ip, ip6, pcap, pcapng, udp

from adpcm_nn.rtp.addresses import Address

#: Seconds, and the frame's bytes.
Frame = tuple[float, bytes]
ALICE, BOB = "192.0.2.1", "192.0.2.2"
PCAP_HEADER_BYTES = pcap.FileHdr.__hdr_len__


def ip_packet(source: Address, target: Address, data: bytes) -> Any:
    hosts = {
        "src": ipaddress.ip_address(source[0]).packed,
        "dst": ipaddress.ip_address(target[0]).packed,
    }
    segment = udp.UDP(sport=source[1], dport=target[1], ulen=8 + len(data), data=data)
    if ":" in source[0]:
        return ip6.IP6(nxt=ip.IP_PROTO_UDP, plen=len(segment), data=segment, **hosts)
    return ip.IP(p=ip.IP_PROTO_UDP, data=segment, **hosts)


def on_ethernet(packet: Any) -> bytes:
    kind = ethernet.ETH_TYPE_IP6 if packet.v == 6 else ethernet.ETH_TYPE_IP
    return bytes(ethernet.Ethernet(type=kind, data=packet)).ljust(60, b"\0")


def stream(
    datagrams: Iterable[bytes],
    start_s: float = 0,
    source: Address = (ALICE, 4000),
    target: Address = (BOB, 5004),
) -> list[Frame]:
    """One every 20 ms. An empty datagram is not sent."""
    return [
        (start_s + 0.02 * number, on_ethernet(ip_packet(source, target, datagram)))
        for number, datagram in enumerate(datagrams)
        if datagram
    ]


def invitation(description: str, time_s: float = 0) -> Frame:
    """Bob's SIP request, with that SDP."""
    request = (
        f"INVITE sip:alice@{ALICE} SIP/2.0\r\nContent-Type: application/sdp\r\n"
        f"Content-Length: {len(description)}\r\n\r\n{description}"
    )
    return time_s, on_ethernet(ip_packet((BOB, 5060), (ALICE, 5060), request.encode()))


def capture(frames: Iterable[Frame], next_generation: bool = False, **settings: Any) -> bytes:
    file = io.BytesIO()
    writer = (pcapng if next_generation else pcap).Writer(file, **settings)
    for time_s, frame in sorted(frames, key=lambda each: each[0]):
        writer.writepkt(frame, 1_800_000_000 + time_s)
    return file.getvalue()
