import numpy as np
import pytest

import adpcm_nn
import spandsp
from adpcm_nn import g726
from adpcm_nn.evaluation.measures import snr_db
from support import SPEECH, chunked, require, round_trip, shared

WIDTHS = [2, 3, 4, 5]
LAWS = {"a": "a", "m": "mu"}


def itu(name):
    words = np.fromfile(shared("itu") / name, "<u2").astype(np.uint8)
    return words[:3496] if "ini" in name else words


def itu_runs(rate, start):
    """(whether it encodes, the PCM law, the input, the expected output), 14 for each rate."""
    for law, other in ("am", "ma"):
        for source, level in (("nrm", "n"), ("ovr", "v")):
            stem = f"{start}{level}{rate}f"
            yield True, law, f"{source}.{law}", f"{stem}{law}.i"
            yield False, law, f"{stem}{law}.i", f"{stem}{law}.o"
            yield False, other, f"{stem}{law}.i", f"{stem}{'x' if law == 'a' else 'c'}.o"
        yield False, law, f"i{rate}", f"{start}i{rate}f{law}.o"


@pytest.mark.parametrize("start", ["r", "h"], ids=["reset", "homing"])
@pytest.mark.parametrize("bits", WIDTHS)
def test_the_itu_sequences_are_bit_exact(bits, start):
    runs = list(itu_runs(8 * bits, start))
    assert len(runs) == 14
    for encodes, law, source, expected in runs:
        prefix = itu(f"pcm_init.{law}" if encodes else f"i_ini_{8 * bits}.{law}")
        prefix = prefix[:0] if start == "r" or expected == "hn16fc.o" else prefix
        result = (g726.encode if encodes else g726.decode)(
            np.append(prefix, itu(source)), bits, None, LAWS[law]
        )
        assert bytes(result)[len(prefix) :] == itu(expected).tobytes(), expected


@pytest.mark.parametrize("bits", WIDTHS)
def test_codes_and_samples_equal_spandsps(bits):
    require(spandsp.PATH, "libspandsp2")
    random, time = np.random.default_rng(bits), np.arange(16000)
    signals = [SPEECH, *(random.integers(-top, top, 20_000) for top in (9, 999, 32767))]
    signals += [
        20_000 * np.sin(0.9 * time) * (time % 4000 < 3000),
        np.full(9000, 30_000),
        32767 * np.sign(np.sin(time / 9)),
    ]
    for signal in signals:
        codes = spandsp.encode(pcm := signal.astype(np.int16), bits)
        assert g726.encode(pcm, bits, None) == codes
        ours = g726.decode(codes, bits, None)
        unsaturated = np.abs(ours.astype(int)) < 32767
        assert np.array_equal(ours[unsaturated], spandsp.decode(codes, bits)[unsaturated])


@pytest.mark.parametrize("bits", WIDTHS)
@pytest.mark.parametrize(("packing", "order"), [("msb", "big"), ("lsb", "little")])
def test_packing_puts_the_first_code_at_the_named_end(bits, packing, order):
    codes = np.frombuffer(g726.encode(SPEECH[:1001], bits, None), np.uint8)
    digits = np.unpackbits(codes[:, None], axis=1, bitorder=order)
    packed = np.packbits(
        digits[:, -bits:] if order == "big" else digits[:, :bits], bitorder=order
    ).tobytes()
    assert g726.encode(SPEECH[:1001], bits, packing) == packed
    assert np.array_equal(g726.decode(packed, bits, packing)[:1001], g726.decode(codes, bits, None))


@pytest.mark.parametrize("bits", WIDTHS)
@pytest.mark.parametrize("packing", ["msb", "lsb", None])
def test_any_chunking_gives_the_same_result(bits, packing):
    whole = g726.encode(SPEECH, bits, packing)
    for pieces in (np.split(SPEECH, range(161, len(SPEECH), 161)), chunked(SPEECH, bits, 9000)):
        encoder = g726.Encoder(bits=bits, packing=packing)
        assert b"".join(map(encoder.encode, pieces)) + encoder.flush() == whole
    decoder = g726.Decoder(bits=bits, packing=packing)
    assert np.array_equal(
        np.concatenate([*map(decoder.decode, chunked(whole, bits))]),
        g726.decode(whole, bits, packing),
    )


def test_full_scale_speech_saturates_and_never_wraps():
    loud = (SPEECH * 4.0).clip(-32768, 32767).astype(np.int16)
    decoded = g726.decode(g726.encode(loud))
    assert decoded.max() == 32767 and snr_db(loud, decoded) > 14


def test_the_pole_zero_predictor_with_the_g726_rule_scores_as_the_standard():
    ours = round_trip(SPEECH, predictor="pole-zero", quantizer="g726", key_interval=0)
    assert snr_db(SPEECH, ours) == pytest.approx(
        snr_db(SPEECH, g726.decode(g726.encode(SPEECH))), abs=0.5
    )


def test_the_input_is_left_alone():
    pcm = SPEECH.copy()
    g726.encode(pcm)
    assert np.array_equal(pcm, SPEECH)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: g726.encode(SPEECH, bits=6), "2, 3, 4, 5, not 6"),
        (lambda: g726.encode(SPEECH, packing="left"), "'msb', 'lsb', None"),
        (lambda: g726.encode(SPEECH, law="a"), "uint8"),
        (lambda: g726.encode(np.zeros((9, 2), np.int16)), "one channel"),
        (lambda: g726.decode(b"\xff", packing=None), "below 16"),
    ],
)
def test_bad_arguments_are_refused(call, words):
    with pytest.raises(adpcm_nn.CodecError, match=words):
        call()
