"""Streams at the edges of what a header allows."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn.codecs.adpcm.layouts import Layout, Pause
from adpcm_nn.codecs.container.frames import End, Frame, Track, audio_check, pack_end, pack_frame
from adpcm_nn.codecs.container.header import Header


def test_no_stage_reads_or_writes_out_of_bounds():
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("every_header.py")],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
    )
    assert done.stdout.endswith("no fault\n"), done.stdout[-99:] + done.stderr


def hiss(samplerate, channels, coded_rate, frames):
    """A stream of three frames as long as they can be, of which only `frames` are there."""
    size = min(coded_rate or samplerate, 2**21 // channels)
    header = Header(
        samplerate, channels, size, 1, "envelope", None, "rls", b"",
        narrowed_rate=coded_rate, has_layouts=True,
    )  # fmt: skip
    tracks = [Track(0, Layout(pauses=(Pause(0, size, b"\x30"),)), b"")] * channels
    packed = (pack_frame(header, Frame(n, size, audio_check([]), tracks)) for n in frames)
    end = End(3 * size, header.output_length(3 * size))
    return header.pack() + b"".join(packed) + pack_end(header, end)


def peak_bytes(work):
    work()  # So that compiling is not counted.
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("samplerate", "channels"), [(3_999_999, 64), (44101, 1024), (8001, 1)])
def test_a_narrowed_stream_takes_memory_for_what_is_asked_and_not_for_its_rate(
    samplerate, channels
):
    data = hiss(samplerate, channels, 8000, range(3))
    assert peak_bytes(lambda: adpcm_nn.decode(data, duration=0.001)) < 30e6
    assert peak_bytes(lambda: next(adpcm_nn.Decoder().blocks(data))) < 60e6


def test_concealing_many_channels_at_a_high_rate_takes_little_memory():
    data = hiss(4_000_000, 128, None, [0, 2])
    assert np.any(adpcm_nn.decode(data, conceal=True)[0][16384:16400])
    assert peak_bytes(lambda: adpcm_nn.decode(data, conceal=True)) < 80e6
