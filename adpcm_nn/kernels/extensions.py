"""What a plug-in may have given numba itself, which its fingerprint has to cover too.

numba has no public way to ask. A release that moves these things leaves such plug-ins uncached.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import dispatcher, extending, imputils
from numba.core.typing import templates


def contents(value: Any) -> Any:
    """What one of numba's own objects stands for, or None."""
    if isinstance(value, dispatcher.Dispatcher):  # numba.njit
        takes_any_types = value._can_compile  # type: ignore[attr-defined]
        fixed = None if takes_any_types else value.nopython_signatures
        return value.py_func, value.targetoptions, value.locals, str(fixed)
    if isinstance(value, extending._Intrinsic):
        return value._defn
    return repr(value) if isinstance(value, types.Type) else None


def registered(is_foreign: Callable[[Any], bool]) -> dict[Any, list[Any]]:
    """For each foreign function, the options and the foreign code that numba uses for it.

    Under None is what has been added to the libraries' own functions, operators and types,
    which any code may use without naming it.
    """
    found: dict[Any, list[Any]] = defaultdict(list)

    def add(target: Any, code: Any) -> None:
        if is_foreign(code):
            found[target if is_foreign(target) else None].append(code)

    for template in (*templates.builtin_registry.functions, *templates.builtin_registry.attributes):
        if overload := getattr(template, "_overload_func", None):
            add(template.key, overload)
            if options := getattr(template, "_jit_options", None):
                found[template.key].append(options)
    for generator, target, _ in imputils.builtin_registry.functions:
        add(target, generator)
    return found
