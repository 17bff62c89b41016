"""The lossless rate: each sample is range coded by its share of Student's t around the prediction.

While that has lately cost more than giving every value the same share, as it does for full-scale
noise, every value gets the same share.
"""

import math
from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Cues, Rate
from adpcm_nn.codecs.adpcm.rules import alphabets
from adpcm_nn.codecs.adpcm.rules.alphabets import ALPHABET_BITS, LAST_ALPHABET
from adpcm_nn.codecs.adpcm.rules.exact_rule import ExactRule
from adpcm_nn.codecs.adpcm.rules.residual_model import DEGREES_OF_FREEDOM
from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.arithmetic import clamp, log2
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

TOTAL_BITS = 26
TOTAL = 1 << TOTAL_BITS
#: Each value has this many counts of its own, so that it keeps one whichever way its edges round.
OWN_COUNTS = 2
#: How many bits of the model's lead or lag over even shares are remembered.
MOST_LEAD = 32.0


@kernel
def _modelled_below(tables: Record, rule: Record, place: int) -> int:
    """The counts of all the values below `place`. Those at the ends take the tails as well."""
    count = alphabets.count(tables, rule.alphabet)
    if place <= 0 or place >= count:
        return TOTAL if place > 0 else 0
    edge = (alphabets.lower_edge(tables, rule.alphabet, place) - rule.prediction) / rule.scale
    sine = edge / math.sqrt(DEGREES_OF_FREEDOM + edge * edge)
    square = sine * sine
    probability = 0.5 + sine * (15.0 + square * (3.0 * square - 10.0)) / 16.0
    return int(clamp(probability, 0.0, 1.0) * (TOTAL - OWN_COUNTS * count)) + OWN_COUNTS * place


@kernel
def _interval(tables: Record, state: Record, rule: Record, place: int) -> tuple[int, int]:
    """The counts below `place` and its own. It also keeps score of the model."""
    below = _modelled_below(tables, rule, place)
    frequency = _modelled_below(tables, rule, place + 1) - below
    even = TOTAL // alphabets.count(tables, rule.alphabet)
    modelled = state.lead >= 0.0
    state.lead = clamp(state.lead + log2(frequency / even), -MOST_LEAD, MOST_LEAD)
    return (below, frequency) if modelled else (place * even, even)


@kernel
def _find(tables: Record, state: Record, rule: Record, counts: int) -> int:
    """The place that owns `counts`: by strides that double away from the centre, then halve."""
    low = 0
    high = alphabets.count(tables, rule.alphabet)
    if state.lead < 0.0:
        return min(counts // (TOTAL // high), high - 1)
    probe = rule.centre
    stride = 1 + int(rule.scale) * high // 65536
    while high - low > 1:
        if not low < probe < high:
            probe = (low + high) >> 1
            stride = 0
        if _modelled_below(tables, rule, probe) <= counts:
            low = probe
            probe += stride
        else:
            high = probe
            probe -= stride
        stride *= 2
    return low


@kernel
def _open(state: Record, rule: Record, alphabet: int) -> None:
    rule.alphabet = min(alphabet, LAST_ALPHABET)
    state.lead = MOST_LEAD


@dataclass(frozen=True)
class LosslessRate(Rate):
    """The encoder's one cue is the number of an alphabet that holds all the frame's samples."""

    @property
    def rule(self) -> StepRule:
        return ExactRule(self.quantizer == "learned")

    def constants(self, samplerate: int) -> Fields:
        return alphabets.tables()

    def state(self, samplerate: int) -> Fields:
        return {**range_coder.coder(), "lead": 0.0}

    @kernel
    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        range_coder.start_writing(state)
        range_coder.write_bits(state, data, int(cues[0]), ALPHABET_BITS)
        _open(state, rule, int(cues[0]))

    @kernel
    def write(self, state: Record, data: Bytes, rule: Record, code: int) -> None:
        below, frequency = _interval(self, state, rule, rule.centre + code)
        range_coder.write(state, data, below, frequency, TOTAL_BITS)

    @kernel
    def finish_writing(self, state: Record, data: Bytes, rule: Record) -> int:
        return range_coder.finish_writing(state, data)

    @kernel
    def start_reading(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        range_coder.start_reading(state, data)
        _open(state, rule, range_coder.read_bits(state, data, ALPHABET_BITS))

    @kernel
    def read(self, state: Record, data: Bytes, rule: Record) -> int:
        place = _find(self, state, rule, range_coder.peek(state, TOTAL_BITS))
        below, frequency = _interval(self, state, rule, place)
        range_coder.consume(state, data, below, frequency, TOTAL_BITS)
        return int(place - rule.centre)

    @kernel
    def bits_so_far(self, state: Record, writing: bool) -> float:
        return range_coder.bits_so_far(state, writing)
