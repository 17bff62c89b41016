"""The expected size of the next residual, for predictors that do not supply one."""

from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record

# Far enough below one 16-bit step that digital silence decodes to zeros.
SMALLEST_SCALE = 0.05
LARGEST_SCALE = 65536.0

# Rates and mix with the best segSNR for `rls` on training speech. The fast envelope follows
# pitch pulses; the slow one steadies it between them.
FAST_RATE = 0.45
SLOW_RATE = 0.02
FAST_SHARE = 0.65
# The scale of a Student-t residual over its envelope.
SCALE_PER_ENVELOPE = 1.05


def envelopes() -> Fields:
    """Two running means of the residual's magnitude."""
    return {"fast": 0.0, "slow": 0.0}


@kernel
def start(state: Record, level: float) -> None:
    state.fast = state.slow = level


@kernel
def follow(state: Record, magnitude: float) -> None:
    magnitude = max(magnitude, SMALLEST_SCALE)
    state.fast += FAST_RATE * (magnitude - state.fast)
    state.slow += SLOW_RATE * (magnitude - state.slow)


@kernel
def scale(state: Record) -> float:
    mix: float = FAST_SHARE * state.fast + (1.0 - FAST_SHARE) * state.slow
    return mix


@kernel
def student_scale(state: Record, learned: bool, predicted_scale: float) -> float:
    """The scale for a range coder: the predictor's if it is `learned`, or else the envelopes'."""
    chosen = predicted_scale if learned else SCALE_PER_ENVELOPE * scale(state)
    return clamp(chosen, SMALLEST_SCALE, LARGEST_SCALE)
