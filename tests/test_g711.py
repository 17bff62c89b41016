import io

import numpy as np
import pytest
import soundfile

from adpcm_nn import g711

EVERY_SAMPLE = np.arange(-32768, 32768).astype(np.int16)


@pytest.mark.parametrize(("law", "subtype"), [("a", "ALAW"), ("mu", "ULAW")])
def test_levels_equal_libsndfiles_and_each_sample_gets_its_own_cell(law, subtype):
    octets = bytes(range(256))
    levels, _ = soundfile.read(
        io.BytesIO(octets),
        dtype="int16",
        samplerate=8000,
        channels=1,
        format="RAW",
        subtype=subtype,
    )
    assert np.array_equal(g711.decode(octets, law=law), levels)
    assert np.array_equal(g711.decode(g711.encode(levels, law=law), law=law), levels)
    decoded = g711.decode(g711.encode(EVERY_SAMPLE, law=law), law=law).astype(int)
    assert (np.diff(decoded) >= 0).all()
    assert (np.abs(decoded - EVERY_SAMPLE) <= np.abs(EVERY_SAMPLE.astype(int)) / 32 + 12).all()


def test_bytes_arrays_and_floats_are_taken_alike():
    assert (
        g711.encode(EVERY_SAMPLE)
        == g711.encode(EVERY_SAMPLE.tobytes())
        == g711.encode(EVERY_SAMPLE / 32768)
    )
    assert (g711.encode([0], law="mu"), g711.encode([0], law="a")) == (b"\xff", b"\xd5")
