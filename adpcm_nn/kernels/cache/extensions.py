"""Finds the code that numba has been taught to use in place of a function's own body."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import Any

from numba.core import imputils
from numba.core.typing import templates


@cache
def is_library(module_name: str | None) -> bool:
    """Whether the versions of Python, numba, llvmlite and NumPy say what is in this module."""
    package = (module_name or "").partition(".")[0]
    if package in sys.stdlib_module_names:  # Unless a user's file has taken the name.
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith((os.path.dirname(os.__file__), sys.base_exec_prefix))
    return package in ("numba", "llvmlite", "numpy")


def extensions(known_modules: Collection[str]) -> dict[Any, list[Any]]:
    """For each function outside the libraries, the options and code registered for it.

    Under None is what has been added to the libraries' own functions, operators and types,
    which any code may use without naming it. Code from `known_modules` is left out.
    """
    found: dict[Any, list[Any]] = defaultdict(list)

    def add(target: Any, code: Any) -> None:
        module = getattr(code, "__module__", None)
        if module and not is_library(module) and module not in known_modules:
            owner = getattr(target, "__module__", None)
            found[target if owner and not is_library(owner) else None].append(code)

    for template in (*templates.builtin_registry.functions, *templates.builtin_registry.attributes):
        if overload := getattr(template, "_overload_func", None):
            add(template.key, overload)
            if options := getattr(template, "_jit_options", None):
                found[template.key].append(options)
    for generator, target, _ in imputils.builtin_registry.functions:
        add(target, generator)
    return found
