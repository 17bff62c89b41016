"""The bytes of a stream: its header, tags, frames and layouts. Any damage is an error."""

import zlib
from dataclasses import dataclass

FULL, SHORT, END = range(3)


class StreamError(Exception):
    """The stream is damaged, or is not in the default mode."""


def expect(condition, what):
    if not condition:
        raise StreamError(f"expected {what}")


class Reader:
    def __init__(self, data):
        self.data = data
        self.at = 0

    def left(self):
        return len(self.data) - self.at

    def take(self, count):
        expect(0 <= count <= self.left(), "more bytes")
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self):
        value = 0
        for place in range(8):
            (byte,) = self.take(1)
            value |= (byte & 127) << (7 * place)
            if byte < 128:
                return value
        raise StreamError("expected a number of at most 8 bytes")

    def sized(self):
        return self.take(self.number())

    def crc(self, start, initial=0):
        """Check the CRC that follows the bytes read since `start`."""
        value = zlib.crc32(self.data[start : self.at], initial)
        expect(self.take(4) == value.to_bytes(4, "little"), "a matching CRC")
        return value


class Header:
    def __init__(self, reader):
        start = reader.at
        expect(reader.take(4) == b"ADNN", "ADNN")
        (self.version,) = reader.take(1)
        expect(self.version in (1, 2), "version 1 or 2")
        self.samplerate = reader.number()
        self.channels = reader.number()
        self.frame_length = reader.number()
        self.frames_per_key = reader.number()
        self.rule, self.bits = divmod(reader.number(), 16)
        self.predictor = reader.sized().decode("ascii")
        self.weights = reader.sized().hex()
        self.fields = _named_fields(Reader(reader.sized())) if self.version == 2 else {}
        self.crc = reader.crc(start)
        (self.coded_rate,) = self.fields.get("B", [self.samplerate])
        self.tags = _tags(Reader(reader.take(*self.fields["T"]))) if "T" in self.fields else {}

    def is_key(self, number):
        return number % self.frames_per_key == 0 if self.frames_per_key else number == 0


def _named_fields(reader):
    fields = {}
    while reader.left():
        letter = reader.take(1).decode("latin-1")
        numbers = Reader(reader.sized())
        if "a" <= letter <= "z":
            continue
        expect(letter in "BCDELTX", f"no field {letter}")
        fields[letter] = []
        while numbers.left():
            fields[letter].append(numbers.number())
    return fields


def _tags(reader):
    tags = {}
    while reader.left() > 4:
        name = reader.sized().decode()
        tags[name] = reader.sized().decode()
    reader.crc(0)
    return tags


class Frame:
    def __init__(self, reader, header):
        start = reader.at
        expect(reader.take(2) == b"\xad\xf5", "a frame")
        self.number, self.kind = divmod(reader.number(), 3)
        self.length = header.frame_length if self.kind == FULL else reader.number()
        self.body = b"" if self.kind == END else reader.sized()
        self.excess = reader.number() if self.kind == END and "B" in header.fields else 0
        reader.crc(start, header.crc)


@dataclass
class Layout:
    source: int | None
    weight: int
    pauses: list[slice]


def read_layout(track):
    source = track.number()
    weight = track.number() - 8192 if source else 0
    pauses = []
    end = 0
    for _ in range(track.number()):
        start = end + track.number()
        end = start + track.number()
        track.sized()  # Noise is not exact, so this decoder leaves every pause silent.
        pauses.append(slice(start, end))
    return Layout(source - 1 if source else None, weight, pauses)
