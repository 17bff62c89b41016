"""Range-coded payloads: an opening, perhaps a repair copy, and the packet's own codes.

The repair copy comes first, and the packet's own frame goes on from it. So the copy needs no
earlier packet, and what it teaches the predictor pays back part of its cost.
"""

from functools import cache, lru_cache

import numpy as np

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import NO_SAMPLES, ChannelDecoder
from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.codecs.adpcm.rules.uniform_rule import GAIN_STEPS_PER_OCTAVE
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.bitstream.range_coder import NARROWEST_WIDTH, WINDOW_BITS
from adpcm_nn.packets.content import Content, Exact, Silent
from adpcm_nn.packets.opening import (
    DEPENDENT,
    REPAIRING,
    Opening,
    Openings,
)
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.rate import LAW, PacketRate

#: For packets longer than this, the code for openings makes key packets the cheap kind.
MOSTLY_KEYS_S = 0.015


def scheme_for(settings: PacketSettings) -> Scheme:
    scheme = settings.codec.scheme
    return Scheme(scheme.predictor, PacketRate(scheme.rate.quantizer, LAW))


_shared_openings = cache(Openings)


def openings_for(settings: PacketSettings) -> Openings:
    return _shared_openings(settings.constant_size, settings.packet_s > MOSTLY_KEYS_S)


@lru_cache(maxsize=4096)
def frames_of(opening: Opening, openings: Openings) -> list[tuple[float, Cues]]:
    """Each frame's key level, or 0, and its cues."""
    interval = openings.interval(opening)
    level = 0.0 if opening.kind == DEPENDENT else 2.0**opening.level
    loudness = opening.level - opening.headroom
    gain = (
        opening.coarseness
        + GAIN_STEPS_PER_OCTAVE * (100 - LAW.companding_percent) * loudness // 100
    )
    if opening.kind != REPAIRING:
        return [(level, np.array((*interval, loudness, gain, 1.0)))]
    return [
        (level, np.array((*interval, loudness, gain + opening.repair_coarseness, 0.0))),
        (0.0, np.array((0.0, 0.0, 0.0, -opening.repair_coarseness, 1.0))),
    ]


class RangeReader(ChannelDecoder):
    def __init__(self, settings: PacketSettings) -> None:
        realtime = not settings.release_gil
        super().__init__(scheme_for(settings), settings.samplerate, realtime=realtime, traced=True)
        self._openings = openings_for(settings)
        self._length = settings.packet_samples
        self._padded = settings.constant_size
        self._coder = self._state["rate"][["low", "position"]]

    def _ends_as_written(self, payload: bytes) -> bool:
        """Whether the codes end where the bytes do, on the very value that a writer would choose.

        This check costs no bits, and random bytes or a wrong state pass it once in hundreds.
        """
        offset, position = self._coder.item()
        whole_bytes = position - WINDOW_BITS // 8
        used = len(payload.rstrip(b"\0"))
        if used > whole_bytes + 1 or (used > whole_bytes and offset >= NARROWEST_WIDTH):
            return False
        size = max(used, whole_bytes, 1)
        return bool(size == len(payload) or (size < len(payload) and self._padded))

    def read(self, payload: bytes, in_step: bool) -> Content | None:
        """None if the payload fails the check."""
        opening = self._openings.read(payload)
        if opening.kind == DEPENDENT and not in_step:
            return Silent.LOST
        octets = np.frombuffer(payload, np.uint8)
        audio = None
        for level, cues in frames_of(opening, self._openings):
            pcm = np.empty(self._length, np.int16)
            log = np.empty((self._length, trace.COLUMNS), np.float32)
            self._loop(self._constants, self._state, level, cues, NO_SAMPLES, octets, pcm, log)
            audio = Exact(pcm, log[:, trace.STEP], log[:, trace.SCALE], audio)
        return audio if self._ends_as_written(payload) else None
