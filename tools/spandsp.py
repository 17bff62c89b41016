"""SpanDSP's G.726, through ctypes: the oracle for tests and the peer for benchmarks."""

import ctypes
import ctypes.util

import numpy as np
from numpy.typing import NDArray

PATH = ctypes.util.find_library("spandsp")
LINEAR, NO_PACKING = 0, 0


def _run(
    function: str, bits: int, source: NDArray[np.integer], result: NDArray[np.integer]
) -> None:
    library = ctypes.CDLL(PATH)
    library.g726_init.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.g726_init(None, 8000 * bits, LINEAR, NO_PACKING))
    library[function](state, result.ctypes, source.ctypes, len(source))
    library.g726_free(state)


def encode(pcm: NDArray[np.int16], bits: int = 4) -> bytes:
    """One code a byte."""
    _run("g726_encode", bits, np.ascontiguousarray(pcm), codes := np.empty(len(pcm), np.uint8))
    return codes.tobytes()


def decode(codes: bytes, bits: int = 4) -> NDArray[np.int16]:
    _run("g726_decode", bits, np.frombuffer(codes, np.uint8), pcm := np.empty(len(codes), np.int16))
    return pcm
