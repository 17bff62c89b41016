"""Decodes G.726 from WAV, AU and headerless files."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adpcm_nn import g726
from adpcm_nn.files.audio import Audio, Block, Codes
from adpcm_nn.files.g726.headers import MOST_PADDING, G726Storage
from adpcm_nn.files.g726.packing import Octets, unpack
from adpcm_nn.files.g726.reading_choice import Examination
from adpcm_nn.files.input_options import InputOptions
from adpcm_nn.files.known_formats import TELEPHONE_RATE, Format
from adpcm_nn.files.readers.extent import audio_bytes
from adpcm_nn.files.readers.framing import payload
from adpcm_nn.files.readers.headerless import refuse_channels, samplerate_of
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


def open_raw_g726(source: Source, kind: Format, options: InputOptions) -> Audio:
    refuse_channels(options, "G.726")
    samplerate = samplerate_of(source, TELEPHONE_RATE, options)
    stated = G726Storage("raw", kind.bits, kind.packing, samplerate=samplerate)
    return open_g726(source, stated, options)


def open_g726(source: Source, stated: G726Storage, options: InputOptions) -> Audio:
    examination = Examination(source, stated, options)
    layout = examination.settled()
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

    def details() -> dict[str, Any]:
        facts = {"format": "g726", "container": layout.container}
        facts |= examination.ranking().facts() if layout.container == "raw" else {}
        framing = layout.framing
        packets = {"packet_size": framing.size, "packet_header": framing.header} if framing else {}
        return {**facts, "bits": bits, "packing": packing, "dialect": layout.dialect, **packets}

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
        details=details,
    )
