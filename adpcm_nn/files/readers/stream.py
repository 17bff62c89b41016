"""A `.adnn` stream as audio."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from adpcm_nn.codecs.container.header import Header
from adpcm_nn.files.audio import LAWS, Audio, Block, excerpt_length
from adpcm_nn.files.readers.joined import joined_note
from adpcm_nn.files.source import Source
from adpcm_nn.option_checks import ModelPath, seconds_as_samples
from adpcm_nn.streams.decoder import Decoder
from adpcm_nn.streams.scanner import Scanner

NO_OPTIONS = "a .adnn stream says how to decode it; --bits and the like are for G.726"


@dataclass(frozen=True)
class Decoding:
    """How to decode. `start` and `duration` are in seconds."""

    start: float = 0.0
    duration: float | None = None
    model: ModelPath | None = None
    enhance: bool = True
    threads: int | None = None

    def span(self, samplerate: int) -> tuple[int, int | None]:
        start = seconds_as_samples("start", self.start, samplerate)
        if self.duration is None:
            return start, None
        return start, seconds_as_samples("duration", self.duration, samplerate)


WHOLE = Decoding()


class Scan(NamedTuple):
    #: Of each stream, if several are joined.
    headers: list[Header]
    #: The samples of each channel, the bytes, and the sound frames.
    length: int
    size: int
    frames: int
    faults: list[str]


def scan(source: Source) -> Scan:
    """Check a whole file's frames without decoding them."""
    scanner, headers = Scanner(), list[Header]()
    for chunk in itertools.chain(source.chunks(), [None]):
        events = scanner.events(chunk or b"", final=chunk is None)
        headers += (event for event in events if isinstance(event, Header))
    faults, missing = scanner.faults, scanner.missing_frames
    if missing:
        faults.append(f"{missing} of {scanner.frames + missing} frames are damaged or missing")
    if not scanner.ended:
        faults.append("the stream is cut short or damaged at its end")
    return Scan(headers, scanner.length, scanner.bytes_read, scanner.frames, faults)


def _first_header(source: Source) -> Header:
    """Without using up a pipe, or waiting for much more of it than the header."""
    scanner, count = Scanner(), 32
    while not scanner.header:
        chunk = source.read_at(scanner.bytes_read, count)
        next(scanner.events(chunk, final=len(chunk) < count), None)
        count *= 2
    return scanner.header


def facts_of(header: Header) -> list[str]:
    """What the closing line says of a stream."""
    kept = "lossless" if header.lossless else f"band {header.band_hz / 1000:g} kHz"
    return [f"format {header.version}", kept]


def open_stream(source: Source, decoding: Decoding = WHOLE) -> Audio:
    """Damage is concealed, and is among the faults once the audio has been read."""

    def blocks() -> Iterator[Block]:
        for chunk in source.chunks():
            yield from decoder.blocks(chunk)
            if decoder.finished:
                break
        yield from decoder.blocks(b"", final=True)
        source.faults += (f"{each}{', concealed' * (each.end_s > 0)}" for each in decoder.damage)

    found = scan(source) if source.size is not None else None
    header, *others = found.headers if found else [_first_header(source)]
    if others:
        source.notes.append(joined_note(1 + len(others)))
    # Lossless audio comes back as what it was, unless more of another kind follows, or may.
    made_from = header.lossless if all(h.lossless == header.lossless for h in others) else None
    law = made_from if made_from in LAWS.values() else None
    decoder = Decoder(
        start=decoding.start,
        duration=decoding.duration,
        conceal=True,
        model=decoding.model,
        enhance=decoding.enhance,
        dtype="uint8" if law else "int16",
        threads=decoding.threads,
    )
    decoded = blocks()
    first = list(itertools.islice(decoded, 1))  # An unknown model is met before any output is made.
    return Audio(
        header.samplerate,
        header.channels,
        itertools.chain(first, decoded),
        excerpt_length(found.length if found else None, *decoding.span(header.samplerate)),
        source.notes,
        source.faults,
        encoding="PCM_U8" if made_from == "8bit" and found else "PCM_16",
        law=law,
        tags=dict(header.tags),
        facts=facts_of(header),
    )
