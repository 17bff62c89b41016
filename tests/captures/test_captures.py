"""`decode` and `info` on packet captures."""

import json
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from dpkt import dns, ip, tcp

from adpcm_nn import g711, g726, rtp
from adpcm_nn.captures import spool
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.packets.payloads import STANDARDS
from adpcm_nn.rtp.rtp_packet import RtpPacket, parse
from made_captures import ALICE, BOB, capture, invitation, ip_packet, on_ethernet, stream
from simulated_call import datagrams_of
from support import SPEECH, read, shared

VOICE = SPEECH[:24000]
COMPANDED = g711.decode(g711.encode(VOICE))


def sent(payload="PCMU", pcm=VOICE, **options):
    return datagrams_of(rtp.Sender(8000, payload=payload, **options), pcm)


def offer(payload, port=5004, time_s=0.0, host=BOB, **options):
    return invitation(rtp.Sender(8000, payload=payload, **options).media.sdp(host, port), time_s)


def exactly(payload):
    bits, law, packing = STANDARDS[payload]
    if law:
        return g711.decode(g711.encode(VOICE, law=law), law=law)
    return g726.decode(g726.encode(VOICE, bits, packing), bits, packing)


def changed(datagrams, **fields):
    """Each field is a function of the packet."""
    packets = list(map(parse, datagrams))
    return [
        each._replace(**{name: value(each) for name, value in fields.items()}).pack()
        for each in packets
    ]


@pytest.fixture
def decode(run):
    """Gives the outcome, and the audio of each stream that was written."""

    def decode(data, *words):
        Path("in.pcap").write_bytes(data if isinstance(data, bytes) else capture(data))
        outcome = run("decode", "in.pcap", "-o", "out", "-f", *words)
        return outcome, [read(path) for path in sorted(Path("out").glob("*"))]

    return decode


def chatter(seconds):
    """DNS from one port, with every identifier; random UDP; RTCP; and ARP."""
    random, frames = np.random.default_rng(1), []
    for number in range(400):
        query = bytes(dns.DNS(id=0x8000 + number, qd=[dns.DNS.Q(name="example.org")]))
        report = struct.pack("!BBHI", 0x80, 200, 6, 1) + random.bytes(20)
        for port, data in ((53, query), (9000, random.bytes(172)), (5005, report)):
            frames += stream([data], number * seconds / 400, target=(BOB, port))
    return [*frames, (0.5, b"\xff" * 12 + b"\x08\x06" + bytes(46))]


@pytest.mark.parametrize("described", [True, False], ids=["SDP", "no SDP"])
def test_calls_one_after_another_on_one_port_each_get_their_own_codec(decode, run, described):
    frames = chatter(40)
    for number, payload in enumerate(STANDARDS):
        frames += stream(sent(payload), 4 * number + 0.1)
        frames += [offer(payload, time_s=4 * number)] * described
    outcome, streams = decode(capture(frames, next_generation=described))
    assert outcome.status == 0 and len(streams) == len(STANDARDS)
    for pcm, payload in zip(streams, STANDARDS, strict=True):
        assert np.array_equal(pcm, exactly(payload)), payload
    listed = json.loads(run("info", "in.pcap", "--json").out)["streams"]
    assert [each["payload"] for each in listed] == list(STANDARDS)
    assert (listed[2]["start_s"], listed[2]["packets"], listed[2]["lost"]) == (8.1, 150, 0)
    assert f"{BOB}:5004" in run("info", "in.pcap").out.splitlines()[-1]


def test_the_shared_capture_is_read_in_ffmpegs_dialect(run):
    cases = shared("cases")
    assert run("decode", cases / "call.pcap", "out.wav").status == 0
    assert len(read("out.wav")) == 24000
    assert snr_db(read(cases / "source-8k.wav"), read("out.wav")) > 25


def test_a_description_that_is_wrong_or_stale_gives_way_to_the_data(decode):
    frames = [offer("G726-32"), *stream(sent("AAL2-G726-32"), 1), *stream(sent("G726-16"), 9)]
    outcome, (first, second) = decode(frames)
    assert np.array_equal(first, exactly("G726-32")) and np.array_equal(second, exactly("G726-16"))
    assert all("though the SDP says G726-32" in line for line in outcome.messages)


@pytest.mark.parametrize("way", ["behind NAT", "TCP", "fragments", "RTSP", "none"])
def test_a_description_is_found_however_it_travels(decode, way):
    text = rtp.Sender(8000, payload="PCMA", payload_type=99).media.sdp(BOB, 5004)
    whole, cut = (
        ip_packet((BOB, 5060), (ALICE, 5060), f"SIP/2.0 200 OK\r\n\r\n{text}".encode()),
        120,
    )
    hosts, data = {"src": whole.src, "dst": whole.dst}, bytes(whole.data)
    pieces = {
        "behind NAT": [ip_packet((BOB, 1), (ALICE, 1), text.replace(BOB, "10.0.0.7").encode())],
        "RTSP": [ip_packet((ALICE, 554), (BOB, 1), text.replace("5004", "0").encode())],
        "TCP": [ip.IP(p=6, data=tcp.TCP(data=each), **hosts) for each in (data[8:cut], data[cut:])],
        "fragments": [
            ip.IP(p=17, mf=1, data=data[:cut], **hosts),
            ip.IP(p=17, offset=cut // 8, data=data[cut:], **hosts),
        ],
        "none": [],
    }[way]
    frames = [(0, on_ethernet(each)) for each in pieces] + stream(sent("PCMA", payload_type=99), 1)
    if way == "none":
        assert decode(frames)[0].failed_with("--payload")
    outcome, (pcm,) = decode(frames, *["--payload", "pcma"] * (way == "none"))
    assert outcome.status == 0 and np.array_equal(pcm, exactly("PCMA"))


@pytest.mark.parametrize("options", [{}, {"bits": 3, "predictor": "rls"}])
def test_our_own_payload_is_decoded(decode, options):
    frames = stream(sent("ADPCM-NN", **options), 1) + [offer("ADPCM-NN", **options)] * bool(options)
    outcome, (pcm,) = decode(frames)
    assert outcome.status == 0 and len(pcm) == len(VOICE) and snr_db(VOICE, pcm) > 10


def test_loss_reordering_duplicates_events_and_pauses_keep_true_time(decode):
    sender = rtp.Sender(8000, payload="PCMU")
    sender.sequence, sender.timestamp = 65500, 2**32 - 8000
    datagrams = datagrams_of(sender, VOICE[:16000])
    for _ in range(10):  # A key is pressed, and then there is a pause.
        event = RtpPacket(False, 101, sender.sequence, sender.timestamp, sender.ssrc, b"\1\2\0\xa0")
        datagrams.append(event.pack())
        sender.sequence += 1
    sender.timestamp += 160 * 500
    datagrams += [b""] * 490 + datagrams_of(sender, VOICE[16000:])
    datagrams[60] = b""
    datagrams[0], datagrams[1], datagrams[30], datagrams[37] = (
        datagrams[n] for n in (1, 0, 37, 30)
    )
    outcome, (pcm,) = decode(stream(datagrams) + stream(datagrams[:50], 0.3))
    assert outcome.status == 0 and "1 packets lost" in outcome.messages[0]
    assert np.array_equal(pcm[:9600], COMPANDED[:9600]) and not pcm[16000:96000].any()
    assert np.array_equal(pcm[96000:], COMPANDED[16000:])
    assert 0.3 < pcm[9600:9760].std() / VOICE[9600:9760].std() < 3


@pytest.mark.parametrize("jump", [2**30, -80000, 0])
def test_timestamps_that_jump_or_stand_still_give_way_to_the_captures_clock(decode, jump):
    datagrams = sent()
    later = changed(datagrams[75:], timestamp=lambda each: each.timestamp + jump)
    _, (pcm,) = decode(stream(datagrams[:75]) + stream(later, 21.5))
    assert np.array_equal(pcm, np.concatenate([COMPANDED[:12000], [0] * 160000, COMPANDED[12000:]]))


def test_calls_that_repeat_their_ssrc_and_numbers_are_apart_and_both_directions_are_written(decode):
    datagrams = sent()
    back = stream(datagrams, 0.01, (BOB, 5004), (ALICE, 4000))
    _, streams = decode(stream(datagrams) + back + stream(datagrams, 10))
    assert [np.array_equal(pcm, COMPANDED) for pcm in streams] == [True] * 3


def test_a_codec_that_changes_in_a_stream_is_followed(decode):
    datagrams = sent()
    as_a_law = changed(
        datagrams[75:],
        payload_type=lambda _: 8,
        payload=lambda each: g711.encode(g711.decode(each.payload), law="a"),
    )
    _, (pcm,) = decode(stream(datagrams[:75] + as_a_law))
    assert snr_db(VOICE[:12000], pcm[:12000]) > 30 and snr_db(VOICE[12000:], pcm[12000:]) > 30


def test_g726_at_16_khz_is_told_by_the_captures_clock(decode):
    decode(stream(datagrams_of(rtp.Sender(16000, payload="G726-32"), VOICE)))
    assert soundfile.info(next(Path("out").glob("*"))).samplerate == 16000


@pytest.mark.parametrize(
    ("payload_type", "size", "words"),
    [
        (18, 20, "G729"),
        (9, 160, "G722"),
        (0, 170, "encrypted"),
        (97, 80, "--packing"),
        (97, 33, "SDP"),
    ],
)
def test_a_stream_that_cannot_be_decoded_is_named_and_the_others_are_kept(
    decode, payload_type, size, words
):
    random = np.random.default_rng(1)
    other = changed(
        sent(), payload_type=lambda _: payload_type, payload=lambda _: random.bytes(size)
    )
    outcome, (pcm,) = decode(stream(other, 0, (ALICE, 7000)) + stream(sent(), 1))
    assert outcome.status == 1 and np.array_equal(pcm, COMPANDED)
    assert f"stream 1 ({ALICE}:7000" in outcome.messages[0] and words in outcome.messages[0]


def linked(link):
    """The link type, and the frames of a stream on it."""
    hosts = ("2001:db8::1", "2001:db8::2") if "6" in link else (ALICE, BOB)
    number, header = {
        "VLAN": (1, bytes(12) + b"\x81\0\0\5\x08\0"),
        "IPv6": (1, bytes(12) + b"\x86\xdd"),
        "cooked": (113, bytes(14) + b"\x08\0"),
        "cooked 2, IPv6": (276, b"\x86\xdd" + bytes(18)),
        "raw": (101, b""),
        "loopback": (0, b"\2\0\0\0"),
    }[link]
    packets = (ip_packet((hosts[0], 1), (hosts[1], 2), each) for each in sent())
    return number, [(0.02 * place, header + bytes(each)) for place, each in enumerate(packets)]


@pytest.mark.parametrize("link", ["VLAN", "IPv6", "cooked", "cooked 2, IPv6", "raw", "loopback"])
def test_the_usual_link_types_are_read(decode, link):
    number, frames = linked(link)
    _, (pcm,) = decode(capture(frames, linktype=number, nano=True))
    assert np.array_equal(pcm, COMPANDED)


def test_a_pcapng_file_may_have_sections_of_different_link_types(decode):
    parts = [
        capture(frames, True, linktype=number) for number, frames in map(linked, ("raw", "VLAN"))
    ]
    assert [np.array_equal(pcm, COMPANDED) for pcm in decode(b"".join(parts))[1]] == [True] * 2


@pytest.mark.parametrize("next_generation", [False, True])
def test_a_capture_that_is_cut_short_gives_what_it_has_and_says_so(decode, next_generation):
    outcome, (pcm,) = decode(capture(stream(sent()), next_generation)[:-50])
    assert outcome.status == 1 and "cut short" in outcome.messages[0]
    assert np.array_equal(pcm, COMPANDED[:-160])


def test_what_cannot_be_done_gets_one_line(decode, run):
    assert decode(chatter(1))[0].failed_with("no RTP stream")
    assert decode([(at, frame[:96]) for at, frame in stream(sent())])[0].failed_with("-s 0")
    sparse = [(200.0 * place, frame) for place, (_, frame) in enumerate(stream(sent()))]
    outcome, streams = decode(sparse)
    assert outcome.failed_with("gaps") and not streams
    decode(stream(sent()) + stream(sent(), 9))
    assert run("decode", "in.pcap", "one.wav").failed_with("-o", status=2)
    assert run("decode", "in.pcap", "-o", "out").status == 1


def test_memory_does_not_grow_with_a_captures_length(run, monkeypatch):
    monkeypatch.setattr(spool, "ALL_SHELVES_BYTES", 1 << 16)
    peaks = []
    for packets in (4100, 8200):
        datagrams = sent(pcm=np.resize(VOICE, 1200 * packets), packet_ms=150)
        frames = [(7.5 * time_s, frame) for time_s, frame in stream(datagrams)]
        Path("in.pcap").write_bytes(capture(frames))
        tracemalloc.start()
        assert run("decode", "in.pcap", "out.wav", "-f").status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert soundfile.info("out.wav").frames == 1200 * 8200 and peaks[1] < peaks[0] + 1_000_000
