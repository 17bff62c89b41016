"""How a job on one file says how far it is, and what came of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from adpcm_nn.files.audio import Audio, Block

#: Called with the seconds of audio done and, if it is known, the total. It may raise to stop the
#: job.
Progress = Callable[[float, float | None], None]


@dataclass(frozen=True)
class Report:
    seconds: float
    #: The size of the coded side, whether read or written, if all of it was.
    coded_bytes: int | None
    snr_db: float | None
    notes: list[str]
    #: Damage in the input. The output is still whole and holds all that could be saved.
    faults: list[str]


def reporting(audio: Audio, progress: Progress) -> Audio:
    """The same audio, calling `progress` as its blocks are taken."""

    def blocks() -> Iterator[Block]:
        done = 0
        for block in audio.blocks:
            progress(done / audio.samplerate, audio.length and audio.length / audio.samplerate)
            done += len(block)
            yield block

    return replace(audio, blocks=blocks())
