"""Finds predictors by name: the built-in ones, and plug-ins that the user has brought."""

import logging
import os
import sys
import traceback
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from adpcm_nn.errors import OptionError
from adpcm_nn.predictors.base import BUILT_IN, DEFINED, Predictor

ENTRY_POINT_GROUP = "adpcm_nn.predictors"

#: The files given to `load_plugin`, which a worker process has to load again.
plugin_files: list[Path] = []


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a Python file, so that the predictors it defines can be used by name."""
    file = Path(path).resolve(strict=True)
    if file in plugin_files:
        return
    loader = SourceFileLoader(f"adpcm_nn_plugin_{len(plugin_files)}", str(file))
    spec = spec_from_loader(loader.name, loader)
    assert spec is not None
    sys.modules[loader.name] = module = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as error:
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals is vars(module)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise OptionError(f"{path}{where}: {type(error).__name__}: {error}") from error
    plugin_files.append(file)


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
    _load_installed_plugins()
    return {name: predictor_class(name) for name in BUILT_IN} | DEFINED


def predictor_class(name: str) -> type[Predictor]:
    if name in BUILT_IN:
        import_module(BUILT_IN[name])
    elif name not in predictor_classes():
        known = ", ".join(predictor_classes())
        raise OptionError(f"unknown predictor {name!r}: use one of {known}, or load its plug-in")
    return DEFINED[name]


def parse_predictor(given: str | Predictor) -> Predictor:
    """The predictor for a name with options, such as `prnn:modules=5,learning=gd`."""
    if isinstance(given, Predictor):
        if DEFINED.get(getattr(given, "name", "")) is not type(given):
            raise OptionError(
                f"{type(given).__name__} needs a `name` of its own, for streams to record"
            )
        return given
    name, _, listed = str(given).partition(":")
    kind = predictor_class(name.strip().lower())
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
    return kind(**options)
