"""Packets whose top band is described."""

import numpy as np
import pytest
import soxr

import adpcm_nn
from adpcm_nn import PacketDecoder, PacketEncoder, rtp
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.packets.payload_decoder import PayloadDecoder
from adpcm_nn.packets.payload_encoder import PayloadEncoder
from packet_support import kbps, received, send
from support import SPEECH, hiss, level_db


def bright_voice(samplerate, seconds=2):
    voice = soxr.resample(SPEECH // 2, 8000, samplerate)[: seconds * samplerate]
    top = hiss(0.3 * samplerate, 0.45 * samplerate, 60, len(voice), samplerate)
    return voice, np.rint(voice + top).astype(np.int16)


@pytest.mark.parametrize(
    ("samplerate", "options"),
    [
        (48000, {}),
        (48000, {"bitrate": 16}),
        (48000, {"bitrate": 24, "packet_ms": 5}),
        (48000, {"bitrate": 20, "packet_ms": 60, "redundancy": True}),
        (48000, {"packet_bytes": 60}),
        (48000, {"bitrate": 24, "predictor": "prnn", "packet_ms": 10}),
        (44100, {"bitrate": 32, "packet_ms": 2.5}),
        (32000, {"bitrate": 16}),
        (16000, {"bitrate": 11}),
    ],
    ids=str,
)
def test_the_coded_band_comes_4_ms_late_and_the_top_keeps_its_level(samplerate, options):
    voice, pcm = bright_voice(samplerate)
    packets, clean = send(pcm, samplerate, **options)
    heard = received(packets, samplerate, **options)
    assert np.array_equal(heard, clean)
    late = PacketDecoder(samplerate, **options).delay_samples
    assert late == pytest.approx(0.004 * samplerate, abs=1)
    heard = heard.ravel()[late:]
    assert snr_db(voice[: len(heard)], heard) > 9
    band = 0.26 * samplerate, samplerate / 2, samplerate
    assert level_db(heard, *band) == pytest.approx(level_db(pcm, *band), abs=3)
    wanted = options.get("bitrate", 24 if "packet_bytes" in options else 33.2)
    assert kbps(packets, options.get("packet_ms", 20)) == pytest.approx(wanted, rel=0.1)
    assert "packet_bytes" not in options or {*map(len, packets)} == {60}


@pytest.mark.parametrize("options", [{"bitrate": 96}, {"bits": 2}, {"split": 24000}], ids=str)
def test_plenty_of_bits_code_the_whole_band_with_no_delay(options):
    _, pcm = bright_voice(48000, 1)
    assert PacketDecoder(48000, **options).delay_samples == 0
    assert snr_db(pcm, received(send(pcm, 48000, **options)[0], 48000, **options).ravel()) > 20


@pytest.mark.parametrize("packet_ms", [5, 20, 60])
def test_an_onset_is_neither_muted_nor_made_louder(packet_ms):
    pcm = np.rint(hiss(0, 24000, 1800, 14400, 48000) * (np.arange(14400) >= 6900)).astype(np.int16)
    options = {"packet_ms": packet_ms, "bitrate": 24}
    heard = received(send(pcm, 48000, **options)[0], 48000, **options).ravel()[192:]
    assert np.abs(heard).max() < 2 * np.abs(pcm).max() and not heard[:5700].any()
    assert heard[6900:7400].std() > 900 and heard[7400:].std() == pytest.approx(1800, rel=0.25)


def test_the_top_fades_in_a_long_loss_and_goes_on_through_a_pause():
    noise = np.rint(hiss(0, 24000, 40, 96000, 48000)).astype(np.int16)
    packets, _ = send(noise, 48000, dtx=True)
    assert packets[50:].count(b"") > 45
    heard = received(packets, 48000, dtx=True)[50:].ravel()
    assert level_db(heard, 9e3, 2e4, 48000) == pytest.approx(
        level_db(noise[48000:], 9e3, 2e4, 48000), abs=3
    )
    heard = received([*send(noise[:9600], 48000)[0], *[None] * 20], 48000)
    assert heard[10].std() > 10 and not heard[-1].any()


def test_made_up_sound_has_any_length_and_leaves_packets_whole():
    encoder, decoder = PayloadEncoder(44100), PayloadDecoder(44100)
    for count, block in enumerate(bright_voice(44100, 1)[1].reshape(-1, 882)):
        assert len(decoder.decode(encoder.encode(block))) == 882
        assert len(decoder.stretch(count**2 % 97)) == count**2 % 97


def test_the_bitrate_can_change_and_a_receiver_need_not_know_it():
    sender, receiver = rtp.Sender(48000, bitrate=64), rtp.Receiver(48000)
    sender.set_bitrate(16)
    voice, pcm = bright_voice(48000)
    heard, sizes = [], []
    for block in pcm.reshape(-1, 960):
        receiver.push(datagram := sender.encode(block))
        heard.append(receiver.pull(960))
        sizes.append(len(datagram) - 12)
    assert np.mean(sizes) == pytest.approx(40, rel=0.1) and not receiver.statistics.rejected
    assert np.std(heard) == pytest.approx(voice.std(), rel=0.15)


def test_the_enhancer_is_never_asked_for_in_vain():
    with pytest.raises(adpcm_nn.OptionError, match="8000 to 24000 Hz, not 48000"):
        PacketEncoder(48000, bits=2, enhance=True)
    options = {"predictor": "prnn", "bitrate": 12, "shaping": False}
    packets, clean = send(SPEECH[:8000], **options)
    for asked in (None, True):
        heard = list(map(PacketDecoder(8000, enhance=asked, **options).decode, packets))
        assert np.array_equal(heard, clean) == (not asked)
