"""The block of tags after a header. It has its own checksum, so damage to it costs no audio."""

from collections.abc import Mapping

from adpcm_nn.codecs.bitstream.fields import FieldReader, NeedMore, sized
from adpcm_nn.codecs.container.header import checksum
from adpcm_nn.errors import FormatError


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
