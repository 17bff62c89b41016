"""The header, the payloads and the stream's rules, against RFC 3550 and 3551."""

import struct

import numpy as np
import pytest
from dpkt.rtp import RTP

import adpcm_nn
from adpcm_nn import g711, g726, rtp
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.media import options_in
from adpcm_nn.rtp.rtp_packet import parse
from simulated_call import datagrams_of
from support import SPEECH

VOICE = SPEECH[:32000]
#: A packet is pushed just before its first pull, so the audio is late by the least margin.
MARGIN = 80


def sent(pcm=VOICE, payload="PCMU", start=None, **options):
    sender = rtp.Sender(8000, payload=payload, **options)
    if start:
        sender.sequence, sender.timestamp = start
    return datagrams_of(sender, pcm)


def played(slots, payload="PCMU", **options):
    """Each slot is the datagram, or list of them, that arrives in one packet's time."""
    receiver, pieces = rtp.Receiver(8000, payload=payload, **options), []
    for slot in [*slots, []]:
        for datagram in slot if isinstance(slot, list) else [slot]:
            receiver.push(datagram)
        pieces += [receiver.pull(80), receiver.pull(80)]
    return np.concatenate(pieces)[MARGIN:-MARGIN], receiver.statistics


def renumbered(datagram, **fields):
    return parse(datagram)._replace(**fields).pack()


COMPANDED = g711.decode(g711.encode(VOICE))


def test_headers_start_at_random_and_count_on_through_the_wrap():
    firsts = [RTP(sent(VOICE[:160])[0]) for _ in range(20)]
    for field in ("seq", "ts", "ssrc"):
        assert len({getattr(packet, field) for packet in firsts}) > 15
    packets = list(map(RTP, sent(VOICE[:640], start=(65534, 2**32 - 200))))
    assert [packet.seq for packet in packets] == [65534, 65535, 0, 1]
    assert [packet.ts for packet in packets] == [2**32 - 200, 2**32 - 40, 120, 280]
    assert {(each.version, each.p, each.x, each.cc, each.m) for each in packets} == {
        (2, 0, 0, 0, 0)
    }


@pytest.mark.parametrize(("payload", "law", "number"), [("PCMU", "mu", 0), ("pcma", "a", 8)])
def test_g711_has_its_static_type_and_plays_exactly(payload, law, number):
    datagrams, octets = (
        sent(payload=payload, start=(65500, 2**32 - 999)),
        g711.encode(VOICE, law=law),
    )
    assert {RTP(each).pt for each in datagrams} == {number}
    assert b"".join(RTP(each).data for each in datagrams) == octets
    assert np.array_equal(played(datagrams, payload)[0], g711.decode(octets, law=law))


@pytest.mark.parametrize("bits", [2, 3, 4, 5])
@pytest.mark.parametrize(("family", "packing"), [("G726", "lsb"), ("AAL2-G726", "msb")])
def test_g726_has_the_bit_order_of_its_name_and_plays_exactly(bits, family, packing):
    payload, codes = f"{family}-{8 * bits}", g726.encode(VOICE, bits, packing)
    datagrams = sent(payload=payload)
    assert b"".join(RTP(each).data for each in datagrams) == codes
    assert np.array_equal(played(datagrams, payload)[0], g726.decode(codes, bits, packing))


def test_our_payload_plays_as_its_decoder_gives_it():
    datagrams, decoder = sent(payload="ADPCM-NN"), PayloadDecoder(8000)
    expected = np.concatenate([decoder.decode(RTP(each).data) for each in datagrams])
    assert np.array_equal(played(datagrams, "ADPCM-NN")[0], expected)


def test_with_dtx_time_runs_on_unsent_and_a_marker_starts_each_talkspurt():
    room = np.random.default_rng(1).normal(0, 20, 24000).astype(np.int16)
    datagrams = sent(np.concatenate([VOICE[:16000], room, VOICE[8000:]]), "ADPCM-NN", dtx=True)
    packets = {slot: RTP(each) for slot, each in enumerate(datagrams) if each}
    first = packets[min(packets)]
    assert len(packets) < len(datagrams) - 60
    assert [(each.seq - first.seq) % 2**16 for each in packets.values()] == [*range(len(packets))]
    assert [(each.ts - first.ts) % 2**32 // 160 + min(packets) for each in packets.values()] == [
        *packets
    ]
    assert any(packets[slot].m for slot in range(248, 260) if slot in packets)
    assert sum(packet.m for packet in packets.values()) < 6
    pcm, counts = played(datagrams, "ADPCM-NN")
    assert (counts.lost, counts.late) == (0, 0) and 10 < pcm[32000:38000].std() < 40
    assert np.corrcoef(pcm[41000:], VOICE[9000:])[0, 1] > 0.9


def test_csrc_lists_extensions_and_padding_are_taken_off():
    def dressed(number, datagram):
        sources, words, padding = number % 4, number % 3, number % 5
        flags = 0x80 | 0x20 * bool(padding) | 0x10 * (number % 2) | sources
        extension = (struct.pack("!HH", 0xBEDE, words) + b"\xff" * 4 * words) * (number % 2)
        tail = bytes([0] * (padding - 1) + [padding]) if padding else b""
        return (
            bytes([flags]) + datagram[1:12] + b"csrc" * sources + extension + datagram[12:] + tail
        )

    assert np.array_equal(played(map(dressed, range(7, 999), sent(), strict=False))[0], COMPANDED)


@pytest.mark.parametrize(
    "datagram",
    ["", "80", "4000" + "00" * 20, "8f00" + "00" * 20, "9000" + "00" * 10 + "0000ffff",
     "9000" + "00" * 11, "a000" + "00" * 20, "a000" + "00" * 19 + "0b",
     "80c8" + "00" * 26, "81c9" + "00" * 30],
)  # fmt: skip
def test_malformed_headers_and_rtcp_are_not_packets(datagram):
    assert parse(bytes.fromhex(datagram)) is None


def test_events_rtcp_other_types_and_garbage_are_passed_over():
    random, slots, sequence = np.random.default_rng(1), [], 65000
    for number, datagram in enumerate(sent()):
        if number % 50 == 0:
            first = parse(datagram)
        # An event shares the stream's numbers, and keeps the timestamp of its start (RFC 4733).
        event = first._replace(payload_type=101, sequence=sequence + 1, payload=b"\5\x0a\0\xa0")
        other = renumbered(datagram, payload_type=8, sequence=sequence + 2)
        report = struct.pack("!BBHI", 0x80, 200, 6, first.ssrc) + bytes(20)
        garbage = [random.bytes(size) for size in random.integers(1, 300, 20)]
        slots.append(
            [renumbered(datagram, sequence=sequence), event.pack(), other, report, *garbage]
        )
        sequence += 3
    pcm, counts = played(slots)
    assert np.array_equal(pcm, COMPANDED) and (counts.lost, counts.ignored) == (0, 23 * len(slots))


def test_duplicates_old_copies_and_a_second_talker_change_nothing():
    datagrams, other = sent(), sent(VOICE[::-1])
    slots = [[each, each, *other[number : number + 2]] for number, each in enumerate(datagrams)]
    slots[180] += datagrams[:30]
    pcm, counts = played(slots)
    assert np.array_equal(pcm, COMPANDED) and counts.duplicates == len(datagrams)


@pytest.mark.parametrize("change", ["ssrc", "sequence", "earlier", "later", "replayed"])
def test_a_sender_that_starts_afresh_is_followed(change):
    before = sent(start=(1000, 100_000))
    starts = {"sequence": (40000, 132_000), "earlier": (1200, 7), "later": (1200, 2**30)}
    ssrc = parse(before[0]).ssrc ^ (change == "ssrc")
    after = [
        renumbered(each, ssrc=ssrc) for each in sent(start=starts.get(change, (1000, 100_000)))
    ]
    pcm, counts = played([*before, *after, [], [], []])
    assert COMPANDED[-2400:-800].tobytes() in pcm[-4000:].tobytes()
    assert counts.lost == 0 and counts.delay_ms < 25


def test_packets_of_any_length_are_played():
    pcm, _ = played(
        [each for datagram in sent(packet_ms=100) for each in (datagram, [], [], [], [])] + [[]] * 9
    )
    assert COMPANDED[-4000:].tobytes() in pcm.tobytes()


def test_the_sdp_names_the_payload_and_what_its_ends_must_share():
    text = rtp.Sender(8000, payload="g726-24", payload_type=111).media.sdp("127.0.0.1", 5004)
    assert text.endswith("m=audio 5004 RTP/AVP 111\r\na=rtpmap:111 G726-24/8000\r\na=ptime:20\r\n")
    (section,) = sdp.read(rtp.Sender(8000, packet_bytes=40).media.sdp("::1", 6000).encode())
    assert (section.host[-1], section.port, section.encodings[96][:2]) == (
        1,
        6000,
        ("ADPCM-NN", 8000),
    )
    assert options_in(section.encodings[96].parameters) == {"predictor": "gru", "packet_bytes": 40}


@pytest.mark.parametrize(
    "options",
    [{"payload": "opus"}, {"payload_type": 72}, {"payload_type": 128}, {"dialect": "ffmpeg"},
     {"payload": "PCMU", "bitrate": 16}, {"payload": "G726-24", "packet_ms": 2.5}, {"colour": 1},
     {"payload": "G726-32", "dialect": "other"}],
)  # fmt: skip
def test_bad_options_are_refused_by_both_ends(options):
    for end in (rtp.Sender, rtp.Receiver):
        with pytest.raises(adpcm_nn.OptionError):
            end(8000, **options)
