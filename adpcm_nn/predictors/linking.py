"""Joins any predictor to any loop at run time, so that each is compiled once and not each pair.

A loop holds the addresses of the predictor's code and constants, and calls the kernels here.
"""

import inspect
import traceback
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from numpy.typing import NDArray

from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.compiler import address_of, call, explaining_failures, kernel
from adpcm_nn.kernels.fingerprint import is_ours
from adpcm_nn.kernels.records import Fields, Record, make_records
from adpcm_nn.predictors.base import Predictor

if TYPE_CHECKING:
    from adpcm_nn.predictors.plain_python import Interpreter

#: Where a predictor leaves what it expects of the next sample.
FORECAST = {"prediction": 0.0, "scale": 0.0}
NO_ADDRESSES = dict.fromkeys(("start", "foresee", "update", "settle", "follow", "constants"), 0)


class LinkedPredictor(NamedTuple):
    """It must outlive the loops that hold its `addresses`."""

    addresses: Fields
    constants: NDArray[Any]
    #: The state at a key frame.
    state: NDArray[Any]
    #: For a predictor in plain Python: the address of what must follow each copy of that record,
    #: and what holds the real states. Such a link serves one channel.
    copier: int = 0
    interpreter: Interpreter | None = None
    #: How much of the end of the state a search's paths have in common.
    common_bytes: int = 0


@kernel
def start(link: Record, state: Record, level: float) -> None:
    call(link.start, (link.constants, state, level))


@kernel
def foresee(link: Record, state: Record, forecast: Record) -> None:
    call(link.foresee, (link.constants, state, forecast))


@kernel
def update(
    link: Record, state: Record, reconstructed: float, dequantized: float, step: float
) -> None:
    call(link.update, (link.constants, state, reconstructed, dequantized, step))


@kernel
def settle(link: Record, common: Record, leader: Record) -> None:
    if link.settle:
        call(link.settle, (link.constants, common, leader))


@kernel
def follow(
    link: Record, state: Record, common: Record, sample: float, dequantized: float, step: float
) -> None:
    if link.follow:
        call(link.follow, (link.constants, state, common, sample, dequantized, step))
    else:
        update(link, state, sample, dequantized, step)


@cache
def _foreseeing(predict: Callable[..., float], scale: Callable[..., float]) -> Callable[..., None]:
    def foresee(constants: Record, state: Record, forecast: Record) -> None:
        forecast.prediction = predict(constants, state)
        forecast.scale = scale(constants, state)

    return foresee


def _compiled_link(predictor: Predictor, samplerate: int) -> LinkedPredictor:
    constants = make_records(predictor.constants(samplerate))
    state = make_records(predictor.state(samplerate))
    foresee = _foreseeing(predictor.method("predict"), predictor.method("scale"))
    methods: dict[str, tuple[Any, ...]] = {
        "start": (predictor.method("start"), 0.0),
        "foresee": (foresee, make_records(FORECAST)),
        "update": (predictor.method("update"), 0.0, 0.0, 0.0),
    }
    common_bytes = 0
    if steps := predictor.path_steps():
        methods |= {"settle": (steps.settle, state), "follow": (steps.follow, state, 0.0, 0.0, 0.0)}
        common_bytes = state.dtype[-1].itemsize
    addresses = {
        name: address_of(method, constants, state, *others)
        for name, (method, *others) in methods.items()
    }
    addresses = NO_ADDRESSES | addresses | {"constants": constants.ctypes.data}
    return LinkedPredictor(addresses, constants, state, common_bytes=common_bytes)


@lru_cache(maxsize=64)
def _link(predictor: Predictor, samplerate: int, revision: bytes) -> LinkedPredictor:
    with explaining_failures(predictor):
        return _compiled_link(predictor, samplerate)


def link(predictor: Predictor, samplerate: int) -> LinkedPredictor:
    """Raises OptionError if the predictor does not compile."""
    if predictor.compiled:
        return _link(predictor, samplerate, predictor.revision(samplerate))
    from adpcm_nn.predictors.plain_python import Interpreter, StandIn, copy_state

    interpreter = Interpreter(predictor, samplerate)
    linked = _compiled_link(StandIn(interpreter), samplerate)
    copier = address_of(copy_state, linked.state, linked.state)
    return linked._replace(copier=copier, interpreter=interpreter)


def blaming[Function: Callable[..., Any]](predictor: Predictor, loop: Function) -> Function:
    """`loop`, but what a plug-in raises inside it becomes an OptionError of one line."""

    def run(*arguments: Any) -> Any:
        try:
            return loop(*arguments)
        except MemoryError:
            raise
        except Exception as error:
            file = inspect.unwrap(type(predictor).predict).__code__.co_filename
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == file]
            where = f" ({file}, line {lines[-1]})" if lines else ""
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise OptionError(f"{predictor} failed{where}: {reason}") from error

    return loop if is_ours(type(predictor)) else cast(Function, run)
