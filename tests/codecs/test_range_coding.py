import numpy as np
import pytest

from adpcm_nn.codecs.adpcm.rules import residual_model
from adpcm_nn.codecs.bitstream import range_coder
from adpcm_nn.kernels.compiler import compiled
from adpcm_nn.kernels.records import make_records
from support import round_trip


@compiled
def write_and_read(states, symbols, data):
    coder = states[0]
    range_coder.start_writing(coder)
    for index in range(len(symbols)):
        range_coder.write(coder, data, symbols[index, 0], symbols[index, 1], 24)
    size = range_coder.finish_writing(coder, data)
    range_coder.start_reading(coder, data[:size])
    for index in range(len(symbols)):
        if not 0 <= range_coder.peek(coder, 24) - symbols[index, 0] < symbols[index, 1]:
            return -1
        range_coder.consume(coder, data[:size], symbols[index, 0], symbols[index, 1], 24)
    return size


@pytest.mark.parametrize("seed", range(5))
def test_the_range_coder_is_exact_and_within_a_byte_of_the_entropy(seed):
    random = np.random.default_rng(seed)
    for count in (0, 1, 2, 5, 3000):
        frequencies = (2 ** random.uniform(0, 24, count)).astype(int)
        # Symbols at the very top of the range make the longest carries.
        starts = ((2**24 - frequencies) * np.minimum(random.uniform(0, 2, count), 1)).astype(int)
        size = write_and_read(
            make_records(range_coder.coder()),
            np.stack([starts, frequencies], 1),
            np.zeros(20_000, np.uint8),
        )
        assert 0 <= size <= np.log2(2**24 / frequencies).sum() / 8 + 1.01


def test_every_symbol_can_be_coded_in_every_context():
    cumulative = residual_model.tables().cumulative
    assert (np.diff(cumulative) >= 1).all() and (cumulative[:, -1] == 2**24).all()


def test_the_tables_follow_students_t():
    samples = np.random.default_rng(1).standard_t(6, 2_000_000)
    context, tables = (
        -residual_model.LOWEST_OCTAVE * residual_model.CONTEXTS_PER_OCTAVE,
        residual_model.tables(),
    )
    magnitudes = (np.abs(samples) + 0.5 - tables.dead_zone[context]).astype(int)
    shares = np.diff(tables.cumulative[context]) / 2**24
    for magnitude in (1, 2, 3):
        assert 2 * shares[2 * magnitude] == pytest.approx(
            np.mean(magnitudes == magnitude), rel=0.02
        )
        assert tables.centroids[context, magnitude] == pytest.approx(
            np.abs(samples)[magnitudes == magnitude].mean(), abs=0.005
        )


def test_a_full_scale_click_in_silence_escapes_intact():
    pcm = np.zeros(4000, np.int16)
    pcm[3000] = -32768
    assert abs(int(round_trip(pcm, bitrate=48)[3000]) + 32768) <= 2
