"""Works out the codec of captured packets: from SDP, the static table, or their contents."""

import itertools
import statistics
from collections import Counter
from typing import NamedTuple

from adpcm_nn.captures.spool import Record
from adpcm_nn.captures.streams import Kind
from adpcm_nn.errors import CodecError
from adpcm_nn.files.g726 import probe
from adpcm_nn.files.g726.dialects import likeliest_dialect
from adpcm_nn.option_checks import ModelPath
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.packets.payloads import STANDARDS, Standard
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.media import OURS, Media, options_in
from adpcm_nn.rtp.rtp_packet import TIMESTAMPS

NOT_AUDIO = ("TELEPHONE-EVENT", "CISCO-TELEPHONE-EVENT", "TONE", "CN")
#: An event is four bytes (RFC 4733, section 2.3).
EVENT_BYTES = 4
#: The lengths that SRTP's authentication tag has in the usual suites.
TAG_BYTES = (4, 10, 16)
#: Other clock rates than 8000 Hz show against the capture's clock, if the packets span this long.
CLOCK_RATES, CLOCK_TOLERANCE, SHORTEST_TIMED_S = (16000, 32000, 44100, 48000, 90000), 0.04, 0.5
#: Payloads are ours if over half of those tried pass their check.
MOST_TRIED, FEWEST_TRIED = 100, 10
ENCRYPTED = "it is encrypted (SRTP)"
_NAMES = {standard: name for name, standard in STANDARDS.items()}


class PayloadHints(NamedTuple):
    """What the user says. The payload and the rate are for types that nothing else names."""

    payload: str | None = None
    samplerate: int | None = None
    packing: str | None = None
    dialect: str | None = None
    model: ModelPath | None = None
    enhance: bool = True


class Coding(NamedTuple):
    name: str
    samplerate: int
    #: Where the name comes from.
    evidence: str
    #: None if it is not audio, or if there is a `problem`.
    media: Media | None = None
    problem: str | None = None


class _Packets:
    """What some packets of one payload type show."""

    def __init__(self, records: list[Record]) -> None:
        self.payloads = [record.payload for record in records]
        steps = Counter(
            (len(one.payload), (two.timestamp - one.timestamp) % TIMESTAMPS)
            for one, two in itertools.pairwise(records)
            if two.sequence == one.sequence + 1
        )
        #: The usual timestamp step from one packet to the next, and the usual size with it.
        self.size, self.ticks = statistics.mode(steps.elements()) if steps else (0, 0)
        #: Bits a tick, if most of the packets agree on a whole number.
        widths = Counter(8 * size / ticks for size, ticks in steps.elements() if ticks)
        width, count = widths.most_common(1)[0] if widths else (0.0, 0)
        self.bits = int(width) if 2 * count > steps.total() and width.is_integer() else None
        self.clock_rate = self._clock_rate(records[0], records[-1])

    @staticmethod
    def _clock_rate(first: Record, last: Record) -> int:
        elapsed_s = last.time_s - first.time_s
        ticks = (last.timestamp - first.timestamp) % TIMESTAMPS
        timed = CLOCK_RATES if elapsed_s > SHORTEST_TIMED_S else ()
        fitting = (rate for rate in timed if abs(ticks / elapsed_s / rate - 1) < CLOCK_TOLERANCE)
        return next(fitting, 8000)

    def are_tagged(self, bits: int) -> bool:
        return self.size - self.ticks * bits / 8 in TAG_BYTES


def _g726(
    packets: _Packets, standard: Standard, rate: int, evidence: str, hints: PayloadHints
) -> Coding:
    """Devices that announce one bit order and send the other are common, so the data has a say."""
    bits, _, packing = standard
    data = b"".join(packets.payloads)
    if hints.packing:
        packing = hints.packing
    elif (ranking := probe.rank_readings(data, bits)).clear:
        found = ranking.readings[0].packing
        if packing and found != packing:
            evidence = f"the data, though {evidence} says {_NAMES[standard]}"
        packing = found
    elif not packing and ranking.readings[0].plausible:  # The packets' size vouches for the width.
        packing = ranking.readings[0].packing
        evidence += " (the bit order is only the likelier; --packing sets it)"
    if not packing:
        return Coding(
            "unknown", rate, evidence,
            problem=f"its size fits {_NAMES[Standard(bits, packing='lsb')]}, but it is not clearly "
            "that in either bit order; try --packing lsb or --packing msb",
        )  # fmt: skip
    name = _NAMES[Standard(bits, packing=packing)]
    dialect = hints.dialect or likeliest_dialect(data, bits, packing, "standard")
    return Coding(name, rate, evidence, _any_length(name, rate, dialect))


def _any_length(name: str, samplerate: int, dialect: str = "standard") -> Media:
    """The packet length does not matter to these decoders, but must be whole bytes."""
    packet_ms = 1000 * 8 * round(samplerate / 400) / samplerate
    return Media(samplerate, payload=name, dialect=dialect, packet_ms=packet_ms)


def _ours(
    packets: _Packets, encoding: sdp.PayloadFormat, evidence: str, hints: PayloadHints
) -> Coding:
    rate = encoding.clock_rate
    options = options_in(encoding.parameters)
    options |= {"packet_ms": 1000 * packets.ticks / rate, "enhance": hints.enhance}
    if hints.model:
        options["model"] = hints.model
    decoder, tried = PayloadDecoder(rate, **options), packets.payloads[:MOST_TRIED]
    for payload in tried:
        decoder.decode(payload)
    if 2 * decoder.rejected >= len(tried):
        return Coding(OURS, rate, evidence, problem="its packets fail their check")
    return Coding(OURS, rate, evidence, Media(rate, **options))


def _named(
    packets: _Packets, encoding: sdp.PayloadFormat, evidence: str, hints: PayloadHints
) -> Coding:
    name, rate, channels, _ = encoding
    if name in NOT_AUDIO:
        return Coding(name, rate, evidence)
    if name == OURS:
        return _ours(packets, encoding, evidence, hints)
    standard = STANDARDS.get("G726-32" if name in ("G726", "G721") else name)
    if not standard or channels != 1:
        what = f"{name} in {channels} channels" if standard else name
        return Coding(name, rate, evidence, problem=f"there is no decoder here for {what}")
    if packets.bits != standard.bits and packets.are_tagged(standard.bits):
        return Coding(name, rate, evidence, problem=ENCRYPTED)
    if standard.law:
        return Coding(name, rate, evidence, _any_length(name, rate))
    return _g726(packets, standard, rate, evidence, hints)


def _guessed(packets: _Packets, hints: PayloadHints) -> Coding:
    rate, evidence = hints.samplerate or packets.clock_rate, "the data"
    if all(len(payload) == EVENT_BYTES for payload in packets.payloads):
        return Coding("TELEPHONE-EVENT", rate, evidence)
    if hints.payload:
        return _attempt(packets, sdp.PayloadFormat(hints.payload, rate), "--payload", hints)
    if rate == 90000:
        return Coding("video", rate, evidence)
    if packets.bits in (2, 3, 4, 5):
        return _g726(packets, Standard(packets.bits), rate, evidence, hints)
    sizes = set(map(len, packets.payloads))
    if len(packets.payloads) >= FEWEST_TRIED and len(sizes) > 1:
        ours = _attempt(packets, sdp.PayloadFormat(OURS, rate), evidence, hints)
        if ours.media:
            return ours
    return Coding(
        "unknown", rate, evidence,
        problem="no SDP names its payload type, and it is not G.726; if it is not encrypted, "
        "name it with --payload",
    )  # fmt: skip


def _attempt(
    packets: _Packets, encoding: sdp.PayloadFormat, evidence: str, hints: PayloadHints
) -> Coding:
    try:
        return _named(packets, encoding, evidence, hints)
    except CodecError as error:
        return Coding(encoding.name, encoding.clock_rate, evidence, problem=str(error))


def identify(kind: Kind, records: list[Record], hints: PayloadHints) -> Coding:
    """`records` are the first of this kind, in order."""
    packets = _Packets(records)
    encoding = kind.encoding or sdp.STATIC_TYPES.get(kind.payload_type)
    if kind.payload_type in sdp.STATIC_VIDEO_TYPES:
        return Coding("video", 90000, "its payload type")
    if not encoding:
        return _guessed(packets, hints)
    evidence = "the SDP" if kind.encoding else "its payload type"
    standard = STANDARDS.get(encoding.name)
    # A description may be of an earlier call on the same port, or simply wrong.
    doubtful = kind.encoding and packets.bits in (2, 3, 4, 5)
    if doubtful and not (standard and standard.bits == packets.bits):
        guess = _guessed(packets, hints._replace(payload=None))
        if guess.media:
            return guess._replace(evidence=f"the data, though the SDP says {encoding.name}")
    if not kind.audio:
        return Coding(encoding.name, encoding.clock_rate, evidence)
    coding = _attempt(packets, encoding, evidence, hints)
    return coding._replace(problem=ENCRYPTED) if kind.encrypted and coding.problem else coding
