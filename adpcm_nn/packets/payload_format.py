"""An audio payload: side information, perhaps a repair copy, and the packet's own codes.

All three are one run of the range coder. The repair copy comes first, and the packet's own frame
goes on from it. So the copy needs no earlier packet, and what it teaches the predictor pays back
part of its cost.
"""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.rates.base import Cues, Rate
from adpcm_nn.codecs.adpcm.rates.fixed import FixedRate
from adpcm_nn.codecs.adpcm.rates.variable import RangeCodedRate
from adpcm_nn.codecs.adpcm.rules.g726_rule import G726Rule
from adpcm_nn.codecs.adpcm.rules.uniform_rule import GAIN_STEPS_PER_OCTAVE, StepLaw
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

#: Each packet has a gain of its own, so its step need follow the loudness less than in a file.
LAW = StepLaw(50, 10)
#: A packet of zeros, for sound that fits a size limit in no other way.
MUTED = b"\xff"

#: The side information is one symbol out of 2**SIDE_BITS, whose first byte is never 0xFF.
SIDE_BYTES = 5
SIDE_BITS = 8 * SIDE_BYTES
_FIRST_BYTE = 1 << SIDE_BITS - 8
DEPENDENT, KEY, REPAIRING = range(3)
LEVELS = range(-2, 16)

#: A frame's cues: the side information's interval, with a width of 0 in a payload's second frame;
#: a key frame's loudness; what to add to the gain; and whether the frame ends the payload.
BELOW, WIDTH, LOUDNESS, GAIN, CLOSES = range(5)


class SideInfo(NamedTuple):
    """It takes about twelve bits in a key payload, and about one in a dependent one."""

    kind: int
    #: Eighths of an octave from the starting loudness to the step. In a dependent payload, the
    #: change since the last.
    coarseness: int
    #: log2 of the RMS of the first samples, and how many octaves below it the loudness starts.
    level: int = 0
    headroom: int = 0
    #: How many eighths of an octave more the repair copy has.
    repair_coarseness: int = 0

    @property
    def loudness(self) -> int:
        return self.level - self.headroom


class Field:
    """Rising whole numbers, each with a weight."""

    def __init__(self, values: Sequence[int], weights: Sequence[int]) -> None:
        self.values = list(values)
        self._midpoints = [(low + high) / 2 for low, high in itertools.pairwise(values)]
        self._sums = list(itertools.accumulate(weights, initial=0))
        self._shares = dict(zip(values, zip(self._sums, weights, strict=False), strict=True))

    def nearest(self, wanted: float) -> int:
        return self.values[bisect.bisect(self._midpoints, wanted)]

    def narrow(self, below: int, width: int, value: int) -> tuple[int, int]:
        unit = width // self._sums[-1]
        weight_below, weight = self._shares[value]
        return below + unit * weight_below, unit * weight

    def find(self, offset: int, width: int) -> tuple[int, int, int]:
        """The value whose part of the interval holds `offset`, the offset there, and its width."""
        sums = self._sums
        unit = width // sums[-1]
        place = bisect.bisect(sums, offset // unit, hi=len(self.values)) - 1
        below = sums[place]
        return self.values[place], offset - unit * below, unit * (sums[place + 1] - below)


def _peaked(values: Sequence[int], centre: int, spread: int, peak: int = 32) -> Field:
    """Weights that fall with the square of the distance from `centre`, to a half at `spread`."""
    weights = [max(peak * spread**2 // (spread**2 + (each - centre) ** 2), 1) for each in values]
    return Field(values, weights)


class SideCode:
    """How one link codes its side information: each field narrows an interval by its weight.

    A `constant_size` needs a finer choice of steps, to waste few bytes. Payloads of the g726
    quantizer have no step to choose. Any bytes are valid codes of theirs, so they start with a
    `signature` that tells them from garbage.
    """

    def __init__(self, constant_size: bool, mostly_keys: bool, signature: int | None) -> None:
        self._kind = Field(range(3), (2, 11, 3) if mostly_keys else (12, 4, 1))
        if signature is None:
            self._whole = 0, 0xFF * _FIRST_BYTE
            self.level = _peaked(LEVELS, 8, 4)
            stride = 1 if constant_size else 2
            # The coarsest steps serve a packet that starts in silence and ends at full scale.
            self.coarseness = _peaked([*range(-48, 48, stride), *range(48, 129, 4)], 7, 6, 128)
            changes = range(-32, 33, stride)
            self.change = (
                _peaked(changes, 0, 3, 64) if constant_size else _peaked(changes[::2], 0, 1, 400)
            )
            self.headroom = _peaked(range(-1, 8), 2, 2)
            self.repair_coarseness = _peaked(range(-16, 44, 4), 12, 6)
        else:
            self._whole = signature % 0xFF * _FIRST_BYTE, _FIRST_BYTE
            self.level = Field(LEVELS, [1] * len(LEVELS))
            self.coarseness = self.change = self.headroom = self.repair_coarseness = Field([0], [1])
        key = (self.coarseness, self.level, self.headroom)
        self._fields = ((self.change,), key, (*key, self.repair_coarseness))

    def read(self, payload: bytes) -> SideInfo | None:
        below, width = self._whole
        offset = int.from_bytes(payload[:SIDE_BYTES].ljust(SIDE_BYTES, b"\0")) - below
        if not 0 <= offset < width:
            return None
        kind, offset, width = self._kind.find(offset, width)
        values = [kind]
        for field in self._fields[kind]:
            value, offset, width = field.find(offset, width)
            values.append(value)
        return SideInfo(*values)

    def interval(self, side: SideInfo) -> tuple[int, int]:
        """The start and the width, out of 2**SIDE_BITS."""
        below, width = self._kind.narrow(*self._whole, side.kind)
        for field, value in zip(self._fields[side.kind], side[1:], strict=False):
            below, width = field.narrow(below, width, value)
        return below, width


#: Links with the same settings share a code, and so the cache of `frames_of`.
side_code = cache(SideCode)


@lru_cache(maxsize=4096)
def frames_of(side: SideInfo, code: SideCode) -> list[tuple[float, Cues]]:
    """Each frame's key level, or 0, and its cues."""
    interval, loudness = code.interval(side), side.loudness
    level = 0.0 if side.kind == DEPENDENT else 2.0**side.level
    gain = side.coarseness + int(GAIN_STEPS_PER_OCTAVE * (1 - LAW.companding) * loudness)
    if side.kind != REPAIRING:
        return [(level, np.array((*interval, loudness, gain, 1.0)))]
    return [
        (level, np.array((*interval, loudness, gain + side.repair_coarseness, 0.0))),
        (0.0, np.array((0.0, 0.0, 0.0, -side.repair_coarseness, 1.0))),
    ]


@kernel
def _start_writing(state: Record, data: Bytes, cues: Cues) -> None:
    if cues[WIDTH]:
        range_coder.start_writing(state)
        range_coder.write(state, data, int(cues[BELOW]), int(cues[WIDTH]), SIDE_BITS)
    state.closes = cues[CLOSES] > 0.0


@kernel
def _start_reading(state: Record, data: Bytes, cues: Cues) -> None:
    if cues[WIDTH]:
        range_coder.start_reading(state, data)
        range_coder.consume(state, data, int(cues[BELOW]), int(cues[WIDTH]), SIDE_BITS)


@kernel
def _set_step(rule: Record, key: bool, cues: Cues) -> None:
    if key:
        rule.loudness = cues[LOUDNESS]
    rule.gain += int(cues[GAIN])


@dataclass(frozen=True)
class PayloadRate(RangeCodedRate):
    def state(self, samplerate: int) -> Fields:
        return {**super().state(samplerate), "closes": False}

    @kernel
    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        _start_writing(state, data, cues)
        _set_step(rule, key, cues)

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
        _start_reading(state, data, cues)
        _set_step(rule, key, cues)


@dataclass(frozen=True)
class G726PayloadRate(PayloadRate, FixedRate):
    """The g726 quantizer sets its own step, and all its codes are taken to be equally likely."""

    @property
    def rule(self) -> G726Rule:
        return G726Rule(self.bits)

    def constants(self, samplerate: int) -> Fields:
        return {"bits": self.bits}

    @kernel
    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        _start_writing(state, data, cues)

    @kernel
    def write(self: Record, state: Record, data: Bytes, rule: Record, code: int) -> None:
        range_coder.write_bits(state, data, code, self.bits)

    @kernel
    def start_reading(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        _start_reading(state, data, cues)

    @kernel
    def read(self: Record, state: Record, data: Bytes, rule: Record) -> int:
        return range_coder.read_bits(state, data, self.bits)


def payload_scheme(scheme: Scheme) -> Scheme:
    """The scheme as payloads code it."""
    quantizer = scheme.rate.quantizer
    rate: Rate = PayloadRate(quantizer, LAW)
    if quantizer == "g726" and scheme.bits:
        rate = G726PayloadRate(quantizer, bits=scheme.bits, law=LAW)
    return Scheme(scheme.predictor.for_cold_starts(), rate)
