"""The trace hook: a read-only look at each sample from inside a coding loop.

A hook is a kernel that fills one row of a float32 log. The loop calls it when the sample's code
is known and the shared state has not yet taken it in. A loop without one has no trace of it.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Record

Log = NDArray[np.float32]
#: (the log's row, shared state, code, the bits that it took, what the encoder aimed at or NaN)
Hook = Callable[[Log, Record, int, float, float], None]

#: The columns that `standard` fills.
PREDICTION, STEP, SCALE, CODE, BITS = range(COLUMNS := 5)


@kernel
def standard(row: Log, shared: Record, code: int, bits: float, target: float) -> None:
    row[PREDICTION] = shared.prediction
    row[STEP] = shared.step
    row[SCALE] = shared.rule.scale
    row[CODE] = code
    row[BITS] = bits
