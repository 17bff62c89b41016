"""All-pole models of a stretch of audio, for concealment, comfort noise and rate control.

The work is compiled, and not left to numpy, because numpy lets go of the GIL, and an audio callback
may then wait milliseconds to get it back. Entry points are small, since nesting compiles slowly.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.kernels.compiler import entry_point, kernel

Floats = NDArray[np.float64]

#: The rows of scratch space that `burg` needs, each as long as the signal and the polynomial.
RESIDUAL, BACKWARD, REFLECTIONS = range(FIT_ROWS := 3)


@kernel
def dot(first: Floats, second: Floats) -> float:
    """Over the length of `first`. Two sums run side by side, since each must wait for itself."""
    even = odd = 0.0
    for pair in range(len(first) // 2):
        even += first[2 * pair] * second[2 * pair]
        odd += first[2 * pair + 1] * second[2 * pair + 1]
    if len(first) % 2:
        even += first[len(first) - 1] * second[len(first) - 1]
    return even + odd


@kernel
def add_scaled(target: NDArray[Any], source: NDArray[Any], factor: float) -> None:
    """Over the length of `source`."""
    for index in range(len(source)):
        target[index] += factor * source[index]


@kernel
def _raise_order(polynomial: Floats, order: int, reflection: float) -> None:
    for lag in range(order // 2 + 1):
        low = polynomial[lag]
        high = polynomial[order - lag]
        polynomial[lag] = low + reflection * high
        polynomial[order - lag] = high + reflection * low


@kernel
def burg(signal: Floats, polynomial: Floats, work: Floats) -> None:
    """Burg's method: the stable A(z), with its leading 1, that best predicts `signal` both ways.

    It leaves the residual and the reflection coefficients in their rows of `work`.
    """
    forward = work[RESIDUAL][: len(signal)]
    backward = work[BACKWARD]
    reflections = work[REFLECTIONS]
    for index in range(len(signal)):
        forward[index] = backward[index] = signal[index]
    reflections[: len(polynomial)].fill(0.0)
    polynomial.fill(0.0)
    polynomial[0] = 1.0
    for order in range(1, min(len(polynomial), len(forward))):
        later = forward[order:]
        product = 0.0
        energy = 1e-3
        for index in range(len(later)):
            product += later[index] * backward[index]
            energy += later[index] * later[index] + backward[index] * backward[index]
        reflection = -2.0 * product / energy
        reflections[order - 1] = reflection
        for index in range(len(later)):
            sample = later[index]
            later[index] = sample + reflection * backward[index]
            backward[index] += reflection * sample
        _raise_order(polynomial, order, reflection)


def fit(signal: Floats, order: int) -> Floats:
    polynomial = np.empty(order + 1)
    entry_point(burg)(signal, polynomial, np.empty((FIT_ROWS, len(signal) + order)))
    return polynomial


@kernel
def add_residual(polynomial: Floats, signal: Floats, residual: Floats) -> None:
    """Add the residual of the last samples of `signal`, as many as `residual` has."""
    start = len(signal) - len(residual)
    for lag in range(len(polynomial)):
        add_scaled(residual, signal[start - lag : len(signal) - lag], polynomial[lag])


def carry_on(polynomial: Floats, past: Floats, signal: Floats) -> None:
    """Turn `signal` from a residual into what follows `past` under the model. An entry point."""
    order = len(polynomial) - 1
    for index in range(-order, len(signal)):
        sample = past[len(past) + index] if index < 0 else signal[index]
        nearest = max(1, -index)
        lags = polynomial[nearest : len(signal) - index]
        add_scaled(signal[index + nearest :], lags, -sample)


def _levinson(column: Floats, right: Floats, solution: Floats, predictor: Floats) -> None:
    """Solves a symmetric Toeplitz system, growing it by one unknown at a time."""
    error = column[0]
    for size in range(len(right)):
        predictor[size] = 0.0 if size else 1.0
        solution[size] = 0.0
        miss = right[size]
        projection = 0.0
        for index in range(size):
            miss -= column[size - index] * solution[index]
            projection += column[size - index] * predictor[index]
        reflection = -projection / error
        if size:
            _raise_order(predictor, size, reflection)
        error *= 1.0 - reflection * reflection
        share = miss / error
        for index in range(size + 1):
            solution[index] += share * predictor[size - index]


def _normal_equations(
    polynomial: Floats, signal: Floats, start: int, trust: float, residual: Floats, system: Floats
) -> None:
    """For a change to the gap at `start`: the matrix's first column, and the right-hand side."""
    order = len(polynomial) - 1
    residual.fill(0.0)
    add_residual(polynomial, signal, residual)
    count = system.shape[1]
    for index in range(count):
        system[0, index] = dot(polynomial[index:], polynomial)
        system[1, index] = -dot(polynomial, residual[start - order + index :])
    guess = signal[start : start + count]
    noise = dot(residual, residual) / len(residual) + 1e-3
    system[0, 0] += trust * noise / (dot(guess, guess) / count + 1.0) + 1e-6 * system[0, 0]


def refine(before: Floats, guess: Floats, after: Floats, order: int, trust: float) -> None:
    """Move `guess`, at a gap, toward what best fits a model of all three (Janssen's method).

    Its error is taken to have 1 / `trust` of its power. Neither side may be shorter than `order`.
    """
    signal = np.frombuffer(bytearray().join(map(bytes, (before, guess, after))))
    system = np.empty((4, len(guess)))
    residual = np.empty(len(signal) - order)
    entry_point(_normal_equations)(fit(signal, order), signal, len(before), trust, residual, system)
    entry_point(_levinson)(*system)
    entry_point(add_scaled)(guess, system[2], 1.0)
