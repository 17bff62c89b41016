"""The block of tags after a header. It has its own checksum, so damage to it costs no audio."""

import base64
import zlib
from collections.abc import Mapping

from adpcm_nn.codecs.bitstream.fields import FieldReader, NeedMore, number, sized
from adpcm_nn.codecs.container.header import checksum
from adpcm_nn.errors import FormatError

#: The tag that holds what a WAV file had around its audio, and the most that it may inflate to.
WAV_TAG, LONGEST_WRAPPER = "WAV chunks", 1 << 23


def pack_tags(tags: Mapping[str, str]) -> bytes:
    """Nothing at all if there are none."""
    texts = (text for pair in tags.items() for text in pair)
    body = b"".join(sized(text.encode(errors="replace")) for text in texts)
    return body + checksum(body) if body else b""


def read_tags(block: bytes) -> dict[str, str]:
    reader, tags = FieldReader(block[:-4]), {}
    if checksum(reader.data) != block[-4:]:
        raise FormatError("the tags fail their checksum")
    try:
        while reader.position < len(reader.data):
            name = reader.sized().decode(errors="replace")
            tags[name] = reader.sized().decode(errors="replace")
    except NeedMore:
        raise FormatError("a tag is cut short") from None
    return tags


def pack_wrapper(head: bytes, tail: bytes, size: int) -> str:
    """The value of WAV_TAG, for a file with `size` bytes of audio between these two."""
    return base64.b64encode(zlib.compress(number(size) + sized(head) + tail, 9)).decode()


def read_wrapper(text: str) -> tuple[bytes, bytes, int]:
    try:
        inflater = zlib.decompressobj()
        reader = FieldReader(inflater.decompress(base64.b64decode(text), LONGEST_WRAPPER))
        size, head = reader.number(), reader.sized()
        if not inflater.eof:
            raise NeedMore
    except ValueError, zlib.error, NeedMore:
        raise FormatError(f"its tag {WAV_TAG!r} is malformed") from None
    return head, reader.rest(), size
