"""What a rate is: a step rule, and how its codes and side information become a frame's bytes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm.rules.step_rule import StepRule
from adpcm_nn.codecs.bitstream.bit_packing import Bytes
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.part import LoopPart
from adpcm_nn.kernels.records import Record

#: Numbers that the caller hands in with a frame. The rate and its control give them a meaning.
Cues = NDArray[np.float64]

#: No rate spends more on a sample, with its share of side information.
MOST_BYTES_PER_SAMPLE = 7


@dataclass(frozen=True)
class Rate(LoopPart):
    """In the methods, `rule` is the step rule's state, already started afresh if `key` is set.

    For each sample the loop asks `side_due`. If so, one whole number of side information is
    written or read, and handed to `apply_side`. Then the sample's code is written or read.
    """

    #: The name of the step rule: "envelope", "learned" or "g726".
    quantizer: str

    @property
    def rule(self) -> StepRule:
        raise NotImplementedError

    def start_writing(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        raise NotImplementedError

    def write(self, state: Record, data: Bytes, rule: Record, code: int) -> None:
        raise NotImplementedError

    def finish_writing(self, state: Record, data: Bytes, rule: Record) -> int:
        """The number of bytes in the frame."""
        raise NotImplementedError

    def start_reading(
        self, state: Record, data: Bytes, rule: Record, key: bool, cues: Cues
    ) -> None:
        raise NotImplementedError

    def read(self, state: Record, data: Bytes, rule: Record) -> int:
        """The next code, from any bytes at all."""
        raise NotImplementedError

    def bits_so_far(self, state: Record, writing: bool) -> float:
        """How many bits of the frame have been written or read."""
        raise NotImplementedError

    @kernel
    def side_due(self, state: Record) -> bool:
        """Count one sample, and say whether side information comes before it."""
        return False

    @kernel
    def write_side(self, state: Record, data: Bytes, side: int) -> None:
        pass

    @kernel
    def read_side(self, state: Record, data: Bytes) -> int:
        return 0

    @kernel
    def apply_side(self, rule: Record, side: int) -> None:
        pass
