"""Remembers the session descriptions in a capture, to say what a stream's payload types mean."""

from collections import OrderedDict

from adpcm_nn.captures.dissection import Flow, keep_recent
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.sdp import Section

MOST_ENTRIES = 50_000
#: A description may be split between TCP segments. This much of one is held over.
HELD_BYTES, MOST_HELD = 4096, 1000


class Directory:
    """Ports are used again by later calls, so it answers with the latest description so far."""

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
