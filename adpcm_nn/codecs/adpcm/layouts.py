"""A channel's layout in one frame: what it borrows from another channel, and where it pauses."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.codecs.bitstream.fields import FieldReader, number, sized
from adpcm_nn.pcm import FULL_SCALE, Pcm

#: A weight of this is 1.
WEIGHT_ONE = 256
LARGEST_WEIGHT = 32 * WEIGHT_ONE
LONGEST_NOISE = 32
#: A channel has one pause for each this many samples at most, and one more.
SAMPLES_PER_PAUSE = 64
#: The byte for a reflection coefficient of 0, and the angle from one byte to the next. Angles are
#: finest near 1, where the rumble of a room puts them.
FLAT, RADIANS_PER_STEP = 128, math.pi / 257
SILENT_LEVEL = 127


class Noise(NamedTuple):
    """What a pause sounds like: its RMS, its constant offset, and an all-pole spectrum."""

    rms: float
    offset: int
    reflections: Sequence[float]

    def pack(self) -> bytes:
        level = round(-20 * math.log10(self.rms / FULL_SCALE)) if self.rms else SILENT_LEVEL
        angles = (FLAT + round(math.asin(each) / RADIANS_PER_STEP) for each in self.reflections)
        start = struct.pack("<Bh", min(max(level, 0), SILENT_LEVEL), self.offset)
        return start + bytes(min(each, 255) for each in angles)


def read_noise(description: bytes) -> Noise:
    """Any leading part of a description is one too, and none at all is silence."""
    rms = FULL_SCALE * 10 ** (-description[0] / 20) if description else 0.0
    offset = struct.unpack("<h", description[1:3])[0] if len(description) > 2 else 0
    return Noise(rms, offset, [math.sin(RADIANS_PER_STEP * (b - FLAT)) for b in description[3:]])


class Pause(NamedTuple):
    """Samples that have no codes. `noise` describes what to play, and is empty for silence."""

    start: int
    stop: int
    noise: bytes = b""


class Layout(NamedTuple):
    #: The earlier channel that, times `weight`, is added to this one's samples.
    source: int | None = None
    weight: int = 0
    pauses: tuple[Pause, ...] = ()

    def coded_length(self, frame_length: int) -> int:
        return frame_length - sum(pause.stop - pause.start for pause in self.pauses)

    def coded_mask(self, frame_length: int) -> NDArray[np.bool_]:
        """Which of a frame's samples are not in a pause."""
        mask = np.ones(frame_length, np.bool_)
        for pause in self.pauses:
            mask[pause.start : pause.stop] = False
        return mask

    def pack(self) -> bytes:
        numbers = [0] if self.source is None else [1 + self.source, self.weight + LARGEST_WEIGHT]
        packed, position = b"".join(map(number, [*numbers, len(self.pauses)])), 0
        for start, stop, noise in self.pauses:
            packed += number(start - position) + number(stop - start) + sized(noise)
            position = stop
        return packed


#: Every sample is coded, as it is.
PLAIN = Layout()


def read_layout(reader: FieldReader, channel: int, frame_length: int) -> Layout:
    """Raises FormatError, or NeedMore."""
    source = reader.number(channel) - 1
    weight = reader.number(2 * LARGEST_WEIGHT) - LARGEST_WEIGHT if source >= 0 else 0
    pauses, position = [], 0
    for _ in range(reader.number(1 + frame_length // SAMPLES_PER_PAUSE)):
        start = position + reader.number(frame_length - position)
        position = start + reader.number(frame_length - start)
        pauses.append(Pause(start, position, reader.sized(LONGEST_NOISE)))
    return Layout(source if source >= 0 else None, weight, tuple(pauses))


def borrowed(source: Pcm, weight: int) -> NDArray[np.int32]:
    """`source` times a layout's `weight`, rounded."""
    return (source.astype(np.int32) * weight + WEIGHT_ONE // 2) // WEIGHT_ONE


def assemble(
    layouts: Sequence[Layout],
    coded: Sequence[Pcm],
    length: int,
    noise: Callable[[int, Pause], Pcm] | None = None,
) -> Pcm:
    """A frame's audio, of shape (n, channels), from the samples that each channel coded.

    `noise` gives the sound of a channel's pause. Without it, pauses are silent and all is exact.
    """
    pcm = np.zeros((length, len(coded)), np.int16)
    for channel, (layout, samples) in enumerate(zip(layouts, coded, strict=True)):
        own = pcm[:, channel]
        own[layout.coded_mask(length) if layout.pauses else slice(None)] = samples
        for pause in layout.pauses:
            if noise and pause.noise:
                own[pause.start : pause.stop] = noise(channel, pause)
        if layout.source is not None:
            whole = own + borrowed(pcm[:, layout.source], layout.weight)
            own[:] = whole.clip(-FULL_SCALE, FULL_SCALE - 1)
    return pcm
