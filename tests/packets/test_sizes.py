"""Bitrates, constant sizes, caps, and the options that set them."""

from functools import cache

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn import PacketDecoder, PacketEncoder
from adpcm_nn.evaluation.measures import pesq, snr_db
from packet_support import BLOCKS, FIXED, G726, exact_decoder, kbps, received, send, sent
from support import SPEECH, package

_random = np.random.default_rng(0)
#: Silence, speech, and the costliest sounds there are, each starting with no warning.
HOSTILE = np.concatenate(
    [
        np.zeros(4000),
        _random.integers(-32768, 32768, 1000),
        np.zeros(700),
        SPEECH[4000:6000],
        np.resize([32767, -32768], 700),
        _random.integers(-1, 2, 700),
        32767 * (_random.random(1000) < 0.02),
        np.full(500, -32768),
        _random.choice([-32768, 32767], 500),
    ]
).astype(np.int16)


@pytest.mark.parametrize("packet_ms", [2.5, 60])
@pytest.mark.parametrize(
    "options",
    [{}, {"bits": 2}, FIXED, G726, G726 | {"redundancy": True}, {"redundancy": True}],
    ids=str,
)
def test_packets_decode_to_the_encoders_reconstruction(options, packet_ms):
    packets, clean = send(SPEECH[:9600], packet_ms=packet_ms, **options)
    assert np.array_equal(received(packets, packet_ms=packet_ms, **options), clean)
    assert snr_db(SPEECH[:9600], np.concatenate(clean)) > 6


@pytest.mark.parametrize(
    "options",
    [
        {"bitrate": 8},
        {"bitrate": 16},
        {"bitrate": 40},
        {"bitrate": 16, "packet_ms": 5},
        {"bitrate": 16, "packet_ms": 2.5},
        {"bitrate": 16, "redundancy": True},
        {"bitrate": 18, "expected_loss": 10},
    ],
    ids=str,
)
def test_the_bitrate_counts_every_byte(options):
    spent = kbps(sent(**options)[0], options.get("packet_ms", 20))
    assert spent == pytest.approx(options["bitrate"], rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"packet_bytes": 40},
        {"packet_bytes": 14, "redundancy": True},
        {"packet_bytes": 300},
        {"packet_bytes": 5, "packet_ms": 2.5},
        {"packet_bytes": 5, "packet_ms": 2.5, "redundancy": True},
    ],
    ids=str,
)
def test_a_constant_size_holds_for_any_input(options):
    packets, clean = send(HOSTILE, **options)
    assert {len(packet) for packet in packets} == {options["packet_bytes"]}
    assert np.array_equal(received(packets, **options), clean)


def test_bits_give_a_constant_size():
    assert {len(packet) for packet in sent(bits=2)[0]} == {2 + 40}
    assert {len(packet) for packet in sent(**FIXED)[0]} == {2 + 60}
    assert {len(packet) for packet in sent(**G726)[0]} == {4 + 80}


@pytest.mark.parametrize(
    ("options", "cap"),
    [({}, 80), ({"max_packet_bytes": 44}, 44), ({"max_packet_bytes": 20, "key_interval": 0}, 20)],
    ids=str,
)
def test_no_packet_passes_the_cap(options, cap):
    packets, clean = send(HOSTILE, **options)
    assert max(map(len, packets)) <= cap
    assert np.array_equal(received(packets, **options), clean)


def test_speech_after_a_long_silence_soon_keeps_to_the_bitrate():
    packets = send(np.vstack([np.zeros((500, 160), np.int16), BLOCKS]))[0]
    assert kbps(packets[500:]) < 1.12 * 16


@pytest.mark.parametrize("options", [{}, {"key_interval": 0}, {"packet_bytes": 40}, FIXED], ids=str)
def test_the_bitrate_can_change_between_any_two_packets(options):
    encoder, decoder = PacketEncoder(8000, **options), exact_decoder(**options)
    for bitrate in (32, 10):
        encoder.bitrate = bitrate
        packets = []
        for block in BLOCKS:
            packets.append(encoder.encode(block))
            assert np.array_equal(decoder.decode(packets[-1]), encoder.reconstructed)
        assert encoder.bitrate == pytest.approx(bitrate)
        assert kbps(packets) == pytest.approx(bitrate, rel=0.08)


def test_changing_what_it_was_given_or_gave_does_not_reach_the_encoder():
    encoder, packets = PacketEncoder(8000, expected_loss=10), []
    for block in BLOCKS[:40].copy():
        packets.append(encoder.encode(block))
        block[:] = encoder.reconstructed[:] = 30000
    assert packets == sent(expected_loss=10)[0][:40]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"packet_ms": 100}, r"2\.5 to 60"),
        ({"bitrate": 8, "packet_ms": 2.5}, "bitrate must be from 16"),
        ({"packet_bytes": 40, "bitrate": 16}, "one of"),
        ({"packet_bytes": 3}, "packet_bytes must be"),
        ({"packet_bytes": 40, "max_packet_bytes": 30}, "exceed"),
        ({"expected_loss": -1}, "0 to 100"),
        ({"dtx": "no"}, "True or False"),
        ({"packet_size": 40}, "unknown option"),
    ],
)
@pytest.mark.parametrize("end", [PacketEncoder, PacketDecoder])
def test_both_ends_refuse_the_same_options(end, options, message):
    with pytest.raises(adpcm_nn.OptionError, match=message):
        end(8000, **options)


def test_wrong_calls_are_refused():
    with pytest.raises(adpcm_nn.CodecError, match="takes 160 samples, not 161"):
        PacketEncoder(8000).encode(SPEECH[:161])
    with pytest.raises(adpcm_nn.OptionError, match="bitrate must be"):
        PacketEncoder(8000).set_bitrate(500)
    with pytest.raises(adpcm_nn.OptionError, match="4 bits for every sample"):
        PacketEncoder(8000, **G726).set_bitrate(16)


def test_quiet_speech_after_loud_noise_is_not_starved():
    noise = np.random.default_rng(0).normal(0, 6000, (300, 160)).astype(np.int16)
    assert kbps(send(np.vstack([noise, BLOCKS // 8]))[0][300:]) > 0.9 * 16


def tone(*hertz, seconds=3):
    return sum(np.sin(2 * np.pi * each / 8000 * np.arange(seconds * 8000)) for each in hertz)


SOUNDS = {
    "dial tone": 4000 * tone(350, 440),
    "answer tone": 12000 * tone(2100),
    "keys": 8000 * tone(697, 1209) * (tone(5) > 0),
    "square wave": 20000 * np.sign(tone(200)),
    "offset": np.full(24000, 9000),
    "hum": 60 * tone(50),
    "loud noise": _random.normal(0, 7000, 24000),
}


@cache
def speech_score(sound, bitrate):
    """One short clip's PESQ moves by 0.1 with where the packets cut it, so it is cut three ways."""
    before = SOUNDS.get(sound, np.zeros(0)).astype(np.int16).reshape(-1, 160)
    scores = []
    for speech in (np.roll(BLOCKS, shift) for shift in (0, 53, 107)):
        packets, clean = send(np.vstack([before, speech]), bitrate=bitrate)
        assert not sound or kbps(packets[: len(before)]) < 1.1 * bitrate
        assert kbps(packets[len(before) :]) == pytest.approx(bitrate, rel=0.1)
        scores.append(pesq(speech.ravel(), np.concatenate(clean[len(before) :]), 8000))
    return np.mean(scores)


@pytest.mark.parametrize("bitrate", [8, 16])
@pytest.mark.parametrize("sound", SOUNDS)
def test_speech_after_any_sound_is_coded_as_speech_alone_is(sound, bitrate):
    package("pesq")
    assert speech_score(sound, bitrate) > speech_score(None, bitrate) - 0.1


@pytest.mark.parametrize("sound", ["keys", "loud noise", "square wave"])
def test_a_whisper_straight_after_a_loud_sound_is_not_muted(sound):
    before = SOUNDS[sound].astype(np.int16).reshape(-1, 160)
    whisper = (25 * tone(300, 440)).astype(np.int16)[:1600].reshape(-1, 160)
    _, clean = send(np.vstack([before, whisper]), bitrate=8)
    assert all(np.std(each) > 10 for each in clean[len(before) + 1 :])


def test_scant_packets_search_harder_unless_told():
    def packets(**options):
        return send(BLOCKS[20:40], **options)[0]

    assert packets(bitrate=8) == packets(bitrate=8, effort=3) != packets(bitrate=8, effort=1)
    assert packets(bitrate=16) == packets(bitrate=16, effort=1)


def onset_cases():
    yield 48000, {"packet_ms": 60, "bits": 3, "expected_loss": 0}
    yield 16000, {"packet_ms": 60, "packet_bytes": 600, "expected_loss": 0}
    random = np.random.default_rng(0)
    for _ in range(30):
        samplerate, packet_ms = random.choice([8000, 16000, 48000]), random.choice([5, 10, 20, 60])
        size = int(samplerate * packet_ms / 4000) + 4
        limits = [{}, {"bits": 2}, {"bits": 5}, {"packet_bytes": size}]
        limits.append({"bitrate": samplerate / 500, "max_packet_bytes": size})
        options = {
            "packet_ms": int(packet_ms),
            "predictor": str(random.choice(["gru", "rls"])),
            "expected_loss": int(random.choice([0, 3, 10])),
            "split": 24000,  # A described top has no SNR. Its onsets are in test_band.py.
        }
        yield int(samplerate), options | random.choice(limits)


@pytest.mark.parametrize(("samplerate", "options"), list(onset_cases()), ids=str)
def test_an_onset_is_neither_muted_nor_made_louder(samplerate, options):
    length, random = samplerate * 60 // 1000, np.random.default_rng(1)
    for level, floor, delay in [(1800, 0, 0), (1800, 2, 0.4), (9000, 0, 0.7), (150, 0, 0.1)]:
        envelope = np.where(np.arange(5 * length) < (2 + delay) * length, floor, level)
        pcm = (envelope * random.standard_normal(5 * length)).clip(-32768, 32767).astype(np.int16)
        heard = received(send(pcm, samplerate, **options)[0], samplerate, **options).ravel()
        assert np.abs(heard * 1.0).max() < 2 * np.abs(pcm * 1.0).max()
        first = slice(int((2 + delay) * length), int((2 + delay) * length) + samplerate // 100)
        assert snr_db(pcm[first], heard[first]) > 1 and snr_db(pcm, heard) > 3


@pytest.mark.parametrize("level", [150, 1800])
def test_the_smallest_packets_never_come_out_much_louder(level):
    pcm = (level * tone(1130, seconds=1) * (tone(7, seconds=1) > 0)).astype(np.int16)
    options = {"packet_bytes": 6, "packet_ms": 2.5, "expected_loss": 0}
    packets, clean = send(pcm, 16000, **options)
    assert np.array_equal(received(packets, 16000, **options), clean)
    assert level / 2 < np.abs(clean).max() < 2 * level


def test_short_packets_are_soon_back_in_step_after_a_loss():
    packets = send(SPEECH[:8000], packet_ms=5)[0]
    decoder = exact_decoder(packet_ms=5)
    for number, packet in enumerate(packets):
        decoder.decode(None if number % 23 == 11 else packet)
    assert 9 <= decoder.concealed <= 9 * 5
