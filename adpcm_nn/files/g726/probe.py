"""Works out from G.726's data alone its bits a sample, its bit order and its dialect."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn import g726
from adpcm_nn.codecs.g726.loop import DIALECTS
from adpcm_nn.files.g726.headers import unpack

WINDOW, HOP = 256, 64
_TAPER = np.hanning(WINDOW).astype(np.float32)
FEWEST_WINDOWS = 16
# A lead is clear at this many standard errors.
CLEAR_LEAD = 3.0


def windows_of(values: NDArray[Any]) -> NDArray[Any]:
    return np.lib.stride_tricks.sliding_window_view(
        np.pad(values, (0, max(WINDOW - len(values), 0))), WINDOW
    )[::HOP]


def spectra_of(pcm: NDArray[Any]) -> NDArray[Any]:
    """Each window's power, kept above 0 for the sake of its logarithm."""
    bins = np.fft.rfft(windows_of(pcm.astype(np.float32)) * _TAPER)
    power: NDArray[Any] = (np.square(bins.real) + np.square(bins.imag) + 1)[:, 1:-1]
    return power


def standard_errors(differences: NDArray[Any]) -> float:
    """How sure it is that the mean is above zero, allowing for the windows' overlap."""
    if len(differences) < FEWEST_WINDOWS:
        return 0.0
    return float(
        differences.mean() / (differences.std() + 1e-6) * np.sqrt(len(differences) * HOP / WINDOW)
    )


#: A few seconds are usually enough. More is looked at when they are not.
GLANCED_BYTES, EXAMINED_BYTES = 12_000, 60_000
# Whole codes of every width fit this many bytes.
_ALIGNED_BYTES = 120

# No encoder sends the all-zero code at 3, 4 or 5 bits. A reading may have this share of them,
# from damage; a wrong reading has several percent.
MOST_ZERO_CODES = 0.002
# Decoded random bytes are 3 dB from a flat spectrum, and the flattest training speech 7 dB.
LEAST_STRUCTURE_DB = 6.0
# Other formats, read as G.726, either have illegal codes or clip so much that they score below
# this. G.726 of white noise scores 1 to 2 dB.
LEAST_SCORE_DB = 0.5
# Shares of illegal codes that rule out a reading which clips, and one which has no structure.
SOME_ZERO_CODES, MANY_ZERO_CODES = 0.0005, 0.02
# A wrong reading drives the scale up until the audio clips, or drifts into an offset. Both look
# like structure, so clipping is penalised and a window that is mostly offset does not count.
# 2-bit codes are all legal, so they pass one test fewer than the others.
CLIPPING_PENALTY_DB, TWO_BIT_PENALTY_DB = 100.0, 1.5
# Readings of different widths are told apart by this lead.
CLEAR_LEAD_DB = 2.0
# What a standard error of `_unevenness` counts for, between the two bit orders.
UNEVENNESS_PENALTY_DB = 0.3

_LOSS = re.compile(rb"\0{10,}")


class Reading(NamedTuple):
    bits: int
    packing: str
    #: How far the decoded spectrum is from flat, less the penalties above.
    score_db: float
    #: The share of codes that no encoder would send.
    illegal_codes: float

    @property
    def legal(self) -> bool:
        return self.illegal_codes <= MOST_ZERO_CODES

    @property
    def plausible(self) -> bool:
        """Whether the data speaks for this reading."""
        return self.legal and self.score_db > LEAST_SCORE_DB

    @property
    def ruled_out(self) -> bool:
        """Whether the data speaks against it so strongly as to outweigh a header."""
        return (self.illegal_codes > SOME_ZERO_CODES and self.score_db < LEAST_SCORE_DB) or (
            self.illegal_codes > MANY_ZERO_CODES and self.score_db < LEAST_STRUCTURE_DB
        )

    def __str__(self) -> str:
        return f"--input-bits {self.bits} --input-packing {self.packing}"


class Ranking(NamedTuple):
    #: The likeliest first.
    readings: list[Reading]
    clear: bool
    #: Whether the first has the right bits a sample, even if its bit order is in doubt.
    width_clear: bool

    def facts(self) -> dict[str, Any]:
        """Ready for JSON."""
        rounded = (Reading(*it[:2], round(it[2], 2), round(it[3], 4)) for it in self.readings)
        return {"clear": self.clear, "candidates": [each._asdict() for each in rounded]}


def _eventful(data: bytes) -> bytes:
    """The start of the data, less any silence or idle pattern that it opens with."""
    rows = np.frombuffer(data, np.uint8, len(data) // _ALIGNED_BYTES * _ALIGNED_BYTES).reshape(
        -1, _ALIGNED_BYTES
    )
    varied = np.count_nonzero(np.diff(np.sort(rows, axis=1), axis=1), axis=1) > 16
    first = int(np.argmax(varied)) if varied.any() else 0
    return data[first * _ALIGNED_BYTES :][:EXAMINED_BYTES]


def _illegal_share(data: bytes, bits: int, packing: str) -> float:
    """The share of all-zero codes, outside the runs of zeros with which recorders fill a loss."""
    if bits == 2:
        return 0.0
    codes = unpack(_LOSS.sub(lambda run: b"\xff" * len(run[0]), data), bits, packing)
    return float(np.mean(codes == 0)) if len(codes) else 0.0


def _unevenness(codes: NDArray[Any], bits: int) -> float:
    """How much short runs of codes depend on their place in a byte: the root of a chi-square.

    In the right order they do not. The wrong one joins codes across bytes that were not
    neighbours. At 3 and 5 bits it splits the codes themselves, which shows in other ways.
    """
    if 8 % bits:
        return 0.0
    kept, places = min(bits, 3), 8 // bits
    runs = sum(np.roll(codes >> bits - kept, back) << back * kept for back in range(6 // kept))
    counts = np.array(
        [np.bincount(np.asarray(runs)[place::places], minlength=64) for place in range(places)]
    )
    expected = counts.mean(axis=0)
    return float(np.sqrt(((counts - expected) ** 2 / np.maximum(expected, 1)).sum()))


def _structure_db(pcm: NDArray[Any]) -> NDArray[Any]:
    """Each window's distance from a flat spectrum, less its penalties."""
    power, windows = spectra_of(pcm), windows_of(pcm.astype(np.float32))
    structure = 10 / np.log(10) * (np.log(power.mean(axis=1)) - np.log(power).mean(axis=1))
    offset = np.einsum("wn->w", windows) / WINDOW
    offset_share = offset**2 / (np.einsum("wn,wn->w", windows, windows) / WINDOW + 1)
    clipped = np.count_nonzero((pcm >= 32767) | (pcm <= -32767)) / max(len(pcm), 1)
    return np.asarray(structure * (offset_share < 0.5) - CLIPPING_PENALTY_DB * clipped)


def rank_readings(data: bytes, bits: int | None = None, packing: str | None = None) -> Ranking:
    """Rank the eight ways to read `data`, or those that fit the `bits` or `packing` given."""
    data = _eventful(data)
    if len(data) > 2 * GLANCED_BYTES:
        glance = _rank(data[:GLANCED_BYTES], bits, packing)
        if glance.clear:
            return glance
    return _rank(data, bits, packing)


def _rank(data: bytes, bits: int | None, packing: str | None) -> Ranking:
    structures, unevenness = {}, {}
    for width in (bits,) if bits else (2, 3, 4, 5):
        codes = {
            order: unpack(data, width, order)
            for order in ((packing,) if packing else ("msb", "lsb"))
        }
        uneven = {order: _unevenness(each, width) for order, each in codes.items()}
        for order in codes:
            structure = _structure_db(g726.decode(data, width, order))
            excess = uneven[order] - min(uneven.values())
            score = (
                float(structure.mean())
                - TWO_BIT_PENALTY_DB * (width == 2)
                - UNEVENNESS_PENALTY_DB * excess
            )
            reading = Reading(width, order, score, _illegal_share(data, width, order))
            structures[reading], unevenness[reading] = structure, excess
    best, *others = sorted(
        structures, key=lambda reading: (reading.legal, reading.score_db), reverse=True
    )

    def beats(other: Reading) -> bool:
        if not other.legal:  # It may yet be right, with damage or packet headers in it.
            return best.bits > 2 or best.score_db > other.score_db
        if other.bits == best.bits:
            leads = (
                standard_errors(structures[best] - structures[other]),
                unevenness[other] - unevenness[best],
            )
            return leads[1] >= 0 and sum(leads) > CLEAR_LEAD
        # Chance seldom makes wider codes legal, so no lead of 2 bits over them is clear.
        return best.bits > 2 and best.score_db - other.score_db > CLEAR_LEAD_DB

    # Legal codes are evidence by themselves, except at 2 bits.
    plausible = best.plausible and (best.bits > 2 or best.score_db > LEAST_STRUCTURE_DB)
    width_clear = (
        plausible
        and len(structures[best]) >= FEWEST_WINDOWS
        and all(beats(other) for other in others if other.bits != best.bits)
    )
    return Ranking([best, *others], width_clear and all(map(beats, others)), width_clear)


# Dialects differ subtly, and less than a second can point to the wrong one.
FEWEST_DIALECT_CODES = 8000


def likeliest_dialect(data: bytes, bits: int, packing: str, presumed: str) -> str:
    """`presumed`, unless another dialect clearly decodes the data with less noise.

    A decoder that does not match the encoder adds noise, which fills the spectrum's valleys.
    """
    data = data[:EXAMINED_BYTES]
    if 8 * len(data) < FEWEST_DIALECT_CODES * bits:
        return presumed
    spectra = {
        dialect: np.log(spectra_of(g726.decode(data, bits, packing, dialect=dialect)))
        for dialect in DIALECTS
    }
    leads = {
        dialect: standard_errors((spectra[presumed] - spectrum).clip(-0.5, 0.5).mean(axis=1))
        for dialect, spectrum in spectra.items()
    }
    better = [dialect for dialect, lead in leads.items() if lead > CLEAR_LEAD]
    return min(better, key=lambda dialect: spectra[dialect].mean(), default=presumed)
