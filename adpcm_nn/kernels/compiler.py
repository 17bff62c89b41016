"""Turns Python functions into machine code. See docs/architecture.md.

Code is found by its fingerprint: in what was built with the package, or else in the user's cache.
Only if it is in neither is numba imported, to compile it.
"""

import contextlib
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from adpcm_nn.errors import CompileError, OptionError
from adpcm_nn.kernels.fingerprint import Unsure, digest_of, fingerprint, mark_as_kernel
from adpcm_nn.kernels.signatures import CallTable, expected, signature_of

if TYPE_CHECKING:
    from adpcm_nn.kernels.codegen.objects import Compilation


#: Says at level INFO when a function has to be compiled, which takes seconds.
log = logging.getLogger(__name__)

_lock = threading.RLock()
#: The kernels that numba has not been told of yet.
_new_kernels: list[Callable[..., Any]] = []
#: The address of each function that is loaded, by its name.
_addresses: dict[str, int] = {}
#: Those whose code numba holds, and would drop with them.
_unportable: list[Compilation] = []


class _Registration:
    """Kept on a kernel, so that a copy of it which is pickled to another process is one too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        _new_kernels.append(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Registration, (self._function,)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call `function`, which is then inlined into its caller."""
    mark_as_kernel(function, _Registration)
    return function


class _Clock:
    """Seconds, as `time.perf_counter` gives them, but they stand still during compiling."""

    def __init__(self) -> None:
        self._lost, self._stopped_at = 0.0, math.inf

    def __call__(self) -> float:
        return min(time.perf_counter() - self._lost, self._stopped_at)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self._stopped_at = self()
        try:
            yield
        finally:
            self._lost, self._stopped_at = time.perf_counter() - self._stopped_at, math.inf


working_time = _Clock()


def compilation(
    function: Callable[..., Any], arguments: tuple[Any, ...], name: str, for_python: bool
) -> Compilation:
    """Compile `function` now, whatever is stored."""
    from adpcm_nn.kernels.codegen import objects

    with _lock:
        while _new_kernels:
            objects.register(_new_kernels.pop())
        return objects.Compilation(function, arguments, name, for_python)


def _compile(
    function: Callable[..., Any], arguments: tuple[Any, ...], name: str, for_python: bool
) -> int:
    from adpcm_nn.kernels import machine, store

    try:
        fingerprint(function, trusting=False)
        doubt = None
        log.info("compiling for this machine; later runs reuse the result")
    except Unsure as reason:
        doubt = reason
        log.info("compiling on every run, because %s", reason)
    made = compilation(function, arguments, name, for_python)
    if not made.is_portable:
        log.info("compiling on every run, because %s needs this process", function.__name__)
        _unportable.append(made)
    code = made.object_code(machine.chosen_processor())
    if made.is_portable and not doubt:
        store.keep(name, code, made.object_code)
    return machine.load(code, name)


def _address(function: Callable[..., Any], arguments: tuple[Any, ...], for_python: bool) -> int:
    from adpcm_nn.kernels import machine, store

    with _lock:
        try:
            identity = fingerprint(function)
        except Unsure:
            identity = uuid.uuid4().hex
        name = f"k{digest_of((identity, signature_of(arguments), for_python))}"
        if name not in _addresses:
            if code := store.find(name):
                _addresses[name] = machine.load(code, name)
            else:
                with working_time.stopped():
                    _addresses[name] = _compile(function, arguments, name, for_python)
        return _addresses[name]


def address_of(function: Callable[..., None], *arguments: Any) -> int:
    """For `call`: the code of `function`, which takes floats, and a record of each array."""
    return _address(function, arguments, for_python=False)


def call(address: int, arguments: tuple[Any, ...]) -> None:
    """In a kernel, call the code at an `address_of`, and pass on whatever it raises."""
    raise NotImplementedError


def call_python(identity: int, arguments: tuple[Any, ...]) -> float:
    """In a kernel, call the live Python object with this `id`. It gets each record's address."""
    raise NotImplementedError


def _fail(status: int, exception: int) -> None:
    from adpcm_nn.kernels.codegen.calling import raise_again

    raise_again(status, exception)


def _specialised(
    function: Callable[..., Any], arguments: Any, nogil: bool, otherwise: Callable[..., Any]
) -> Callable[..., Any]:
    from adpcm_nn.kernels.machine import python_function

    table = (*CallTable(otherwise, nogil, _fail), *expected(arguments))
    return python_function(_address(function, arguments, True), function.__name__, table)


def compiled[Function: Callable[..., Any]](function: Function, *, nogil: bool = True) -> Function:
    """Make `function` an entry point, which gets its code at the first call with new types.

    An audio callback wants `nogil=False`, because getting the GIL back from a busy thread takes
    milliseconds.
    """
    latest: Callable[..., Any]

    def learn(*arguments: Any) -> Any:
        nonlocal latest
        latest = _specialised(function, arguments, nogil, latest)
        return latest(*arguments)

    latest = learn
    return cast(Function, lambda *arguments: latest(*arguments))


def compiled_for[Function: Callable[..., Any]](
    function: Function, *arguments: Any, nogil: bool = True
) -> Function:
    """An entry point that already has its code for such `arguments`.

    Where one of them is an array with gaps, that code takes any array of its type.
    """
    return cast(Function, _specialised(function, arguments, nogil, compiled(function, nogil=nogil)))


@cache
def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, compiled at its first call. It is brief, so it keeps the GIL."""
    return compiled(function, nogil=False)


@contextlib.contextmanager
def explaining_failures(subject: object) -> Iterator[None]:
    """Blame `subject` for code that does not compile."""
    try:
        yield
    except CompileError as error:
        raise OptionError(f"{subject} {error}") from None
