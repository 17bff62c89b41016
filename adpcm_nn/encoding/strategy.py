"""The choices that only the encoder knows."""

import math
from dataclasses import dataclass

from adpcm_nn.codecs.adpcm.rates.base import Cues
from adpcm_nn.encoding.shaping import NoiseShaper
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.part import LoopPart
from adpcm_nn.kernels.records import Record


@dataclass(frozen=True)
class Control(LoopPart):
    """Chooses a rate's side information. This base serves the rates that have none."""

    @kernel
    def choose_side(self, state: Record, rule: Record, frame_bits: float, cues: Cues) -> int:
        """The side information that is due now, when the frame has taken `frame_bits` so far."""
        return 0

    @kernel
    def close_frame(self, state: Record, frame_bits: float) -> None:
        """Learn what the whole frame took."""


@dataclass(frozen=True)
class Search:
    """How the encoder looks for better codes than the nearest."""

    #: How many sequences of codes it keeps. 1 is no search and no look-ahead.
    paths: int = 1
    #: A sequence is dropped when it costs this much more than the best, in squared steps.
    margin: float = math.inf
    #: The squared error, in steps, that it would pay to save one bit.
    price_per_bit: float = 0.11


@dataclass(frozen=True)
class Strategy:
    shaper: NoiseShaper
    control: Control
    search: Search
