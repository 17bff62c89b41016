"""What a step rule is: the quantizer of the residual, and how its step follows the signal."""

from dataclasses import dataclass

from adpcm_nn.kernels.part import LoopPart
from adpcm_nn.kernels.records import Record


@dataclass(frozen=True)
class StepRule(LoopPart):
    """Maps residuals, in 16-bit units, to codes and back.

    For each sample the loop calls `prepare`, then `quantize` in the encoder only, then
    `dequantize` and `adapt`. After `prepare`, `state.scale` is the size of residual expected.
    """

    def start(self, state: Record, level: float) -> None:
        """Called on fresh state at a key frame; `level` is the size of residual to expect."""
        raise NotImplementedError

    def prepare(self, state: Record, prediction: float, predicted_scale: float) -> float:
        """Fix the next sample's quantizer, and return the width of its cells near zero."""
        raise NotImplementedError

    def quantize(self, state: Record, residual: float) -> int:
        """The code for `residual`: at a fixed rate, 0 to 2**bits - 1. Changes no state."""
        raise NotImplementedError

    def dequantize(self, state: Record, code: int) -> float:
        """The residual that `code` stands for. Changes no state."""
        raise NotImplementedError

    def adapt(self, state: Record, code: int, dequantized: float) -> None:
        """Follow the code that was sent."""
        raise NotImplementedError


@dataclass(frozen=True)
class SearchableRule(StepRule):
    """What the encoder's search needs of a rule. It calls these after `prepare`."""

    def neighbour(self, state: Record, code: int, direction: int) -> int:
        """The code next to `code`, above it for a `direction` of 1 and below it for -1."""
        raise NotImplementedError

    def code_bits(self, state: Record, code: int) -> float:
        """What `code` would cost, or 0 if all cost the same."""
        raise NotImplementedError

    def context(self, state: Record) -> int:
        """All that the rate needs of the state to write this sample's code, which happens later."""
        raise NotImplementedError

    def recall(self, state: Record, context: int) -> None:
        """Put a `context` back."""
        raise NotImplementedError
