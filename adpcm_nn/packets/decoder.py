"""Numbered packets to samples, through loss, repeats, reordering, restarts and garbage."""

from typing import Unpack

from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.packets import header
from adpcm_nn.packets.options import PacketOptions
from adpcm_nn.packets.ordering import Sequencer
from adpcm_nn.packets.payload_decoder import Player
from adpcm_nn.packets.payloads import OneLate
from adpcm_nn.packets.reader import Content, NoiseUpdate, Silent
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
        self._sequencer = Sequencer(self.samplerate, self.packet_samples, self._reader.read)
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
        number, payload = header.unpack(bytes(data), self._settings.identity)
        due = self._sequencer.take(number, payload, self._is_pausing()) if payload else []
        # Those that were held for want of a witness were real after all.
        self.rejected += 1 - sum(each is not Silent.LOST for each in due[:-1]) - bool(due)
        return joined(list(map(self._advance, due, [*due[1:], Silent.LOST], strict=False)))

    def flush(self) -> Pcm:
        """With redundancy, the last packet's samples, which are still held."""
        return self.decode(None) if self.redundancy else silence(0)

    def _is_pausing(self) -> bool:
        held = self._late.held
        return self.pausing or held is Silent.UNSENT or isinstance(held, NoiseUpdate)

    def _peek(self, following: bytes | None) -> Content | None:
        if not following or self.redundancy:
            return None
        number, payload = header.unpack(bytes(following), self._settings.identity)
        return self._reader.peek(payload) if payload and not self._sequencer.gap(number) else None
