"""A linear filter with a choice of rule and setup: `lms`, `rls`, or a network's last stage."""

from numpy.typing import ArrayLike

from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, total
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.linear import linear_filter
from adpcm_nn.predictors.online.setups import UNIT, starting_shares

RULES = ("none", "lms", "nlms", "rls")
NONE, LMS, NLMS, RLS = range(4)

# The starting variance of each weight; the second paper's is 100.
UNCERTAINTY = {"codec": 0.005, "paper": 100.0}
# In the codec the bias input is as large as quiet speech, so that its weight is like the others.
BIAS_INPUT = {"codec": 2.0**-8, "paper": 1.0}
# Normalised LMS divides by the inputs' energy plus this many times the residual's variance.
NLMS_CAUTION = 30.0


def settings(
    rule: str, setup: str, *, bias: bool, rate: float = 0.0, forgetting: float = 1.0
) -> Fields:
    return {
        "rule": RULES.index(rule),
        "paper": setup == "paper",
        "offset": 0.5 if setup == "paper" else 0.0,
        "bias": BIAS_INPUT[setup] if bias else 0.0,
        "rate": rate,
        "forgetting": forgetting,
    }


def stage(
    taps: int, setup: str, bias: bool, first_weights: ArrayLike, prior: str = "even"
) -> Fields:
    """Fresh state. `first_weights` are for the codec; the papers start from zeros."""
    shares, headroom = starting_shares(prior, setup, taps, int(bias))
    return linear_filter.linear_filter(
        UNCERTAINTY[setup] * shares, headroom, first_weights if setup == "codec" else ()
    )


@kernel
def advance(setup: Record, state: Record, sample: float, variance: float, newest: float) -> float:
    """Learn from `sample`, take in the `newest` input, and predict the next sample."""
    if setup.rule == NONE:
        return newest
    target = UNIT * sample + setup.offset
    newest = UNIT * newest + setup.offset
    noise = UNIT * UNIT * variance
    if setup.rule == RLS:
        noise = 1.0 if setup.paper else noise
        linear_filter.advance_rls(state, target, noise, setup.forgetting, newest, setup.bias)
    else:
        rate = setup.rate
        if setup.rule == NLMS:
            caution = 1e-9 if setup.paper else NLMS_CAUTION * noise
            rate /= total(load(state.history) * load(state.history)) + caution
        linear_filter.learn_lms(state, target, rate)
        linear_filter.feed(state, newest, setup.bias)
    return float((state.prediction - setup.offset) / UNIT)
