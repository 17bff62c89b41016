"""Reads a payload into its content, and refuses what it cannot vouch for."""

from adpcm_nn.packets import pauses
from adpcm_nn.packets.content import Content, Exact
from adpcm_nn.packets.fixed_frames import FixedReader
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.range_frames import RangeReader


class PayloadReader:
    def __init__(self, settings: PacketSettings) -> None:
        self._frames = FixedReader(settings) if settings.fixed_bits else RangeReader(settings)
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
        if payload[0] == pauses.NOISE_UPDATE:
            description = pauses.description_in(payload)
            self._in_step &= description is None
            return description
        before = self._frames.snapshot()
        content = self._frames.read(payload, follows and self._in_step)
        if content is None:
            self._frames.restore(before)
        else:
            self._in_step = isinstance(content, Exact)
        return content
