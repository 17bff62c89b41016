"""Loads the predictors that users bring, and finds any predictor by its name."""

import hashlib
import logging
import os
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType

from adpcm_nn.errors import OptionError
from adpcm_nn.predictors.base import BUILT_IN, DEFINED, Predictor, built_in, named_predictor

ENTRY_POINT_GROUP = "adpcm_nn.predictors"


def load_plugin(path: str | os.PathLike[str]) -> dict[str, type[Predictor]]:
    """Run a Python file as it is now, and return the predictors that it defines, by name."""
    import cloudpickle

    from adpcm_nn.class_pickling import PLUGIN_MODULE

    file = Path(path).resolve(strict=True)
    # Not through importlib, whose bytecode files miss an edit made within the same second.
    source = file.read_bytes()
    module = ModuleType(PLUGIN_MODULE + hashlib.sha256(source).hexdigest()[:12])
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    before = dict(DEFINED)
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        DEFINED.update(before)
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_globals is vars(module)]
        where = f", line {lines[-1]}" if lines else ""
        raise OptionError(f"{path}{where}: {type(error).__name__}: {error}") from error
    cloudpickle.register_pickle_by_value(module)
    return {name: kind for name, kind in DEFINED.items() if kind.__module__ == module.__name__}


@cache
def _load_inherited_plugins() -> None:
    from adpcm_nn.class_pickling import heritage

    for name, parcel in heritage().parcels.items():
        if name not in DEFINED:
            parcel.unpack().make_known()


@cache
def _load_installed_plugins() -> None:
    """All of them at once: a name, which may come from a stream, never picks what is imported."""
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            logging.getLogger(__name__).warning(
                "plug-in %s did not load: %s", entry_point.name, error
            )


def predictor_classes() -> dict[str, type[Predictor]]:
    """Every predictor, with the built-in ones first."""
    _load_inherited_plugins()
    _load_installed_plugins()
    return {name: built_in(name) for name in BUILT_IN} | DEFINED


def find_plugin(name: str) -> type[Predictor]:
    if name not in predictor_classes():
        known = ", ".join(predictor_classes())
        raise OptionError(f"unknown predictor {name!r}: use one of {known}, or load its plug-in")
    return DEFINED[name]


def parse_predictor(given: str | Predictor) -> Predictor:
    """The predictor for a name with options, such as `prnn:modules=5,learning=gd`."""
    if isinstance(given, Predictor):
        given.check_recordable()
        given.make_known()  # So that its streams decode here, wherever it came from.
        return given
    return named_predictor(str(given), find_plugin)
