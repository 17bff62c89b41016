"""What a file holds beside its samples is kept, or else named."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

import adpcm_nn
from adpcm_nn.files import riff
from reference.container import Header, Reader
from support import ROOT, SPEECH, ffmpeg, file_bytes, read

PCM = SPEECH[8000:10001]
BEXT, CUE, XML = (b"bext", b"Call 305".ljust(602, b"\0")), (b"cue ", bytes(28)), (b"iXML", b"<a/> ")
NAMES = [(b"IART", b"Ann\0"), (b"IART", b"Bob\0"), (b"IENG", b"Cy\0")]
INFO = (b"LIST", b"INFO" + b"".join(riff.chunk(*each) for each in NAMES))
RLS = ("-p", "rls", "-f")


def wave(before=(), after=(), subtype="PCM_16", pcm=PCM):
    plain = file_bytes(pcm, 8000, "WAV", subtype)
    head, mark, data = plain[12:].partition(b"data")
    chunks = [b"".join(riff.chunk(*each) for each in side) for side in (before, after)]
    body = b"WAVE" + head + chunks[0] + mark + data + chunks[1]
    return b"RIFF" + struct.pack("<I", len(body)) + body


def through(run, data, *words, back="b.wav"):
    Path("a.wav").write_bytes(data)
    outcomes = [run("encode", "a.wav", *RLS, *words), run("decode", "a.adnn", back, "-f")]
    assert [each.status for each in outcomes] == [0, 0]
    return Path(back).read_bytes(), " ".join(line for each in outcomes for line in each.messages)


def chunks_of(data):
    return list(riff.chunks_in(data[12:]))


ODD_FILES = {
    "chunks": wave([BEXT, (b"JUNK", b"old")], [CUE, XML, INFO]),
    "mu-law": wave([XML], [CUE], "ULAW"),
    "A-law, unpadded": wave([BEXT], (), "ALAW")[:-1],
    "8-bit": wave((), [INFO], "PCM_U8"),
    "unfinished": wave()[:40] + bytes(4) + wave()[44:] + b"\1",
    "trailer": wave() + b"<call from='201' to='305'/>\r\n",
    "audio before its format": wave()[:12] + wave()[36:] + wave()[12:36],
    "odd names": wave([(b"\xa9nam", b"A"), BEXT], [(b"ab1\0", bytes(range(250)) * 20)]),
    "unpadded chunk": wave([XML]).replace(b"<a/> \0", b"<a/> "),
    "RF64": file_bytes(PCM, 8000, "RF64"),
    "BW64": b"BW64" + file_bytes(PCM, 8000, "RF64")[4:],
    "extensible": file_bytes(np.tile(PCM[:, None], 4), 8000, "WAVEX"),
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_lossless_gives_back_every_byte(run, name):
    assert through(run, ODD_FILES[name], "--lossless")[0] == ODD_FILES[name]
    assert adpcm_nn.info("a.adnn").frames == len(PCM)


def test_or_else_it_says_so(run):
    assert "byte for byte" in through(run, wave([(b"JUNK", bytes(5 << 20))]), "--lossless")[1]
    Path("a.wav").write_bytes(wave((), [(b"data", PCM.tobytes())]))
    outcome = run("encode", "a.wav", *RLS, "--lossless")
    assert outcome.status == 1 and "4002 more bytes of audio" in outcome.messages[-2]


def test_so_it_does_in_the_other_byte_order(run):
    soundfile.write(file := io.BytesIO(), PCM, 8000, format="WAV", endian="BIG")
    assert through(run, file.getvalue(), "--lossless")[0] == file.getvalue()


def test_lossy_coding_keeps_the_chunks_but_not_what_padding_hides(run):
    back, said = through(run, ODD_FILES["chunks"])
    assert chunks_of(back)[1:-1] == [BEXT, CUE, XML, INFO] and "adpcm-nn:" not in said
    assert len(read("b.wav")) == len(PCM)
    assert adpcm_nn.info("a.adnn").tags == {"artist": "Ann;Bob", "IENG": "Cy"}
    assert "bext" in json.loads(run("info", "a.adnn", "--json").out)["wav_chunks"]
    assert BEXT in chunks_of(through(run, ODD_FILES["odd names"])[0])
    assert b"to='305'" in through(run, ODD_FILES["trailer"])[0]


def test_the_channel_mask_is_kept(run):
    data = bytearray(ODD_FILES["extensible"])
    data[40:44] = struct.pack("<I", 0x603)
    assert riff.channel_mask(chunks_of(through(run, data)[0]), 4) == 0x603
    assert soundfile.info("b.wav").format == "WAVEX" and read("b.wav").shape == (len(PCM), 4)
    assert "no place for its channel mask" in through(run, data, back="b.aiff")[1]


def test_chunks_that_count_samples_do_not_outlast_a_crop_or_a_new_rate(run):
    back, said = through(run, wave([BEXT], [CUE]), "--samplerate", 16000)
    assert b"Call" not in back and "bext, cue chunks would no longer fit" in said
    through(run, wave([BEXT], [CUE]), "--lossless")
    assert "bext" in run("decode", "a.adnn", "c.wav", "--duration", 0.1).messages[0]
    assert Path("c.wav").read_bytes() == wave(pcm=PCM[:800])


@pytest.mark.parametrize("size", [1 << 20, 5 << 20])
@pytest.mark.parametrize("words", [[], ["--lossless"]])
def test_a_large_picture_is_named_and_the_rest_is_kept(run, size, words):
    picture = (b"id3 ", np.random.default_rng(0).bytes(size))
    back, said = through(run, wave([BEXT], [picture]), *words)
    assert "id3 chunk" in said and chunks_of(back)[1:-1] == [BEXT]


def test_other_containers_keep_their_own_tags_and_name_their_chunks(run):
    for name in ("a.flac", "a.mp3", "a.opus", "a.caf"):
        ffmpeg("-t", 0.2, "-metadata", "caller=305", "-metadata", "comment=Müller", name)
        run("encode", name, *RLS)
        run("decode", "a.adnn", "b.flac", "-f")
        assert (
            adpcm_nn.info("b.flac").tags.items() >= {"caller": "305", "comment": "Müller"}.items()
        )
    assert "no place for its caller" in run("decode", "a.adnn", "b.wav").messages[0]
    ffmpeg("-t", 0.2, "-metadata", "title=A", "-write_id3v2", 1, "a.aiff")
    assert "ID3 chunk cannot be kept" in run("encode", "a.aiff", *RLS).messages[0]
    aiff = file_bytes(PCM[:800], 8000, "AIFF")
    comments = struct.pack(">4sIH6xH3sx6xH2s", b"COMT", 24, 2, 3, b"Ann", 2, b"Cy")
    body = b"AIFF" + comments + aiff[12:]
    Path("b.aiff").write_bytes(b"FORM" + struct.pack(">I", len(body)) + body)
    assert adpcm_nn.info("b.aiff").tags == {"comment": "Ann;Cy"}
    sphere = file_bytes(PCM, 8000, "NIST")
    field = b"speaker_id -s4 fcj0\nend_head"
    Path("a.sph").write_bytes(sphere[:1024].replace(b"end_head", field)[:1024] + sphere[1024:])
    assert adpcm_nn.info("a.sph").tags == {"speaker_id": "fcj0"}
    Path("a.au").write_bytes(struct.pack(">4s5I8s", b".snd", 32, 9, 1, 8000, 1, b"Ann") + bytes(9))
    assert adpcm_nn.info("a.au").tags == {"comment": "Ann"}


def test_a_stored_archive_still_gives_its_wav_and_knows_its_source(run):
    stored = (ROOT / "tests/cli/stored/call.adnn").read_bytes()
    for folder in ("in", "out"):
        Path(folder).mkdir()
    Path("out/call.adnn").write_bytes(stored)
    assert run("decode", "out", "-o", "in").status == 0
    assert Path("in/call.wav").read_bytes() == ODD_FILES["chunks"]
    assert "1 by an earlier run" in run("encode", "in", "-o", "out", "--lossless").messages[-1]
    assert Header(Reader(stored)).tags["artist"] == "Ann;Bob"


def test_a_malformed_record_of_chunks_gets_one_line(run):
    adpcm_nn.write("a.adnn", PCM, 8000, predictor="rls", tags={"WAV chunks": "nonsense"})
    assert run("decode", "a.adnn").failed_with("malformed")
