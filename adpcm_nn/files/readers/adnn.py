"""A `.adnn` stream as audio."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from adpcm_nn.codecs.container.header import Header
from adpcm_nn.codecs.container.tags import WAV_TAG, read_wrapper
from adpcm_nn.files import riff
from adpcm_nn.files.audio import LAWS, Audio, Block, excerpt_length, without_chunks
from adpcm_nn.files.source import Source
from adpcm_nn.option_checks import ModelPath, seconds_as_samples
from adpcm_nn.streams.decoder import Decoder
from adpcm_nn.streams.scanner import Scanner
from adpcm_nn.streams.seeking import PIECE_BYTES, pieces


@dataclass(frozen=True)
class Decoding:
    """Which part of a recording to read, in seconds, and how to decode it if it is `.adnn`."""

    start: float = 0.0
    duration: float | None = None
    model: ModelPath | None = None
    enhance: bool = True
    threads: int | None = None
    #: How much is decoded at a time.
    piece_bytes: int = PIECE_BYTES

    def __post_init__(self) -> None:
        self.span(samplerate=1)

    @property
    def is_whole(self) -> bool:
        return not self.start and self.duration is None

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


def scan(file: IO[bytes], *, skim: bool = False) -> Scan:
    """Check a whole file's frames without decoding them. To `skim` is to check only a few."""
    scanner, headers = Scanner(), list[Header]()
    for chunk in itertools.chain(pieces(file, scanner, math.inf if skim else 0), [None]):
        events = scanner.events(chunk or b"", final=chunk is None)
        headers += (
            each
            for each in events
            if isinstance(each, Header) and not (headers and each.size_before)
        )
    faults, missing = scanner.faults, scanner.missing_frames
    if missing:
        faults.append(f"{missing} of {scanner.frames + missing} frames are damaged or missing")
    if not scanner.ended:
        faults.append("the stream is cut short or damaged at its end")
    return Scan(headers, scanner.length, scanner.bytes_read, scanner.frames, faults)


def first_header(source: Source) -> Header:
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
    return [f"format {header.version}", kept + " and a described top" * bool(header.top)]


def tags_of(header: Header) -> dict[str, str]:
    return {tag: text for tag, text in header.tags.items() if tag != WAV_TAG}


def _wav_of(header: Header) -> tuple[riff.Wrapper | None, list[riff.Chunk]]:
    """What a stream keeps of the WAV file that it was made from."""
    if WAV_TAG not in header.tags:
        return None, []
    wrapper = riff.Wrapper(*read_wrapper(header.tags[WAV_TAG]))
    return wrapper, riff.worth_keeping(wrapper.chunks(), header.channels)


def details_of(found: Scan) -> dict[str, Any]:
    """What `info` says of a stream, beyond what every recording has."""
    header = found.headers[0]
    key_interval_s = header.frames_per_key * header.frame_samples / header.coded_rate
    return {
        "version": header.version,
        "band_hz": header.band_hz,
        "top_bands": header.top.bands if header.top else 0,
        "lossless": header.lossless,
        "enhance": header.enhance,
        "predictor": header.predictor,
        "model": header.weights_hash.hex() or None,
        "quantizer": header.quantizer,
        "rate": "lossless" if header.lossless else "fixed" if header.bits else "variable",
        "bits": header.bits,
        "key_interval_s": round(key_interval_s, 6) or None,
        "frames": found.frames,
        "streams": len(found.headers),
        "wav_chunks": riff.chunk_names(_wav_of(header)[1]) or None,
        "tags": tags_of(header),
    }


def open_adnn(source: Source, decoding: Decoding = WHOLE) -> Audio:
    """Damage is concealed, and is among the faults once the audio has been read."""

    def blocks() -> Iterator[Block]:
        yield from decoder.blocks_in(source.from_start(), decoding.piece_bytes)
        source.faults += (f"{each}{', concealed' * (each.end_s > 0)}" for each in decoder.damage)

    found = scan(source.from_start(), skim=True) if source.size is not None else None
    header, *others = found.headers if found else [first_header(source)]
    if others:
        count = 1 + len(others)
        source.notes.append(f"it is {count} streams joined, which are read one after another")
    # Lossless audio comes back as what it was, unless more of another kind follows, or may.
    made_from = header.lossless if all(h.lossless == header.lossless for h in others) else None
    law, (wrapper, chunks) = made_from if made_from in LAWS.values() else None, _wav_of(header)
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
    audio = Audio(
        header.samplerate,
        header.channels,
        itertools.chain(first, decoded),
        excerpt_length(found.length if found else None, *decoding.span(header.samplerate)),
        source.notes,
        source.lost,
        source.faults,
        encoding="PCM_U8" if made_from == "8bit" and (found or wrapper) else "PCM_16",
        restored=bool(made_from),
        law=law,
        tags=tags_of(header),
        chunks=chunks,
        wrapper=wrapper if made_from and not others else None,
        facts=facts_of(header),
    )
    return audio if decoding.is_whole else without_chunks(audio)
