"""The loopback's parts, on made-up devices."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.live import devices, loopback
from adpcm_nn.live.engine import Engine
from adpcm_nn.live.pace import Pace
from adpcm_nn.live.resampler import BlockResampler
from adpcm_nn.live.switchboard import Switchboard


def tone(hertz, samplerate, delay_s=0.0):
    return (
        10_000 * np.sin(2 * np.pi * hertz * (np.arange(samplerate) / samplerate - delay_s))
    ).astype(np.int16)


def switchboard(switchable):
    return Switchboard(8000, 10, False, {}, switchable, lambda done, total: None)


class FakePortAudio:
    """A stereo-only 48 kHz card, whose stream dies after five blocks."""

    PortAudioError = CallbackStop = RuntimeError
    default = SimpleNamespace(device={"input": 0, "output": 0})

    def query_devices(self):
        card = {"max_input_channels": 2, "max_output_channels": 2, "default_samplerate": 48000.0}
        return [
            {"index": index, "name": name, **card}
            for index, name in enumerate(["Built-in", "USB one", "USB two"])
        ]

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


@pytest.fixture
def fake(monkeypatch):
    for module in (devices, loopback):
        monkeypatch.setattr(module, "portaudio", FakePortAudio)


@pytest.mark.parametrize(("source", "target"), [(44100, 8000), (8000, 48000)])
def test_the_resampler_keeps_the_band_with_the_delay_that_it_states(source, target):
    resampler = BlockResampler(source // 100, target // 100)
    result = np.concatenate([*map(resampler, tone(3000, source).reshape(100, -1))])
    assert snr_db(tone(3000, target, resampler.delay / 100)[999:], result[999:]) > 50


def test_the_resampler_stops_aliases():
    result = np.concatenate([*map(BlockResampler(480, 80), tone(4400, 48000).reshape(100, -1))])
    assert np.abs(result[99:]).max() < 20


def test_switching_leaves_no_gap_and_no_click():
    board, played = switchboard(True), np.zeros((100, 80, 2), np.int16)
    engine, labels = Engine(board, 80, itertools.repeat(False), None), set()
    for block, speaker, key in zip(
        tone(310, 8000).reshape(100, 80), played, itertools.cycle("   p   +   g   b  b  p  -")
    ):
        board.press(key)
        engine.process(np.stack([block, block], axis=1), speaker)
        labels.add(board.current.label)
    assert len(labels) >= 7 and np.array_equal(played[..., 0], played[..., 1])
    assert min(map(snr_db, tone(310, 8000).reshape(100, 80)[1:], played[1:, :, 0])) > 8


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
    run = loopback.Loopback(hookup, switchboard(False), 8000, itertools.repeat(False), None, None)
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
