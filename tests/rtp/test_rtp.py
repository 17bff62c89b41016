"""The header, the payloads and the stream's rules, against RFC 3550 and 3551."""

import struct

import numpy as np
import pytest
from dpkt.rtp import RTP

import adpcm_nn
from adpcm_nn import g711, g726, rtp
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.media import Media, options_in
from adpcm_nn.rtp.rtp_packet import RtpPacket, parse
from simulated_call import datagrams_of
from support import SPEECH, gil_watch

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
    assert np.array_equal(pcm, COMPANDED) and counts.duplicates == len(datagrams) + 30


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
    assert text.splitlines()[-6:] == [
        "m=audio 5004 RTP/AVP 111 101",
        "a=rtpmap:111 G726-24/8000",
        "a=rtpmap:101 telephone-event/8000",
        "a=fmtp:101 0-15",
        "a=ptime:20",
        "a=rtcp-mux",
    ]
    (section,) = sdp.read(rtp.Sender(8000, packet_bytes=40).media.sdp("::1", 6000).encode())
    assert (section.host[-1], section.port, section.encodings[96][:2]) == (
        1,
        6000,
        ("ADPCM-NN", 8000),
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"shaping": False}, {"packet_bytes": 40}, {"bits": 3}, {"quantizer": "envelope"},
     {"quantizer": "g726"}, {"predictor": "rls"}, {"predictor": "rls", "bitrate": 24},
     {"predictor": "prnn:modules=3", "packet_bytes": 60, "shaping": False}, {"redundancy": True}],
)  # fmt: skip
@pytest.mark.parametrize("samplerate", [8000, 44100])
def test_the_sdp_gives_the_scheme_however_it_was_chosen(options, samplerate):
    def described(media):
        return sdp.read(media.sdp("::1", 6000).encode())[0].encodings[96]

    media = Media(samplerate, **options)
    again = Media(samplerate, **options_in(described(media)))
    assert again.identity == media.identity and described(again) == described(media)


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


OURS, SILENT_START = {"payload": "ADPCM-NN"}, np.concatenate([0 * VOICE[:4000], VOICE[:12000]])


@pytest.mark.parametrize("pcm", [VOICE[4000:20000], SILENT_START], ids=["speech", "silence first"])
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [*((OURS, {"payload": name}) for name in rtp.PAYLOAD_NAMES[2:7]),
     (OURS, {"payload": "PCMA", "payload_type": 96}),
     (OURS | {"bits": 4}, {"payload": "G726-32"}),
     (OURS | {"bits": 4}, {"payload": "PCMU", "payload_type": 96}),
     (OURS | {"packet_bytes": 40}, {"payload": "G726-16"}),
     ({"payload": "G726-32"}, {"payload": "G726-24"}),
     ({"payload": "G726-16"}, {"payload": "G726-32"}),
     ({"payload": "PCMU", "payload_type": 96}, {"payload": "G726-32"}),
     ({"payload": "PCMA"}, {"payload": "PCMU"}),
     ({"payload": "G726-32"}, OURS),
     ({"payload": "G726-16"}, OURS | {"packet_bytes": 40}),
     *((OURS | other, OURS) for other in ({"shaping": False}, {"packet_ms": 10}, {"packet_ms": 40},
        {"predictor": "rls"}, {"bits": 3}, {"packet_bytes": 40})),
     (OURS, OURS | {"packet_bytes": 40}),
     (OURS, OURS | {"predictor": "rls"})],
    ids=str,
)  # fmt: skip
def test_another_codec_or_other_settings_are_counted_and_not_played(pcm, theirs, ours):
    datagrams = sent(pcm, **theirs)
    heard, counts = played([*datagrams, [], []], **ours)
    assert np.abs(heard).max() <= 8 and counts.lost == 0
    assert counts.rejected >= 0.7 * len(datagrams) and counts.concealed_ms >= 20 * counts.rejected


@pytest.mark.parametrize("payload", ["PCMU", "G726-16", "G726-24", "AAL2-G726-32", "G726-40"])
def test_no_sound_in_the_right_codec_is_rejected(payload):
    random, times = np.random.default_rng(1), np.arange(8000)
    sounds = [
        VOICE,
        30000 * np.sin(times * 1.65),
        0 * times,
        random.normal(0, 8000, 8000),
        8.0 * VOICE,
    ]
    pcm = np.concatenate(sounds).clip(-32768, 32767).astype(np.int16)
    assert played(sent(pcm, payload), payload)[1].rejected == 0


@pytest.mark.parametrize("payload", ["G726-24", "G726-32", "G726-40"])
def test_g726_may_start_at_full_scale(payload):
    noise = np.random.default_rng(1).integers(-32768, 32768, 8000, np.int16)
    assert played(sent(noise, payload), payload)[1].rejected == 0


@pytest.mark.parametrize(("theirs", "ours"), [({"bitrate": 12}, {}), ({}, {"bitrate": 12})])
def test_another_split_is_counted_and_not_played(theirs, ours):
    receiver = rtp.Receiver(16000, **ours)
    for datagram in datagrams_of(rtp.Sender(16000, **theirs), VOICE):
        receiver.push(datagram)
        assert not receiver.pull(320).any()
    assert receiver.statistics.rejected > 90


def test_rfc_3389_noise_has_its_level_and_colour_and_ends_when_the_sender_has_gone():
    datagrams = sent(VOICE[:8000], start=(0, 0))
    ssrc = parse(datagrams[0]).ssrc
    noise = RtpPacket(False, 13, 50, 8000, ssrc, bytes([40, 20])).pack()
    report = struct.pack("!BBHI", 0x80, 201, 1, ssrc)
    pcm, counts = played([*datagrams, noise, *[[]] * 399, report, *[[]] * 600])
    pause = pcm[9000 : 18 * 8000].astype(float)
    assert 20 * np.log10(pause.std() / 32768) == pytest.approx(-40, abs=0.5)
    assert np.corrcoef(pause[1:], pause[:-1])[0, 1] == pytest.approx(0.84, abs=0.03)
    assert not pcm[20 * 8000 :].any() and counts.silent_s == pytest.approx(12, abs=0.1)
    assert counts.paused_ms == pytest.approx(18000, abs=50) and counts.rejected == 0


def test_our_comfort_noise_ends_when_the_sender_has_gone():
    room = np.random.default_rng(1).normal(0, 60, 48000).astype(np.int16)
    pcm, _ = played([*sent(room, "ADPCM-NN", dtx=True), *[[]] * 200], "ADPCM-NN")
    assert pcm[40000:56000].std() > 30 and not pcm[-4000:].any()


def pressed(keys, payload="PCMU", **options):
    sender = rtp.Sender(8000, payload=payload, **options)
    datagrams = datagrams_of(sender, VOICE[:1600])
    sender.press(keys)
    return datagrams + datagrams_of(sender, VOICE[1600:])


def test_a_key_is_sent_as_rfc_4733_says():
    packets = list(map(RTP, pressed("#")))
    events = packets[10:17]
    assert [each.pt for each in packets[9:18]] == [0, *[101] * 7, 0]
    assert {(each.ts - packets[0].ts) % 2**32 for each in events} == {1600}
    assert [each.m for each in events] == [1, 0, 0, 0, 0, 0, 0]
    assert [struct.unpack("!BBH", each.data) for each in events] == [
        *((11, 10, 160 * turn) for turn in range(1, 5)),
        *[(11, 128 + 10, 800)] * 3,
    ]
    assert (packets[17].ts - packets[0].ts) % 2**32 == 17 * 160
    with pytest.raises(adpcm_nn.OptionError):
        rtp.Sender(8000, payload="PCMU").press("12x")


@pytest.mark.parametrize(
    "options", [{"payload": "PCMU"}, {"payload": "G726-32"}, OURS | {"expected_loss": 0}], ids=str
)
def test_each_key_is_received_once_and_the_audio_goes_on(options):
    datagrams, receiver, pieces = pressed("55#0d", **options), rtp.Receiver(8000, **options), []
    for number, datagram in enumerate(datagrams):
        if not (parse(datagram).payload_type == 101 and number % 3 == 0):
            receiver.push(datagram)
            receiver.push(datagrams[max(number - 4, 0)] * (number % 3 != 1))
        pieces.append(receiver.pull(160))
    assert receiver.keys == "55#0D" and receiver.statistics.rejected == 0
    after, spoken = np.concatenate(pieces)[9600:], VOICE[9600:12000]
    assert max(np.corrcoef(after[late:][:2400], spoken)[0, 1] for late in range(400)) > 0.8


def test_a_key_that_outlasts_the_duration_field_is_one_key():
    receiver = rtp.Receiver(8000, payload="PCMU")
    for number, (start, duration) in enumerate([(0, 400), (0, 0xFFFF), (0xFFFF, 400)]):
        receiver.push(
            RtpPacket(False, 110, number, start, 1, struct.pack("!BBH", 7, 10, duration)).pack()
        )
    assert receiver.keys == "7"


@pytest.mark.parametrize("payload", ["ADPCM-NN", "PCMU", "G726-32"])
def test_neither_end_lets_go_of_the_gil(payload):
    options = {"payload": payload, "packet_ms": 40} | (
        {"dtx": True} if payload == "ADPCM-NN" else {}
    )
    sender, receiver = rtp.Sender(48000, **options), rtp.Receiver(48000, **options)
    room = np.random.default_rng(1).normal(0, 30, 48000).astype(np.int16)
    blocks = np.concatenate([VOICE, room, np.tile(VOICE, 4)])[: 100 * 1920].reshape(-1, 1920)
    held = []
    with gil_watch() as turns:
        for number, block in enumerate(blocks):
            sender.press("1" * (number == 5))
            held += [sender.encode(block)] * (number % 9 not in (3, 4))
            while held and not 50 < number < 62:
                receiver.push(held.pop(0))
            receiver.pull(1920)
        assert not turns and receiver.statistics.concealed_ms and receiver.statistics.stretched_ms
