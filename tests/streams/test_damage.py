import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.codecs.container.frames import End, pack_end, pack_frame
from adpcm_nn.streams.scanner import Scanner
from support import SPEECH, chunked, encode_and_reconstruct

SECOND = 8000
CROSS_FADE = 80


@pytest.fixture(scope="module")
def stream():
    return encode_and_reconstruct(SPEECH, predictor="rls", bitrate=12, shaping=False)


def parts(data):
    scanner = Scanner()
    frames = list(scanner.scan(data, final=True))
    return scanner.header, frames


def joined(header, frames, end=b""):
    header = replace(header, as_read=b"")
    return header.pack() + b"".join(pack_frame(header, frame) for frame in frames) + end


def concealed(data):
    decoder = adpcm_nn.Decoder(conceal=True)
    return np.concatenate([*map(decoder.decode, chunked(data, 1)), decoder.flush()]), decoder.damage


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def test_a_flipped_bit_anywhere_raises_and_costs_one_key_interval_at_most(stream):
    data, clean = stream
    header, frames = parts(data)
    starts = np.cumsum([len(header.pack()), *(len(pack_frame(header, frame)) for frame in frames)])
    framing = [bit for start in starts for bit in range(8 * start - 8, 8 * start + 64)]
    for bit in [*range(8 * starts[0]), *framing, *range(0, 8 * len(data), 997)]:
        with pytest.raises(adpcm_nn.DamageError):
            adpcm_nn.decode(flipped(data, bit))
        pcm, damage = concealed(flipped(data, bit))
        assert damage and len(pcm) == len(clean), bit
        wrong = np.flatnonzero(pcm != clean)
        assert not len(wrong) or wrong[-1] - wrong[0] < SECOND + CROSS_FADE, bit


def test_damage_is_located_and_the_rest_is_intact(stream):
    data, clean = stream
    pcm, (damage,) = concealed(flipped(data, 4 * len(data)))
    assert str(damage) == "damaged from 2.00 s to 3.00 s"
    assert np.array_equal(pcm[: 2 * SECOND], clean[: 2 * SECOND])
    assert np.array_equal(pcm[3 * SECOND + CROSS_FADE :], clean[3 * SECOND + CROSS_FADE :])


def test_damage_outside_the_part_asked_for_does_not_matter(stream):
    data, clean = stream
    damaged = flipped(data, 4 * len(data))
    assert np.array_equal(adpcm_nn.decode(damaged, start=3)[0], clean[3 * SECOND :])
    assert np.array_equal(adpcm_nn.decode(damaged, duration=2)[0], clean[: 2 * SECOND])


def test_a_lost_frame_costs_the_frames_up_to_the_next_key_frame():
    data, clean = encode_and_reconstruct(SPEECH, predictor="rls", key_interval=3)
    header, frames = parts(data)
    pcm, (damage,) = concealed(
        joined(header, [frames[0], *frames[2:]], pack_end(header, End(len(SPEECH), len(SPEECH))))
    )
    assert (damage.start_s, damage.end_s) == (1, 3)
    assert np.array_equal(pcm[3 * SECOND + CROSS_FADE :], clean[3 * SECOND + CROSS_FADE :])


def test_a_truncated_stream_gives_all_its_whole_frames(stream):
    data, clean = stream
    header, frames = parts(data)
    for cut in (data[:-20], joined(header, frames[:-1])):
        with pytest.raises(adpcm_nn.DamageError, match="cut short"):
            adpcm_nn.decode(cut)
        assert np.array_equal(concealed(cut)[0], clean[: 4 * SECOND])


def test_streams_end_to_end_decode_one_after_another(stream):
    data, clean = stream
    other, other_clean = encode_and_reconstruct(
        SPEECH[:9000], predictor="rls", bits=3, enhance=False
    )
    whole = np.concatenate([clean, clean, other_clean])
    assert np.array_equal(adpcm_nn.decode(data + data + other)[0], whole)
    assert np.array_equal(concealed(data + data + other)[0], whole)
    part = adpcm_nn.decode(data + data + other, start=4, duration=5.5)[0]
    assert np.array_equal(part, whole[4 * SECOND :][: 11 * SECOND // 2])


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.9995])
def test_a_recorder_that_restarted_loses_nothing_of_its_new_stream(stream, share):
    data, clean = stream
    cut = data[: int(share * len(data))]
    pcm, (damage,) = concealed(cut + data)
    assert np.array_equal(pcm[-len(clean) :], clean) and "another" in damage.reason
    kept = len(pcm) - len(clean)
    assert kept >= share * len(clean) - SECOND and np.array_equal(pcm[:kept], clean[:kept])


@pytest.mark.parametrize("first_is_cut", [False, True])
def test_a_flipped_bit_in_a_later_streams_header_is_repaired(first_is_cut):
    data, clean = encode_and_reconstruct(SPEECH[:300], predictor="rls", tags={"title": "Next"})
    first = data[:-9] if first_is_cut else data
    for bit in range(8 * len(parts(data)[0].pack())):
        decoder, both = adpcm_nn.Decoder(conceal=True), first + flipped(data, bit)
        pieces = [*map(decoder.decode, chunked(both, bit, 9)), decoder.flush()]
        assert np.array_equal(np.concatenate(pieces), np.tile(clean, 2)), bit
        assert any("repaired" in each.reason for each in decoder.damage)


def test_a_further_stream_that_cannot_join_is_named(stream):
    other = adpcm_nn.encode(SPEECH[:100], 16000, predictor="rls")
    with pytest.raises(adpcm_nn.DamageError, match=r"left out: it has 16000 Hz"):
        adpcm_nn.decode(stream[0] + other)
    with pytest.raises(adpcm_nn.DamageError, match="more data follows"):
        adpcm_nn.decode(stream[0] + b"A stray text")


def test_damaged_tags_cost_no_audio(stream):
    data = adpcm_nn.encode(
        SPEECH, 8000, predictor="rls", bitrate=12, shaping=False, tags={"title": "x" * 900}
    )
    pcm, (damage,) = concealed(flipped(data, 8 * 500))
    assert np.array_equal(pcm, stream[1]) and "tags" in damage.reason


@pytest.mark.parametrize("name", [b"z", b"Z"])
def test_an_unknown_field_is_skipped_or_refused_by_name(stream, name):
    header, frames = parts(stream[0])
    header = replace(header, as_read=header.as_read[:-1] + b"\x03" + name + b"\x01\x07")
    data = header.as_read + header.seed.to_bytes(4, "little")
    data += b"".join(pack_frame(header, frame) for frame in frames)
    if name.islower():
        assert np.array_equal(concealed(data)[0], stream[1])
    else:
        with pytest.raises(adpcm_nn.FormatError, match="field 'Z' needs a newer release"):
            adpcm_nn.decode(data)


def test_an_end_record_cannot_conjure_gigabytes(stream):
    header = replace(parts(stream[0])[0], samplerate=1 << 21, frame_samples=1 << 21, as_read=b"")
    pcm, damage = concealed(header.pack() + pack_end(header, End(600 << 21, 600 << 21)))
    assert not len(pcm) and damage


def test_many_channels_of_short_frames_decode_in_little_memory():
    pcm = np.resize(SPEECH, (64, 16000)).T
    data = adpcm_nn.encode(pcm, 8000, predictor="rls", key_interval=0.01)
    tracemalloc.start()
    try:
        assert adpcm_nn.decode(data)[0].shape == pcm.shape
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_decoder_that_has_drifted_is_exposed(stream):
    header, frames = parts(stream[0])
    with pytest.raises(adpcm_nn.DamageError, match="drifted"):
        adpcm_nn.decode(joined(replace(header, predictor="rls:forgetting=0.9891"), frames))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"channels": 10**9}, "channel count"),
        ({"frame_samples": 10**12}, "frame length"),
        ({"frame_samples": 1 << 21}, "frame length"),
        ({"samplerate": 0}, "sample rate"),
        ({"bits": 9}, "bit count"),
        ({"predictor": "rls:taps=99999999"}, "from 1 to 128"),
        ({"predictor": "os.path"}, "unknown predictor"),
        ({"predictor": "\x1b[2J"}, "printable"),
    ],
)
def test_an_absurd_header_is_refused(stream, change, words):
    with pytest.raises(adpcm_nn.FormatError, match=words):
        adpcm_nn.decode(replace(parts(stream[0])[0], **change).pack())


def test_a_frame_number_cannot_conjure_hours_of_silence(stream):
    header, frames = parts(stream[0])
    pcm, _ = concealed(joined(header, [frames[0], frames[1]._replace(number=10**9)]))
    assert len(pcm) == SECOND


@pytest.mark.parametrize(
    ("data", "words"), [(b"", "no data"), (b"RIFF....", "not a .adnn"), (b"ADNN\x01", "cut short")]
)
def test_other_bytes_are_named(data, words):
    with pytest.raises(adpcm_nn.FormatError, match=words):
        adpcm_nn.decode(data)


def test_a_newer_version_is_named(stream):
    with pytest.raises(adpcm_nn.FormatError, match="version 5 needs a newer release"):
        adpcm_nn.decode(b"ADNN\x05" + stream[0][5:])
