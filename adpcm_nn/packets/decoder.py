"""Numbered packets to samples, through loss, repeats, reordering, restarts and garbage."""

from typing import Unpack

import numpy as np

from adpcm_nn.packets import header
from adpcm_nn.packets.options import PacketOptions
from adpcm_nn.packets.ordering import TRUSTED_GAP, Sequencer, Verdict, distance
from adpcm_nn.packets.payload_decoder import Player
from adpcm_nn.packets.payloads import OneLate
from adpcm_nn.packets.reader import Content, Silent
from adpcm_nn.pcm import Pcm


class PacketDecoder(Player):
    """Decodes what a `PacketEncoder` with the same options made. No bytes make it raise.

    With `redundancy` the audio comes one packet late, to leave time for the repair.
    All compiling is done here, and `decode` keeps the GIL, so it suits an audio callback.
    """

    header_bytes = header.HEADER_BYTES

    def __init__(self, samplerate: int, **options: Unpack[PacketOptions]) -> None:
        super().__init__(samplerate, **options)
        self.redundancy = self._settings.redundancy
        self._sequencer = Sequencer(self._settings.packet_s)
        self._late = OneLate[Content](self._play, Silent.LOST)
        self._advance = self._late if self.redundancy else self._play

    def decode(self, data: bytes | None, following: bytes | None = None) -> Pcm:
        """The int16 samples for the next packet, for a lost one (None), or for an empty one.

        That is `packet_samples` of them, with two exceptions. A duplicate, late or garbage
        packet gives none. A packet that reveals unreported losses gives their samples too.

        `following` is the packet after a lost one, if it is at hand. Decode it as usual afterward.
        """
        if data is None or not len(data):
            self._sequencer.tick()
            gap = Silent.LOST if data is None else Silent.UNSENT
            return self._advance(gap, self._peek(following) if data is None else None)
        packet = header.unpack(bytes(data), self._settings.identity)
        verdict = packet and self._sequencer.judge(packet, self._is_pausing())
        pieces = self._play_all(verdict) if verdict else []
        if not pieces:
            self.rejected += 1
            return np.zeros(0, np.int16)
        self.rejected -= len(verdict.packets) - 1 if verdict else 0  # The suspects were real.
        if len(pieces) == 1:
            return pieces[0]
        # Unlike numpy's, this joining keeps the GIL.
        return np.frombuffer(bytearray().join(map(bytes, pieces)), np.int16)

    def flush(self) -> Pcm:
        """With redundancy, the last packet's samples, which are still held."""
        return self.decode(None) if self.redundancy else np.zeros(0, np.int16)

    def _is_pausing(self) -> bool:
        held = self._late.held
        return self.pausing or held is Silent.UNSENT or isinstance(held, bytes)

    def _peek(self, following: bytes | None) -> Content | None:
        if not following or self.redundancy:
            return None
        packet = header.unpack(bytes(following), self._settings.identity)
        if not packet or distance(packet.sequence, self._sequencer.clock):
            return None
        return self._reader.peek(packet.payload)

    def _play_all(self, verdict: Verdict) -> list[Pcm]:
        pieces: list[Pcm] = []
        for packet in verdict.packets:
            skipped = distance(packet.sequence, self._sequencer.newest) - 1
            content = self._reader.read(packet.payload, follows=not skipped)
            if content is None:
                break
            lost = min(skipped, TRUSTED_GAP) if pieces else verdict.lost
            for left in range(lost, 0, -1):
                pieces.append(self._advance(Silent.LOST, content if left == 1 else None))
            self._sequencer.accept(packet)
            pieces.append(self._advance(content, None))
        return pieces
