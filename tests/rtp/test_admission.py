"""Who gets a call's audio and whose is played, with a made-up network and clock."""

import struct
import time
from importlib import import_module

import numpy as np
import pytest

from adpcm_nn import OptionError
from adpcm_nn.rtp.admission import Dialler, Listener, Plain
from adpcm_nn.rtp.rtp_packet import Reporter, RtpPacket, is_rtcp, parse, says_goodbye
from support import package

HERE, THERE, ELSEWHERE = (("127.0.0.1", port) for port in (10, 20, 30))
KEY, WRONG_KEY = "5a" * 16, "5b" * 16


def call_key(text=KEY, settings=b"settings"):
    package("pylibsrtp")
    package("OpenSSL")
    return import_module("adpcm_nn.rtp.srtp").CallKey(text, settings)


def is_audio(datagram):
    return len(datagram) > 160 and datagram[0] == 0x80


class Wire:
    """Ends by address. Each says its own port number, 50 times a second."""

    def __init__(self, delay_s=0.0):
        self.ends, self.log, self.heard, self.now_s, self.sequence = {}, [], [], 0.0, 65530
        self.reports, self._under_way, self._delay_s = [], [], delay_s
        self.drops, self._began = lambda datagram: False, {}

    def add(self, kind, address, *arguments):
        def transmit(datagram, target):
            self._under_way.append((self.now_s + self._delay_s, address, target, datagram))

        self._began[address] = self.sequence
        self.ends[address] = kind(transmit, Reporter(7, 8000), *arguments)

    def listen(self, key=None):
        self.add(Listener, HERE, key or call_key())

    def dial(self, address=THERE, key=None):
        self.add(Dialler, address, HERE, key or call_key())

    def run(self, seconds, extra=()):
        """The set of (who heard, whom) in that time."""
        self.heard, logged = [], len(self.log)
        self._under_way += [(0, *each) for each in extra]
        for _ in range(round(50 * seconds)):
            self.now_s += 0.02
            self.sequence += 1
            for address, end in self.ends.items():
                speech, timestamp = bytes([address[1]]) * 160, 160 * self.sequence
                number = 65530 + self.sequence - self._began[address]  # Alike after each restart.
                end.send(RtpPacket(False, 0, number, timestamp, 7, speech).pack(), self.now_s)
                end.tick(self.now_s)
            arriving = [each[1:] for each in self._under_way if each[0] <= self.now_s]
            self._under_way = [each for each in self._under_way if each[0] > self.now_s]
            for source, target, datagram in arriving:
                self.log.append((source, target, datagram))
                end = None if self.drops(datagram) else self.ends.get(target)
                admitted = end and end.admit(datagram, source, self.now_s)
                if admitted and is_rtcp(admitted):
                    self.reports.append((source, admitted))
                elif admitted and is_audio(admitted):
                    self.heard.append((target[1], parse(admitted).payload[0]))
        self.recent = self.log[logged:]
        return set(self.heard)

    def audio_to(self, address):
        return [each for _, target, each in self.recent if target == address and is_audio(each)]


BOTH = {(10, 20), (20, 10)}


def encrypted(delay_s=0.0):
    wire = Wire(delay_s)
    wire.listen()
    wire.dial()
    return wire


def plain(payload_type=0):
    wire = Wire()
    wire.add(Plain, HERE, None, payload_type)
    wire.add(Plain, THERE, HERE, 0)
    return wire


@pytest.fixture
def wire():
    wire = encrypted()
    assert wire.run(1.5) == BOTH
    return wire


def keystreams(log):
    """The speech is known, so a ciphertext's first bytes give away its keystream."""
    return [
        bytes(byte ^ source[1] for byte in each[12:28]) for source, _, each in log if is_audio(each)
    ]


def test_the_audio_is_encrypted_and_no_keystream_is_used_twice_through_restarts(wire):
    for restart in (wire.dial, wire.listen, wire.dial, wire.listen):
        restart()
        wire.run(1.5)
        assert wire.run(0.2) == BOTH and len(wire.heard) == 20
    streams = keystreams(wire.log)
    assert len(set(streams)) == len(streams) > 400 and bytes(16) not in streams


def test_each_direction_has_its_own_key(wire):
    reflected = [(target, source, datagram) for source, target, datagram in wire.log]
    wire.ends[THERE].send = wire.ends[HERE].send = lambda *_: None
    wire.run(0.1)
    assert wire.run(0.1, reflected) == set()


def test_someone_with_the_wrong_key_gets_no_reply_and_disturbs_nothing(wire):
    wire.dial(ELSEWHERE, call_key(WRONG_KEY))
    assert wire.run(3) == BOTH and len(wire.heard) == 300
    del wire.ends[THERE]
    wire.run(7)
    assert ELSEWHERE not in [target for _, target, _ in wire.log]
    assert not wire.ends[ELSEWHERE].answered


def test_a_second_dialler_with_the_key_waits_until_the_first_has_gone(wire):
    wire.dial(ELSEWHERE)
    assert wire.run(3) == BOTH
    del wire.ends[THERE]
    wire.run(2)
    assert wire.run(1) == {(10, 30), (30, 10)}


@pytest.mark.parametrize("source", [THERE, ELSEWHERE])
@pytest.mark.parametrize("restarted", [False, True])
def test_a_replayed_call_is_not_played_and_does_not_redirect_the_audio(wire, source, restarted):
    replay = [(source, HERE, datagram) for _, target, datagram in wire.log if target == HERE]
    assert wire.run(1, replay) == BOTH and len(wire.heard) == 100 and not wire.audio_to(ELSEWHERE)
    del wire.ends[THERE]
    wire.run(6)
    if restarted:
        wire.listen()
    assert wire.run(1, replay) == set() and not wire.audio_to(source)


def test_a_replayed_listener_is_not_played(wire):
    replay = [each for each in wire.log if each[1] == THERE]
    del wire.ends[HERE]
    wire.dial()
    assert wire.run(1, replay) == set() and not wire.ends[THERE].answered


def test_changed_and_random_datagrams_do_no_harm(wire):
    random = np.random.default_rng(1)
    noise = [
        random.bytes(size) for size in [0, 1, 57, 2000, 60000, *random.integers(200, size=500)]
    ]
    changed = [each[:-1] + bytes([each[-1] ^ 1]) for *_, each in wire.log]
    junk = [(*ends, each) for each in noise + changed for ends in ((THERE, HERE), (HERE, THERE))]
    assert wire.run(1, junk) == BOTH and len(wire.heard) == 100


def test_a_call_comes_up_through_heavy_loss_and_back_after_an_outage(wire):
    wire.drops = lambda datagram: True
    wire.run(20)
    assert wire.run(1) == set() and not wire.audio_to(THERE) and not wire.audio_to(HERE)
    random = np.random.default_rng(2)
    wire.drops = lambda datagram: random.random() < 0.4
    wire.run(8)
    assert wire.run(1) == BOTH


def test_a_long_pause_in_the_audio_does_not_end_the_session(wire):
    wire.ends[THERE].send = lambda *_: None
    wire.run(20)
    assert wire.run(1) == {(20, 10)} and len(wire.heard) == 50


def test_other_codec_settings_are_named(wire):
    del wire.ends[THERE]
    wire.dial(ELSEWHERE, call_key(settings=b"other"))
    assert (30, 10) not in wire.run(3) and "codec settings" in wire.ends[ELSEWHERE].refusal


def test_keys_are_fresh_and_a_weak_one_is_refused():
    assert len({call_key(None).text for _ in range(9)}) == 9
    for text in ("secret", "00" * 15, ""):
        with pytest.raises(OptionError):
            call_key(text)


@pytest.mark.parametrize("impostor", ["dialler", "listener"])
def test_an_eavesdropper_who_repeats_the_greeting_gets_no_audio_and_is_not_heard(impostor):
    key, wire = call_key(WRONG_KEY), Wire()
    key.greeting, key.settings = call_key().greeting, call_key().settings
    for context in key._contexts:
        context.set_alpn_protos([key.greeting, key.settings])
        context.set_verify(1, lambda *_: True)
    wire.listen(key if impostor == "listener" else None)
    wire.dial(key=key if impostor == "dialler" else None)
    assert wire.run(12) == set() and any(source == HERE for source, *_ in wire.log)
    assert not any(is_audio(each) for *_, each in wire.log)
    assert not any(end.answered for end in wire.ends.values())


def test_the_handshake_is_dtls_srtp_with_an_ephemeral_key_exchange(wire):
    hello, answer = (datagram for *_, datagram in wire.log[:2])
    assert (hello[0], answer[:3]) == (22, b"\x16\xfe\xfd")
    # The server's hello: TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, and the extension use_srtp.
    assert answer[60 + answer[59] :][:2] == b"\xc0\x2b"
    assert bytes.fromhex("000e 0005 0002 0001 00") in answer
    assert max(len(datagram) for *_, datagram in wire.log) <= 1200


@pytest.mark.parametrize("round_trip_s", [0.3, 1.3, 3])
@pytest.mark.parametrize("loss", [0, 0.3])
def test_a_slow_and_lossy_call_settles_once_and_survives_restarts(round_trip_s, loss):
    wire, random = encrypted(round_trip_s / 2), np.random.default_rng(1)
    wire.drops = lambda datagram: random.random() < loss
    for restart in (wire.listen, wire.dial, wire.listen):
        restart()
        wire.run(4 * round_trip_s + 4)
        assert wire.run(5) == BOTH and len(wire.heard) > 450 * (1 - loss)
        assert all(datagram[0] >= 128 for *_, datagram in wire.recent)


def test_openssls_own_timer_does_not_upset_a_slow_handshake():
    wire = encrypted(0.65)
    wire.run(1)
    time.sleep(1.1)
    wire.run(2)
    assert wire.run(1) == BOTH


def test_a_new_handshake_after_a_freeze_loses_no_more_audio():
    wire = encrypted(0.1)
    wire.run(3)
    wire.drops = lambda datagram: True
    wire.run(1.5)
    wire.drops = lambda datagram: False
    assert wire.run(2) == BOTH and len(wire.heard) == 200


@pytest.mark.parametrize("source", [ELSEWHERE, ("127.0.0.2", HERE[1])])
def test_a_flood_of_bad_handshakes_does_not_keep_a_call_from_starting(wire, source):
    recorded = [datagram for *_, datagram in wire.log if datagram[0] < 64]
    alert = b"\x15\xfe\xfd" + bytes(7) + b"\x20\x00\x02\x02\x28"
    flood = [(source, end, each) for end in (HERE, THERE) for each in (*recorded, alert, b"\x16")]
    fresh = encrypted(0.05)
    for _ in range(70):
        heard = fresh.run(0.1, flood)
    assert heard == BOTH and not any(is_audio(each) for _, to, each in fresh.log if to == source)


@pytest.mark.parametrize("connect", [encrypted, plain])
def test_a_side_that_sends_audio_sends_sender_reports(connect):
    wire = connect()
    wire.run(9)
    for address in (HERE, THERE):
        report = [each for source, each in wire.reports if source == address][-1]
        kind, words, ssrc, ntp_s, _, timestamp, packets, octets = struct.unpack(
            "!xBH6I", report[:28]
        )
        assert (kind, words, ssrc, report[29], octets) == (200, 6, 7, 202, 160 * packets)
        assert ntp_s - 2208988800 == pytest.approx(time.time(), abs=60)
        assert 100 < packets <= timestamp / 160 - 65530 < packets + 10
    wire.ends[HERE].send = lambda *_: None
    wire.run(25)
    assert [each for source, each in wire.reports if source == HERE][-1][1] == 201
    wire.ends[HERE].leave(wire.now_s)
    wire.run(0.02)
    assert [says_goodbye(each) for _, each in wire.reports].count(True) == 1


def test_a_plain_listener_answers_the_first_stream_and_keeps_to_it():
    wire = Wire()
    wire.add(Plain, HERE, None, 0)
    stray = (ELSEWHERE, HERE, RtpPacket(False, 0, 1, 1, 1, bytes(160)).pack())
    wire.run(1, [stray])
    assert not wire.audio_to(ELSEWHERE)
    wire.add(Plain, THERE, HERE, 0)
    assert wire.run(1) == BOTH
    wire.add(Plain, ELSEWHERE, HERE, 0)
    assert wire.run(2) == BOTH


@pytest.mark.parametrize(
    ("port", "datagram"),
    [
        (20, RtpPacket(False, 13, 1, 1, 7, b"\x40").pack()),
        (20, Reporter(7, 8000).report(0)),
        (21, Reporter(7, 8000).report(0)),
    ],
    ids=["comfort noise", "RTCP", "RTCP on its own port"],
)
def test_a_plain_listener_keeps_sending_while_its_peer_pauses(port, datagram):
    wire = plain()
    wire.run(1)
    del wire.ends[THERE]
    for _ in range(8):
        wire.run(7.5, [(("127.0.0.1", port), HERE, datagram)])
        assert len(wire.audio_to(THERE)) == 375
    assert {to[1] for by, to, each in wire.recent if by == HERE and is_rtcp(each)} == {port}
    for _ in range(6):
        wire.run(5, [(("127.0.0.2", port), HERE, datagram)])
    assert not wire.audio_to(THERE)


def test_a_plain_listener_stops_sending_when_its_peer_hangs_up():
    wire = plain()
    wire.run(1)
    wire.ends.pop(THERE).leave(wire.now_s)
    wire.run(0.1)
    assert wire.run(1) == set() and not wire.audio_to(THERE)


def test_a_plain_stream_of_another_type_is_named_and_not_answered():
    wire = plain(payload_type=8)
    assert wire.run(1) == set() and wire.ends[HERE].other_type == 0
