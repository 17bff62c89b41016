"""The rate of range-coded payloads.

A payload may hold two frames, the repair copy and the packet's own, in one run of the range coder.
The caller reads and writes the side information (see `opening`), and hands it over in the cues.
"""

from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.codecs.adpcm.rates.range_coded import RangeCodedRate
from adpcm_nn.codecs.adpcm.rules.uniform_rule import StepLaw
from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.packets.opening import OPENING_BITS

#: Each packet has a gain of its own, so its step need follow the loudness less than in a file.
LAW = StepLaw(50, 10)

#: The cues: the opening's interval, with a width of 0 in a payload's second frame; a key frame's
#: loudness; what to add to the gain; and whether the frame ends the payload.
BELOW, WIDTH, LOUDNESS, GAIN, CLOSES = range(5)


@kernel
def _start_frame(rule: Record, key: bool, cues: Cues) -> None:
    if key:
        rule.loudness = cues[LOUDNESS]
    rule.gain += int(cues[GAIN])


@dataclass(frozen=True)
class PacketRate(RangeCodedRate):
    def state(self, samplerate: int) -> Fields:
        return {**super().state(samplerate), "closes": False}

    @kernel
    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        if cues[WIDTH]:
            range_coder.start_writing(state)
            range_coder.write(state, data, int(cues[BELOW]), int(cues[WIDTH]), OPENING_BITS)
        state.closes = cues[CLOSES] > 0.0
        _start_frame(rule, key, cues)

    @kernel
    def finish_writing(self, state: Record, data: Bytes, rule: Record) -> int:
        """Zeros at the end are kept, so that the reader can check the length."""
        if not state.closes:
            return 0
        return int(max(range_coder.finish_writing(state, data), state.position, 1))

    @kernel
    def start_reading(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        if cues[WIDTH]:
            range_coder.start_reading(state, data)
            range_coder.consume(state, data, int(cues[BELOW]), int(cues[WIDTH]), OPENING_BITS)
        _start_frame(rule, key, cues)
