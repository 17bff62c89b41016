"""The receiver on simulated networks. Delays are read from the audio, not from its statistics."""

import tracemalloc

import numpy as np
import pytest

from adpcm_nn import OptionError, g711, rtp
from adpcm_nn.evaluation.measures import pesq, snr_db
from adpcm_nn.packets.links import SimulatedNetwork
from adpcm_nn.rtp.rtp_packet import RtpPacket
from adpcm_nn.rtp.stretching import Stretcher
from simulated_call import datagrams_of, delays_ms, heard
from support import SPEECH, package

VOICE = np.resize(SPEECH, 30 * 8000)
COMPANDED = g711.decode(g711.encode(VOICE))


def call(
    pcm=VOICE, loss=0, jitter_ms=0, drift_ppm=0, payload="PCMU", limits=(0, 10_000), **settings
):
    """What is heard, its delays, and the receiver's statistics."""
    receiver = rtp.Receiver(8000, payload=payload, min_delay_ms=limits[0], max_delay_ms=limits[1])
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
    assert pesq(VOICE, played[: len(VOICE)], 8000) > 3.4 and np.nanmean(delays) <= 110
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


def in_bursts(period_s, ahead):
    return lambda spoken_s: (np.ceil(spoken_s / period_s - 1e-6) - ahead) * period_s


@pytest.mark.parametrize("ahead", [0, 1])
@pytest.mark.parametrize(("period_s", "packet_ms"), [(0.1, 20), (0.6, 20), (1, 2.5), (2, 20)])
def test_a_sender_that_hands_over_its_audio_in_bursts_has_all_of_it_played(
    period_s, packet_ms, ahead
):
    options = {"payload": "PCMU", "packet_ms": packet_ms}
    receiver, datagrams = (
        rtp.Receiver(8000, **options),
        datagrams_of(rtp.Sender(8000, **options), VOICE),
    )
    played = heard(
        [*datagrams, *[b""] * len(datagrams)],
        receiver,
        SimulatedNetwork(),
        0,
        in_bursts(period_s, ahead),
    )
    assert receiver.statistics.late == 0
    assert COMPANDED[4 * 8000 :].tobytes() in played.tobytes()


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("speed", [2.5, 1000])
def test_bursts_of_any_size_and_speed_are_played(ahead, speed):
    edges = np.cumsum([0, *np.random.default_rng(1).uniform(0.1, 2, 60)])

    def leaves_at(spoken_s):
        start, end = edges[np.searchsorted(edges, spoken_s) - 1 :][:2]
        return start + (spoken_s - start) / speed if ahead else end - (end - spoken_s) / speed

    assert call(leaves_at=leaves_at)[2].late == 0


@pytest.mark.parametrize(("freeze_s", "period_s"), [(0.1, 2), (0.06, 1.01), (0.25, 5)])
def test_a_link_that_keeps_freezing_is_learned(freeze_s, period_s):
    package("pesq")
    scores = []
    for held_s in (0, freeze_s):
        played, delays, counts = call(
            leaves_at=lambda s, h=held_s: s + (s > 1) * max(h - s % period_s, 0)
        )
        late = played[88000 + round(8 * np.nanmedian(delays)) :]
        scores.append(pesq(VOICE[88000:], late[: len(VOICE) - 88000], 8000))
    assert scores[1] > scores[0] - 0.2 and counts.delay_ms < 1000 * freeze_s + 30


def test_freezes_are_learned_though_their_packets_come_out_of_order():
    _, delays, counts = call(jitter_ms=5, leaves_at=lambda s: s + (s > 1) * max(0.1 - s % 2, 0))
    assert np.nanmin(delays[28:]) > 110 and counts.shortened_ms < 200


@pytest.mark.parametrize("delay_ms", [60, 200])
def test_a_fixed_wait_is_never_stretched_and_keeps_time_through_a_freeze(delay_ms):
    receiver = rtp.Receiver(8000, payload="PCMU", min_delay_ms=delay_ms, max_delay_ms=delay_ms)
    datagrams = datagrams_of(rtp.Sender(8000, payload="PCMU"), VOICE)
    played = heard(
        datagrams, receiver, SimulatedNetwork(3, 8), 0, lambda s: 9.3 if 9 < s < 9.3 else s
    )
    start = played.tobytes().find(COMPANDED[:160].tobytes()) // 2
    same = (played[start:][: len(VOICE)] == COMPANDED).reshape(-1, 160)[:, 40:].all(axis=1)
    counts = receiver.statistics
    assert 0 <= start / 8 - 20 - delay_ms <= 30 and counts.stretched_ms == counts.shortened_ms == 0
    assert 0 < counts.late < 20 and (~same).sum() <= counts.lost + counts.late


@pytest.mark.parametrize("drift_ppm", [3000, -3000])
def test_a_fixed_wait_slips_before_drift_costs_packets(drift_ppm):
    _, delays, counts = call(drift_ppm=drift_ppm, limits=(60, 60))
    assert 45 <= np.nanmin(delays) <= np.nanmax(delays) <= 150 and counts.late <= 4


def test_the_wait_keeps_within_its_limits():
    assert 120 <= np.nanmin(call(limits=(100, 500))[1]) <= 135
    _, delays, counts = call(jitter_ms=40, limits=(0, 50))
    assert np.nanmax(delays) <= 20 + 50 + 20 and counts.late > 50


@pytest.mark.parametrize("limits", [(-1, 50), (60, 50), (0, 10**6), (float("nan"), 50), ("1", 2)])
def test_bad_limits_are_refused(limits):
    with pytest.raises(OptionError):
        rtp.Receiver(8000, min_delay_ms=limits[0], max_delay_ms=limits[1])


def test_the_statistics_count_concealed_time_and_silence():
    receiver = rtp.Receiver(8000, payload="PCMU")
    for number, datagram in enumerate(
        datagrams_of(rtp.Sender(8000, payload="PCMU"), VOICE[:32000])
    ):
        receiver.push(b"" if number in (50, 120, 121) else datagram)
        receiver.pull(160)
    assert (receiver.statistics.concealed_ms, receiver.statistics.silent_s) == (60, 0.02)
    receiver.pull(16000)
    assert (receiver.statistics.concealed_ms, receiver.statistics.silent_s) == (2040, 2.02)
