"""The other codecs that ours are compared with."""

import io
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import soundfile

from adpcm_nn import g711, g726
from adpcm_nn.errors import CodecError
from adpcm_nn.evaluation import opus
from adpcm_nn.evaluation.trial import Network, Trial, one_shot, through_link
from adpcm_nn.packets.links import standard_link
from adpcm_nn.pcm import Pcm

# One sample; for G.722, a pair of samples and the 22 samples of its two filter banks.
SAMPLE_DELAY_MS, G722_DELAY_MS = 0.125, 1.5
#: Told of less loss than this, Opus makes its FEC too coarse to do its best.
LEAST_FEC_PERCENT = 10


def _g726(pcm: Pcm, samplerate: int, kbps: float, network: Network | None) -> Trial:
    bits = round(kbps / 8)
    if network:
        length = round(network.packet_ms * samplerate / 1000)
        link = standard_link(samplerate, length, bits, network.redundancy)
        return through_link(link, pcm, length, network, network.packet_ms)
    return one_shot(
        partial(g726.encode, pcm, bits), partial(g726.decode, bits=bits), SAMPLE_DELAY_MS
    )


def _g711(pcm: Pcm, samplerate: int, kbps: float, network: Network | None) -> Trial:
    return one_shot(partial(g711.encode, pcm), g711.decode, SAMPLE_DELAY_MS)


def _ima_adpcm(pcm: Pcm, samplerate: int, kbps: float, network: Network | None) -> Trial:
    def encode() -> bytes:
        soundfile.write(file := io.BytesIO(), pcm, samplerate, "IMA_ADPCM", format="WAV")
        return file.getvalue()

    return one_shot(
        encode, lambda data: soundfile.read(io.BytesIO(data), dtype="int16")[0], 1000 / samplerate
    )


def run_ffmpeg(data: bytes, *arguments: str) -> tuple[bytes, float]:
    """FFmpeg's output for `data`, and the processor time that it took after starting up."""
    done = subprocess.run(
        ["ffmpeg", "-hide_banner", "-nostats", "-benchmark", *arguments, "-"],
        input=data,
        capture_output=True,
    )
    if done.returncode:
        raise CodecError(
            f"FFmpeg failed: {done.stderr.decode(errors='replace').strip().splitlines()[-1:]}"
        )
    seconds = re.search(rb"utime=([\d.]+)s", done.stderr)
    return done.stdout, max(float(seconds[1]) if seconds else 0.0, 0.001)


def _g722(pcm: Pcm, samplerate: int, kbps: float, network: Network | None) -> Trial:
    data, encode_s = run_ffmpeg(
        pcm.astype("<i2").tobytes(), "-f", "s16le", "-ar", "16000", "-i", "-", "-f", "g722"
    )
    decoded, decode_s = run_ffmpeg(data, "-f", "g722", "-i", "-", "-f", "s16le")
    return Trial(np.frombuffer(decoded, "<i2"), len(data), G722_DELAY_MS, encode_s, decode_s)


def _opus(pcm: Pcm, samplerate: int, kbps: float, network: Network | None) -> Trial:
    network = network or Network()
    frame_ms = network.packet_ms
    fec_percent = 0.0
    if network.repairs and frame_ms >= opus.SHORTEST_SILK_MS:
        fec_percent = network.expected_loss or max(network.loss_percent, LEAST_FEC_PERCENT)
    else:  # It has no use for the next packet, so it is not made to wait.
        network = replace(network, redundancy=False, expected_loss=None, wait=False)
    request = opus.request_for(kbps, [pcm], samplerate, frame_ms, fec_percent)
    link = opus.OpusLink(samplerate, frame_ms, request, fec_percent, dtx=network.dtx)
    flushed = np.pad(pcm, (0, link.look_ahead))
    return through_link(link.ends(), flushed, link.packet_samples, network, link.delay_ms)


def _opus_5ms(pcm: Pcm, samplerate: int, kbps: float, network: Network | None) -> Trial:
    return _opus(pcm, samplerate, kbps, replace(network or Network(), packet_ms=5))


class Peer(NamedTuple):
    title: str
    about: str
    run: Callable[[Pcm, int, float, Network | None], Trial]
    default_kbps: tuple[float, ...]
    #: The only rates that it has, or none if it takes any.
    only_kbps: tuple[float, ...] = ()
    #: The only sample rate that it takes. Audio at another is resampled there and back.
    samplerate: int | None = None
    #: Whether its rates are named in bits a sample.
    counts_bits: bool = False
    #: Whether its audio comes out late, and has to be aligned.
    is_late: bool = False
    #: Whether we can run it in packets of that many milliseconds, and so through loss.
    takes_packets: Callable[[float], bool] = lambda packet_ms: False
    #: Says how to install it, if it is missing.
    missing: Callable[[], str | None] = lambda: None


def _missing_ffmpeg() -> str | None:
    return (
        None
        if shutil.which("ffmpeg")
        else "install FFmpeg (apt install ffmpeg, or brew install ffmpeg)"
    )


def _missing_opus() -> str | None:
    return (
        None if opus.library() else "install libopus (apt install libopus0, or brew install opus)"
    )


PEERS = {
    "g726": Peer(
        "G.726",
        "The ITU's ADPCM, used in cordless phones and call recorders.",
        _g726,
        default_kbps=(16, 24, 32),
        only_kbps=(16, 24, 32, 40),
        samplerate=8000,
        counts_bits=True,
        takes_packets=lambda packet_ms: True,
    ),
    "g711": Peer("G.711", "The telephone network's \N{MICRO SIGN}-law.", _g711, (64,), (64,), 8000),
    "ima-adpcm": Peer(
        "IMA ADPCM", "The simple ADPCM of WAV files.", _ima_adpcm, (32,), (32,), 8000, True
    ),
    "g722": Peer(
        "G.722",
        "The ITU's wideband ADPCM, through FFmpeg.",
        _g722,
        default_kbps=(64,),
        only_kbps=(64,),
        samplerate=16000,
        is_late=True,
        missing=_missing_ffmpeg,
    ),
    "opus": Peer(
        "Opus",
        "The usual codec of internet calls, in VoIP mode at its best settings.",
        _opus,
        default_kbps=(12, 16, 24),
        is_late=True,
        takes_packets=opus.FRAMES_MS.__contains__,
        missing=_missing_opus,
    ),
    "opus-5ms": Peer(
        "Opus, 5 ms frames",
        "Opus in its low-delay mode, always in packets of 5 ms.",
        _opus_5ms,
        default_kbps=(16, 24, 32),
        is_late=True,
        takes_packets=lambda packet_ms: True,
        missing=_missing_opus,
    ),
}
