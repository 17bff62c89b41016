"""Standard G.726: its predictor and quantizer, joined by the tone detector, in one loop."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs import g711
from adpcm_nn.codecs.bitstream import bit_packing
from adpcm_nn.codecs.g726 import filter as g726_filter
from adpcm_nn.codecs.g726 import quantizer as g726_quantizer
from adpcm_nn.codecs.g726.filter import STANDARD, Dialect
from adpcm_nn.kernels.arithmetic import rarely, with_sign, wrap16
from adpcm_nn.kernels.compiler import compiled, kernel
from adpcm_nn.kernels.records import Record, make_records

Array = NDArray[Any]

DIALECTS = {
    "standard": STANDARD,
    "ffmpeg": Dialect(slowest_leak=8, wraps=False, mixes_finely=True, negative_bias=3),
    "libsndfile": Dialect(rounding=0),
}


@cache
def constants(bits: int, packing: str | None, law: str | None, dialect: str) -> Array:
    """The tables and settings of a stream, as one record."""
    return make_records(
        {
            "rate": g726_quantizer.rate_tables(bits),
            "leak": DIALECTS[dialect].slowest_leak if bits == 5 else 8,
            "packed_bits": bits if packing else 8,
            "low_first": packing == "lsb",
            "law": g711.law_tables(law)._asdict() if law else {},
        }
    )


@cache
def reset_state() -> Array:
    """The state at the start of a stream, to be copied."""
    parts = g726_filter.pole_zero_filter(), g726_quantizer.scale_adapter(), bit_packing.cursor()
    return make_records(dict(zip(("filter", "scale", "cursor"), parts, strict=True)))


@kernel
def _advance(setup: Record, state: Record, rank: int, negative: int, dialect: Dialect) -> int:
    """The state update of encoder and decoder alike. Returns the reconstructed sample."""
    magnitude = g726_quantizer.magnitude_of(setup.rate, state.scale, rank)
    # Tones are rare. Branching on them keeps the next scale from waiting for the predictor.
    if rarely(g726_filter.hears_tone(state.filter)) and g726_quantizer.is_jump(
        state.scale, magnitude
    ):
        g726_quantizer.adapt(setup.rate, state.scale, rank, False, True, dialect)
        return g726_filter.advance(state.filter, magnitude, negative, setup.leak, True, dialect)
    reconstructed = g726_filter.advance(
        state.filter, magnitude, negative, setup.leak, False, dialect
    )
    if rarely(g726_filter.hears_tone(state.filter)):
        g726_quantizer.adapt(setup.rate, state.scale, rank, True, False, dialect)
    else:
        g726_quantizer.adapt(setup.rate, state.scale, rank, False, False, dialect)
    return reconstructed


@kernel
def _saturated(reconstructed: int) -> int:
    return min(max(4 * reconstructed, -32768), 32767)


@kernel
def _synchronous_octet(setup: Record, state: Record, rank: int, negative: int) -> int:
    """COMPRESS and SYNC: the G.711 octet, moved one level if another encoder would misread it."""
    magnitude = g726_quantizer.magnitude_of(setup.rate, state.scale, rank)
    octet = setup.law.compress[(state.filter.se + with_sign(magnitude, negative)) & 0xFFFF]
    residual = wrap16((setup.law.expand[octet] >> 2) - state.filter.se)
    again_rank, again_negative = g726_quantizer.quantize(setup.rate, state.scale, residual)
    sent = rank ^ negative
    again = again_rank ^ again_negative
    if again == sent:
        return int(octet)
    return int(setup.law.above[octet] if again < sent else setup.law.below[octet])


@cache
def encoder(dialect_name: str, companded: bool, realtime: bool) -> Callable[..., None]:
    """The compiled encoder. It leaves in `pcm`, if that is linear, what a decoder will give."""
    dialect = DIALECTS[dialect_name]

    def g726_encode(constants: Array, states: Array, pcm: Array, data: Array) -> None:
        setup = constants[0]
        state = states[0]
        state.cursor.position = 0
        for index in range(len(pcm)):
            sample = np.int64(setup.law.expand[pcm[index]] if companded else pcm[index])
            residual = wrap16(
                ((sample + (sample >> 31 & dialect.negative_bias)) >> 2) - state.filter.se
            )
            rank, negative = g726_quantizer.quantize(setup.rate, state.scale, residual)
            reconstructed = _advance(setup, state, rank, negative, dialect)
            if not companded:
                pcm[index] = _saturated(reconstructed)
            code = g726_quantizer.code_of(setup.rate, rank, negative)
            bit_packing.put(state.cursor, data, code, setup.packed_bits, setup.low_first)
        bit_packing.finish(state.cursor, data, setup.low_first)

    return compiled(g726_encode, nogil=not realtime)


@cache
def decoder(
    dialect_name: str, companded: bool, realtime: bool
) -> Callable[[Array, Array, Array, Array], int]:
    """The compiled decoder, which fills `pcm` and returns how many bits are left over."""
    dialect = DIALECTS[dialect_name]

    def g726_decode(constants: Array, states: Array, data: Array, pcm: Array) -> int:
        setup = constants[0]
        state = states[0]
        state.cursor.position = 0
        for index in range(len(pcm)):
            code = bit_packing.take(state.cursor, data, setup.packed_bits, setup.low_first)
            rank, negative = g726_quantizer.parts_of(setup.rate, code)
            if companded:
                pcm[index] = _synchronous_octet(setup, state, rank, negative)
            reconstructed = _advance(setup, state, rank, negative, dialect)
            if not companded:
                pcm[index] = _saturated(reconstructed)
        return int(state.cursor.held_bits)

    return compiled(g726_decode, nogil=not realtime)
