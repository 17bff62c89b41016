"""Lets a plug-in's class reach other processes, which could not import it.

A class from a plug-in file, a script or a notebook is pickled with its code.
"""

import contextlib
import multiprocessing
import sys
import uuid
import weakref
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

#: The names of the modules that `load_plugin` makes begin so.
PLUGIN_MODULE = "adpcm_nn_plugin_"
_HERITAGE = "adpcm_nn.predictors"

_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
_classes: dict[str, Any] = {}


class Parcel(NamedTuple):
    """A pickled class. A process unpacks it once, so that its loops are compiled once."""

    token: str
    modules: list[str]
    pickled: bytes

    @classmethod
    def of(cls, kind: type) -> Parcel:
        token = _tokens.setdefault(kind, uuid.uuid4().hex)
        _classes[token] = kind
        return cls(token, [each.__module__ for each in kind.__mro__], cloudpickle.dumps(kind))

    def unpack(self) -> Any:
        if self.token not in _classes:
            for name in self.modules:
                if name.startswith(PLUGIN_MODULE):  # numba looks up the module of what it compiles.
                    sys.modules.setdefault(name, ModuleType(name))
            kind = _classes.setdefault(self.token, cloudpickle.loads(self.pickled))
            _tokens[kind] = self.token
        return _classes[self.token]


def _arrived(parcel: Parcel, pickled_fields: bytes) -> Any:
    instance = object.__new__(parcel.unpack())
    vars(instance).update(cloudpickle.loads(pickled_fields))
    return instance


def reduced(instance: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns."""
    return _arrived, (Parcel.of(type(instance)), cloudpickle.dumps(vars(instance)))


class _Heritage:
    """Turns into parcels when multiprocessing pickles it for a new process."""

    def __init__(self, classes: dict[str, Any], parcels: dict[str, Parcel]) -> None:
        self.classes, self.parcels = classes, parcels

    def __reduce__(self) -> tuple[Any, ...]:
        parcels = dict(self.parcels)
        for name, kind in self.classes.items():
            with contextlib.suppress(Exception):  # The new process may have no use for it.
                parcels[name] = Parcel.of(kind)
        return _Heritage, ({}, parcels)


def heritage() -> _Heritage:
    """The plug-ins that this process was handed by its parent, and will hand to its children."""
    settings = vars(multiprocessing.current_process())["_config"]  # Each child gets a copy.
    found: _Heritage = settings.setdefault(_HERITAGE, _Heritage({}, {}))
    return found
