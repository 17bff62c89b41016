"""The session with a loopback or a call in it, on made-up devices."""

import itertools
import queue
import time
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from adpcm_nn import rtp
from adpcm_nn.dsp.resampling import BlockResampler
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.live import devices, session
from adpcm_nn.live.call import Call
from adpcm_nn.live.loopback import Loopback
from adpcm_nn.live.meters import Meters
from adpcm_nn.live.session import Pace, Session, blocks_of
from adpcm_nn.packets.links import SimulatedNetwork, losses, our_link
from adpcm_nn.rtp.admission import Plain
from adpcm_nn.rtp.rtp_packet import Reporter
from support import SPEECH, gil_watch

PEER = ("127.0.0.1", 2)


def tone(hertz, samplerate, delay_s=0.0):
    return (
        10_000 * np.sin(2 * np.pi * hertz * (np.arange(samplerate) / samplerate - delay_s))
    ).astype(np.int16)


def loopback(lost=(), **options):
    """With a network that loses the packets with the numbers in `lost`."""
    network = (number in lost for number in itertools.count()) if lost else None
    return Loopback(8000, {"packet_ms": 10, **options}, network, bypass=False)


def carried(loop, pcm):
    blocks = [loop.carry(block) for block in pcm[: len(pcm) // 80 * 80].reshape(-1, 80)]
    return np.concatenate([each.played for each in blocks]), [each.sent_bytes for each in blocks]


def card(samplerate, channels=2):
    port = devices.Port(0, "made up", channels)
    return devices.Hookup(samplerate, port, port)


def call_to_itself(samplerate, network, **options):
    """The call and its connection, which has no socket."""
    sender, receiver = rtp.Sender(samplerate, **options), rtp.Receiver(samplerate, **options)
    connection = SimpleNamespace(outgoing=queue.SimpleQueue(), incoming=deque(), trouble=None)
    admission = Plain(None, Reporter(1, samplerate), PEER, sender.media.payload_type)
    admission.heard_s = time.monotonic() + 1000
    return Call(sender, receiver, connection, admission, network), connection


class FakePortAudio:
    """A stereo-only 48 kHz card, whose stream dies after five blocks."""

    PortAudioError = CallbackStop = RuntimeError
    default = SimpleNamespace(device={"input": 0, "output": 0})

    def query_devices(self):
        card = {"max_input_channels": 2, "max_output_channels": 2, "default_samplerate": 48000.0}
        return [
            {"index": index, "name": name, "hostapi": 0, **card}
            for index, name in enumerate(["Built-in", "USB one", "USB two"])
        ]

    def query_hostapis(self, index=None):
        api = {"name": "ALSA", "default_input_device": 0, "default_output_device": 0}
        return [api] if index is None else api

    def check_input_settings(self, device, channels, dtype, samplerate):
        if (channels, samplerate) != (2, 48000):
            raise RuntimeError

    check_output_settings = check_input_settings

    def Stream(self, callback, blocksize, channels, **settings):
        def start():
            for _ in range(5):
                callback(
                    *(np.zeros((blocksize, count), np.int16) for count in channels),
                    blocksize,
                    None,
                    None,
                )

        return SimpleNamespace(start=start, close=lambda: None, active=False)


class FakeWindows(FakePortAudio):
    """Two microphones and a speaker under each host API. MME cuts their names to 31 characters."""

    APIS = ("MME", "Windows DirectSound", "Windows WASAPI")
    NAMES = (
        "Microphone Array (Realtek(R) Audio)",
        "Headset Microphone (Jabra EVOLVE 20 MS)",
        "Speakers (Realtek High Definition Audio)",
    )
    default = SimpleNamespace(device={"input": 0, "output": 2})

    def query_devices(self):
        return [
            {
                "index": 3 * api + place,
                "name": name if api else name[:31],
                "hostapi": api,
                "max_input_channels": 2 * (place < 2),
                "max_output_channels": 2 * (place == 2),
                "default_samplerate": 48000.0,
            }
            for api in range(3)
            for place, name in enumerate(self.NAMES)
        ]

    def query_hostapis(self, index=None):
        apis = [
            {"name": name, "default_input_device": 3 * api, "default_output_device": 3 * api + 2}
            for api, name in enumerate(self.APIS)
        ]
        return apis if index is None else apis[index]


@pytest.fixture
def fake(monkeypatch):
    for module in (devices, session):
        monkeypatch.setattr(module, "portaudio", FakePortAudio)


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(devices, "portaudio", FakeWindows)


@pytest.mark.parametrize(("source", "target"), [(44100, 8000), (8000, 48000)])
def test_the_resampler_keeps_the_band_with_the_delay_that_it_states(source, target):
    resampler = BlockResampler(source // 100, target // 100)
    result = np.concatenate([*map(resampler, tone(3000, source).reshape(100, -1))])
    assert snr_db(tone(3000, target, resampler.delay / 100)[999:], result[999:]) > 50


def test_the_resampler_stops_aliases():
    result = np.concatenate([*map(BlockResampler(480, 80), tone(4400, 48000).reshape(100, -1))])
    assert np.abs(result[99:]).max() < 20


def test_switching_leaves_no_gap_and_no_click():
    loop, played, labels = loopback(), np.zeros((100, 80, 2), np.int16), set()
    run = Session(card(8000), loop.carry, 8000, 80)
    for block, speaker, key in zip(
        tone(310, 8000).reshape(100, 80), played, itertools.cycle("   p   +   g   b  b  p  -")
    ):
        loop.press(key)
        run.callback(np.stack([block, block], axis=1), speaker)
        labels.add(loop.statistics(run.meters).label)
    assert len(labels) >= 7 and np.array_equal(played[..., 0], played[..., 1])
    assert (
        min(map(snr_db, tone(310, 8000).reshape(100, 80)[1:], played[1:, :, 0], strict=False)) > 8
    )


@pytest.mark.parametrize(
    ("options", "keys", "label"),
    [
        ({}, "p++", "prnn, 32 kbit/s average"),
        ({}, "----ppp", "gru, 8 kbit/s average"),
        ({"bitrate": 20}, "bx-", "gru, 16 kbit/s average"),
        ({"packet_bytes": 25}, "p+", "prnn, 25.6 kbit/s"),
        ({"bits": 3, "max_packet_bytes": 35}, "++", "gru, 25.6 kbit/s"),
        ({"predictor": "lms", "quantizer": "g726"}, "pppp-gg", "lms, 27.2 kbit/s"),
    ],
)
def test_a_key_changes_one_thing(options, keys, label):
    loop = loopback(**options)
    for key in keys:
        loop.press(key)
    assert loop.statistics(Meters(0.01)).label == label


def test_the_meters_follow_a_switch_at_once():
    loop, meters = loopback(), Meters(0.01)
    meters.add([*map(loop.carry, SPEECH[:16000].reshape(-1, 80))])
    loop.press("b")
    meters.add([*map(loop.carry, SPEECH[16000:16400].reshape(-1, 80))])
    rows = loop.statistics(meters).rows
    assert rows["bitrate"].startswith("128.0") and rows["SNR"] == "exact"


def microphone(samples, channels):
    """Blocks of speech with a pause in it, as a 48 kHz card gives them."""
    room = np.random.default_rng(1).normal(0, 30, 8000).astype(np.int16)
    sound = np.concatenate([SPEECH[:12000], room, SPEECH[12000:24000]]).repeat(6)
    return sound.repeat(channels).reshape(-1, samples, channels)


@pytest.mark.parametrize(
    ("samplerate", "packet_ms", "channels", "from_file"),
    [(8000, 10, 2, False), (16000, 40, 1, False), (48000, 20, 2, False), (16000, 40, 2, True)],
)
def test_the_loopbacks_whole_callback_keeps_the_gil(samplerate, packet_ms, channels, from_file):
    """One that let go would wait milliseconds for a busy thread to give it back."""
    options = {"packet_ms": packet_ms, "expected_loss": 10, "dtx": True}
    loop = Loopback(samplerate, options, losses(15), bypass=False)
    source = blocks_of(np.tile(SPEECH, 3), loop.length, 1) if from_file else None
    run = Session(card(48000, channels), loop.carry, samplerate, loop.length, source)
    blocks = microphone(48 * packet_ms, channels)
    speaker = np.zeros_like(blocks[0])
    for key, part in zip(" pgb", np.array_split(blocks, 4), strict=True):
        loop.press(key)
        with gil_watch() as turns:
            for block in part:
                run.callback(None if from_file else block, speaker)
            assert not turns
    assert "on purpose" in loop.statistics(run.meters).rows["lost"]


@pytest.mark.parametrize(
    ("samplerate", "options"),
    [
        (8000, {"expected_loss": 10, "dtx": True}),
        (48000, {"expected_loss": 10, "packet_ms": 60}),
        (8000, {"payload": "G726-32"}),
        (8000, {"payload": "PCMA", "packet_ms": 100}),
    ],
    ids=str,
)
def test_a_calls_whole_callback_keeps_the_gil(samplerate, options):
    call, connection = call_to_itself(samplerate, SimulatedNetwork(15, 30), **options)
    run = Session(card(48000), call.carry, samplerate, call.length)
    blocks, speaker = microphone(480, 2), np.zeros((480, 2), np.int16)
    with gil_watch() as turns:
        for number, block in enumerate(blocks):
            call.press("m" * (number in (350, 360)))
            run.callback(block, speaker)
            while not connection.outgoing.empty() and not 100 < number < 120:
                connection.incoming.append(connection.outgoing.get_nowait())
        assert not turns
    counts = call._receiver.statistics
    assert counts.lost and counts.concealed_ms and counts.stretched_ms


@pytest.mark.parametrize(
    ("ours", "theirs", "news"),
    [
        ({}, {}, "connected to"),
        ({}, {"predictor": "rls"}, "other settings"),
        ({}, {"payload": "G726-32"}, "another codec"),
        ({"payload": "G726-32"}, {}, "another codec"),
    ],
)
def test_a_call_says_why_it_plays_nothing(ours, theirs, news):
    call, connection = call_to_itself(8000, SimulatedNetwork(), **ours)
    other = rtp.Sender(8000, **theirs)
    for number, block in enumerate(SPEECH[:16000].reshape(-1, 160)):
        connection.incoming.append(other.encode(block))
        call.carry(block[:80]), call.carry(block[80:])
        if number % 5 == 0:
            shown = call.statistics(Meters(0.01))
    assert news in shown.news and ("rejected" in shown.summary) == (ours != theirs)


def test_the_first_packet_after_the_answer_needs_none_before_it():
    call, connection = call_to_itself(8000, SimulatedNetwork(), expected_loss=0)
    for number, block in enumerate(SPEECH[:3200].reshape(-1, 80)):
        call._admission.answered = number >= 10
        played = call.carry(block).played
        while not connection.outgoing.empty():
            connection.incoming.append(connection.outgoing.get())
    assert played.any()


def test_telephone_keys_that_are_typed_in_a_call_are_shown_at_the_other_end():
    call, connection = call_to_itself(8000, SimulatedNetwork(), payload="PCMU")
    for number, block in enumerate(SPEECH[:16000].reshape(-1, 80)):
        for key in "4x4#" * (number == 20):
            call.press(key)
        call.carry(block)
        while not connection.outgoing.empty():
            connection.incoming.append(connection.outgoing.get_nowait())
    shown = call.statistics(Meters(0.01))
    assert shown.rows["keys"] == "44#" and shown.summary.endswith("keys 44#")


def test_with_losses_the_loopback_waits_for_the_following_packet():
    lost = range(5, 400, 10)
    link = our_link(8000, packet_ms=10)
    packets = [link.send(block) for block in SPEECH[:32000].reshape(-1, 80)]
    expected = [
        link.receive(None, packets[number + 1]) if number in lost else link.receive(packet)
        for number, packet in enumerate(packets)
    ]
    played, _ = carried(loopback(lost=lost), SPEECH[:32080])
    assert np.array_equal(played[80:], np.concatenate(expected))


def test_with_dtx_the_loopback_sends_next_to_nothing_in_a_pause_and_plays_noise():
    room = np.random.default_rng(1).normal(0, 60, 40000).astype(np.int16)
    played, sizes = carried(loopback(dtx=True), room)
    assert np.mean(sizes[-200:]) < 2 and 30 < played[-8000:].std() < 120


@pytest.mark.parametrize(
    ("microphone", "speaker", "numbers"),
    [
        ("jabra", None, (1, 2)),
        ("EVOLVE 20 MS", None, (1, 2)),
        (FakeWindows.NAMES[0], FakeWindows.NAMES[2], (0, 2)),
        ("7", None, (7, 8)),
        ("jabra", "8", (7, 8)),
    ],
)
def test_on_windows_a_name_is_one_device_and_both_are_under_one_host_api(
    windows, microphone, speaker, numbers
):
    hookup = devices.hook_up(microphone, speaker, True, 8000, False)
    assert (hookup.microphone.number, hookup.speaker.number) == numbers


def test_on_windows_a_real_ambiguity_is_refused_and_the_list_shows_host_apis(windows, run):
    assert run("loopback", "--input-device", "microphone").failed_with("fits several")
    assert run("loopback", "--input-device", 1, "--output-device", 8).failed_with("host APIs")
    lines = run("loopback", "--list-devices").out.splitlines()
    assert "host API" in lines[0] and "MME" in lines[2] and "WASAPI" in lines[-1]


def test_a_stereo_only_48_khz_device_is_accepted(fake):
    assert devices.hook_up("two", None, True, 8000, False) == (
        48000,
        (2, "USB two", 2),
        (0, "Built-in", 2),
    )
    with pytest.raises(devices.DeviceError, match="several input devices"):
        devices.hook_up("usb", None, True, 8000, False)


def test_an_unplugged_device_is_reported_and_the_audio_so_far_is_kept(fake):
    hookup = devices.hook_up(None, None, True, 8000, False)
    run = Session(hookup, loopback().carry, 8000, 80)
    assert sum(map(len, run.run(lambda: None))) == 5 * 80
    assert "plug it back in" in str(run.failure)


@pytest.mark.parametrize(
    ("time_of", "backlogged"),
    [
        (lambda block: 0.01001 * block, False),
        (lambda block: 0.1 * (block // 10), False),
        (lambda block: 0.01 * block + 0.3 * (block > 3), False),
        (lambda block: max(0.01 * block, 3.0 * (block > 200)), False),
        (lambda block: 0.01 * block + 0.1 * (block > 200), True),
    ],
    ids=["slow clock", "bursts", "slow start", "stall made up", "stall kept"],
)
def test_only_a_lasting_backlog_is_noticed(time_of, backlogged):
    pace = Pace(0.01)
    assert any(pace.tick(time_of(block)) or pace.backlogged for block in range(9000)) == backlogged
