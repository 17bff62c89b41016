"""Works out the codec of captured packets: from SDP, the static table, or their contents."""

import itertools
import statistics
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from adpcm_nn.captures.other_codecs import OTHER_CODECS
from adpcm_nn.captures.streams import Kind, Spooled
from adpcm_nn.encoding.band_choice import NARROWBAND, WIDEBAND
from adpcm_nn.errors import CodecError
from adpcm_nn.files.g726 import probe
from adpcm_nn.files.g726.probe import likeliest_dialect
from adpcm_nn.option_checks import ModelPath
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.packets.payloads import STANDARDS, AudioDecoder, Standard, standard_decoder
from adpcm_nn.packets.timeline import NUMBERS, TIMESTAMPS, Timeline, distance
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.media import OURS, options_in
from adpcm_nn.rtp.screening import could_be_g726
from adpcm_nn.rtp.telephone_keys import looks_like_event

EVENTS, NOISE = ("TELEPHONE-EVENT", "CISCO-TELEPHONE-EVENT"), "CN"
NOT_AUDIO = (*EVENTS, NOISE, "TONE")
#: What SRTP adds to a payload: a tag of 4 to 16 bytes, and a key identifier of up to 128.
TAG_BYTES = range(4, 145)
#: No audio has its bytes as evenly spread as a cipher's, whose chi-square is about 255.
EVEN_SPREAD, FEWEST_SPREAD_BYTES = 400, 1000
#: Other clock rates than 8000 Hz show against the capture's clock, if the packets span this long.
CLOCK_RATES = (11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 90000)
CLOCK_TOLERANCE, SHORTEST_TIMED_S = 0.04, 0.5
#: Payloads are ours if under half of those tried fail their check. Those that need a lost one
#: are not checked, so with no SDP a quarter must also pass.
MOST_TRIED, FEWEST_TRIED = 100, 10
#: Where a sender splits the band unless it is told, in Hz.
USUAL_SPLITS = range(WIDEBAND // 2, NARROWBAND // 2 - 1, -1000)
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
    #: Makes one. None if it is not audio, or if there is a `problem`.
    decoder: Callable[[], AudioDecoder] | None = None
    #: The samples in a payload.
    length: Callable[[bytes], int] = len
    problem: str | None = None
    dialect: str | None = None
    #: The samples for each tick of the timestamps.
    per_tick: int = 1


def _in_order(records: list[Spooled]) -> list[Spooled]:
    """Without copies. This is rough beside a `Timeline`, which has to know the codec first."""
    ordered, order = {}, records[0].sequence
    for record in records:
        lead = distance(record.sequence, order)
        order += lead if abs(lead) < Timeline.near else lead % NUMBERS
        ordered[order] = record
    return [ordered[each] for each in sorted(ordered)]


class _Packets:
    """What some packets of one payload type show."""

    def __init__(self, records: list[Spooled]) -> None:
        self.payloads = [record.payload for record in records]
        self.numbers = [record.sequence for record in records]
        #: Each payload that has the next after it, with the ticks and the seconds to that.
        self.pairs = [
            (one.payload, (two.timestamp - one.timestamp) % TIMESTAMPS, two.time_s - one.time_s)
            for one, two in itertools.pairwise(records)
            if two.sequence == one.sequence + 1
        ]
        steps = Counter((len(payload), ticks) for payload, ticks, _ in self.pairs)
        #: The usual timestamp step from one packet to the next, and the usual size with it.
        self.size, self.ticks = statistics.mode(steps.elements()) if steps else (0, 0)
        #: Bits a tick, if most of the packets agree on a whole number.
        widths = Counter(8 * size / ticks for size, ticks in steps.elements() if ticks)
        width, count = widths.most_common(1)[0] if widths else (0.0, 0)
        self.bits = int(width) if 2 * count > steps.total() and width.is_integer() else None

    def clock_rate(self) -> int:
        times = [seconds for _, ticks, seconds in self.pairs if ticks == self.ticks]
        timed = CLOCK_RATES if sum(times) > SHORTEST_TIMED_S else ()
        # A pause upsets the mean, and bursts upset the median.
        usual = (statistics.fmean(times), statistics.median(times)) if timed else ()
        fitting = (
            rate
            for seconds in usual
            for rate in timed
            if abs(seconds * rate - self.ticks) < CLOCK_TOLERANCE * self.ticks
        )
        return next(fitting, 8000)

    def fit(self, coding: Coding, share: float = 0.5) -> bool:
        """Whether over that share of the payloads would be as long as their timestamps say."""
        fits = sum(coding.length(each) == coding.per_tick * ticks for each, ticks, _ in self.pairs)
        return fits > share * len(self.pairs)

    def look_random(self) -> bool:
        data = b"".join(self.payloads[:MOST_TRIED])
        counts = np.bincount(np.frombuffer(data, np.uint8), minlength=256)
        enough = len(data) >= FEWEST_SPREAD_BYTES
        return enough and bool(256 * counts.var() < EVEN_SPREAD * counts.mean())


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
    standard = Standard(bits, packing=packing)
    dialect = hints.dialect or likeliest_dialect(data, bits, packing, "standard")
    coding = _standard(standard, rate, evidence, dialect)
    tried = packets.payloads[:MOST_TRIED]
    if hints.packing or 2 * sum(could_be_g726(each, standard) for each in tried) > len(tried):
        return coding
    return Coding(coding.name, rate, evidence, problem=f"its payloads are not {coding.name}")


def _standard(standard: Standard, rate: int, evidence: str, dialect: str | None = None) -> Coding:
    decoder = partial(standard_decoder, standard, rate, rate // 50, dialect or "standard", False)
    return Coding(_NAMES[standard], rate, evidence, decoder, standard.length, dialect=dialect)


def _ours(
    packets: _Packets, encoding: sdp.PayloadFormat, evidence: str, hints: PayloadHints
) -> Coding:
    rate = encoding.clock_rate
    options = options_in(encoding)
    options["packet_ms"] = 1000 * packets.ticks / rate
    options |= {} if hints.enhance else {"enhance": False}
    options |= {"model": hints.model} if hints.model else {}
    tried = packets.payloads[:MOST_TRIED]
    guesses = [each for each in USUAL_SPLITS if 2 * each < rate and not encoding.parameters]
    for split in (options["split"], *guesses):
        options["split"] = split
        decoder, passed = PayloadDecoder(rate, **options), 0
        for place, payload in enumerate(tried):
            if distance(packets.numbers[place], packets.numbers[place - 1]) != 1:
                decoder.skip()
            decoder.decode(payload)
            passed += decoder.in_step
        if 2 * decoder.rejected < len(tried) and (encoding.parameters or 4 * passed > len(tried)):
            return Coding(
                OURS, rate, evidence, partial(PayloadDecoder, rate, **options), decoder.length
            )
    return Coding(OURS, rate, evidence, problem="its packets fail their check")


def _named(
    packets: _Packets, encoding: sdp.PayloadFormat, evidence: str, hints: PayloadHints
) -> Coding:
    name, rate, channels, _ = encoding
    if name in NOT_AUDIO:
        return Coding(name, rate, evidence)
    if other := OTHER_CODECS.get(name):
        per_tick = other.samplerate // other.clock_rate
        return Coding(
            name, other.samplerate, evidence, other.decoder, other.length, per_tick=per_tick
        )
    if name == OURS:
        return _ours(packets, encoding, evidence, hints)
    standard = STANDARDS.get("G726-32" if name in ("G726", "G721") else name)
    if not standard or channels != 1:
        what = f"{name} in {channels} channels" if standard else name
        return Coding(name, rate, evidence, problem=f"there is no decoder here for {what}")
    if standard.law:
        return _standard(standard, rate, evidence)
    return _g726(packets, standard, rate, evidence, hints)


def _guessed(packets: _Packets, hints: PayloadHints) -> Coding:
    rate, evidence = hints.samplerate or packets.clock_rate(), "the data"
    if all(map(looks_like_event, packets.payloads)):
        return Coding("TELEPHONE-EVENT", rate, evidence)
    if hints.payload:
        return _attempt(packets, sdp.PayloadFormat(hints.payload, rate), "--payload", hints)
    if rate == 90000:
        return Coding("video", rate, evidence)
    enough = len(packets.pairs) >= FEWEST_TRIED
    if enough and not packets.bits and len(set(map(len, packets.payloads))) > 1:
        ours = _attempt(packets, sdp.PayloadFormat(OURS, rate), evidence, hints)
        if ours.decoder:
            return ours
    opus = _named(packets, sdp.PayloadFormat("OPUS", rate), evidence, hints)
    if enough and rate == opus.samplerate and packets.fit(opus, 0.9):
        return opus
    if packets.bits in (2, 3, 4, 5):
        return _g726(packets, Standard(packets.bits), rate, evidence, hints)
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


def _is_encrypted(packets: _Packets, coding: Coding, announced: bool) -> bool:
    """SRTP may be offered and then not used, and its SDP may not be in the capture."""
    if announced:
        return bool(coding.problem) or not packets.fit(coding) or packets.look_random()
    if standard := STANDARDS.get(coding.name):
        coding = coding._replace(length=standard.length)
    shortened = (packets.payloads[0][:-tag] for tag in TAG_BYTES)
    tagged = coding.name == "OPUS" or any(
        coding.length(each) == coding.per_tick * packets.ticks for each in shortened
    )
    return tagged and not packets.fit(coding) and packets.look_random()


def identify(kind: Kind, records: list[Spooled], hints: PayloadHints) -> Coding:
    """`records` are the first of this kind."""
    packets = _Packets(_in_order(records))
    encoding = kind.encoding or sdp.STATIC_TYPES.get(kind.payload_type)
    if kind.payload_type in sdp.STATIC_VIDEO_TYPES:
        return Coding("video", 90000, "its payload type")
    if not encoding:
        return _guessed(packets, hints)
    evidence = "the SDP" if kind.encoding else "its payload type"
    standard = STANDARDS.get(encoding.name)
    # A description may be of an earlier call on the same port, or simply wrong.
    doubtful = kind.encoding and packets.bits in (2, 3, 4, 5) and not kind.encrypted
    if doubtful and not (standard and standard.bits == packets.bits):
        guess = _guessed(packets, hints._replace(payload=None))
        if guess.decoder:
            return guess._replace(evidence=f"the data, though the SDP says {encoding.name}")
    if not kind.audio:
        return Coding(encoding.name, encoding.clock_rate, evidence)
    coding = _attempt(packets, encoding, evidence, hints)
    if coding.name not in NOT_AUDIO and _is_encrypted(packets, coding, kind.encrypted):
        return Coding(coding.name, coding.samplerate, evidence, problem=ENCRYPTED)
    return coding
