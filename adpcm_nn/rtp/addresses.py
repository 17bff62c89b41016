"""UDP addresses, as people write them and as sockets take them."""

import ipaddress
import re
import socket
from typing import Any

from adpcm_nn.errors import CodecError, OptionError

#: A socket's own form: the host and the port come first.
Address = tuple[Any, ...]

#: The port that RFC 3551 registers for RTP.
DEFAULT_PORT = 5004
_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>[^]]+)\]|(?P<host>[^:]*))(?::(?P<port>[0-9]+))?")


def resolve(text: str, family: int = socket.AF_UNSPEC) -> Address:
    """The address for HOST, HOST:PORT or PORT, with an IPv6 HOST in brackets."""
    found = _HOST_AND_PORT.fullmatch(f":{text}" if text.isdecimal() else text)
    if not found or int(port := (found["port"] or DEFAULT_PORT)) > 65535:
        raise OptionError(f"{text!r} is not an address such as 192.0.2.1:5004 or [::1]:5004")
    host = found["bracketed"] or found["host"] or None
    try:
        options = socket.getaddrinfo(host, port, family, socket.SOCK_DGRAM, 0, socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise CodecError(f"cannot find {host}: {getattr(error, 'strerror', error)}") from None
    return min(options)[4]  # IPv4 first, which is what a listener has by default.


def family_of(address: Address) -> int:
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


def is_anywhere(address: Address) -> bool:
    return ipaddress.ip_address(address[0]).is_unspecified


def is_this_machine(address: Address) -> bool:
    return ipaddress.ip_address(address[0]).is_loopback


def spelled(address: Address) -> str:
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reachable_at(bound: Address) -> list[Address]:
    """The addresses by which others can reach a socket that is bound there, the likeliest first."""
    import ifaddr

    if not is_anywhere(bound):
        return [bound]
    hosts = [
        ipaddress.ip_address(each.ip if isinstance(each.ip, str) else each.ip[0])
        for adapter in ifaddr.get_adapters()
        for each in adapter.ips
    ]
    ours = [(str(host), bound[1]) for host in hosts if not (host.is_loopback or host.is_link_local)]
    nearest = "::1" if family_of(bound) == socket.AF_INET6 else "127.0.0.1"
    return [each for each in ours if family_of(each) == family_of(bound)] or [(nearest, bound[1])]
