"""What to train and for how long: the user's choices, checked. Nothing here needs torch."""

import json
from dataclasses import dataclass
from typing import Any

from adpcm_nn.errors import OptionError
from adpcm_nn.option_checks import is_number, whole_number
from adpcm_nn.predictors.gru.model import CONSTANTS, SIZES, Model, shipped_model, weight_shapes

#: The rounds and the peak learning rate that suit each kind of start.
FINE_TUNING, FROM_SCRATCH = (8, 3e-4), (150, 4e-3)
BATCHES = 500


def design_changes(text: str) -> dict[str, float]:
    """From `hidden=48,emphasis=0.2`, or the same as JSON."""
    try:
        if text.lstrip().startswith("{"):
            given = dict(json.loads(text))
        else:
            pairs = (item.split("=") for item in text.split(",") if item.strip())
            given = {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise OptionError(f"a design is written like hidden=48,front=32, not {text}") from None
    return {name: _checked(name, value) for name, value in given.items()}


def _checked(name: str, value: Any) -> float:
    if name in SIZES:
        sizes = SIZES[name]
        if is_number(value) and value in sizes:
            return int(value)
        allowed = f"from {sizes[0]} to {sizes[-1]}, in steps of {sizes.step}"
    elif name in CONSTANTS:
        low, high = CONSTANTS[name]
        if is_number(value) and low <= value <= high:
            return float(value)
        allowed = f"from {low:g} to {high:g}"
    else:
        raise OptionError(f"a design has no {name!r}; it has: {', '.join([*SIZES, *CONSTANTS])}")
    raise OptionError(f"the design's {name} must be {allowed}, not {value!r}")


@dataclass(frozen=True)
class Recipe:
    #: The model to fine-tune, or None to start from random weights.
    start: Model | None
    design: dict[str, float]
    rounds: int
    batches: int
    rate: float
    seed: int

    @classmethod
    def of(
        cls,
        start: Model | None,
        changes: dict[str, float],
        rounds: int | None = None,
        batches: int = BATCHES,
        rate: float | None = None,
        seed: int = 1,
    ) -> Recipe:
        """With the defaults filled in. Raises OptionError."""
        design, _ = (start or shipped_model()).unpack()
        if start and weight_shapes(design | changes) != weight_shapes(design):
            raise OptionError("fine-tuning cannot change front or hidden: train --from-scratch")
        usual_rounds, usual_rate = FINE_TUNING if start else FROM_SCRATCH
        if rate is not None and not 0 < rate <= 1:
            raise OptionError(f"rate must be above 0 and at most 1, not {rate!r}")
        return cls(
            start,
            design | changes,
            whole_number("rounds", usual_rounds if rounds is None else rounds, 1, 1_000_000),
            whole_number("batches", batches, 1, 2000),
            rate or usual_rate,
            whole_number("seed", seed, 0, 2**32 - 1),
        )

    def summary(self) -> dict[str, Any]:
        """Plain values that are equal only for the same recipe."""
        return vars(self) | {"start": self.start and self.start.hash.hex()}
