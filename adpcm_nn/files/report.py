"""How a job on one file says how far it is, and what came of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from adpcm_nn.errors import CodecError
from adpcm_nn.files.audio import BLOCK_SAMPLES, Audio, Block
from adpcm_nn.files.riff import channel_mask, chunk_names

#: Called with the work done and, if it is known, the total. It may raise to stop the job.
Progress = Callable[[float, float | None], None]

# Pieces that stay in the cache.
_COMPARED_SAMPLES = 1 << 16


@dataclass
class Tally:
    """Adds up what has been written to one output."""

    samplerate: int
    #: The samples of each channel.
    length: int = 0
    size: int = 0
    #: What else the closing line should say, such as "lossless".
    facts: list[str] = field(default_factory=list)
    signal_energy: float = 0.0
    noise_energy: float = 0.0
    #: The output's name, and that of its stream if the input has several.
    target: str = ""
    title: str = ""
    #: The size of the coded side, whether read or written, if all of it was.
    coded_bytes: int | None = None
    #: If the output is a copy of the input, why.
    kept_because: str | None = None
    #: Whether the output was there already, from an earlier run of the same job.
    done_before: bool = False

    def send(self, file: BinaryIO, data: bytes) -> None:
        file.write(data)
        file.flush()
        self.size += len(data)

    def compare(self, original: Block, reconstructed: Block) -> None:
        original, reconstructed = original.reshape(-1), reconstructed.reshape(-1)
        for start in range(0, len(original), _COMPARED_SAMPLES):
            signal = original[start : start + _COMPARED_SAMPLES].astype(np.float64)
            noise = signal - reconstructed[start : start + _COMPARED_SAMPLES]
            self.signal_energy += float(np.einsum("i,i", signal, signal))
            self.noise_energy += float(np.einsum("i,i", noise, noise))


@dataclass(frozen=True)
class Report:
    outputs: list[Tally]
    bytes_read: int
    notes: list[str]
    #: What the input has beside its audio, and the outputs do not.
    lost: list[str]
    #: Damage in the input. The outputs are still whole and hold all that could be saved.
    faults: list[str]
    #: Whether a signal ended piped input early.
    interrupted: bool


def reporting(audio: Audio, progress: Progress) -> Audio:
    """The same audio, calling `progress` with seconds as its blocks or its codes are taken."""

    def counted(pieces: Iterator[Block]) -> Iterator[Block]:
        done = 0
        for whole in pieces:
            for piece in np.array_split(whole, -(-whole.size // BLOCK_SAMPLES) or 1):
                progress(done / audio.samplerate, audio.length and audio.length / audio.samplerate)
                done += len(piece)
                yield piece

    codes = audio.codes and audio.codes._replace(chunks=counted(audio.codes.chunks))
    return replace(audio, blocks=counted(audio.blocks), codes=codes)


def verify(decoded: Block, expected: Block) -> None:
    if not np.array_equal(decoded.ravel(), expected.ravel()):
        raise CodecError("verifying failed: a decoder does not give the encoder's audio")


def note_lost(audio: Audio, kept_tags: Iterable[str], *, keeps_chunks: bool = False) -> None:
    """Name what an output has no place for. The program that wrote the input is no loss."""
    kept = {"software", *map(str.lower, kept_tags)}
    lost = [tag for tag in audio.tags if tag.lower() not in kept]
    if not keeps_chunks:
        mask = "channel mask" if channel_mask(audio.chunks, audio.channels) else ""
        lost += filter(None, (chunk_names(audio.chunks), mask))
    if lost:
        audio.lost.append(f"the output has no place for its {', '.join(lost)}")
