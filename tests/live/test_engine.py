"""The loopback's parts, on made-up devices."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from adpcm_nn.dsp.resampling import BlockResampler
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.live import devices, session
from adpcm_nn.live.engine import Engine
from adpcm_nn.live.loopback import Loopback
from adpcm_nn.live.pace import Pace
from adpcm_nn.live.switchboard import Switchboard
from adpcm_nn.packets.links import our_link
from support import SPEECH


def tone(hertz, samplerate, delay_s=0.0):
    return (
        10_000 * np.sin(2 * np.pi * hertz * (np.arange(samplerate) / samplerate - delay_s))
    ).astype(np.int16)


def loopback(switchable=False, lost=(), **options):
    """The route, with a network that loses the packets with the numbers in `lost`."""
    options = {"packet_ms": 10, **options}
    board = Switchboard(8000, options, bool(lost), switchable, lambda done, total: None)
    return Loopback(board, (number in lost for number in itertools.count()))


def carried(route, pcm):
    passages = [route.carry(block) for block in pcm[: len(pcm) // 80 * 80].reshape(-1, 80)]
    return np.concatenate([each.played for each in passages]), [
        each.sent_bytes for each in passages
    ]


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
    route, played = loopback(switchable=True), np.zeros((100, 80, 2), np.int16)
    engine, labels = Engine(route, 80, None), set()
    for block, speaker, key in zip(
        tone(310, 8000).reshape(100, 80), played, itertools.cycle("   p   +   g   b  b  p  -")
    ):
        route.press(key)
        engine.process(np.stack([block, block], axis=1), speaker)
        labels.add(route.label)
    assert len(labels) >= 7 and np.array_equal(played[..., 0], played[..., 1])
    assert (
        min(map(snr_db, tone(310, 8000).reshape(100, 80)[1:], played[1:, :, 0], strict=False)) > 8
    )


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
    run = session.Session(hookup, loopback(), None, None)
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
