"""Checks on the values of options. Each gives the value in its plain type, or an OptionError."""

import math
import os
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from adpcm_nn.errors import OptionError

ModelPath = str | os.PathLike[str]


def refuse_unknown(options: Mapping[str, object], known: Collection[str]) -> None:
    for name in options.keys() - known:
        raise OptionError(f"unknown option {name!r}: the options are {', '.join(known)}")


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def live_samplerate(name: str, value: float) -> int:
    """A sample rate that packets and sound cards can have."""
    return whole_number(name, value, 1000, 384_000)


def whole_number(name: str, value: float, lowest: int, highest: int) -> int:
    """`value` as an int, or an OptionError that gives the limits."""
    if not (is_number(value) and lowest <= value <= highest and value == int(value)):
        raise OptionError(
            f"{name} must be a whole number from {lowest} to {highest}, not {value!r}"
        )
    return int(value)


def number(name: str, value: Any, lowest: float, highest: float, unit: str = "") -> float:
    """`value` as a float, or an OptionError that gives the limits, and their `unit`."""
    if not (is_number(value) and lowest <= value <= highest):
        limits = f"from {lowest:g} to {highest:g} {unit}".rstrip()
        raise OptionError(f"{name} must be {limits}, not {value!r}")
    return float(value)


def seconds_as_samples(name: str, seconds: float, samplerate: int) -> int:
    if not (is_number(seconds) and 0 <= seconds < math.inf):
        raise OptionError(f"{name} must be 0 or more seconds, not {seconds!r}")
    return round(min(seconds, 1e12) * samplerate)


def flag(name: str, value: object) -> bool:
    """True or False. Text is refused, since "no" would count as true."""
    if isinstance(value, str) or value not in (True, False):
        raise OptionError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def model_path(value: object) -> ModelPath:
    """A number is refused, since `open` would take it for a file descriptor and close that."""
    if not isinstance(value, str | os.PathLike):
        raise OptionError(f"model must be the path of a weights file, not {value!r}")
    return value
