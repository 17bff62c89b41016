"""Reads a payload into its content, and refuses what it cannot vouch for."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import NO_SAMPLES, ChannelDecoder
from adpcm_nn.codecs.bitstream.range_coder import NARROWEST_WIDTH, WINDOW_BITS
from adpcm_nn.dsp.recent import silence
from adpcm_nn.packets import pauses
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.payload_format import DEPENDENT, MUTED, SideInfo, frames_of, payload_scheme
from adpcm_nn.pcm import Pcm


class Exact(NamedTuple):
    """Exact samples, with the quantizer's step and the scale at each, for the enhancer."""

    pcm: Pcm
    step: NDArray[np.float32]
    scale: NDArray[np.float32]
    #: A coarse copy of the packet before.
    repair: Exact | None = None
    top: bytes | None = None

    @classmethod
    def uncoded(cls, pcm: Pcm) -> Exact:
        unknown = np.frombuffer(bytearray(4 * len(pcm)), np.float32)
        return cls(pcm, unknown, unknown)


class NoiseUpdate(NamedTuple):
    """It describes background noise, and starts a pause or goes on with it."""

    description: bytes
    top: bytes


class Silent(Enum):
    #: It did not come, or it needs a packet that did not.
    LOST = auto()
    #: The sender had nothing to send.
    UNSENT = auto()


#: What one packet's time holds.
Content = Exact | NoiseUpdate | Silent


class PayloadReader(ChannelDecoder):
    def __init__(self, settings: PacketSettings) -> None:
        scheme, realtime = payload_scheme(settings.codec.scheme), not settings.release_gil
        super().__init__(scheme, settings.coded_rate, realtime=realtime, traced=True)
        self._side_code = settings.side_code
        self._length = settings.coded_samples
        self._top_bytes = settings.top_bytes
        self._padded = settings.constant_size
        self._coder = self._state["rate"][["low", "position"]]
        # Whether the predictor's state is the sender's at the end of the last payload read.
        self._in_step = False
        self._peeked: tuple[bytes, Content | None] | None = None

    def peek(self, payload: bytes) -> Content | None:
        """Read the payload after a lost one, and keep the result for when its turn comes."""
        self._peeked = payload, self.read(payload, follows=False)
        return self._peeked[1]

    def read(self, payload: bytes, follows: bool) -> Content | None:
        """None if the payload fails its check. It `follows` if it comes right after the last."""
        peeked, self._peeked = self._peeked, None
        if peeked and peeked[0] == payload:
            return peeked[1]
        content: Content | None
        end = max(len(payload) - self._top_bytes, 0)
        payload, top = payload[:end], payload[end:]
        side = self._side_code.read(payload)
        if side is None and payload.rstrip(b"\0") == MUTED:
            content = Exact.uncoded(silence(self._length))._replace(top=top)
        elif side is None:
            description = pauses.description_in(payload)
            content = NoiseUpdate(description, top) if description else None
        elif side.kind == DEPENDENT and not (follows and self._in_step):
            content = Silent.LOST
        else:
            content = self._audio(side, payload, top)
        if content is not None:
            self._in_step = side is not None and isinstance(content, Exact)
        return content

    def _audio(self, side: SideInfo, payload: bytes, top: bytes) -> Exact | None:
        before, octets, audio = self.snapshot(), np.frombuffer(payload, np.uint8), None
        for level, cues in frames_of(side, self._side_code):
            pcm = np.empty(self._length, np.int16)
            log = np.empty((self._length, trace.COLUMNS), np.float32)
            self._loop(self._constants, self._state, level, cues, NO_SAMPLES, octets, pcm, log)
            audio = Exact(pcm, log[:, trace.STEP], log[:, trace.SCALE], audio, top)
        if self._ends_as_written(payload):
            return audio
        self.restore(before)
        return None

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
