"""How a kernel calls code that is not compiled into it. These exist only inside kernels.

Both take records and numbers, and pass on whatever the callee raises.
"""

from typing import Any


def call(address: int, arguments: tuple[Any, ...]) -> None:
    """Call the function at an address from `compiler.address_of`."""
    raise NotImplementedError


def call_python(identity: int, arguments: tuple[Any, ...]) -> float:
    """Call the live Python object with this `id`. It gets each record's address."""
    raise NotImplementedError
