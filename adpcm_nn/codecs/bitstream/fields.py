"""Reading and writing the numbers and strings of a byte layout."""

from adpcm_nn.errors import FormatError

LONGEST_NUMBER_BYTES = 8


class NeedMore(Exception):
    """The bytes end before the thing being read does."""


def number(value: int) -> bytes:
    """Unsigned LEB128: 7 bits a byte, low bits first, the top bit set on all but the last."""
    more = bytearray()
    while value > 0x7F:
        more.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(more) + bytes([value])


def sized(data: bytes) -> bytes:
    """The length as a `number`, then the bytes."""
    return number(len(data)) + data


class FieldReader:
    """Reads fields in turn from `position` on. Raises NeedMore past the end."""

    def __init__(self, data: bytes | bytearray, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, count: int) -> bytes:
        if self.position + count > len(self.data):
            raise NeedMore
        self.position += count
        return bytes(self.data[self.position - count : self.position])

    def number(self, most: int = 1 << 56) -> int:
        value = 0
        for place in range(LONGEST_NUMBER_BYTES):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << 7 * place
            if value > most:
                break
            if byte < 0x80:
                return value
        raise FormatError(f"a number in the stream is above its limit of {most}")

    def sized(self, most: int = 1 << 56) -> bytes:
        return self.take(self.number(most))

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.position)
