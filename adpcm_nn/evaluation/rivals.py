"""The other codecs that ours is compared with."""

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
from adpcm_nn.evaluation.codec import Network, Trial, one_shot
from adpcm_nn.evaluation.corpus import Clip
from adpcm_nn.evaluation.measures import aligned, resampled
from adpcm_nn.packets.links import standard_link
from adpcm_nn.pcm import Pcm

# One sample; for G.722, a pair of samples and the 22 samples of its two filter banks.
SAMPLE_DELAY_MS, G722_DELAY_MS = 0.125, 1.5
LONGEST_DELAY_MS = 30
#: Our files look a second ahead, so against them Opus has the frames that it sounds best with.
OPUS_FILE_FRAME_MS = 60
#: Told of less loss than this, Opus makes its FEC too coarse to do its best.
LEAST_FEC_PERCENT = 10


def _g726(pcm: Pcm, clip: Clip, kbps: float, network: Network | None) -> Trial:
    bits = round(kbps / 8)
    if network:
        link = standard_link(8000, round(8 * network.packet_ms), bits, network.redundancy)
        return network.carry(link, pcm, clip, network.packet_ms)
    return one_shot(
        partial(g726.encode, pcm, bits), partial(g726.decode, bits=bits), SAMPLE_DELAY_MS
    )


def _g711(pcm: Pcm, *_: object) -> Trial:
    return one_shot(partial(g711.encode, pcm), g711.decode, SAMPLE_DELAY_MS)


def _ima_adpcm(pcm: Pcm, *_: object) -> Trial:
    def encode() -> bytes:
        soundfile.write(file := io.BytesIO(), pcm, 8000, "IMA_ADPCM", format="WAV")
        return file.getvalue()

    return one_shot(
        encode, lambda data: soundfile.read(io.BytesIO(data), dtype="int16")[0], SAMPLE_DELAY_MS
    )


def run_ffmpeg(data: bytes, *arguments: str) -> tuple[bytes, float]:
    """FFmpeg's output for `data`, and the processor time that it took after starting up."""
    command = ["ffmpeg", "-hide_banner", "-nostats", "-benchmark", *arguments, "-"]
    done = subprocess.run(command, input=data, capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise CodecError(f"FFmpeg failed: {said.splitlines()[-1:]}")
    seconds = re.search(r"utime=([\d.]+)s", said)
    return done.stdout, max(float(seconds[1]) if seconds else 0.0, 0.001)


def _g722(pcm: Pcm, *_: object) -> Trial:
    raw = pcm.astype("<i2").tobytes()
    data, encode_s = run_ffmpeg(raw, "-f", "s16le", "-ar", "16000", "-i", "-", "-f", "g722")
    raw, decode_s = run_ffmpeg(data, "-f", "g722", "-i", "-", "-f", "s16le")
    decoded = aligned(pcm, np.frombuffer(raw, "<i2"), 16 * LONGEST_DELAY_MS)
    return Trial(decoded, len(data), G722_DELAY_MS, encode_s, decode_s)


def _opus(pcm: Pcm, clip: Clip, kbps: float, network: Network | None) -> Trial:
    network = network or Network(packet_ms=OPUS_FILE_FRAME_MS)
    frame_ms, rate, fec_percent = network.packet_ms, clip.samplerate, 0.0
    if network.repairs and frame_ms >= opus.SHORTEST_SILK_MS:
        fec_percent = network.expected_loss or max(network.loss_percent, LEAST_FEC_PERCENT)
    else:  # It has no use for the next packet, so it is not made to wait.
        network = replace(network, redundancy=False, expected_loss=None, wait=False)
    request = opus.request_for(kbps, [pcm], rate, frame_ms, fec_percent)
    link = opus.OpusLink(rate, frame_ms, request, fec_percent, dtx=network.dtx)
    trial = network.carry(link.ends(), np.pad(pcm, (0, link.look_ahead)), clip, link.delay_ms)
    return trial._replace(decoded=aligned(pcm, trial.decoded, LONGEST_DELAY_MS * rate // 1000))


def _opus_5ms(pcm: Pcm, clip: Clip, kbps: float, network: Network | None) -> Trial:
    return _opus(pcm, clip, kbps, replace(network or Network(), packet_ms=5))


class Rival(NamedTuple):
    title: str
    about: str
    code: Callable[[Pcm, Clip, float, Network | None], Trial]
    #: The only rates that it has, as users write them, or none if it takes any.
    rates: tuple[str, ...] = ()
    #: The only sample rate that it takes. Audio at another is resampled there and back.
    samplerate: int | None = None
    #: Whether we can run it in packets of that many milliseconds, and so through loss.
    takes_packets: Callable[[float], bool] = lambda packet_ms: False
    is_installed: Callable[[], object] = lambda: True
    install: str = ""

    def run(self, clip: Clip, kbps: float, network: Network | None) -> Trial:
        rate, native = clip.samplerate, self.samplerate or clip.samplerate
        trial = self.code(resampled(clip.pcm, rate, native), clip, kbps, network)
        return trial._replace(decoded=aligned(clip.pcm, resampled(trial.decoded, native, rate), 0))


_OPUS = Rival(
    "Opus",
    "The usual codec of internet calls, in VoIP mode at its best settings.",
    _opus,
    takes_packets=lambda packet_ms: packet_ms in opus.FRAMES_MS,
    is_installed=lambda: opus.library(),
    install="install libopus (apt install libopus0, or brew install opus)",
)
RIVALS = {
    "g726": Rival(
        "G.726",
        "The ITU's ADPCM, used in cordless phones and call recorders.",
        _g726,
        ("2bit", "3bit", "4bit", "5bit"),
        8000,
        takes_packets=lambda packet_ms: True,
    ),
    "g711": Rival("G.711", "The telephone network's \N{MICRO SIGN}-law.", _g711, ("64kbps",), 8000),
    "ima-adpcm": Rival("IMA ADPCM", "The simple ADPCM of WAV files.", _ima_adpcm, ("4bit",), 8000),
    "g722": Rival(
        "G.722",
        "The ITU's wideband ADPCM, through FFmpeg.",
        _g722,
        ("64kbps",),
        16000,
        is_installed=lambda: shutil.which("ffmpeg"),
        install="install FFmpeg (apt install ffmpeg, or brew install ffmpeg)",
    ),
    "opus": _OPUS,
    "opus-5ms": _OPUS._replace(
        title="Opus, 5 ms frames",
        about="Opus in its low-delay mode, always in packets of 5 ms.",
        code=_opus_5ms,
        takes_packets=lambda packet_ms: True,
    ),
}
