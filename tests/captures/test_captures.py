"""`decode` and `info` on packet captures."""

import gzip
import itertools
import json
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from dpkt import dns, ethernet, ip, ip6, pcap, tcp

from adpcm_nn import g711, g726, rtp
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.packets.links import SimulatedNetwork
from adpcm_nn.packets.payloads import STANDARDS
from adpcm_nn.rtp.rtp_packet import RtpPacket, parse
from made_captures import ALICE, BOB, capture, invitation, ip_packet, on_ethernet, stream
from simulated_call import datagrams_of, heard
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


@pytest.mark.parametrize("options", [{}, {"shaping": False}, {"bits": 3, "predictor": "rls"}])
def test_our_own_payload_is_decoded(decode, options):
    frames = stream(sent("ADPCM-NN", **options), 1) + [offer("ADPCM-NN", **options)] * bool(options)
    outcome, (pcm,) = decode(frames)
    assert outcome.status == 0 and len(pcm) == len(VOICE) and snr_db(VOICE, pcm) > 10


@pytest.mark.parametrize("described", [True, False], ids=["SDP", "no SDP"])
@pytest.mark.parametrize(
    ("samplerate", "options"), [(48000, {}), (24000, {"dtx": True}), (16000, {"bitrate": 12})]
)
def test_our_split_payload_is_decoded(decode, samplerate, options, described):
    sender = rtp.Sender(samplerate, **options)
    voice = soxr.resample(VOICE[:12000], 8000, samplerate)
    frames = [invitation(sender.media.sdp(BOB, 5004))] * described
    outcome, (pcm,) = decode(frames + stream(datagrams_of(sender, voice), 1))
    late = sender.media.settings.delay_samples
    assert outcome.status == 0 and late and snr_db(voice[: len(pcm) - late], pcm[late:]) > 10


def test_our_payload_is_decoded_at_a_rate_that_has_no_enhancer(decode):
    sender, voice = rtp.Sender(48000, bitrate=128), VOICE[4000:8000].repeat(6)
    frames = [invitation(sender.media.sdp(BOB, 5004)), *stream(datagrams_of(sender, voice), 1)]
    assert snr_db(voice, decode(frames)[1][0]) > 10


def test_our_payload_is_known_though_most_of_it_needs_a_lost_packet(decode):
    datagrams = sent("ADPCM-NN", expected_loss=0)
    datagrams[5] = datagrams[55] = b""
    outcome, (pcm,) = decode([offer("ADPCM-NN"), *stream(datagrams, 1)])
    assert outcome.status == 0 and snr_db(VOICE[16200:], pcm[16200:]) > 10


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
        (4, 24, "G723"),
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
        "cooked VLAN": (113, bytes(14) + b"\x81\0\0\5\x08\0"),
        "cooked 2, VLAN": (276, b"\x81\0" + bytes(18) + b"\0\5\x08\0"),
        "raw": (101, b""),
        "loopback": (0, b"\2\0\0\0"),
    }[link]
    packets = (ip_packet((hosts[0], 1), (hosts[1], 2), each) for each in sent())
    return number, [(0.02 * place, header + bytes(each)) for place, each in enumerate(packets)]


@pytest.mark.parametrize(
    "link",
    [
        "VLAN",
        "IPv6",
        "cooked",
        "cooked 2, IPv6",
        "cooked VLAN",
        "cooked 2, VLAN",
        "raw",
        "loopback",
    ],
)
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
    monkeypatch.setattr("adpcm_nn.captures.streams.ALL_SHELVES_BYTES", 1 << 16)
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


@pytest.mark.parametrize(
    "name",
    ["numbers-step-back.pcap", "numbers-restart.pcap", "stamp-jumps.pcap", "uneven-stamps.pcap",
     "stall-same-stamps.pcap", "zipped.pcap.gz", "erspan.pcap", "tzsp.pcap"],
)  # fmt: skip
def test_the_shared_captures_give_their_source(run, name):
    source = read(shared("cases") / "source-8k.wav")
    outcome = run("decode", shared("cases") / name, "out.wav")
    expected = np.insert(source, 12000, [0] * 32000 * ("stall" in name))
    assert outcome.status == 0 and " 0 packets lost" in outcome.messages[0]
    assert len(read("out.wav")) == len(expected) and snr_db(expected, read("out.wav")) > 37


@pytest.mark.parametrize("name", ["numbers-step-back", "stamp-jumps", "uneven-stamps"])
def test_a_receiver_plays_the_shared_captures_whole(name):
    with open(shared("cases") / f"{name}.pcap", "rb") as file:
        datagrams = [ethernet.Ethernet(frame).ip.udp.data for _, frame in pcap.Reader(file)]
    played = heard(datagrams, rtp.Receiver(8000, payload="PCMU"), SimulatedNetwork())
    assert snr_db(read(shared("cases") / "source-8k.wav"), played[240:24240]) > 37


def test_the_shared_g722_capture_gives_its_source(run):
    assert run("decode", shared("cases") / "g722.pcap", "out.wav").status == 0
    source, pcm = read(shared("cases") / "source-16k.wav"), read("out.wav")
    assert len(pcm) == 48000 and snr_db(source[:-22], pcm[22:]) > 29


@pytest.mark.parametrize("pause_s", [0, 0.1, 0.6, 4])
@pytest.mark.parametrize(
    ("numbers", "stamps"),
    [(0, 0), (-75, 0), (-2, 0), (500, 0), (0, 2400), (0, -80), (-1075, -172_000), (900, 144_000),
     (-75, -12000)],
)  # fmt: skip
def test_whatever_starts_afresh_the_audio_is_in_order_and_in_true_time(
    decode, numbers, stamps, pause_s
):
    sender = rtp.Sender(8000, payload="PCMU")
    sender.sequence, sender.timestamp = 1000, 160_000
    first = datagrams_of(sender, VOICE[:12000])
    sender.sequence, sender.timestamp = sender.sequence + numbers, sender.timestamp + stamps
    _, (pcm,) = decode(stream(first) + stream(datagrams_of(sender, VOICE[12000:]), 1.5 + pause_s))
    assert len(pcm) == 24000 + 8000 * pause_s
    assert np.array_equal(pcm[:12000], COMPANDED[:12000])
    assert np.array_equal(pcm[-11900:], COMPANDED[-11900:])


@pytest.mark.parametrize("period_s", [0.2, 0.7, 2])
@pytest.mark.parametrize("ahead", [0, 1])
def test_bursts_and_a_network_that_catches_up_are_no_pauses(decode, period_s, ahead):
    frames = [((at // period_s - ahead) * period_s + at / 1e3, each) for at, each in stream(sent())]
    assert np.array_equal(decode(frames)[1][0], COMPANDED)
    frames = [
        (max(at, 0.5 + period_s + at / 1e3) if at > 0.5 else at, each)
        for at, each in stream(sent())
    ]
    assert np.array_equal(decode(frames)[1][0], COMPANDED)


@pytest.mark.parametrize(
    "delay_s",
    [lambda at: 0.2 * (2 < at < 8), lambda at: max(1.2 - at / 10, 0) * (at > 2)],
    ids=["a queue", "a slow recovery"],
)
@pytest.mark.parametrize("pauses", [False, True])
def test_a_delay_that_passes_is_no_pause(decode, delay_s, pauses):
    spoken, expected = sent(pcm=np.tile(VOICE, 5)), np.tile(COMPANDED, 5).reshape(-1, 160)
    unsent = [slot for slot in range(700) if pauses and slot % 100 >= 60]
    kept, numbers = [slot for slot in range(750) if slot not in unsent], itertools.count()
    datagrams = changed([spoken[slot] for slot in kept], sequence=lambda _: next(numbers))
    times = np.maximum.accumulate([0.02 * slot + delay_s(0.02 * slot) for slot in kept])
    _, (pcm,) = decode([stream([each], at)[0] for at, each in zip(times, datagrams, strict=True)])
    expected[unsent] = 0
    assert np.array_equal(pcm, expected.ravel())


@pytest.mark.parametrize(
    "fields",
    [
        {"sequence": lambda each: each.sequence + 9000 * (each.sequence == 40)},
        {"timestamp": lambda each: each.timestamp + 10**6 * (each.sequence == 40)},
        {"timestamp": lambda each: 2 * each.timestamp},
        {"timestamp": lambda each: each.timestamp // 8},
    ],
    ids=["one wild number", "one wild stamp", "a fast clock", "a slow clock"],
)
def test_headers_that_the_rest_contradicts_cost_no_audio(decode, fields):
    datagrams = changed(numbered([each[12:] for each in sent()], 0, 160), **fields)
    assert np.array_equal(decode(stream(datagrams))[1][0], COMPANDED)
    played = heard(datagrams, rtp.Receiver(8000, payload="PCMU"), SimulatedNetwork())
    assert COMPANDED.tobytes() in played.tobytes()


def test_timestamps_that_waver_put_nothing_in(decode):
    wavering = iter(np.random.default_rng(1).integers(-35, 35, 150).tolist())
    _, (pcm,) = decode(
        stream(changed(sent(), timestamp=lambda each: each.timestamp + next(wavering)))
    )
    assert np.array_equal(pcm, COMPANDED)


def test_comfort_noise_is_played_and_keys_are_listed(decode, run):
    sender = rtp.Sender(8000, payload="PCMU")
    sender.press("42#")
    datagrams = datagrams_of(sender, VOICE[:8000])
    noise = RtpPacket(False, 13, sender.sequence, sender.timestamp, sender.ssrc, bytes([50]))
    sender.sequence, sender.timestamp = sender.sequence + 1, sender.timestamp + 16000
    datagrams += [noise.pack(), *[b""] * 99, *datagrams_of(sender, VOICE[8000:])]
    outcome, (pcm,) = decode(stream(datagrams))
    assert outcome.status == 0 and np.array_equal(pcm[-16000:], COMPANDED[8000:])
    assert pcm[-32000:-16000].std() == pytest.approx(32768 * 10**-2.5, rel=0.05)
    assert json.loads(run("info", "in.pcap", "--json").out)["streams"][0]["keys"] == "42#"
    assert "42#" in run("info", "in.pcap").out


def encoded_by_ffmpeg(codec, samplerate, pcm):
    """A payload for each 20 ms."""
    import av

    encoder = av.CodecContext.create(codec, "w")
    encoder.sample_rate, encoder.layout, encoder.format = samplerate, "mono", "s16"
    frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
    frame.sample_rate = samplerate
    return [bytes(each) for each in [*encoder.encode(frame), *encoder.encode(None)]]


def numbered(payloads, payload_type, ticks):
    return [
        RtpPacket(False, payload_type, number, ticks * number, 7, payload).pack()
        for number, payload in enumerate(payloads)
    ]


def likeness(first, second):
    """At the best delay."""
    scores = np.correlate(second * 1.0, first[: len(second) - 400] * 1.0)
    return scores.max() / np.linalg.norm(first * 1.0) / np.linalg.norm(second * 1.0)


@pytest.mark.parametrize(
    ("codec", "samplerate", "payload_type", "ticks"),
    [("g722", 16000, 9, 160), ("libopus", 48000, 111, 960)],
)
def test_g722_and_opus_are_decoded_and_concealed(decode, codec, samplerate, payload_type, ticks):
    pcm = np.repeat(VOICE, samplerate // 8000)
    datagrams = numbered(encoded_by_ffmpeg(codec, samplerate, pcm)[:150], payload_type, ticks)
    datagrams[70] = b""
    outcome, (decoded,) = decode(stream(datagrams))
    assert outcome.status == 0 and len(decoded) == len(pcm) and likeness(pcm, decoded) > 0.9
    assert soundfile.info(next(Path("out").glob("*"))).samplerate == samplerate


def test_gsm_is_decoded(decode):
    soundfile.write("speech.raw", VOICE, 8000, "GSM610")
    data = Path("speech.raw").read_bytes()
    _, (pcm,) = decode(stream(numbered([data[at : at + 33] for at in range(0, 4950, 33)], 3, 160)))
    assert len(pcm) == len(VOICE) and snr_db(VOICE, pcm) > 8


def test_g729_is_decoded_with_the_noise_frames_of_annex_b(decode):
    payloads = [np.random.default_rng(number).bytes(20) for number in range(50)]
    payloads[20], payloads[21] = payloads[20][:12], payloads[21][:2]
    outcome, (pcm,) = decode(stream(numbered(payloads, 18, 160)))
    assert outcome.status == 0 and len(pcm) == 8000 and pcm[:3200].any()


def over_udp(port, data):
    return ip_packet(("10.0.0.1", 9), ("10.0.0.2", port), data)


def over_gre(data):
    return ip.IP(p=47, src=bytes(4), dst=b"\1" * 4, data=data)


TUNNELS = {
    "ERSPAN I": lambda frame: over_gre(b"\0\0\x88\xbe" + frame),
    "ERSPAN II": lambda frame: over_gre(b"\x10\0\x88\xbe" + bytes(12) + frame),
    "ERSPAN III": lambda frame: over_gre(b"\x10\0\x22\xeb" + bytes(15) + b"\1" + bytes(8) + frame),
    "GRE": lambda frame: over_gre(b"\0\0" + frame[12:]),
    "TZSP": lambda frame: over_udp(37008, b"\1\0\0\1\0\x0a\1\1\1" + frame),
    "GTP-U": lambda frame: over_udp(2152, b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0" + frame[14:]),
    "VXLAN": lambda frame: over_udp(4789, b"\x08" + bytes(7) + frame),
    "Geneve": lambda frame: over_udp(6081, b"\1\0\x65\x58" + bytes(8) + frame),
}


@pytest.mark.parametrize("tunnel", TUNNELS)
def test_tunnels_are_read(decode, tunnel):
    _, (pcm,) = decode([(at, on_ethernet(TUNNELS[tunnel](each))) for at, each in stream(sent())])
    assert np.array_equal(pcm, COMPANDED)


def test_a_tunnel_that_is_not_read_is_named_and_its_port_may_carry_rtp(decode):
    hidden = [(at, on_ethernet(over_udp(51820, b"\4\0\0\0" + each))) for at, each in stream(sent())]
    assert decode(hidden)[0].failed_with("WireGuard")
    outcome, (pcm,) = decode(hidden + stream(sent(), target=(BOB, 37008)))
    assert outcome.status == 0 and "WireGuard" in outcome.messages[0]
    assert np.array_equal(pcm, COMPANDED)


@pytest.mark.parametrize("version", [4, 6])
def test_fragments_are_put_together_in_any_order(decode, version):
    hosts, frames = (ALICE, BOB) if version == 4 else ("2001:db8::1", "2001:db8::2"), []
    for number, datagram in enumerate(sent(packet_ms=200)):
        whole = ip_packet((hosts[0], 4000), (hosts[1], 5004), datagram)
        data, ends = bytes(whole.data), {"src": whole.src, "dst": whole.dst}
        for at in np.roll([0, 800, 1600], number).tolist():
            more, piece = at < 1600, data[at : at + 800]
            packet = ip.IP(p=17, id=number, mf=more, offset=at // 8, data=piece, **ends)
            if version == 6:
                piece = struct.pack("!BxHI", 17, at | more, number) + piece
                packet = ip6.IP6(nxt=44, plen=len(piece), data=piece, **ends)
            frames.append((0.2 * number, on_ethernet(packet)))
    outcome, (pcm,) = decode(frames)
    assert outcome.status == 0 and np.array_equal(pcm, COMPANDED)


def test_gzip_is_read_and_damage_to_it_is_told(decode):
    data = capture(stream(sent()), next_generation=True)
    packed = gzip.compress(data[:5000]) + gzip.compress(data[5000:])
    assert np.array_equal(decode(packed)[1][0], COMPANDED)
    outcome, (pcm,) = decode(packed[:-3000])
    assert outcome.status == 1 and "cut short" in outcome.messages[0] and len(pcm) > 12000


@pytest.mark.parametrize("payload_type", [64, 72, 95])
def test_a_type_that_looks_like_rtcp_is_read_where_the_sdp_names_it(decode, payload_type):
    text = rtp.Sender(8000, payload="PCMU", payload_type=99).media.sdp(BOB, 5004)
    frames = stream(changed(sent(), payload_type=lambda _: payload_type), 1) + chatter(4)
    _, (pcm,) = decode([invitation(text.replace("99", str(payload_type))), *frames])
    assert np.array_equal(pcm, COMPANDED)


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(
    ("payload_type", "size"), [(0, 160 + 14), (8, 160 + 11), (9, 160 + 20), (18, 20 + 10), (3, 47)]
)
def test_srtp_is_refused_whatever_it_adds(decode, announced, payload_type, size):
    text = f"v=0\r\nc=IN IP4 {BOB}\r\nm=audio 5004 RTP/SAVP {payload_type}\r\n"
    payloads = [np.random.default_rng(number).bytes(size) for number in range(100)]
    frames = [invitation(text)] * announced + stream(numbered(payloads, payload_type, 160), 1)
    outcome, streams = decode(frames)
    assert outcome.failed_with("encrypted") and not streams


@pytest.mark.parametrize("name", ["PCMU", "ADPCM-NN", "telephone-event"])
def test_a_clock_rate_of_zero_gets_one_line(decode, name):
    text = f"v=0\r\nc=IN IP4 {BOB}\r\nm=audio 5004 RTP/AVP 99\r\na=rtpmap:99 {name}/0\r\n"
    frames = [invitation(text), *stream(sent(payload_type=99), 1)]
    assert decode(frames)[0].failed_with("--payload")
    assert decode(frames, "--payload", "PCMU", "--input-rate", 0)[0].failed_with("rate", status=2)


def test_srtp_that_is_offered_and_not_used_is_decoded(decode):
    text = f"v=0\r\nc=IN IP4 {BOB}\r\nm=audio 5004 RTP/SAVP 0\r\n"
    assert np.array_equal(decode([invitation(text), *stream(sent(), 1)])[1][0], COMPANDED)


def test_our_payload_is_not_decoded_as_the_g726_that_an_sdp_names(decode):
    outcome, streams = decode([offer("G726-32"), *stream(sent("ADPCM-NN", bits=4), 1)])
    assert outcome.failed_with("not G726-32") and not streams


def test_the_snap_length_is_blamed_only_where_frames_were_cut(decode):
    frames = [(at, each[:96] if 1 < at < 1.1 else each) for at, each in stream(sent())]
    outcome, (pcm,) = decode(frames)
    assert "shorter than their headers" in outcome.messages[0] and len(pcm) == len(VOICE)
    cut = capture(frames).replace(struct.pack("II", 96, 96), struct.pack("II", 96, 214))
    assert "-s 0" in decode(cut)[0].messages[0]


@pytest.mark.parametrize("port", [4000, 4002], ids=["symmetric", "other ports"])
def test_stereo_gives_each_call_a_file_with_its_directions_aligned(decode, port):
    back = {"source": (BOB, 5004), "target": (ALICE, port)}
    frames = stream(sent()) + stream(sent("PCMA", VOICE[::-1]), 0.5, **back)
    frames += stream(sent(pcm=np.tile(VOICE, 3)), 3.5) + stream(sent(), 30)
    outcome, (first, second) = decode(frames, "--stereo")
    assert outcome.status == 0 and first.shape == (100_000, 2)
    assert np.array_equal(first[:, 0], np.concatenate([COMPANDED, [0] * 4000, *[COMPANDED] * 3]))
    assert snr_db(VOICE[::-1], first[4000:28000, 1]) > 30 and not first[28000:, 1].any()
    assert np.array_equal(second, np.stack([COMPANDED, 0 * COMPANDED], axis=1))


def test_a_stream_that_opens_with_key_presses_keeps_its_place_in_time(decode):
    sender = rtp.Sender(8000, payload="PCMU")
    sender.press("1")
    datagrams = datagrams_of(sender, VOICE)
    _, (pcm,) = decode(stream(datagrams))
    assert not pcm[:1120].any() and np.array_equal(pcm[1120:], COMPANDED[1120:])


def test_a_change_to_a_codec_of_another_sample_rate_loses_nothing(decode):
    wide = soxr.resample(VOICE, 8000, 16000)
    narrow = numbered([each[12:] for each in sent()], 0, 160)
    g722 = numbered(encoded_by_ffmpeg("g722", 16000, wide), 9, 160)
    outcome, (pcm,) = decode(stream(narrow[:50] + g722[50:110] + narrow[110:]))
    assert outcome.status == 0 and len(pcm) == len(wide)
    for part in (slice(0, 15900), slice(35300, None)):
        assert snr_db(wide[part], pcm[part]) > 25
    assert snr_db(wide[18000:35000], pcm[18022:35022]) > 15  # G.722 has a delay of its own.


def test_a_capture_with_no_true_times_goes_by_its_timestamps(decode):
    datagrams = sent()
    later = changed(datagrams[100:], timestamp=lambda each: each.timestamp + 8000)
    frames = stream([*datagrams[:20], *datagrams[80:100], *later])
    outcome, (pcm,) = decode([(at / 20_000, frame) for at, frame in frames])
    assert "60 packets lost" in outcome.messages[0] and len(pcm) == 32000
    assert np.array_equal(pcm[24000:], COMPANDED[16000:])


def test_video_beside_the_only_audio_needs_no_folder(decode, run):
    video = stream(numbered([bytes(900)] * 20, 26, 3000), target=(BOB, 5006))
    Path("in.pcap").write_bytes(capture(video + stream(sent())))
    assert run("decode", "in.pcap").status == 0 and np.array_equal(read("in.wav"), COMPANDED)
    Path("video.pcap").write_bytes(capture(video))
    outcome = run("decode", "video.pcap")
    assert outcome.status == 1 and "no audio" in outcome.messages[-1]
