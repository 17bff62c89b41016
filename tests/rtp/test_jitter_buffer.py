"""The receiver on simulated networks. Delays are read from the audio, not from its statistics."""

import tracemalloc

import numpy as np
import pytest

from adpcm_nn import rtp
from adpcm_nn.evaluation.measures import pesq, snr_db
from adpcm_nn.rtp.rtp_packet import RtpPacket
from adpcm_nn.rtp.simulation import SimulatedNetwork
from adpcm_nn.rtp.stretching import Stretcher
from simulated_call import datagrams_of, delays_ms, heard
from support import SPEECH, package

VOICE = np.resize(SPEECH, 30 * 8000)


def call(pcm=VOICE, loss=0, jitter_ms=0, drift_ppm=0, payload="PCMU", **settings):
    """What is heard, its delays, and the receiver's statistics."""
    receiver = rtp.Receiver(8000, payload=payload)
    datagrams = datagrams_of(rtp.Sender(8000, payload=payload), pcm)
    played = heard(datagrams, receiver, SimulatedNetwork(loss, jitter_ms), drift_ppm, **settings)
    return played, delays_ms(pcm, played, 8000, drift_ppm), receiver.statistics


@pytest.mark.parametrize("drift_ppm", [0, 1000, -1000])
def test_on_a_clean_network_the_delay_is_short_and_nothing_is_lost(drift_ppm):
    _, delays, counts = call(drift_ppm=drift_ppm)
    assert np.nanmax(delays) <= 45 and (counts.lost, counts.late) == (0, 0)


def test_a_rough_network_sounds_good_and_the_statistics_say_what_happened():
    package("pesq")
    played, delays, counts = call(loss=3, jitter_ms=15, drift_ppm=200, payload="ADPCM-NN")
    assert pesq(VOICE, played[: len(VOICE)], 8000) > 3.3 and np.nanmean(delays) <= 110
    assert (
        30 < counts.lost < 60 and counts.late < 25 and 1495 < counts.received + counts.lost <= 1500
    )
    assert 8 < counts.jitter_ms < 30
    assert counts.delay_ms == pytest.approx(np.nanmean(delays[-8:]) - 20, abs=15)


def test_the_delay_comes_down_when_the_jitter_ends():
    random = np.random.default_rng(1)
    _, delays, _ = call(leaves_at=lambda s: s + (s < 5) * (0.1 - s % 0.1 + random.random() / 1e3))
    assert np.nanmean(delays[8:20]) > 90 and np.nanmean(delays[-8:]) <= 45


@pytest.mark.parametrize("stall_s", [0.3, 2, 20])
@pytest.mark.parametrize("jitter_ms", [0, 15])
def test_after_a_stall_in_the_network_the_delay_has_not_grown(stall_s, jitter_ms):
    end_s = 6 + stall_s
    _, delays, _ = call(jitter_ms=jitter_ms, leaves_at=lambda s: end_s if 6 < s < end_s else s)
    after = delays[round(4 * end_s) + 6 :][:12]
    assert np.nanmean(after) < np.nanmean(delays[12:24]) + 5 + jitter_ms


@pytest.mark.parametrize("who", ["sender", "listener"])
def test_after_a_stall_at_either_end_the_delay_has_not_grown(who):
    receiver, pieces = rtp.Receiver(8000, payload="PCMU"), []
    for number, datagram in enumerate(
        datagrams_of(rtp.Sender(8000, payload="PCMU"), VOICE[:80000])
    ):
        if who == "sender" and number == 200:
            receiver.pull(16000)
        receiver.push(datagram)
        stalled = who == "listener" and 100 <= number < 200
        pieces.append(np.zeros(160, np.int16) if stalled else receiver.pull(160))
    assert np.nanmax(delays_ms(VOICE[:75000], np.concatenate(pieces), 8000)[18:]) <= 20


@pytest.mark.parametrize("drift_ppm", [200, -200])
def test_after_an_hour_of_drift_the_delay_has_not_grown(drift_ppm):
    pcm = np.resize(SPEECH, 3600 * 8000)
    options = {"payload": "PCMU", "packet_ms": 200}  # Long packets only to keep the test quick.
    datagrams = datagrams_of(rtp.Sender(8000, **options), pcm)
    receiver, played, sent = rtp.Receiver(8000, **options), [], 0
    for block in range(3600 * 25 + 50):
        while sent < len(datagrams) and (sent + 1) * 5 <= block * (1 + drift_ppm / 1e6):
            receiver.push(datagrams[sent])
            sent += 1
        played.append(receiver.pull(320))
    late = 3590 * 8000
    played = np.concatenate(played)[round(late / (1 + drift_ppm / 1e6)) :]
    assert 200 < np.nanmean(delays_ms(pcm[late:], played, 8000)) < 300
    assert (receiver.statistics.lost, receiver.statistics.late) == (0, 0)


def test_drift_is_followed_in_sound_with_no_pauses_and_its_pitch_is_kept():
    tone = (8000 * np.sin(2 * np.pi * 440 / 8000 * np.arange(60 * 8000))).astype(np.int16)
    for drift_ppm in (3000, -3000):
        played, _, counts = call(tone, drift_ppm=drift_ppm)
        assert counts.delay_ms < 45 and counts.late == 0
        steady = played[8000:-8000].astype(float)
        assert np.abs(np.diff(steady)).max() < 1.2 * np.abs(np.diff(tone)).max()


def test_stretching_by_a_period_keeps_a_periodic_sound_as_it_is():
    voiced = np.tile(SPEECH[9000:9057], 9)
    stretcher = Stretcher(8000)
    period = stretcher.period(voiced[:160])
    assert period.samples % 57 == 0 and period.likeness > 0.99
    assert np.array_equal(stretcher.lengthened(voiced[:160], 57), voiced[:217])
    assert np.array_equal(stretcher.shortened(voiced[:160], 57), voiced[:103])


def test_packets_that_overtake_each_other_are_put_in_order():
    datagrams = datagrams_of(rtp.Sender(8000, payload="PCMA"), VOICE)
    receiver = rtp.Receiver(8000, payload="PCMA")
    swapped = [datagrams[number ^ 1] for number in range(len(datagrams))]
    played = heard(swapped, receiver, SimulatedNetwork())
    delay = round(8 * np.nanmedian(delays_ms(VOICE, played, 8000)[-20:]))
    assert snr_db(VOICE[-40000:], played[delay:][: len(VOICE)][-40000:]) > 30
    assert receiver.statistics.lost == 0 and receiver.statistics.late <= 5


def test_pull_gives_what_is_asked_whatever_has_come():
    random, receiver = np.random.default_rng(1), rtp.Receiver(8000, payload="PCMU")
    assert not receiver.pull(999).any()
    for datagram in datagrams_of(rtp.Sender(8000, payload="PCMU"), VOICE[:40000]):
        receiver.push(memoryview(datagram))
        count = int(random.choice([0, 1, 441, 200]))
        pcm = receiver.pull(count)
        assert pcm.shape == (count,) and pcm.dtype == np.int16


def test_memory_is_bounded_when_nobody_pulls():
    receiver = rtp.Receiver(8000, payload="PCMU")
    tracemalloc.start()
    for number in range(10_000):
        ssrc = number if number % 3 == 2 else 1
        receiver.push(RtpPacket(False, 0, number, 160 * number, ssrc, bytes(1400)).pack())
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1_500_000
