"""The decoder's loop: one frame of one channel."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from numpy.typing import NDArray

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.lockstep import lockstep, to_pcm
from adpcm_nn.codecs.adpcm.scheme import Scheme

Array = NDArray[Any]
#: (constants, channel state, key level or 0, cues, samples, bytes, reconstructed, log) -> bytes
#: written. The encoders' loops have this form too.
FrameLoop = Callable[[Array, Array, float, Array, Array, Array, Array, Array], int]
#: In place of a key level: go on with the frame of the call before.
SAME_FRAME = -1.0


@cache
def decoding_loop(scheme: Scheme) -> FrameLoop:
    """It leaves the standard trace in the log, if that has rows."""
    start, expect, advance, _ = lockstep(scheme)
    start_reading, read, bits_so_far = map(
        scheme.rate.method, ("start_reading", "read", "bits_so_far")
    )
    side_due, read_side, apply_side = map(
        scheme.rate.method, ("side_due", "read_side", "apply_side")
    )

    def decode_frame(
        constants: Array,
        states: Array,
        key_level: float,
        cues: Array,
        samples: Array,
        data: Array,
        pcm: Array,
        log: Array,
    ) -> int:
        parts = constants[0]
        coder = states[0].rate
        shared = states[0].shared
        if key_level > 0.0:
            start(parts, shared, key_level)
        logged_bits = bits_so_far(parts.rate, coder, False) if key_level == SAME_FRAME else 0.0
        if key_level != SAME_FRAME:
            start_reading(parts.rate, coder, data, shared.rule, key_level > 0.0, cues)
        for index in range(len(pcm)):
            if side_due(parts.rate, coder):
                apply_side(parts.rate, shared.rule, read_side(parts.rate, coder, data))
            expect(parts, shared)
            code = read(parts.rate, coder, data, shared.rule)
            if len(log):
                bits = bits_so_far(parts.rate, coder, False)
                trace.standard(log[index], shared, code, bits - logged_bits, math.nan)
                logged_bits = bits
            pcm[index] = to_pcm(advance(parts, shared, code))
        return 0

    return decode_frame
