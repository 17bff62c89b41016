import numpy as np
import pytest

from adpcm_nn.kernels import arithmetic
from adpcm_nn.kernels.compiler import compiled
from adpcm_nn.kernels.lanes import (
    append,
    convert,
    largest,
    load,
    pair_products,
    push,
    store,
    total,
    where,
    window,
)
from adpcm_nn.kernels.records import make_records


@pytest.mark.parametrize("count", [1, 7, 16, 27, 48])
def test_vector_operations_agree_with_numpy_at_any_length(count):
    a, b = np.random.default_rng(count).integers(-99, 99, (2, count)).astype(float)
    records = make_records(
        {"a": a, "b": b, "mixed": 0 * a, "pushed": 0 * a, "both": np.zeros(2 * count)}
    )

    def run(records):
        record = records[0]
        a, b = load(record.a), load(record.b)
        store(record.mixed, where(a > b, a * b - 2, 0.5))
        store(record.pushed, push(a, 7))
        store(record.both, append(a, b))
        return total(a * b), largest(a)

    assert compiled(run)(records) == (a @ b, a.max())
    assert np.array_equal(records["mixed"][0], np.where(a > b, a * b - 2, 0.5))
    assert np.array_equal(records["pushed"][0], [7, *a[:-1]])
    assert np.array_equal(records["both"][0], [*a, *b])


def test_pair_products_are_exact():
    pairs = np.random.default_rng(1).integers(-32767, 32767, (24, 2)).astype(np.int16)
    pair = np.array([-32767, 12345], np.int16)
    records = make_records(
        {"pairs": pairs.view(np.int32)[:, 0], "pair": pair, "result": np.zeros(24)}
    )

    def run(records):
        record = records[0]
        store(
            record.result,
            convert(pair_products(load(record.pairs), window(record.pair, 0, 2)), record.result),
        )

    compiled(run)(records)
    assert np.array_equal(records["result"][0], pairs.astype(int) @ pair)


def test_records_start_on_a_cache_line():
    records = make_records({"flag": True, "inner": {"vector": np.zeros(3)}}, 2)
    assert records["inner"]["vector"].ctypes.data % 64 == 0 == records.itemsize % 64


@pytest.mark.parametrize(
    ("ours", "exact", "values", "tolerance"),
    [
        (arithmetic.exp2, np.exp2, np.linspace(-20, 20, 999), {"rel": 2e-4}),
        (arithmetic.log2, np.log2, np.geomspace(1e-6, 1e6, 999), {"abs": 2e-3}),
        (arithmetic.tanh, np.tanh, np.linspace(-9, 9, 999), {"abs": 1e-4}),
    ],
)
def test_portable_functions_are_as_close_as_they_claim(ours, exact, values, tolerance):
    assert [ours(value) for value in values] == pytest.approx(exact(values), **tolerance)
