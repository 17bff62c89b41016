import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.streams.runs import thread_count
from support import SPEECH, chunked, encode_and_reconstruct, round_trip

LONG = np.resize(np.append(SPEECH, SPEECH // 9), 12 * 8000)


def test_the_default_is_gru_at_two_bits_a_sample():
    assert adpcm_nn.encode(SPEECH, 8000) == adpcm_nn.encode(
        SPEECH, 8000, predictor="gru", bitrate=16
    )


@pytest.mark.parametrize(
    "samples",
    [SPEECH / 32768, (SPEECH / 32768).astype(np.float32), SPEECH.astype(">i2"), SPEECH.tolist()],
)
def test_other_number_types_give_the_same_bytes(samples):
    assert adpcm_nn.encode(samples, 8000) == adpcm_nn.encode(SPEECH, 8000)


def test_a_few_floats_beyond_full_scale_are_clipped():
    floats = SPEECH / np.sort(np.abs(SPEECH))[-9]
    assert adpcm_nn.encode(floats, 8000) == adpcm_nn.encode(floats.clip(-1, 1), 8000)


@pytest.mark.parametrize("samplerate", [1, 11025, 48000])
@pytest.mark.parametrize("channels", [2, 5])
def test_the_rate_the_channels_and_the_length_come_back(samplerate, channels):
    pcm = np.stack([np.roll(SPEECH, 999 * channel)[:20_001] for channel in range(channels)], axis=1)
    decoded, rate = adpcm_nn.decode(adpcm_nn.encode(pcm, samplerate, bits=5))
    assert (rate, decoded.shape, decoded.dtype) == (samplerate, pcm.shape, np.int16)
    assert min(map(snr_db, pcm.T, decoded.T, strict=False)) > 15


@pytest.mark.parametrize("length", [0, 1, 7999, 8000, 8001, 16000])
def test_the_exact_length_comes_back(length):
    assert round_trip(SPEECH[:length]).shape == (length,)


@pytest.mark.parametrize(
    "options",
    [{}, {"bits": 3}, {"key_interval": 0}, {"key_interval": 2.5}, {"key_interval": 0.1}],
    ids=str,
)
def test_threads_and_chunks_do_not_change_a_long_stream(options):
    stereo, options = (
        np.stack([LONG, LONG[::-1]], axis=1),
        {"predictor": "rls", "bitrate": None if "bits" in options else 32, **options},
    )
    data, reconstructed = encode_and_reconstruct(stereo, threads=1, **options)
    encoder = adpcm_nn.Encoder(8000, threads=3, **options)
    assert b"".join(map(encoder.encode, chunked(stereo, 1, 30_000))) + encoder.flush() == data
    assert adpcm_nn.encode(stereo, 8000, threads=5, **options) == data
    decoder = adpcm_nn.Decoder(threads=3, enhance=False)
    pieces = [*map(decoder.decode, chunked(data, 2, 10_000)), decoder.flush()]
    assert np.array_equal(np.concatenate([piece for piece in pieces if len(piece)]), reconstructed)


def test_the_encoder_keeps_its_own_copy_of_a_chunk():
    encoder, buffer, data = adpcm_nn.Encoder(8000), np.zeros(250, np.int16), b""
    for chunk in SPEECH[:10_000].reshape(-1, 250):
        buffer[:] = chunk
        data += encoder.encode(buffer)
    assert data + encoder.flush() == adpcm_nn.encode(SPEECH[:10_000], 8000)


@pytest.mark.parametrize("key_interval", [0, 1, 2.5])
@pytest.mark.parametrize(
    ("start", "duration"), [(0, 0.5), (1, 1), (2.7, 0.01), (3.3, None), (4, 99), (99, 1), (1, 0)]
)
def test_a_part_equals_that_part_of_the_whole(key_interval, start, duration):
    data = adpcm_nn.encode(SPEECH, 8000, key_interval=key_interval)
    whole, _ = adpcm_nn.decode(data)
    expected = whole[round(start * 8000) :][: None if duration is None else round(duration * 8000)]
    assert np.array_equal(adpcm_nn.decode(data, start=start, duration=duration)[0], expected)


def test_the_container_costs_under_a_quarter_of_a_kilobit():
    assert len(adpcm_nn.encode(SPEECH, 8000, bits=4, effort=0)) * 8 / (len(SPEECH) / 8000) < 32_250


def test_it_works_in_a_process_pool():
    encode = partial(adpcm_nn.encode, samplerate=8000, predictor=parse_predictor("gru"), bits=3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(encode, SPEECH).result() == encode(SPEECH)


@pytest.mark.parametrize(
    ("samples", "options", "words"),
    [
        ([0.0, np.nan], {}, "NaN"),
        (SPEECH * 1.0, {}, "1 for full scale"),
        (SPEECH / SPEECH.std(), {}, "peak of"),
        (SPEECH.astype(np.int32) << 16, {}, "must be int16"),
        (np.zeros(9, np.uint8), {}, "must be int16"),
        (np.zeros((2, 8000)), {}, r"\(n, channels\)"),
        (SPEECH, {"bits": 6}, "from 2 to 5"),
        (SPEECH, {"bitrate": 16000}, "from 5 to 48 kbit/s"),
        (SPEECH, {"bits": 4, "bitrate": 16}, "not both"),
        (SPEECH, {"quantizer": "g726", "bitrate": 16}, "fixed rate"),
        (SPEECH, {"quantizer": "learned", "predictor": "rls"}, "gives a scale"),
        (SPEECH, {"quantizer": "g726", "effort": 1}, "effort"),
        (SPEECH, {"predictor": "rls", "model": "x"}, "takes no model"),
        (SPEECH, {"key_interval": -1}, "0 or more"),
        (SPEECH, {"threads": 0}, "from 1"),
        (SPEECH[None, :160], {}, "wrong way round"),
        (SPEECH, {"bitrat": 16}, "unknown option 'bitrat'"),
        (SPEECH, {"shaping": "no"}, "True or False"),
        (SPEECH, {"model": True}, "path of a weights file"),
        (SPEECH, {"effort": True}, "whole number"),
        (SPEECH, {"tags": {"year": 2020}}, "names to text"),
        (SPEECH, {"band": 100}, "band must be"),
    ],
)
def test_bad_input_is_refused_with_the_reason(samples, options, words):
    with pytest.raises(adpcm_nn.CodecError, match=words):
        adpcm_nn.encode(samples, 8000, **options)


def test_a_stream_keeps_its_channels_and_ends_once():
    encoder = adpcm_nn.Encoder(8000)
    encoder.encode(SPEECH)
    with pytest.raises(adpcm_nn.CodecError, match="this chunk has 2"):
        encoder.encode(np.zeros((9, 2)))
    encoder.flush()
    with pytest.raises(adpcm_nn.CodecError, match="flushed"):
        encoder.encode(SPEECH)


def test_an_empty_first_chunk_does_not_settle_the_channels():
    stereo, encoder = np.stack([SPEECH, SPEECH[::-1]], axis=1)[:900], adpcm_nn.Encoder(8000)
    data = encoder.encode([]) + encoder.encode(memoryview(stereo)) + encoder.flush()
    assert data == adpcm_nn.encode(stereo, 8000)
    assert round_trip(stereo[:0]).shape == (0, 2)


def test_floats_come_back_with_one_for_full_scale():
    data = adpcm_nn.encode(SPEECH[:900], 8000)
    floats, _ = adpcm_nn.decode(data, dtype="float32")
    assert floats.dtype == np.float32 and np.array_equal(floats * 32768, adpcm_nn.decode(data)[0])
    with pytest.raises(adpcm_nn.OptionError, match="dtype must be"):
        adpcm_nn.decode(data, dtype="int32")


def test_tags_come_back():
    tags, decoder = {"title": "Città \n«1»", "comment": ""}, adpcm_nn.Decoder()
    for byte in adpcm_nn.encode(SPEECH[:90], 8000, tags=tags):
        decoder.decode(bytes([byte]))
    assert decoder.header.tags == tags


@pytest.mark.parametrize(
    ("options", "enhanced", "effort"),
    [
        ({}, True, 1),
        ({"enhance": False}, False, 1),
        ({"shaping": False}, False, 1),
        ({"bitrate": 40}, False, 1),
        ({"predictor": "rls", "bitrate": 16}, True, 1),
        ({"predictor": "rls", "bitrate": 16, "enhance": False}, False, 1),
    ],
)
def test_every_predictor_searches_and_is_enhanced_where_that_helps(options, enhanced, effort):
    data, exact = encode_and_reconstruct(SPEECH[:12000], **options)
    assert data == adpcm_nn.encode(SPEECH[:12000], 8000, effort=effort, **options)
    assert np.array_equal(adpcm_nn.decode(data)[0], exact) != enhanced


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_thread_count_follows_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_decoding_imports_nothing_of_the_encoder():
    script = "import sys, adpcm_nn; adpcm_nn.decode(sys.stdin.buffer.read()); print(*sys.modules)"
    data = adpcm_nn.encode(SPEECH[:90], 8000)
    modules = subprocess.check_output([sys.executable, "-c", script], input=data)
    assert b"adpcm_nn.codecs.adpcm" in modules and b"adpcm_nn.encoding" not in modules
