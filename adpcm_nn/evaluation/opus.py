"""Opus, through the system's libopus, with the settings that make it sound its best."""

import ctypes
import ctypes.util
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from adpcm_nn.errors import CodecError
from adpcm_nn.packets.links import Link
from adpcm_nn.pcm import Pcm

# From opus_defines.h.
VOIP, RESTRICTED_LOW_DELAY = 2048, 2051
SET_BITRATE, SET_COMPLEXITY, GET_LOOKAHEAD = 4002, 4010, 4027
SET_INBAND_FEC, SET_PACKET_LOSS_PERC, SET_DTX = 4012, 4014, 4016
#: Three of the largest frames, as one of 60 ms may hold.
LONGEST_PACKET = 3 * 1276
#: With DTX, a packet no longer than this need not be sent.
LONGEST_SILENT_PACKET = 2
FRAMES_MS = (2.5, 5, 10, 20, 40, 60)
#: Shorter frames cannot use SILK, the speech coder, which alone has FEC.
SHORTEST_SILK_MS = 10

ENCODER_COMPLEXITY = 10
#: From here up, a libopus 1.5 or later that was built with them uses NoLACE and neural concealment.
DECODER_COMPLEXITY = 7
#: `find_library` does not search where Homebrew installs on Apple silicon.
HOMEBREW = Path("/opt/homebrew/lib/libopus.dylib")
# How near `request_for` tries to come, and in how many encodings.
RATE_TOLERANCE, MOST_ATTEMPTS = 0.005, 6
HOW_TO_UPGRADE = (
    "libopus 1.6 has a neural decoder, which sounds better and hides losses better. "
    "For a fair rival, get it from your system's newest packages, or build it from "
    "opus-codec.org with ./configure --enable-osce --enable-deep-plc, and name the folder of its "
    "library in LD_LIBRARY_PATH (on macOS, DYLD_LIBRARY_PATH)."
)


@cache
def library() -> ctypes.CDLL | None:
    path = ctypes.util.find_library("opus") or (str(HOMEBREW) if HOMEBREW.exists() else None)
    if not path:
        return None
    opus = ctypes.CDLL(path)
    opus.opus_get_version_string.restype = ctypes.c_char_p
    for control in (opus.opus_encoder_ctl, opus.opus_decoder_ctl):
        control.argtypes = [ctypes.c_void_p, ctypes.c_int]  # The rest is variadic.
    return opus


def version() -> str | None:
    """As in "libopus 1.6.1", or None if there is no libopus."""
    opus = library()
    return opus.opus_get_version_string().decode() if opus else None


def is_old(version: str | None) -> bool:
    numbers = re.search(r"(\d+)\.(\d+)", version or "")
    return numbers is not None and (int(numbers[1]), int(numbers[2])) < (1, 6)


def _checked(result: int) -> int:
    if result < 0:
        raise CodecError(f"libopus failed with error {result}")
    return result


class OpusLink:
    """A `Link` with Opus's own concealment. Below 10 ms it is CELT alone.

    `kbps` is what Opus is asked for. With `fec_percent`, it adds its in-band forward error
    correction for that much loss, which repairs a lost packet from the one `following`.
    """

    def __init__(
        self,
        samplerate: int,
        frame_ms: float,
        kbps: float,
        fec_percent: float = 0,
        dtx: bool = False,
    ) -> None:
        opus = library()
        assert opus is not None
        self._opus = opus
        self._dtx = dtx
        self.packet_samples = round(frame_ms * samplerate / 1000)
        self._encoder = ctypes.create_string_buffer(opus.opus_encoder_get_size(1))
        self._decoder = ctypes.create_string_buffer(opus.opus_decoder_get_size(1))
        self._packet = ctypes.create_string_buffer(LONGEST_PACKET)
        application = VOIP if frame_ms >= SHORTEST_SILK_MS else RESTRICTED_LOW_DELAY
        _checked(opus.opus_encoder_init(self._encoder, samplerate, 1, application))
        _checked(opus.opus_decoder_init(self._decoder, samplerate, 1))
        look_ahead = ctypes.c_int32()
        for request in (
            (SET_BITRATE, round(1000 * kbps)),
            (SET_COMPLEXITY, ENCODER_COMPLEXITY),
            (SET_INBAND_FEC, int(fec_percent > 0)),
            (SET_PACKET_LOSS_PERC, round(fec_percent)),
            (SET_DTX, int(dtx)),
            (GET_LOOKAHEAD, ctypes.byref(look_ahead)),
        ):
            _checked(opus.opus_encoder_ctl(self._encoder, *request))
        # Before 1.5 the decoder has no such setting, and refuses it.
        opus.opus_decoder_ctl(self._decoder, SET_COMPLEXITY, DECODER_COMPLEXITY)
        #: How many samples late the audio comes out.
        self.look_ahead = look_ahead.value
        self.delay_ms = frame_ms + 1000 * self.look_ahead / samplerate

    def send(self, samples: Pcm) -> bytes:
        size = self._opus.opus_encode(
            self._encoder, samples.tobytes(), len(samples), self._packet, LONGEST_PACKET
        )
        is_silent = _checked(size) <= LONGEST_SILENT_PACKET and self._dtx
        return b"" if is_silent else self._packet.raw[:size]

    def receive(self, packet: bytes | None, following: bytes | None = None) -> Pcm:
        from_fec = packet is None and bool(following)
        data = following if from_fec else packet or None
        pcm = ctypes.create_string_buffer(2 * self.packet_samples)
        _checked(
            self._opus.opus_decode(
                self._decoder, data, len(data or b""), pcm, self.packet_samples, int(from_fec)
            )
        )
        return np.frombuffer(pcm.raw, np.int16)

    def ends(self) -> Link:
        return Link(self.packet_samples, self.send, self.receive)


def request_for(
    kbps: float, clips: Sequence[Pcm], samplerate: int, frame_ms: float = 20, fec_percent: float = 0
) -> float:
    """What to ask Opus for, so that it really spends `kbps` in the mean over `clips`.

    It spends less than it is asked for, most of all on speech with pauses.
    """

    def spent(pcm: Pcm, request: float) -> float:
        link = OpusLink(samplerate, frame_ms, request, fec_percent)
        padded = np.pad(
            pcm, (0, link.look_ahead + -(len(pcm) + link.look_ahead) % link.packet_samples)
        )
        size = sum(len(link.send(block)) for block in padded.reshape(-1, link.packet_samples))
        return 8 * size * samplerate / len(pcm) / 1000

    request, misses = kbps, {}
    for _ in range(MOST_ATTEMPTS):
        share = float(np.mean([spent(pcm, request) for pcm in clips])) / kbps
        misses[request] = abs(share - 1)
        if misses[request] <= RATE_TOLERANCE:
            break
        request = min(max(request / share, kbps / 2), 2 * kbps)
    return min(misses, key=misses.__getitem__)
