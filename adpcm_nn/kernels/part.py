"""The base of everything that plugs into the sample loop."""

import dataclasses
from collections.abc import Callable
from typing import Any

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields


@dataclasses.dataclass(frozen=True)
class LoopPart:
    """Options, as a frozen dataclass, and the methods that the sample loop compiles.

    In a compiled method, `self` is a record of `constants()` and `state` is a record of
    `state()`. The method may change `state` and nothing else, and cannot call other methods:
    shared code goes in functions marked `@kernel`.
    """

    def constants(self, samplerate: int) -> Fields:
        """What compiled methods read as `self.name`. By default, the numeric options."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: value for name, value in options.items() if isinstance(value, int | float)}

    def state(self, samplerate: int) -> Fields:
        """The numbers and arrays that change, with the values that a key frame gives them."""
        return {}

    def method(self, name: str) -> Callable[..., Any]:
        """The method called `name`, as a function that compiled code can call."""
        function: Callable[..., Any] = kernel(getattr(type(self), name))
        return function
