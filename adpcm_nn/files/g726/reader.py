"""Decodes G.726 in WAV, AU or no header, as the user, the header, the name and the data say."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from adpcm_nn import g726
from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import Audio, Block, Codes
from adpcm_nn.files.g726 import probe
from adpcm_nn.files.g726.headers import MOST_PADDING, G726Storage, Octets, unpack
from adpcm_nn.files.g726.probe import Ranking, Reading, likeliest_dialect
from adpcm_nn.files.input_options import InputOptions
from adpcm_nn.files.known_formats import TELEPHONE_RATE, Format
from adpcm_nn.files.readers.camera_framing import (
    find_framing,
    framing_given,
    hisilicon_framing,
    payload,
)
from adpcm_nn.files.readers.headerless import refuse_channels, samplerate_of
from adpcm_nn.files.readers.spans import audio_bytes
from adpcm_nn.files.source import Source

#: How much of the data is looked at. From a pipe, which may be live, less is waited for.
PREVIEW_BYTES = 1 << 19
NOT_G726 = "this does not look like G.726"


class Unclear(FormatError):
    """Several ways of reading the data fit it. `ranking` has them."""

    def __init__(self, ranking: Ranking) -> None:
        likeliest = ", or ".join(str(each) for each in ranking.readings[:3] if each.legal)
        super().__init__(f"cannot tell how to read this G.726; the likeliest are {likeliest}")
        self.ranking = ranking


class Examination:
    """The start of one file's data, and what it shows. Nothing is worked out twice."""

    def __init__(self, source: Source, layout: G726Storage, options: InputOptions) -> None:
        self._source, self._layout, self._options = source, layout, options
        self._framing = framing_given(options)
        self._rankings: dict[tuple[int | None, str | None], Ranking] = {}

    @cached_property
    def _preview(self) -> bytes:
        span = self._layout.span
        count = PREVIEW_BYTES if self._source.size is not None else probe.EXAMINED_BYTES
        return self._source.read_at(span.offset, count)[: span.size]

    def _payload(self) -> bytes:
        return b"".join(payload([self._preview], self._framing))

    def ranking(self, bits: int | None = None, packing: str | None = None) -> Ranking:
        """Of the readings that fit these and the user's options."""
        bits, packing = self._options.bits or bits, self._options.packing or packing
        if (key := (bits, packing)) not in self._rankings:
            self._rankings[key] = probe.rank_readings(self._payload(), bits, packing)
        return self._rankings[key]

    def finds_g726(self) -> bool:
        """Whether data that nothing names is G.726 at all. Any bytes are legal at 2 bits."""
        self._framing = self._framing or find_framing(self._preview)
        ranking = self.ranking()
        plausible = any(each.plausible for each in ranking.readings)
        return ranking.clear or (plausible and ranking.readings[0].bits > 2)

    def _find_framing(self) -> None:
        raw = self._layout.container == "raw"
        self._framing = (find_framing if raw else hisilicon_framing)(self._preview)
        if self._framing:
            self._source.notes.append(self._framing.note)

    def _stated_reading(self, bits: int, packing: str) -> tuple[int, str]:
        """What the header or the name says, unless the data clearly says otherwise."""
        ranking, layout = self.ranking(bits), self._layout
        if (layout.container, layout.dialect, layout.certain) == ("au", "ffmpeg", False):
            ranking = self.ranking(None, packing)  # FFmpeg labels every AU file 4 bits.
            ranking = ranking if ranking.clear else self.ranking(bits)
        elif not any(each.plausible for each in ranking.readings):
            wider = self.ranking()
            ranking = wider if wider.clear else ranking
        best, sayer = ranking.readings[0], "name" if layout.container == "raw" else "header"
        if ranking.clear and (best.bits, best.packing) != (bits, packing):
            self._source.notes.append(
                f"read with {best}, which clearly fits better than what its {sayer} says"
            )
            return best.bits, best.packing
        if all(each.ruled_out for each in ranking.readings):
            if not self._options.describe_g726:
                raise FormatError(f"{NOT_G726}, though its {sayer} says that it is")
            self._source.notes.append(f"{NOT_G726} of {bits} bits, but it was read as asked")
        return bits, packing

    def _probed_reading(self) -> tuple[int, str]:
        ranking, packing = self.ranking(), self._options.packing or self._layout.packing
        best: Reading = ranking.readings[0]
        if ranking.width_clear and packing and not ranking.clear:
            best = best._replace(packing=packing)
        elif not ranking.clear:
            plausible = self._options.bits or any(each.plausible for each in ranking.readings)
            raise Unclear(ranking) if plausible else FormatError(NOT_G726)
        self._source.notes.append(f"no header; read as G.726 with {best}, which clearly fits best")
        return best.bits, best.packing

    def settled(self) -> G726Storage:
        """The layout with nothing left open. What had to be worked out goes in the notes."""
        layout, options = self._layout, self._options
        bits, packing = options.bits or layout.bits, options.packing or layout.packing
        # A live pipe is not kept waiting for a check on what is fully known.
        known = layout.certain or (options.bits and options.packing and options.dialect)
        if not (known and self._source.size is None):
            if not self._framing:
                self._find_framing()
            stated = bits and packing and self._stated_reading(bits, packing)
            bits, packing = stated or self._probed_reading()
        assert bits and packing
        dialect = options.dialect or layout.dialect
        doubted = not layout.certain or (packing != layout.packing and not options.packing)
        if doubted and not options.dialect:
            dialect = likeliest_dialect(self._payload(), bits, packing, dialect)
            if dialect != layout.dialect:
                self._source.notes.append(f"read in the {dialect} dialect, which clearly fits best")
        return replace(
            layout,
            bits=bits,
            packing=packing,
            dialect=dialect,
            samples=layout.samples if bits == layout.bits and not self._framing else None,
            framing=self._framing,
        )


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
