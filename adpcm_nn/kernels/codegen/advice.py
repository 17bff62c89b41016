"""For code that numba cannot compile, or would compile wrongly: one line on what to write."""

import contextlib
import os
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core import ir
from numba.core.rewrites import Rewrite, register_rewrite

from adpcm_nn.errors import CompileError
from adpcm_nn.kernels.fingerprint import is_kernel, is_ours

_NUMBERS = types.Number, types.Boolean
_OR_PLAIN = "write it with loops and arithmetic, or set compiled = False"
#: What to say for each of numba's complaints. The first that is found counts.
_ADVICE = {
    r"scipy \S+ is required": (
        "@, np.dot and np.linalg need BLAS, whose last bit differs between machines: "
        "write (w * h).sum() or a loop, or set compiled = False"
    ),
    r"KeyError: '(\w+)'|Field '(\w+)' was not found": (
        r"there is no field '\1\2': state has what state() returns, and self what constants() "
        "does; in place of a method, call a function marked @adpcm_nn.kernel"
    ),
    r"global name '(\w+)'.*class 'function'": (
        r"mark \1 with @adpcm_nn.kernel, or set compiled = False"
    ),
    r"global name '(\w+)'|variable '(\w+)' in globals": (
        r"the global \1\2 must be a number, a tuple or an array; or set compiled = False"
    ),
    r"attribute '(\w+)' of type Module\(<module '([\w.]+)'": rf"numba has no \2.\1: {_OR_PLAIN}",
    r"unsupported NumPy function '([\w.]+)'": rf"numba has no \1: {_OR_PLAIN}",
    r">>> (?:static_)?[gs]etitem\(\w*array\(.*\), float": "an index is a float: write int(index)",
    r">>> (.*)": rf"numba has no \1: {_OR_PLAIN}",
    r"NameError: (.*)": r"\1",
    r"\A\w+: (?:Failed in.*\n\s*)*(.*?)\.?(?:\n|\Z)": rf"\1; {_OR_PLAIN}",
}
#: The folders of numba and of this package, where no slip lies.
_NOT_THE_USERS = Path(numba.__file__).parent, Path(__file__).parents[2]


def _slip(reason: str, file: str | None = None, line: object = None) -> CompileError:
    where = f" ({os.path.abspath(file)}, line {line})" if file else ""
    return CompileError(f"does not compile{where}: {reason}")


def _advice_on(statement: Any, function: str, kinds: Any) -> str | None:
    """What is wrong with a statement of `function`, whose variables have these `kinds`."""
    if isinstance(statement, ir.Return) and re.search(r"(?<!>)\.(predict|scale)$", function):
        is_number = isinstance(kinds[statement.value.name], _NUMBERS)
        return None if is_number else f"{function} must return one number"
    if not isinstance(statement, ir.SetAttr):
        return None
    record, name = statement.target, statement.attr
    if not isinstance(kinds[record.name], types.Record):
        return None
    field, value = kinds[record.name].typeof(name), kinds[statement.value.name]
    target = name if record.is_temp else f"{record.unversioned_name}.{name}"
    if target.startswith("self."):
        return f"{target} is a constant: keep what changes in state"
    if isinstance(field, types.Array) and value != field:
        return f"{target} is an array, which is changed in place: write {target}[:] = ..."
    if isinstance(field, types.Number) and not isinstance(value, _NUMBERS):
        return f"{target} is one number: give it one, or make it an array in state()"
    if isinstance(field, types.Integer) and isinstance(value, types.Float):
        return f"{target} is a whole number: start it as 0.0 in state(), or write int(...)"
    return None


@register_rewrite("after-inference")
class _Check(Rewrite):
    """It rewrites nothing, but is shown each block of each function with its types."""

    def match(self, function: Any, block: Any, kinds: Any, signatures: Any) -> bool:
        source = function.func_id.func
        if is_kernel(source) and not is_ours(source):
            for statement in block.body:
                if advice := _advice_on(statement, source.__qualname__, kinds):
                    raise _slip(advice, statement.loc.filename, statement.loc.line)
        return False


def _places(error: Exception, text: str) -> Iterator[tuple[str, object]]:
    """The lines that numba names, then those that it was working on, innermost first."""
    yield from re.findall(r'File "(.+)", line (\d+)', text)
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if isinstance(place := getattr(frame.f_locals.get("self"), "loc", None), ir.Loc):
            yield place.filename, place.line


@contextlib.contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except CompileError, MemoryError:
        raise
    except Exception as error:  # Beside its own errors, numba lets through whatever it trips on.
        text = re.sub(r"\x1b\[[0-9;]*m", "", f"{type(error).__name__}: {error}")
        found = ((re.search(sign, text), advice) for sign, advice in _ADVICE.items())
        reason = next(match.expand(advice) for match, advice in found if match)
        places = (
            (file, line)
            for file, line in _places(error, text)
            if not any(map(Path(os.path.abspath(file)).is_relative_to, _NOT_THE_USERS))
        )
        raise _slip(re.sub(r"Record\(.*\)", "a record", reason), *next(places, ())) from error
