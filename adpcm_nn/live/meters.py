"""Running figures of a live run, worked out in the main thread."""

import math
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from adpcm_nn.pcm import Pcm, decibels

RECENT_S, LEVEL_S = 2.0, 0.15
SILENCE_DB = -90.0


class Carried(NamedTuple):
    """What became of one block of sound, at the codec's sample rate."""

    #: In the loopback, the input that `played` stands for, which may be that of the block before.
    original: Pcm
    played: Pcm
    sent_bytes: int
    #: Names the codec in use.
    label: str


class Readout(NamedTuple):
    """What a loopback or a call has to show, beside the meters."""

    name: str
    #: What the keys do.
    keys: str
    label: str
    #: The view's rows for the present moment, and the figures for the whole run.
    rows: dict[str, str]
    summary: str
    #: What it adds to the devices' latency.
    delay_s: float
    #: How things stand, to be said at each change when there is no view.
    news: str = ""


class Loads:
    """Times as shares of a block, kept in a histogram so that memory stays flat."""

    def __init__(self, block_s: float) -> None:
        self._block_s, self._permilles = block_s, Counter[int]()

    def add(self, seconds: float) -> None:
        self._permilles[math.ceil(1000 * seconds / self._block_s)] += 1

    def percentile(self, percent: float) -> float:
        wanted = self._permilles.total() * percent / 100
        for permille in sorted(self._permilles):
            if (wanted := wanted - self._permilles[permille]) <= 0:
                return permille / 1000
        return 0.0


class Meters:
    """Figures over the whole run, or with `recent` over the last two seconds of one codec."""

    def __init__(self, block_s: float) -> None:
        self.block_s = block_s
        self.blocks = self.dropouts = 0
        self.codec_load, self.callback_load = Loads(block_s), Loads(block_s)
        self._label = ""
        # Rows of: bytes, energy in, energy out, energy of the error, all per sample but the first.
        self._recent: deque[list[float]] = deque(maxlen=round(RECENT_S / block_s))
        self._totals = np.zeros(4)

    def add(self, blocks: list[Carried]) -> None:
        originals, played = (
            np.array([block[field] for block in blocks], np.float64) for field in (0, 1)
        )
        energies = (
            np.mean(signal**2, axis=1) for signal in (originals, played, originals - played)
        )
        rows = np.column_stack([[block.sent_bytes for block in blocks], *energies])
        self._totals += rows.sum(axis=0)
        self.blocks += len(blocks)
        for block, row in zip(blocks, rows.tolist(), strict=True):
            if block.label != self._label:
                self._label = block.label
                self._recent.clear()
            self._recent.append(row)

    def _means(self, seconds: float | None) -> list[float]:
        rows = list(self._recent)[-math.ceil(seconds / self.block_s) :] if seconds else []
        return list(np.mean(rows, axis=0) if rows else self._totals / max(self.blocks, 1))

    def kbps(self, recent: bool = False) -> float:
        return self._means(RECENT_S * recent)[0] * 8 / 1000 / self.block_s

    def snr_db(self, recent: bool = False) -> float | None:
        _, signal, _, noise = self._means(RECENT_S * recent)
        return decibels(signal, noise)

    def levels_db(self) -> list[float]:
        """Of the input and the output, relative to full scale."""
        return [
            max(decibels(energy, 32768**2) or SILENCE_DB, SILENCE_DB)
            for energy in self._means(LEVEL_S)[1:3]
        ]
