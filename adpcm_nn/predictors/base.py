"""What a predictor is: its options, its state, the methods that the loop calls, and its name."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.compiler import explaining_failures, kernel
from adpcm_nn.kernels.part import LoopPart
from adpcm_nn.kernels.records import Record, make_records
from adpcm_nn.option_checks import ModelPath

#: The module of each built-in predictor.
BUILT_IN = {
    name: f"adpcm_nn.predictors.{module}"
    for name, module in {
        "gru": "gru.predictor",
        "prnn": "online.networks",
        "elman": "online.networks",
        "repn": "online.networks",
        "rls": "online.linear",
        "lms": "online.linear",
        "pole-zero": "linear.pole_zero",
    }.items()
}
#: What an option can be, and how a message says so.
OPTION_TYPES: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text with no comma",
}
#: Every subclass of `Predictor` that has a name of its own.
DEFINED: dict[str, type[Predictor]] = {}
#: Finds the class for a name that is not built in, or raises OptionError.
type FindPlugin = Callable[[str], type[Predictor]]


class PathSteps(NamedTuple):
    """`update` in two halves, for a search that follows several sequences of codes at once.

    The last field of the state depends only on codes that are settled, so all paths have it in
    common.
    """

    #: (constants, the common state, any path's): what is done once a sample, before they follow.
    settle: Callable[..., None]
    #: As `update`, with the common state after the path's own.
    follow: Callable[..., None]
    #: Paths may differ in no more than this many of their latest codes.
    most_unsettled: int


def option(default: Any, about: str, *, within: Any = None, among: Any = None) -> Any:
    """Declare an option: a number `within` (lowest, highest), or a word `among` some."""
    limits = {"about": about, "within": within, "among": among}
    return dataclasses.field(default=default, metadata=limits)


def _option_type(field: dataclasses.Field[Any]) -> type:
    default = field.default
    return type(default.item() if isinstance(default, np.generic) else default)


@dataclasses.dataclass(frozen=True)
class Predictor(LoopPart):
    """Predicts each sample from the reconstructed samples before it.

    Subclasses are frozen dataclasses whose fields are their options. Defining one with a `name`
    makes it known by that name. Samples are floats in 16-bit units. For each sample the loop
    calls `predict`, then `scale`, then `update`.
    """

    #: What users type, and what a stream records.
    name: ClassVar[str]
    #: The step rule used at a fixed rate unless another is asked for.
    quantizer: ClassVar[str] = "envelope"
    #: False runs the methods as plain Python, which may use any library and any state, slowly.
    compiled: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if name := vars(cls).get("name"):
            if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
                raise OptionError(
                    f"a predictor's name takes lower-case letters, digits, - and _, not {name!r}"
                )
            if BUILT_IN.get(name, cls.__module__) != cls.__module__:
                raise OptionError(f"the name {name!r} belongs to a built-in predictor")
            cls.make_known()

    @classmethod
    def make_known(cls) -> None:
        """Let its name mean this class, here and in the processes that this one starts."""
        DEFINED[cls.name] = cls
        if cls.name not in BUILT_IN:
            from adpcm_nn.class_pickling import heritage

            heritage().classes[cls.name] = cls

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self).__module__ in BUILT_IN.values():
            return super().__reduce_ex__(protocol)
        from adpcm_nn.class_pickling import reduced

        return reduced(self)

    def __post_init__(self) -> None:
        for field in self.options():
            value = self._checked(field, getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def _checked(self, field: dataclasses.Field[Any], given: Any) -> Any:
        """`given`, which may be text, as the type of the option's default."""
        kind: Any = _option_type(field)
        within, among = field.metadata.get("within"), field.metadata.get("among")
        words = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
        try:
            value: Any = words[str(given).lower()] if kind is bool else kind(str(given))
            value = value.lower() if among and kind is str and value not in among else value
            fits = not within or within[0] <= value <= within[1]
            if fits and (not among or value in among) and "," not in str(value):
                return value
        except KeyError, ValueError:
            pass
        wanted = OPTION_TYPES[kind]
        if within:
            wanted += f" from {within[0]:g} to {within[1]:g}"
        if among:
            wanted = "one of " + ", ".join(map(str, among))
        raise OptionError(f"{self.name}: {field.name} must be {wanted}, not {given!r}")

    @classmethod
    def options(cls) -> list[dataclasses.Field[Any]]:
        """The fields that users can set by name, and that a stream records."""
        fields = dataclasses.fields(cls)
        return [field for field in fields if field.init and _option_type(field) in OPTION_TYPES]

    def check_recordable(self) -> None:
        """Raise OptionError if a stream would not tell a decoder all about this predictor."""
        if "name" not in vars(type(self)):
            raise OptionError(
                f"{type(self).__name__} needs a `name` of its own, for streams to record"
            )
        for field in dataclasses.fields(self):
            if field.init and field not in self.options() and not self.weights_hash():
                factory = field.default_factory
                usual: Any = field.default if factory is dataclasses.MISSING else factory()
                if not np.array_equal(getattr(self, field.name), usual):
                    raise OptionError(
                        f"{self.name}: a stream cannot record {field.name}; give it a number, "
                        "boolean or word for its default, or define weights_hash"
                    )

    def revision(self, samplerate: int) -> bytes:
        """Changes when the constants or the starting state do, as when they come from a file."""
        if self.name in BUILT_IN:
            return b""
        if not self.compiled:  # Its objects cannot be compared, so they are never shared.
            return os.urandom(16)
        with explaining_failures(self):
            records = make_records({"a": self.constants(samplerate), "b": self.state(samplerate)})
        return hashlib.sha256(str(records.dtype).encode() + records.tobytes()).digest()

    def __str__(self) -> str:
        """The name and the options that are not at their defaults, as in `rls:taps=12`."""
        changed = [
            field.name for field in self.options() if getattr(self, field.name) != field.default
        ]
        options = ",".join(f"{name}={getattr(self, name)}" for name in changed)
        return f"{self.name}:{options}" if options else self.name

    def weights_hash(self) -> bytes:
        """Names the trained weights, if there are any."""
        return b""

    def with_model(self, path: ModelPath) -> Self:
        """This predictor with the weights in a file: the `model` option. Override to take one."""
        raise OptionError(f"{self.name} takes no model: that is for trained predictors, like gru")

    def precise(self) -> Self:
        """This predictor at its best for SNR and high rates, if it has other weights for that."""
        return self

    def for_cold_starts(self) -> Self:
        """This predictor at its best in packets, where it starts afresh every few milliseconds."""
        return self

    def with_shipped_weights(self, weights_hash: bytes) -> Self:
        """This predictor with the weights of that hash if it comes with them, or else as it is."""
        return self

    def path_steps(self) -> PathSteps | None:
        """By default, each path has all of the state to itself."""
        return None

    @kernel
    def start(self, state: Record, level: float) -> None:
        """Called on fresh state at a key frame; `level` is the size of residual to expect."""

    def predict(self, state: Record) -> float:
        """The expected value of the next sample."""
        raise NotImplementedError

    @kernel
    def scale(self, state: Record) -> float:
        """The expected size of that prediction's error, for the `learned` step rule."""
        return 0.0

    def update(self, state: Record, reconstructed: float, dequantized: float, step: float) -> None:
        """Learn from the sample as decoded: the prediction plus `dequantized`, clipped.

        `step` is the width of the quantizer's cells, and 0 in the open loop.
        """
        raise NotImplementedError


def built_in(name: str) -> type[Predictor]:
    import_module(BUILT_IN[name])
    return DEFINED[name]


def named_predictor(text: str, find_plugin: FindPlugin) -> Predictor:
    """The predictor for a name with options, such as `prnn:modules=5,learning=gd`."""
    name, _, listed = text.partition(":")
    name = name.strip().lower()
    kind = built_in(name) if name in BUILT_IN else find_plugin(name)
    known = [field.name for field in kind.options()]
    options = {}
    for item in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip() for part in item.partition("="))
        key = key.lower().replace("-", "_")
        if key not in known:
            raise OptionError(
                f"{kind.name} has no option {key!r}; it has: {', '.join(known) or 'none'}"
            )
        if key in options:
            raise OptionError(f"{kind.name}: {key} is given twice")
        options[key] = value
    try:
        return kind(**options)
    except TypeError as error:
        raise OptionError(f"{kind.name}: every field needs a default ({error})") from None
