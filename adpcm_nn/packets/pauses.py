"""Discontinuous transmission (DTX): in a pause, a rare noise update takes the place of audio."""

import zlib

from adpcm_nn.codecs.adpcm.layouts import FLAT
from adpcm_nn.dsp.recent import Recent
from adpcm_nn.encoding.activity import LOUDEST_BACKGROUND_DB, ActivityDetector
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.comfort_noise import describe

#: The first byte of a noise update. No payload with codes starts with it.
NOISE_UPDATE = 0xFF
# The first update of a pause is soon repeated, in case it is lost. The rest are this far apart, or
# further if they would cost more than a byte a packet.
REPEAT_S, UPDATE_S = 0.08, 0.5
# The detector has seen this much background before any pause that it reports.
LEAD_IN_S = 0.08
# A stretch of background can be a little louder than the detector lets any one window be.
LOUDEST_LEVEL = -LOUDEST_BACKGROUND_DB - 3


def _check(description: bytes) -> int:
    return zlib.crc32(description) & 0xFF


def noise_update(description: bytes, size: int) -> bytes:
    """A payload of `size` bytes."""
    fitted = description[: size - 2].ljust(size - 2, bytes([FLAT]))
    return bytes([NOISE_UPDATE, _check(fitted)]) + fitted


def description_in(update: bytes) -> bytes | None:
    """None if the bytes are not a noise update after all."""
    description = update[2:]
    valid = description and update[:2] == bytes([NOISE_UPDATE, _check(description)])
    return description if valid and description[0] >= LOUDEST_LEVEL else None


class Pauses:
    """The sender's side."""

    def __init__(self, settings: PacketSettings) -> None:
        self._settings = settings
        self._detector = ActivityDetector(settings.coded_rate, settings.coded_samples)
        self._recent = Recent(round(UPDATE_S * settings.coded_rate))
        self._length = self._next_update = 0
        describe(self._recent.pcm[:1], settings.coded_rate)  # Compiles.

    def payload(self, samples: Pcm, most_bytes: int) -> bytes | None:
        """None if these samples must be sent. Otherwise a noise update, or nothing."""
        settings = self._settings
        self._recent.add(samples)
        if self._detector.active(samples)[0]:
            self._length = self._next_update = 0
            return None
        self._length += 1
        if self._length < self._next_update:
            return b""
        background = self._length * len(samples) + round(LEAD_IN_S * settings.coded_rate)
        description = describe(self._recent.pcm[-background:], settings.coded_rate)
        size = most_bytes if settings.constant_size else min(2 + len(description), most_bytes)
        usual = max(settings.packets_in(UPDATE_S), size + settings.overhead_bytes)
        wait = usual if self._next_update else settings.packets_in(REPEAT_S)
        self._next_update = self._length + wait
        return noise_update(description, size)
