"""From a predictor's name and options, as typed or as a stream records them, to the object."""

from collections.abc import Callable
from importlib import import_module

from adpcm_nn.errors import OptionError
from adpcm_nn.predictors.base import BUILT_IN, DEFINED, Predictor

#: Finds the class for a name that is not built in, or raises OptionError.
FindPlugin = Callable[[str], type[Predictor]]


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
