"""Who gets a call's audio and whose is played, with a made-up network and clock."""

import numpy as np
import pytest

from adpcm_nn import OptionError
from adpcm_nn.rtp.admission import Dialler, Listener, PlainGate
from adpcm_nn.rtp.handshake import CallKey
from adpcm_nn.rtp.rtp_packet import RtpPacket, parse
from support import package

HERE, THERE, ELSEWHERE = (("127.0.0.1", port) for port in (1, 2, 3))
KEY = CallKey()


class Wire:
    """Gates by address. Each says its own port number, 50 times a second."""

    def __init__(self):
        self.gates, self.log, self.heard, self.now_s, self.sequence = {}, [], [], 0.0, 65530
        self._under_way = []
        self.drops = lambda datagram: False

    def transmitter(self, source):
        return lambda datagram, target: self._under_way.append((source, target, datagram))

    def listen(self, key=KEY):
        self.gates[HERE] = Listener(self.transmitter(HERE), key, b"settings")

    def dial(self, address=THERE, key=KEY, settings=b"settings"):
        self.gates[address] = Dialler(self.transmitter(address), HERE, key, settings)

    def run(self, seconds, extra=()):
        """The set of (who heard, whom), and of (source, target) of all datagrams, in that time."""
        self.heard, logged = [], len(self.log)
        self._under_way += extra
        for _ in range(round(50 * seconds)):
            self.now_s += 0.02
            self.sequence += 1
            for address, gate in self.gates.items():
                speech = bytes([address[1]]) * 160
                gate.send(RtpPacket(False, 0, self.sequence, 0, 7, speech).pack(), self.now_s)
                gate.tick(self.now_s)
            arriving, self._under_way = self._under_way, []
            for source, target, datagram in arriving:
                self.log.append((source, target, datagram))
                gate = None if self.drops(datagram) else self.gates.get(target)
                if gate and (admitted := gate.admit(datagram, source, self.now_s)):
                    self.heard.append((target[1], parse(admitted).payload[0]))
        self.recent = self.log[logged:]
        return set(self.heard)

    def audio_to(self, address):
        return [each for _, target, each in self.recent if target == address and len(each) > 160]


BOTH = {(1, 2), (2, 1)}


@pytest.fixture
def wire():
    package("pylibsrtp")
    wire = Wire()
    wire.listen()
    wire.dial()
    assert wire.run(1) == BOTH
    return wire


def keystreams(log):
    """The speech is known, so a ciphertext's first bytes give away its keystream."""
    return [
        bytes(byte ^ source[1] for byte in each[12:28])
        for source, _, each in log
        if len(each) > 160
    ]


def test_the_audio_is_encrypted_and_no_keystream_is_used_twice_through_restarts(wire):
    for restart in (wire.dial, wire.listen, wire.dial, wire.listen):
        wire.sequence = 65530
        restart()
        wire.run(1.5)
        assert wire.run(0.2) == BOTH and len(wire.heard) == 20
    streams = keystreams(wire.log)
    assert len(set(streams)) == len(streams) > 400 and bytes(16) not in streams


def test_each_direction_has_its_own_key(wire):
    reflected = [(target, source, datagram) for source, target, datagram in wire.log]
    wire.gates[THERE].send = wire.gates[HERE].send = lambda *_: None
    wire.run(0.1)
    assert wire.run(0.1, reflected) == set()


def test_someone_with_the_wrong_key_gets_no_reply_and_disturbs_nothing(wire):
    wire.dial(ELSEWHERE, CallKey())
    assert wire.run(3) == BOTH and len(wire.heard) == 300
    del wire.gates[THERE]
    wire.run(7)
    assert ELSEWHERE not in [target for _, target, _ in wire.log]
    assert not wire.gates[ELSEWHERE].answered


def test_a_second_dialler_with_the_key_waits_until_the_first_has_gone(wire):
    wire.dial(ELSEWHERE)
    assert wire.run(3) == BOTH
    del wire.gates[THERE]
    wire.run(2)
    assert wire.run(1) == {(1, 3), (3, 1)}


@pytest.mark.parametrize("source", [THERE, ELSEWHERE])
@pytest.mark.parametrize("restarted", [False, True])
def test_a_replayed_call_is_not_played_and_does_not_redirect_the_audio(wire, source, restarted):
    replay = [(source, HERE, datagram) for _, target, datagram in wire.log if target == HERE]
    assert wire.run(1, replay) == BOTH and len(wire.heard) == 100 and not wire.audio_to(ELSEWHERE)
    del wire.gates[THERE]
    wire.run(6)
    if restarted:
        wire.listen()
    assert wire.run(1, replay) == set() and not wire.audio_to(source)


def test_a_replayed_listener_is_not_played(wire):
    replay = [each for each in wire.log if each[1] == THERE]
    del wire.gates[HERE]
    wire.dial()
    assert wire.run(1, replay) == set() and not wire.gates[THERE].answered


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
    wire.gates[THERE].send = lambda *_: None
    wire.run(20)
    assert wire.run(1) == {(2, 1)} and len(wire.heard) == 50


def test_other_codec_settings_are_named(wire):
    del wire.gates[THERE]
    wire.dial(ELSEWHERE, settings=b"other")
    assert (3, 1) not in wire.run(3) and "codec settings" in wire.gates[ELSEWHERE].refusal


def test_keys_are_fresh_and_a_weak_one_is_refused():
    assert len({CallKey().text for _ in range(9)}) == 9
    for text in ("secret", "00" * 15, ""):
        with pytest.raises(OptionError):
            CallKey(text)


def test_a_plain_listener_answers_the_first_stream_and_keeps_to_it():
    wire = Wire()
    wire.gates[HERE] = PlainGate(wire.transmitter(HERE), None, 0)
    stray = (ELSEWHERE, HERE, RtpPacket(False, 0, 1, 1, 1, bytes(160)).pack())
    wire.run(1, [stray])
    assert not wire.audio_to(ELSEWHERE)
    wire.gates[THERE] = PlainGate(wire.transmitter(THERE), HERE, 0)
    assert wire.run(1) == BOTH
    wire.gates[ELSEWHERE] = PlainGate(wire.transmitter(ELSEWHERE), HERE, 0)
    assert wire.run(2) == BOTH


def test_a_plain_stream_of_another_type_is_named_and_not_answered():
    wire = Wire()
    wire.gates[HERE] = PlainGate(wire.transmitter(HERE), None, 8)
    wire.gates[THERE] = PlainGate(wire.transmitter(THERE), HERE, 0)
    assert wire.run(1) == set() and wire.gates[HERE].other_type == 0
