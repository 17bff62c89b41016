"""The decoder written from the format page gives the same samples as the real one."""

import ast
import base64
import hashlib
import io
import zlib
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import soundfile

import golden
from adpcm_nn.predictors.gru.model import SHIPPED
from reference import container, decoder
from support import SPEECH, encode_and_reconstruct

#: It is slow, so of some streams only this many frames are decoded.
STREAMS = {
    "gru-variable": None,
    "speech-short-frames": 10,
    "v2-non-key-frames": None,
    "v2-extremes": None,
    "v2-44k-stereo-narrowed": 2,
    "v2-dtx": 2,
    "v2-tags": None,
    "v2-origin": None,
    "v2-sized": None,
    "v2-late-extremes": None,
    "v2-top-extremes": None,
    "v2-top-44k-stereo": 1,
}


def stream(name):
    return (golden.FOLDER / f"{name}.adnn").read_bytes()


@pytest.mark.parametrize(("name", "count"), STREAMS.items())
def test_the_page_is_enough_to_decode_a_golden_stream(name, count):
    header, frames, _ = golden.scanned(stream(name))
    tops = []
    samples = np.concatenate(list(islice(decoder.frames(stream(name), SHIPPED, tops), count)))
    assert np.array_equal(samples, golden.coded_samples(header, frames[:count]))
    for theirs, ours in zip(tops, golden.top_levels(header, frames[:count]), strict=True):
        assert np.array_equal(theirs, ours)


def test_the_page_holds_for_weights_large_enough_to_reach_the_networks_clamps(tmp_path):
    title, design, weights = (SHIPPED / "653a7b3a.model").read_bytes()[:-4].split(b"\n", 2)
    large = np.clip(6 * np.frombuffer(weights, "<i2").astype(int), -30000, 30000).astype("<i2")
    model = b"\n".join([title, design, large.tobytes()])
    model += zlib.crc32(model).to_bytes(4, "little")
    path = tmp_path / f"{hashlib.sha256(model).hexdigest()[:8]}.model"
    path.write_bytes(model)
    data, exact = encode_and_reconstruct(SPEECH[3000:3600], model=path, bitrate=48)
    assert np.array_equal(next(decoder.frames(data, tmp_path))[:, 0], exact)


def test_it_reads_the_tags():
    header = container.Header(container.Reader(stream("v2-tags")))
    assert header.tags == {"title": "Perché no?", "comment": ""}


def test_the_page_is_enough_to_restore_a_wav_file():
    header = container.Header(container.Reader(stream("v2-wav-chunks")))
    wrapper = container.Reader(zlib.decompress(base64.b64decode(header.tags["WAV chunks"])))
    size, head = wrapper.number(), wrapper.sized()
    whole = head + bytes(size) + wrapper.take(wrapper.left())
    assert soundfile.info(io.BytesIO(whole)).frames == 400 and whole.endswith(b"<a/>")


@pytest.mark.parametrize("place", [6, 45, 100], ids=["header", "tags", "frame"])
def test_it_verifies_each_crc(place):
    data = bytearray(stream("v2-tags"))
    data[place] ^= 1
    with pytest.raises(container.StreamError, match="CRC"):
        list(decoder.frames(bytes(data), SHIPPED))


def test_it_verifies_the_audio_check():
    data = bytearray(stream("speech-short-frames"))
    reader = container.Reader(data)
    header = container.Header(reader)
    start = reader.at
    body = container.Frame(reader, header).body
    end = reader.at - 4
    data[end - len(body)] ^= 1
    data[end : end + 4] = zlib.crc32(data[start:end], header.crc).to_bytes(4, "little")
    with pytest.raises(container.StreamError, match="audio check"):
        next(decoder.frames(bytes(data), SHIPPED))


def test_it_shares_no_code_with_the_package():
    folder = Path(__file__).parent
    for path in set(folder.glob("*.py")) - set(folder.glob("test_*.py")):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        assert "adpcm_nn" not in "".join(map(ast.unparse, imports)), path
