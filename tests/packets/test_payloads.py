"""The payload codec under a transport that keeps order, with its repairs and pauses."""

import itertools

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.packets.links import losses, our_link, standard_link
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.packets.payload_encoder import PayloadEncoder
from packet_support import BLOCKS, FIXED, FRAMINGS, differing, exact_decoder, kbps, send, sent
from support import gil_watch

LOST = np.arange(5, 185, 4)


def payloads(**options):
    encoder = PayloadEncoder(8000, **options)
    pairs = [(encoder.encode(block), encoder.reconstructed) for block in BLOCKS]
    return tuple(zip(*pairs, strict=True))


def through_loss(decode, packets, waits):
    arrived = [None if number in LOST else each for number, each in enumerate(packets)]
    following = [*arrived[1:], None] if waits else [None] * len(arrived)
    return np.array([decode(*pair) for pair in zip(arrived, following, strict=True)])


def gap_snr(heard):
    return snr_db(BLOCKS[LOST].ravel(), heard[LOST].ravel())


def room_noise(seconds, level_db):
    white = np.random.default_rng(0).standard_normal(8000 * seconds)
    noise = np.convolve(white, 0.9 ** np.arange(60), "same")
    return noise / noise.std() * 32768 * 10 ** (level_db / 20)


def test_the_following_packet_helps_and_a_repair_copy_helps_more():
    packets, clean = sent()
    one_side, both = (through_loss(exact_decoder().decode, packets, waits) for waits in (0, 1))
    decoder = exact_decoder()
    repaired = through_loss(decoder.decode, sent(expected_loss=10)[0], True)
    assert gap_snr(one_side) + 1 < gap_snr(both) < gap_snr(repaired) - 3
    assert differing(both, clean) == LOST.tolist()
    assert decoder.concealed < decoder.repaired == len(LOST) - decoder.concealed


@pytest.mark.parametrize("options", [{}, {"bits": 2}, FIXED], ids=str)
def test_redundancy_repairs_every_single_loss_for_far_less_than_twice_the_bytes(options):
    packets, clean = sent(redundancy=True, **options)
    assert kbps(packets) < 1.7 * kbps(sent(**options)[0])
    decoder = exact_decoder(redundancy=True, **options)
    heard = np.vstack([through_loss(decoder.decode, packets, False)[1:], decoder.flush()])
    assert differing(heard, clean) == LOST.tolist() and gap_snr(heard) > 5
    assert (decoder.concealed, decoder.repaired) == (0, len(LOST))


@pytest.mark.parametrize("options", FRAMINGS.values(), ids=FRAMINGS)
def test_payloads_that_are_garbage_are_not_played(options):
    decoder, random = PayloadDecoder(8000, **options), np.random.default_rng(0)
    size = len(payloads(**options)[0][20])
    assert not any(decoder.decode(random.bytes(size)).any() for _ in range(1000))
    assert decoder.rejected > 500


def test_skipping_loses_the_step_and_stretching_keeps_it():
    coded, clean = payloads(key_interval=0.2)
    decoder = PayloadDecoder(8000, enhance=False)
    for payload in coded[:13]:
        decoder.decode(payload)
    assert decoder.stretch(50).shape == (50,)
    assert np.array_equal(decoder.decode(coded[13])[40:], clean[13][40:])
    decoder.skip()
    states = [(decoder.decode(payload), decoder.in_step)[1] for payload in coded[17:22]]
    assert states == [False, False, False, True, True]


@pytest.mark.parametrize("options", [{}, {"packet_ms": 5}, {"packet_bytes": 40}, FIXED], ids=str)
@pytest.mark.parametrize("unsent", [b"", None])
def test_a_pause_costs_next_to_nothing_and_sounds_the_same(options, unsent):
    noise = room_noise(8, -50).astype(np.int16)
    packets = send(noise, dtx=True, **options)[0]
    assert np.mean([len(packet) for packet in packets]) <= 2
    decoder = exact_decoder(dtx=True, **options)
    heard = np.concatenate([decoder.decode(packet or unsent) for packet in packets])
    assert 20 * np.log10(heard[2000:].std() / noise.std()) == pytest.approx(0, abs=1.5)
    assert decoder.pausing and not decoder.concealed


@pytest.mark.parametrize("drift", [-3, 0, 2])
def test_a_word_after_a_pause_is_played_from_its_start(drift):
    speech = np.concatenate([np.zeros(16000), BLOCKS[:50].ravel()])
    packets, clean = send((speech + room_noise(3, -55)).astype(np.int16), dtx=True)
    onset = np.flatnonzero(speech.reshape(-1, 160).std(axis=1) > 100)[0]
    first = next(number for number in range(90, 150) if len(clean[number]))
    assert 100 <= first <= onset
    decoder = exact_decoder(dtx=True)
    for packet in [*packets[: first - 3], *[b""] * (3 + drift)]:
        decoder.decode(packet)
    assert np.array_equal(decoder.decode(packets[first])[-160:], clean[first])


@pytest.mark.parametrize("samplerate", [8000, 48000])
def test_no_call_lets_go_of_the_gil(samplerate):
    """An audio callback that did would wait milliseconds for a busy thread to give it back."""
    options = {"dtx": True, "expected_loss": 10, "max_packet_bytes": samplerate // 160}
    link = our_link(samplerate, **options)
    sound = np.concatenate([room_noise(3, -50), BLOCKS.ravel()]).astype(np.int16)
    blocks = sound[: len(sound) // 960 * 960].reshape(-1, link.packet_samples)
    with gil_watch() as turns:
        packets = [link.send(block) for block in blocks]
        for number, packet in enumerate(packets[:-1]):
            if number % 7 != 6:
                link.receive(
                    None if number % 7 in (2, 3) else packet, packets[number + 1] * (number % 2)
                )
        assert not turns


def test_releasing_the_gil_gives_the_same_bytes():
    assert send(BLOCKS[:30], release_gil=True, **FIXED)[0] == sent(**FIXED)[0][:30]


@pytest.mark.parametrize("burst", [1, 3])
def test_simulated_loss_has_the_share_and_the_runs_asked_for(burst):
    lost = list(itertools.islice(losses(3, burst), 200_000))
    runs = [len(list(run)) for is_lost, run in itertools.groupby(lost) if is_lost]
    assert (np.mean(lost), np.mean(runs)) == pytest.approx((0.03, burst), rel=0.08)


@pytest.mark.parametrize(
    "connect",
    [
        lambda: our_link(8000),
        lambda: standard_link(8000, 160, 4),
        lambda: standard_link(8000, 160, 16),
    ],
)
def test_every_link_uses_the_following_packet(connect):
    def heard(waits):
        link = connect()
        return through_loss(link.receive, [link.send(block) for block in BLOCKS], waits)

    assert gap_snr(heard(True)) > gap_snr(heard(False))
    # A gap that is filled from both sides ends near where the next packet starts.
    waiting, hasty = heard(True), heard(False)
    misses = (np.abs(pcm[LOST, -1] * 1.0 - waiting[LOST + 1, 0]).mean() for pcm in (waiting, hasty))
    assert 1.2 * next(misses) < next(misses)


def test_g726_with_redundancy_loses_nothing_to_single_losses():
    link = standard_link(8000, 160, 4, redundancy=True)
    heard = through_loss(link.receive, [link.send(block) for block in BLOCKS], False)
    expected = adpcm_nn.g726.decode(adpcm_nn.g726.encode(BLOCKS.ravel()))
    assert np.array_equal(heard[2:].ravel(), expected[160:-160])
