"""Turns numba's pages about code that it cannot compile into one line."""

import contextlib
import re
from collections.abc import Iterator

from numba.core.errors import NumbaError

from adpcm_nn.errors import CompileError

_PREAMBLE = re.compile(
    "Failed in|No implementation|>>>|There are|Of which|Overload in|With argument|Rejected as"
)


@contextlib.contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except KeyError as error:  # How numba says that a record has no such field.
        raise CompileError(f"does not compile: there is no field {error}") from error
    except NumbaError as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        reasons = [
            line.strip()
            for line in text.splitlines()
            if line.strip() and not _PREAMBLE.search(line)
        ]
        places = re.findall(r'File "(.+)", line (\d+)', text)
        where = " ({}, line {})".format(*places[0]) if places else ""
        reason = re.sub(r"Record\(.*\)", "its record", reasons[0] if reasons else text)
        raise CompileError(f"does not compile{where}: {reason}") from error
