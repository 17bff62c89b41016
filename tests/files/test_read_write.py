"""`read`, `write` and `info`, and what a crop costs."""

import io
import os

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.codecs.container.frames import LONG_STREAM
from support import CLIP, SPEECH

LONG = np.resize(SPEECH, 2_200_000)
FAST = {"predictor": "lms", "bits": 4}


class Counted(io.BytesIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


@pytest.fixture(scope="module")
def long_stream():
    data = adpcm_nn.encode(LONG, 8000, **FAST)
    assert len(data) > LONG_STREAM
    return data


def test_paths_and_open_files_work_alike(tmp_path):
    stereo, options = np.stack([SPEECH, SPEECH // 2], axis=1), {"tags": {"title": "A"}, **FAST}
    adpcm_nn.write(path := tmp_path / "a.adnn", SPEECH, 8000)
    adpcm_nn.write(str(path), stereo, 16000, **options)
    adpcm_nn.write(file := io.BytesIO(), stereo, 16000, **options)
    assert path.read_bytes() == file.getvalue() == adpcm_nn.encode(stereo, 16000, **options)
    part = {"start": 1.5, "duration": 0.25, "dtype": "float32"}
    expected, _ = adpcm_nn.decode(file.getvalue(), **part)
    file = io.BytesIO(b"lead" + file.getvalue())
    for source in (path, str(path), file):
        file.seek(4)
        pcm, samplerate = adpcm_nn.read(source, **part)
        assert samplerate == 16000 and np.array_equal(pcm, expected)
        file.seek(4)
        assert adpcm_nn.info(source) == (16000, 2, len(SPEECH), len(SPEECH) / 16000, {"title": "A"})


def test_a_pipe_and_an_original_can_be_read():
    ours, theirs = os.pipe()
    os.write(theirs, data := adpcm_nn.encode(SPEECH, 8000, **FAST))
    os.close(theirs)
    with open(ours, "rb") as pipe:
        assert np.array_equal(adpcm_nn.read(pipe, start=2)[0], adpcm_nn.decode(data)[0][16000:])
    for source in (CLIP, io.BytesIO(CLIP.read_bytes())):
        assert np.array_equal(adpcm_nn.read(source, start=1, duration=1)[0], SPEECH[8000:16000])
    with pytest.raises(adpcm_nn.DamageError, match="cut short"):
        adpcm_nn.read(io.BytesIO(CLIP.read_bytes()[:-99]))


def test_mistakes_are_named_and_harm_nothing(tmp_path):
    (path := tmp_path / "a.adnn").write_bytes(b"precious")
    for call, words in [
        (lambda: adpcm_nn.decode("a.adnn"), "adpcm_nn.read"),
        (lambda: adpcm_nn.Decoder().decode(path), "adpcm_nn.read"),
        (lambda: adpcm_nn.read(b"ADNN"), "a path or an open binary file"),
        (lambda: adpcm_nn.info(io.StringIO()), "a path or an open binary file"),
        (lambda: adpcm_nn.read(path), "not a .adnn stream"),
        (lambda: adpcm_nn.write(path, [np.nan], 8000), "NaN"),
        (lambda: adpcm_nn.write(tmp_path / "a.wav", SPEECH, 8000), "makes .adnn"),
    ]:
        with pytest.raises(adpcm_nn.CodecError, match=words):
            call()
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"precious"


def test_a_crop_at_the_end_reads_little_of_the_file(long_stream):
    whole = adpcm_nn.decode(long_stream)[0]
    pcm, _ = adpcm_nn.read(file := Counted(long_stream), start=272.5, duration=2)
    assert np.array_equal(pcm, whole[2_180_000:2_196_000]) and file.taken < len(long_stream) / 4
    assert adpcm_nn.info(file := Counted(long_stream)).frames == len(LONG)
    assert file.taken < len(long_stream) / 4


def test_the_record_of_a_long_streams_size_is_no_second_stream(run, long_stream):
    encoder = adpcm_nn.Encoder(8000, **FAST)
    assert b"".join([*map(encoder.encode, np.array_split(LONG, 7)), encoder.flush()]) == long_stream
    with open("a.adnn", "wb") as file:
        file.write(long_stream)
    assert len(run("decode", "a.adnn").messages) == 1
    assert "streams        1" in run("info", "a.adnn").out


def odd_files(long_stream):
    """The second of the joined streams is as long in silence as the first is in speech."""
    speech = adpcm_nn.encode(LONG[:480_000], 8000, predictor="lms", bitrate=24)
    late = np.concatenate([0 * LONG[:480_000], LONG[999:600_000]])
    joined = speech + adpcm_nn.encode(late, 8000, predictor="lms", bitrate=24)
    flipped = bytearray(joined)
    flipped[len(speech)] ^= 1
    return {
        "joined": joined,
        "joined, with a damaged magic": bytes(flipped),
        "restarted": speech[:-9999] + speech,
        "joined before a long one": adpcm_nn.encode(SPEECH, 8000, **FAST) + long_stream,
        "with a hole": long_stream[:300_000] + long_stream[400_000:],
        "overwritten": long_stream[:300_000] + bytes(300_000) + long_stream[600_000:],
        "cut": long_stream[:-99_999],
        "narrowed": adpcm_nn.encode(LONG, 16000, band=4000, key_interval=2.5, **FAST),
    }


def test_joined_and_damaged_files_crop_as_they_decode(long_stream):
    for name, data in odd_files(long_stream).items():
        whole, rate = adpcm_nn.decode(data, conceal=True)
        assert adpcm_nn.info(io.BytesIO(data)).frames == len(whole), name
        for start in (30, 59, 110, 160, len(whole) // rate - 1, 999):
            if name != "overwritten" or start != 110:  # Concealment depends on what came before.
                pcm, _ = adpcm_nn.decode(data, start=start, duration=2, conceal=True)
                assert np.array_equal(pcm, whole[start * rate :][: 2 * rate]), (name, start)
