"""A channel's layout in one frame: what it borrows from another channel, and where it pauses."""

from typing import NamedTuple

from adpcm_nn.codecs.bitstream.fields import FieldReader, number, sized

#: A weight of this is 1.
WEIGHT_ONE = 256
LARGEST_WEIGHT = 32 * WEIGHT_ONE
LONGEST_NOISE = 32
#: A channel has one pause for each this many samples at most, and one more.
SAMPLES_PER_PAUSE = 64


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
