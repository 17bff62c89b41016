"""From a stream to its samples at the coded rate, with no enhancer and no noise in pauses."""

import zlib
from itertools import accumulate

import numpy as np

from .channel import Channel
from .container import END, Frame, Header, Layout, Reader, expect, read_layout
from .symbols import RangeDecoder
from .weights import read_model


def frames(data, weights_folder, tops=None):
    """Yield each frame of one stream as int16, with a column for each channel.

    The levels in each track's top are added to the list `tops`.
    """
    reader = Reader(data)
    header = Header(reader)
    mode = (header.predictor, header.rule, header.bits)
    expect(mode == ("gru", 1, 0) and "X" not in header.fields, "the default mode")
    model = read_model(weights_folder, header.weights)
    number = 0
    count = 0
    while (frame := Frame(reader, header)).kind != END:
        expect(frame.number == number, f"frame {number}")
        body = Reader(frame.body)
        audio_check = body.take(2)
        if header.is_key(number):
            channels = [Channel(header, model, _level(i)) for i in body.take(header.channels)]
        tracks = [body.sized() for _ in channels[1:]] + [body.take(body.left())]
        samples, crc = _decode_tracks(
            header, channels, tracks, frame.length, [] if tops is None else tops
        )
        expect(audio_check == crc.to_bytes(4, "little")[:2], "a matching audio check")
        yield samples
        number += 1
        count += frame.length
    expect(frame.number * header.frame_length + frame.length == count, "every frame")


def _level(byte):
    octave, quarter = divmod(min(byte, 76), 4)
    return 2.0 ** (octave - 4) * (1, 1.1875, 1.4375, 1.6875)[quarter]


def _decode_tracks(header, channels, tracks, length, tops):
    """The finished samples, and the CRC of those that the payloads hold."""
    samples = np.zeros((length, header.channels), np.int64)
    crc = 0
    for index, channel in enumerate(channels):
        track = Reader(tracks[index])
        layout = read_layout(track) if "C" in header.fields else Layout(None, 0, [])
        if "D" in header.fields:
            tops.append(top_levels(track.sized(), length, *header.fields["D"]))
        coded = np.ones(length, bool)
        for pause in layout.pauses:
            coded[pause] = False
        own = np.array(channel.decode(track.take(track.left()), coded.sum()), "<i2")
        crc = zlib.crc32(own.tobytes(), crc)
        samples[coded, index] = own
        if layout.source is not None:
            borrowed = (layout.weight * samples[:, layout.source] + 128) // 256
            samples[:, index] = np.clip(samples[:, index] + borrowed, -32768, 32767)
    return samples.astype(np.int16), crc


def _top_table(zero, rarity):
    frequencies = []
    f = (256 - zero) * (256 - rarity) // 32
    for _ in range(16):
        frequencies += [max(f, 1), max(f, 1)]
        f = f * rarity // 256
    return [0, *accumulate([4096 - sum(frequencies[:31]), *frequencies[:31]])]


def top_levels(top, length, bands, row_length):
    """The levels in a track's top, with a column for each band."""
    tables = [_top_table(*pair) for pair in ((208, 60), (150, 80), (124, 100), (150, 120))]
    levels = np.zeros((max((length + row_length // 2) // row_length, 1), bands), int)
    decoder = RangeDecoder(top)
    for row, band in np.ndindex(levels.shape):
        if row == band == 0:
            levels[0, 0], miss = decoder.plain(5), 2
            continue
        if row == 0:
            expected = levels[0, band - 1]
        else:
            moved = levels[row, band - 1] - levels[row - 1, band - 1] if band else 0
            expected = min(max(levels[row - 1, band] + int(0.75 * moved), 0), 31)
        symbol = decoder.symbol(tables[min(abs(miss), 2) if band else 3], 12)
        miss = (symbol + 1) // 2 if symbol % 2 else -(symbol // 2)
        levels[row, band] = (expected + miss) % 32
    return levels
