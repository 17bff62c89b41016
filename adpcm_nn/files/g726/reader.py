"""Decodes G.726 from WAV, AU and headerless files."""

from collections.abc import Iterable, Iterator

import numpy as np

from adpcm_nn import g726
from adpcm_nn.files.audio import Audio, Block, Codes
from adpcm_nn.files.g726.headers import MOST_PADDING, G726Storage, tags_of
from adpcm_nn.files.g726.packing import Octets, unpack
from adpcm_nn.files.readers.extent import audio_bytes
from adpcm_nn.files.readers.framing import payload
from adpcm_nn.files.source import Source


def _less_padding(pieces: Iterable[Block], count: int | None) -> Iterator[Block]:
    """The first `count` items, or all of them if the rest are too many to be padding."""
    spare: list[Block] = []
    for piece in pieces:
        yield piece[:count]
        if count is not None:
            spare.append(piece[count:])
            count = max(count - len(piece), 0)
            if sum(map(len, spare)) >= MOST_PADDING:
                yield np.concatenate(spare)
                count = None


def open_g726(source: Source, layout: G726Storage) -> Audio:
    """The audio, for a layout that is settled."""
    assert layout.bits and layout.packing
    bits, packing = layout.bits, layout.packing
    chunks = payload(audio_bytes(source, layout.span), layout.framing)

    def samples() -> Iterator[Block]:
        decoder = g726.Decoder(bits=bits, packing=packing, dialect=layout.dialect)
        for chunk in chunks:
            yield decoder.decode(chunk)[:, None]

    def codes() -> Iterator[Octets]:
        held = b""
        for chunk in chunks:
            held += chunk
            whole = len(held) // bits * bits  # Eight codes fill this many bytes.
            yield unpack(held[:whole], bits, packing)
            held = held[whole:]
        yield unpack(held, bits, packing)

    length = None
    if source.size is not None and not layout.framing:
        size = source.size if layout.span.size is None else layout.span.size
        length = 8 * size // bits if layout.samples is None else layout.samples
    return Audio(
        layout.samplerate,
        1,
        _less_padding(samples(), layout.samples),
        length,
        encoding="G726",
        codes=Codes(bits, layout.dialect, _less_padding(codes(), layout.samples)),
        tags=tags_of(layout),
    )
