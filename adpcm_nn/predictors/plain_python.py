"""Runs a predictor with `compiled = False` inside the compiled loops, by calling back to Python.

Its state can hold any objects, so it lives here, under the address of the record that a loop
keeps in its place.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from adpcm_nn.kernels.compiler import call_python, kernel
from adpcm_nn.kernels.records import Fields, Record, is_list_of_fields
from adpcm_nn.predictors.base import Predictor


def _with_attributes(value: Any) -> Any:
    """Fields as compiled code sees them, with `state.name` for `state["name"]`."""
    if isinstance(value, Mapping) and value and all(isinstance(name, str) for name in value):
        return SimpleNamespace(**{name: _with_attributes(item) for name, item in value.items()})
    return list(map(_with_attributes, value)) if is_list_of_fields(value) else value


def _one_number(result: Any, method: str) -> float:
    """An array or a tensor may hold it."""
    try:
        return float(result.item() if hasattr(result, "item") else result)
    except TypeError, ValueError, RuntimeError:
        raise TypeError(f"{method} must return one number") from None


class _Snapshot(bytes):
    """A channel's record, with the states that it stands for."""

    states: dict[int, Any]


class Interpreter:
    """Calls the predictor's methods for one channel. Each of its own takes addresses of records."""

    def __init__(self, predictor: Predictor, samplerate: int) -> None:
        self._predictor = object.__new__(type(predictor))
        constants = predictor.constants(samplerate)
        vars(self._predictor).update(vars(predictor))
        vars(self._predictor).update(
            {name: _with_attributes(constants[name]) for name in constants}
        )
        self._fresh = _with_attributes(predictor.state(samplerate)) or SimpleNamespace()
        self._states: dict[int, Any] = {}
        names = ("start", "predict", "scale", "update", "fork")
        self.callbacks = {name: getattr(self, name) for name in names}

    def snapshot(self, record: memoryview) -> bytes:
        snapshot = _Snapshot(record)
        snapshot.states = copy.deepcopy(self._states)
        return snapshot

    def restore(self, snapshot: Any) -> None:
        self._states = copy.deepcopy(snapshot.states)

    def _state(self, place: int) -> Any:
        if place not in self._states:
            self._states[place] = copy.deepcopy(self._fresh)
        return self._states[place]

    def start(self, place: int, level: float) -> float:
        self._states.pop(place, None)
        self._predictor.start(self._state(place), level)
        return 0.0

    def predict(self, place: int) -> float:
        return _one_number(self._predictor.predict(self._state(place)), "predict")

    def scale(self, place: int) -> float:
        return _one_number(self._predictor.scale(self._state(place)), "scale")

    def update(self, place: int, reconstructed: float, dequantized: float, step: float) -> float:
        self._predictor.update(self._state(place), reconstructed, dequantized, step)
        return 0.0

    def fork(self, target: int, source: int) -> float:
        self._states[target] = copy.deepcopy(self._state(source))
        return 0.0


@dataclass(frozen=True)
class StandIn(Predictor):
    """What the loops run. Its record holds only the identities of the interpreter's callbacks."""

    interpreter: Interpreter

    def state(self, samplerate: int) -> Fields:
        return {name: id(callback) for name, callback in self.interpreter.callbacks.items()}

    @kernel
    def start(self, state: Record, level: float) -> None:
        call_python(state.start, (state, level))

    @kernel
    def predict(self, state: Record) -> float:
        return call_python(state.predict, (state,))

    @kernel
    def scale(self, state: Record) -> float:
        return call_python(state.scale, (state,))

    @kernel
    def update(self, state: Record, reconstructed: float, dequantized: float, step: float) -> None:
        call_python(state.update, (state, reconstructed, dequantized, step))


def copy_state(target: Record, source: Record) -> None:
    call_python(source.fork, (target, source))
