"""Noise shaping, in the encoder only: moves quantization noise under the speech's formants.

Past quantization errors are filtered and added to the sample before it is coded, so that the
noise takes the spectrum A(z / zeros) / A(z / poles), where A is a linear predictor of the
input so far.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import append, load, push, store, total, zeros
from adpcm_nn.kernels.part import LoopPart
from adpcm_nn.kernels.records import Fields, Record

#: The shaping filter's length, the order of A, and that order's lags rounded up for vectors.
TAPS = 32
ORDER = 20
LAGS = 24
REFIT_MS = 5
# A is fitted with this much white noise, so that it stays well-conditioned.
WHITE_FLOOR = 1e-3
# An overload's error is cut to this many steps, or it would feed on itself.
LARGEST_ERROR = 2.5


def past_errors() -> Any:
    """The latest quantization errors, newest first. Each path of a search has its own."""
    return np.zeros(TAPS, np.float32)


@kernel
def _fit_predictor(shaper: Record, state: Record) -> None:
    """Levinson's recursion, from the running autocorrelation to `state.polynomial`.

    `mirror` is the polynomial backward, so that each order is two vector updates.
    """
    correlation = load(state.smoother) * load(shaper.taper)
    error = state.smoother[0] * (1.0 + WHITE_FLOOR) + 1e-3
    polynomial = mirror = push(zeros(correlation), 1.0)
    for _ in range(ORDER):
        mirror = push(mirror, 0.0)
        reflection = -total(mirror * correlation) / error
        if not abs(reflection) < 1.0:
            break
        longer = polynomial + reflection * mirror
        mirror = mirror + reflection * polynomial
        polynomial = longer
        error *= 1.0 - reflection * reflection
    store(state.polynomial, polynomial)


@kernel
def _fit_filter(shaper: Record, state: Record) -> None:
    """The impulse response of A(z / zeros) / A(z / poles) after its leading 1, by long division."""
    polynomial = append(load(state.polynomial), zeros(shaper.padding))
    divisor = polynomial * load(shaper.pole_powers)
    remainder = polynomial * load(shaper.zero_powers) - divisor
    for tap in range(TAPS - 1):
        divisor = push(divisor, 0.0)
        store(state.remainder, remainder)
        quotient = state.remainder[tap + 1]
        # A denormal float32 would slow every later sample.
        state.response[tap] = quotient if abs(quotient) > 1e-9 else 0.0
        remainder -= quotient * divisor


@dataclass(frozen=True)
class NoiseShaper(LoopPart):
    """`poles` and `zeros` are bandwidth factors from 0 to 1. If they are equal, noise is white."""

    poles: float
    zeros: float
    #: A is fitted to the input with this pre-emphasis at 8 kHz, so that the noise follows the
    #: formants more than the overall tilt. A wider band has more tilt, and gets more.
    emphasis: float = 0.7
    #: The autocorrelation is smoothed twice with this time constant.
    window_ms: float = 4.0

    def constants(self, samplerate: int) -> Fields:
        def powers(base: float) -> Any:
            return np.cumprod([1.0] + [base] * (TAPS - 1))

        rate = 1.0 / (1.0 + self.window_ms * samplerate / 1000.0)
        return {
            "active": self.poles != self.zeros,
            "period": max(REFIT_MS * samplerate // 1000, 40),
            "rate": rate,
            "taper": powers(np.sqrt(1.0 - rate))[:LAGS],
            "padding": np.zeros(TAPS - LAGS),
            "emphasis": self.emphasis ** (8000 / max(samplerate, 8000)) ** 2,
            "pole_powers": powers(self.poles),
            "zero_powers": powers(self.zeros),
        }

    def state(self, samplerate: int) -> Fields:
        return {
            **{name: np.zeros(LAGS) for name in ("inputs", "smooth", "smoother", "polynomial")},
            "remainder": np.zeros(TAPS),
            "response": np.zeros(TAPS, np.float32),
            "countdown": 0,
            "last": 0.0,
        }

    @kernel
    def target(self: Record, state: Record, errors: Any, sample: float) -> float:
        """What to code in place of `sample`, after the quantization `errors`, newest first."""
        return float(sample + total(load(state.response) * load(errors))) if self.active else sample

    @kernel
    def remember(self: Record, errors: Any, error: float, step: float) -> None:
        """Add an error to `errors`."""
        if self.active:
            error = clamp(error, -LARGEST_ERROR * step, LARGEST_ERROR * step)
            store(errors, push(load(errors), error))

    @kernel
    def listen(self: Record, state: Record, sample: float) -> None:
        """Follow the spectrum of the input."""
        if not self.active:
            return
        emphasised = sample - self.emphasis * state.last
        state.last = sample
        inputs = push(load(state.inputs), emphasised)
        store(state.inputs, inputs)
        # The small offset keeps the averages from decaying into denormals in silence.
        smooth = load(state.smooth) + self.rate * (inputs * emphasised + 1e-9 - load(state.smooth))
        store(state.smooth, smooth)
        store(state.smoother, load(state.smoother) + self.rate * (smooth - load(state.smoother)))
        state.countdown -= 1
        if state.countdown <= 0:
            state.countdown = self.period
            _fit_predictor(self, state)
            _fit_filter(self, state)
