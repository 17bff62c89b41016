"""The limits on what is stored. Golden streams stay far inside them, and a real file may not."""

from adpcm_nn.codecs.adpcm import layouts
from adpcm_nn.codecs.bitstream import fields
from adpcm_nn.codecs.container import header
from adpcm_nn.predictors.gru import model
from adpcm_nn.predictors.online import online_network


def test_no_limit_on_a_stored_file_has_tightened():
    assert fields.LONGEST_NUMBER_BYTES >= 8
    assert header.HIGHEST_SAMPLERATE >= 4_000_000
    assert header.LOWEST_NARROWED_RATE <= 8000
    assert header.MOST_CHANNELS >= 1024
    assert header.MOST_FRAME_SAMPLES >= 2**21
    assert header.SHORTEST_FRAME_SAMPLES >= 64
    assert header.LONGEST_PREDICTOR >= 500
    assert header.LONGEST_FIELDS >= 200
    assert header.LONGEST_TAGS >= 2**20
    assert layouts.LONGEST_NOISE >= 32
    assert layouts.SAMPLES_PER_PAUSE <= 64
    assert model.MOST_FILE_BYTES >= 2**21
    assert online_network.MOST_WEIGHTS >= 256
    assert online_network.MOST_PRODUCTS >= 150_000
