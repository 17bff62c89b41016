"""How Python calls compiled code."""

import ctypes
import pickle
import sys
import time
from typing import NamedTuple

import numpy as np
import pytest

from adpcm_nn.kernels import compiler
from adpcm_nn.kernels.compiler import call_python, compiled, compiled_for, kernel


class Scaled(NamedTuple):
    values: object
    factor: float


@compiled
def weighted(scaled, offset):
    total = 0.0
    for index in range(len(scaled.values)):
        total += scaled.values[index] * scaled.factor
    return total + offset, len(scaled.values)


def test_each_call_runs_the_code_for_its_own_types():
    numbers = np.arange(6, dtype=np.int16)
    kinds = [numbers, numbers[::-2], numbers.astype(np.float32) / 2, b"\x01\xff", numbers[:0]]
    for values in [*kinds, pickle.loads(pickle.dumps(numbers)), *kinds]:
        for offset in (1, 0.5, np.float64(2), True):
            expected = 3.0 * sum(map(float, values)) + offset
            assert weighted(Scaled(values, 3.0), offset) == (expected, len(values))


def test_dimensions_and_the_length_of_a_tuple_are_checked_too():
    sizes = compiled(lambda array, items: (array.size, array.ndim, len(items)))
    assert sizes(np.zeros(3), (1,)) == (3, 1, 1)
    assert sizes(np.zeros((2, 4)), (1,)) == (8, 2, 1)
    assert sizes(np.zeros(3), (1, 2)) == (3, 1, 2)


def test_what_it_cannot_take_raises():
    with pytest.raises(TypeError, match="cannot take a list"):
        weighted(Scaled([1], 1.0), 1)
    with pytest.raises(OverflowError):
        weighted(Scaled(b"", 1.0), 2**70)


def test_a_call_keeps_no_reference():
    values = np.ones(2)
    weighted(Scaled(values, 1.0), 1)
    before = sys.getrefcount(values), sys.getrefcount(values.dtype)
    for _ in range(99):
        weighted(Scaled(values, 1.0), 1)
    assert (sys.getrefcount(values), sys.getrefcount(values.dtype)) == before


@pytest.mark.parametrize("nogil", [False, True])
def test_what_a_kernel_raises_reaches_python(nogil):
    @kernel
    def checked(value):
        if value < 0:
            raise ValueError("below zero")
        return value

    run = compiled(lambda value: checked(value), nogil=nogil)
    with pytest.raises(ValueError, match="below zero"):
        run(-1)
    assert run(2) == 2


def test_one_compilation_serves_with_the_gil_and_without():
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
    assert compiled(lambda: holds_gil(), nogil=False)() == 1
    assert compiled(lambda: holds_gil(), nogil=True)() == 0

    def ask(identity):
        return call_python(identity, (2.0,))

    assert compiled_for(ask, 1, nogil=False)(id(abs)) == 2.0
    before = len(compiler._addresses)
    assert compiled_for(ask, 1, nogil=True)(id(abs)) == 2.0
    assert len(compiler._addresses) == before


def test_the_working_time_stands_still_during_compiling():
    clock = compiler._Clock()
    with clock.stopped():
        stopped_at = clock()
        time.sleep(0.01)
        assert clock() == stopped_at
    assert stopped_at <= clock() <= time.perf_counter() - 0.01
