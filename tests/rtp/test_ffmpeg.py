"""RTP to and from FFmpeg, over UDP on 127.0.0.1."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from adpcm_nn import g711, g726, rtp
from adpcm_nn.evaluation.measures import snr_db
from adpcm_nn.packets.payloads import STANDARDS
from adpcm_nn.rtp import sdp
from adpcm_nn.rtp.rtp_packet import parse
from simulated_call import datagrams_of
from support import SPEECH, program, require

VOICE = SPEECH[4000:20000]
RAW = ["-f", "s16le", "-ar", "8000", "-ac", "1"]


def options_for(payload):
    return {"payload": payload} | ({} if STANDARDS[payload].law else {"dialect": "ffmpeg"})


def coded(payload):
    """VOICE, as the codec leaves it."""
    bits, law, _ = STANDARDS[payload]
    if law:
        return g711.decode(g711.encode(VOICE, law=law), law=law)
    return g726.decode(g726.encode(VOICE, bits, dialect="ffmpeg"), bits, dialect="ffmpeg")


@pytest.fixture
def pair():
    """Two sockets on neighbouring ports, as RTP and its RTCP take them."""
    while True:
        with (
            socket.socket(type=socket.SOCK_DGRAM) as first,
            socket.socket(type=first.type) as second,
        ):
            first.bind(("127.0.0.1", 0))
            try:
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            except OSError, OverflowError:
                continue
            yield first, second
            return


@pytest.mark.parametrize("payload", STANDARDS)
def test_ffmpeg_plays_what_we_send_from_our_sdp(pair, tmp_path, payload):
    require(sys.platform == "linux", "Linux, to see when FFmpeg listens")
    sender, address = rtp.Sender(8000, **options_for(payload)), pair[0].getsockname()
    (tmp_path / "call.sdp").write_text(sender.media.sdp(*address), newline="")
    for each in pair:
        each.close()
    words = [program("ffmpeg"), "-nostdin", "-v", "error", "-protocol_whitelist", "file,udp,rtp"]
    words += ["-localaddr", "127.0.0.1", "-analyzeduration", "1", "-probesize", "32"]
    words += ["-i", tmp_path / "call.sdp", "-t", "1.5", *RAW, "-"]
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE) as ffmpeg,
        socket.socket(type=socket.SOCK_DGRAM) as ours,
    ):
        ours.bind(("127.0.0.1", 0))
        while f":{address[1]:04X} " not in Path("/proc/net/udp").read_text():
            assert ffmpeg.poll() is None
            time.sleep(0.01)
        for datagram in datagrams_of(sender, VOICE):
            ours.sendto(datagram, address)
        heard = np.frombuffer(ffmpeg.stdout.read(), np.int16)
    assert np.array_equal(heard, coded(payload)[:12000])


@pytest.mark.parametrize("payload", STANDARDS)
def test_we_play_what_ffmpeg_sends_by_its_sdp(pair, payload):
    bits, law, packing = STANDARDS[payload]
    codec = (
        [f"pcm_{law}law"]
        if law
        else ["g726le" if packing == "lsb" else "g726", "-code_size", str(bits)]
    )
    ours = pair[0]
    url = f"rtp://127.0.0.1:{ours.getsockname()[1]}?localaddr=127.0.0.1"
    words = [program("ffmpeg"), "-v", "error", *RAW, "-i", "-", "-c:a", *codec, "-f", "rtp", url]
    done = subprocess.run(words, input=VOICE.tobytes(), stdout=subprocess.PIPE, check=True)
    (section,) = sdp.read(done.stdout)
    number, encoding = next(iter(section.encodings.items()), (None, None))
    assert encoding is None if law else encoding.name == payload
    receiver = rtp.Receiver(8000, payload_type=number, **options_for(payload))
    ours.settimeout(30)
    pieces, samples, codes = [], 0, b""
    while samples < len(VOICE):  # FFmpeg's packets are long, and each is given its own time.
        receiver.push(datagram := ours.recv(2000))
        pieces.append(receiver.pull(8 * len(parse(datagram).payload) // bits))
        samples += len(pieces[-1])
        codes += parse(datagram).payload
    heard = np.concatenate([*pieces, receiver.pull(80)])[80:]
    exact = (
        g711.decode(codes, law=law) if law else g726.decode(codes, bits, packing, dialect="ffmpeg")
    )
    assert np.array_equal(heard, exact) and snr_db(VOICE, heard[: len(VOICE)]) > 3 * bits
    assert (receiver.statistics.lost, receiver.statistics.late) == (0, 0)
