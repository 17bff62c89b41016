"""Fixed-rate payloads, for the step rules that have no learned scale.

A frame is one byte and the packed codes. The byte's high half is 0, or a key frame's level, and its
low half checks the decoded samples. A repair copy is a second frame: a key frame at 2 bits.
"""

import dataclasses
import zlib

import numpy as np

from adpcm_nn.codecs.adpcm.channel import ChannelDecoder
from adpcm_nn.codecs.adpcm.rates.fixed import FixedRate
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.encoding.channel import LEVEL_SAMPLES, ChannelEncoder, key_level
from adpcm_nn.packets.content import Content, Exact, Silent
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.protection import Protection
from adpcm_nn.pcm import Pcm

REPAIR_BITS = 2
# The levels are every fifth of a stream's, 1.25 octaves apart. Kind 15 is left to noise updates.
LEVEL_STRIDE, HIGHEST_KIND = 5, 14


def _schemes(settings: PacketSettings) -> tuple[Scheme, Scheme]:
    """For the packet's own frame, and for the repair copy."""
    own = settings.codec.scheme
    return own, dataclasses.replace(own, rate=FixedRate(own.rate.quantizer, REPAIR_BITS))


def _repair_bytes(settings: PacketSettings) -> int:
    return 1 + -(-REPAIR_BITS * settings.packet_samples // 8)


def _check(pcm: Pcm) -> int:
    return zlib.crc32(pcm.astype("<i2").tobytes()) & 0x0F


def _write_frame(coder: ChannelEncoder, samples: Pcm, key: bool) -> tuple[bytes, Pcm]:
    kind = 0
    if key:
        kind = min(max(round(key_level(samples[:LEVEL_SAMPLES]) / LEVEL_STRIDE), 1), HIGHEST_KIND)
    codes, pcm = coder.encode(samples, LEVEL_STRIDE * kind or None)
    return bytes([kind << 4 | _check(pcm)]) + codes, pcm


class FixedWriter:
    def __init__(self, settings: PacketSettings) -> None:
        strategy, realtime = settings.strategy, not settings.release_gil
        self._own, self._repair = (
            ChannelEncoder(scheme, strategy, settings.samplerate, realtime=realtime)
            for scheme in _schemes(settings)
        )
        size = settings.payload_bytes + _repair_bytes(settings)
        self._has_room = size <= (settings.largest_payload or size)

    def aim(self, payload_bytes: float, largest: int, protection: Protection) -> None:
        self._repairs = self._has_room and protection.repair_octaves is not None

    def write(self, previous: Pcm | None, samples: Pcm, key: bool) -> tuple[bytes, Pcm]:
        payload, pcm = _write_frame(self._own, samples, key)
        if self._repairs and previous is not None:
            payload += _write_frame(self._repair, previous, key=True)[0]
        return payload, pcm


class FixedReader(ChannelDecoder):
    def __init__(self, settings: PacketSettings) -> None:
        own, repair = _schemes(settings)
        realtime = not settings.release_gil
        super().__init__(own, settings.samplerate, realtime=realtime)
        self._repair = ChannelDecoder(repair, settings.samplerate, realtime=realtime)
        self._own_bytes = int(settings.payload_bytes)
        self._sizes = self._own_bytes, self._own_bytes + _repair_bytes(settings)
        self._unknown = np.zeros(settings.packet_samples, np.float32)

    def _read_frame(self, coder: ChannelDecoder, frame: bytes) -> Exact | None:
        pcm = coder.decode(frame[1:], len(self._unknown), LEVEL_STRIDE * (frame[0] >> 4) or None)
        return Exact(pcm, self._unknown, self._unknown) if _check(pcm) == frame[0] & 0x0F else None

    def read(self, payload: bytes, in_step: bool) -> Content | None:
        """None if the payload fails its check."""
        own, copy = payload[: self._own_bytes], payload[self._own_bytes :]
        if len(payload) not in self._sizes or (copy and not copy[0] >> 4):
            return None
        if not (own[0] >> 4 or in_step):
            return Silent.LOST
        audio = self._read_frame(self, own)
        if audio is None or not copy:
            return audio
        repair = self._read_frame(self._repair, copy)
        return audio._replace(repair=repair) if repair else None
