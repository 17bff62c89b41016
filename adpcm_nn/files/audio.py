"""Audio on its way through a command, a block at a time."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.files.riff import Chunk, Wrapper, chunk_names
from adpcm_nn.pcm import FULL_SCALE, count_overs, rounded

#: Over all channels.
BLOCK_SAMPLES = 1 << 18
#: The laws of G.711, by soundfile's names for them.
LAWS = {"ULAW": "mu", "ALAW": "a"}
# Unrelated channels keep 1/n of their mean power in a mix. One that is this much weaker still
# has cancelled.
_CANCELLED = 0.1

Block = NDArray[Any]


class Codes(NamedTuple):
    """The G.726 codes that some audio is decoded from. Read either them or the audio."""

    bits: int
    dialect: str
    #: A code in each byte.
    chunks: Iterator[NDArray[np.uint8]]


@dataclass
class Audio:
    """Blocks are of shape (n, channels): int16, floats with 1 for full scale, or G.711 octets."""

    samplerate: int
    channels: int
    blocks: Iterator[Block]
    #: The samples of each channel, if that is known beforehand.
    length: int | None = None
    #: As a `Source` has them. The lists may grow as the blocks are read.
    notes: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    #: How the samples were stored, such as "PCM_24" or "VORBIS".
    encoding: str = "PCM_16"
    #: What the samples are if they do not fit 16 bits, such as "24-bit".
    depth: str | None = None
    #: Whether it comes from a lossless stream, and should go back into the form that it had.
    restored: bool = False
    #: What the file has beside this, which is its first sound track.
    has_video: bool = False
    other_tracks: int = 0
    #: "mu" or "a" while the blocks are G.711 octets.
    law: str | None = None
    codes: Codes | None = None
    tags: dict[str, str] = field(default_factory=dict)
    #: A WAV file's other chunks, and all its bytes around the audio.
    chunks: list[Chunk] = field(default_factory=list)
    wrapper: Wrapper | None = None
    #: What the closing line should say of it, and what else `info` should.
    facts: list[str] = field(default_factory=list)
    details: Callable[[], dict[str, Any]] = dict

    def read(self) -> Block:
        """All that is left, in one array."""
        return np.concatenate(list(self.blocks) or [np.zeros((0, self.channels), np.int16)])


def gathered(blocks: Iterable[Block], wanted: int, most_s: float = math.inf) -> Iterator[Block]:
    """Joined into blocks of `wanted` samples or more, or of what has come in `most_s` seconds."""
    held, count, since = list[Block](), 0, time.monotonic()
    for block in blocks:
        held.append(block)
        count += block.size
        if count >= wanted or time.monotonic() - since > most_s:
            whole, held = np.concatenate(held), []
            yield whole
            count, since = 0, time.monotonic()
    if held:
        yield np.concatenate(held)


def to_float(block: Block) -> NDArray[np.float32]:
    return np.asarray(
        block * np.float32(1 / FULL_SCALE) if block.dtype.kind == "i" else block, np.float32
    )


def linear(audio: Audio) -> Audio:
    """The audio with any G.711 octets expanded to int16."""
    if not audio.law:
        return audio
    from adpcm_nn.codecs.g711 import law_tables

    return replace(audio, law=None, blocks=map(law_tables(audio.law).expand.take, audio.blocks))


def as_int16(audio: Audio) -> Audio:
    """Floats are rounded, and a note counts those that had to be clipped."""

    def blocks() -> Iterator[Block]:
        overs = 0
        for block in linear(audio).blocks:
            overs += count_overs(block) if block.dtype.kind == "f" else 0
            yield rounded(block) if block.dtype.kind == "f" else block
        if overs:
            audio.notes.append(f"{overs} samples beyond full scale were clipped")

    return replace(audio, law=None, blocks=blocks())


def without_chunks(audio: Audio) -> Audio:
    """For audio whose samples have moved, since cues and time references count in samples."""
    if names := chunk_names(audio.chunks):
        audio.lost.append(f"its {names} would no longer fit the audio")
    masks = [each for each in audio.chunks if each.name == b"fmt "]
    return replace(audio, chunks=masks, wrapper=None)


def _converted(audio: Audio, blocks: Callable[[Iterator[Block]], Iterator[Block]]) -> Audio:
    floats = map(to_float, linear(audio).blocks)
    return replace(
        audio, blocks=blocks(floats), encoding="FLOAT", law=None, codes=None, wrapper=None
    )


def mixed_to_mono(audio: Audio) -> Audio:
    """Channels that cancel each other are a fault."""

    def blocks(floats: Iterator[Block]) -> Iterator[Block]:
        share, before, after = np.full(audio.channels, 1 / audio.channels, np.float32), 0.0, 0.0
        for block in floats:
            mix = np.einsum("nc,c", block, share)
            before += float(np.einsum("nc,nc", block, block)) / audio.channels
            after += float(np.einsum("n,n", mix, mix))
            yield mix[:, None]
        if after < _CANCELLED * before / audio.channels:
            audio.faults.append(
                "its channels cancel each other when mixed to mono, as one is inverted"
            )

    return audio if audio.channels == 1 else replace(_converted(audio, blocks), channels=1)


def resampled(audio: Audio, samplerate: int) -> Audio:
    def blocks(floats: Iterator[Block]) -> Iterator[Block]:
        import soxr

        stream = soxr.ResampleStream(audio.samplerate, samplerate, audio.channels, quality="VHQ")
        piece = max(int(BLOCK_SAMPLES / audio.channels / max(ratio, 1)), 1)
        for block in floats:
            for start in range(0, len(block), piece):
                yield stream.resample_chunk(block[start : start + piece])
        yield stream.resample_chunk(np.zeros((0, audio.channels), np.float32), last=True)

    if samplerate == audio.samplerate:
        return audio
    ratio = samplerate / audio.samplerate
    length = audio.length and round(audio.length * ratio)
    return replace(without_chunks(_converted(audio, blocks)), samplerate=samplerate, length=length)


def for_telephone(audio: Audio, samplerate: int, format_name: str) -> Audio:
    """The audio as mono at the only rate that a format holds, with a note if it was not."""
    if (audio.samplerate, audio.channels) != (samplerate, 1):
        channels = "mono" if audio.channels == 1 else f"{audio.channels} channels"
        audio.notes.append(
            f"converted from {audio.samplerate} Hz, {channels}, "
            f"to {samplerate} Hz mono for {format_name}"
        )
    return resampled(mixed_to_mono(audio), samplerate)


def excerpt(audio: Audio, start: int, length: int | None) -> Audio:
    """`length` samples from `start` on, or fewer if the audio ends first."""

    def blocks() -> Iterator[Block]:
        position = 0
        for block in audio.blocks:
            end = None if length is None else start + length - position
            yield block[max(start - position, 0) : end]
            position += len(block)
            if length is not None and position >= start + length:
                return

    if not start and length is None:
        return audio
    kept = excerpt_length(audio.length, start, length)
    return replace(without_chunks(audio), blocks=blocks(), length=kept, codes=None)


def excerpt_length(whole: int | None, start: int, length: int | None) -> int | None:
    return (
        None if whole is None else max(min(whole - start, whole if length is None else length), 0)
    )
