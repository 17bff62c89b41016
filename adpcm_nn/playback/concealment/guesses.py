"""Guesses at the audio in a gap, each by a classic method. The mixer decides what to believe."""

from typing import NamedTuple

import numpy as np

from adpcm_nn.dsp import all_pole
from adpcm_nn.dsp.all_pole import Floats
from adpcm_nn.dsp.pitch import best_period, search_stride
from adpcm_nn.kernels.compiler import entry_point

#: The guesses: the last pitch period repeated, what a long all-pole model expects, the next pitch
#: period repeated backward, and a rough copy of the real audio.
FORWARD, MODELLED, BACKWARD, ROUGH = range(GUESSES := 4)

SHORTEST_PERIOD_MS, LONGEST_PERIOD_MS, MATCH_MS = 2.5, 17.5, 6
#: The most audio on either side that a guess needs.
SIDE_MS = 40
ENVELOPE_MS, ENVELOPE_ORDER = 20, 12
# The long model spans a pitch period, as far as its cost allows.
LONG_MS, LONGEST_ORDER = 12.5, 128
# Refining costs the square of the gap's length.
LONGEST_REFINED = 1000
GUESS_TRUST, ROUGH_TRUST = 4.0, 10.0


class Gap(NamedTuple):
    """All that is known of a gap. The signals have no constant offset."""

    before: Floats
    #: Empty if the gap is seen from one side.
    after: Floats
    #: A row for each guess. Those that cannot be made are zeros.
    guesses: Floats
    #: For each side, the period in ms, and how well its edge matches a period in, from -1 to 1.
    pitches: tuple[tuple[float, float], tuple[float, float]]
    has_rough: bool


def _loop_residual(polynomial: Floats, side: Floats, period: Floats, guess: Floats) -> None:
    period.fill(0.0)
    all_pole.add_residual(polynomial, side, period)
    for index in range(len(guess)):
        guess[index] = period[index % len(period)]


def _repeat(side: Floats, known: int, per_ms: float, guess: Floats) -> tuple[float, float]:
    """Carry `side` on by repeating the last period of its residual, so that there is no seam.

    Only its last `known` samples are real, and the rest are zeros. Returns its pitch.
    """
    polynomial = all_pole.fit(side[-min(int(ENVELOPE_MS * per_ms), known) :], ENVELOPE_ORDER)
    spans = (int(ms * per_ms) for ms in (MATCH_MS, SHORTEST_PERIOD_MS, LONGEST_PERIOD_MS))
    lag, match = entry_point(best_period)(side, True, *spans, search_stride(1000 * per_ms))
    entry_point(_loop_residual)(polynomial, side, np.empty(lag), guess)
    entry_point(all_pole.carry_on)(polynomial, side, guess)
    return lag / per_ms, match


def _blend(guesses: Floats, backward: Floats, has_rough: bool) -> None:
    """Turn `backward` round, and make the guess that refining starts from."""
    count = len(backward)
    for index in range(count):
        share = (index + 0.5) / count
        guesses[BACKWARD, index] = backward[count - 1 - index]
        blend = (1.0 - share) * guesses[FORWARD, index] + share * guesses[BACKWARD, index]
        guesses[MODELLED, index] = guesses[ROUGH, index] if has_rough else blend


def _bridge(
    before: Floats, after: Floats, has_rough: bool, per_ms: float, guesses: Floats
) -> tuple[float, float]:
    """Make the guesses that need both sides. Returns the pitch after the gap."""
    mirrored = bytearray(after.data[::-1]).rjust(before.nbytes, b"\0")
    backward = np.empty(guesses.shape[1])
    pitch = _repeat(np.frombuffer(mirrored), len(after), per_ms, backward)
    entry_point(_blend)(guesses, backward, has_rough)
    if len(backward) <= LONGEST_REFINED:
        near = before[-2 * LONGEST_ORDER - len(before) // 4 :]
        order = min(int(LONG_MS * per_ms), LONGEST_ORDER, len(after))
        trust = ROUGH_TRUST if has_rough else GUESS_TRUST
        all_pole.refine(near, guesses[MODELLED], after, order, trust)
    return pitch


def study(history: Floats, count: int, after: Floats, rough: Floats, per_ms: float) -> Gap:
    """Guess at `count` samples. `after`, which is `SIDE_MS` at most, and `rough` may be empty."""
    before = history[-int(SIDE_MS * per_ms) :]
    guesses = np.frombuffer(bytearray(8 * GUESSES * count)).reshape(GUESSES, count)
    entry_point(all_pole.add_scaled)(guesses[ROUGH], rough[:count], 1.0)
    pitch_before = _repeat(before, len(before), per_ms, guesses[FORWARD])
    if len(after):
        pitch_after = _bridge(before, after, len(rough) > 0, per_ms, guesses)
    else:
        pitch_after = 0.0, 0.0
        polynomial = all_pole.fit(before, min(int(LONG_MS * per_ms), LONGEST_ORDER))
        entry_point(all_pole.carry_on)(polynomial, before, guesses[MODELLED])
    return Gap(history, after, guesses, (pitch_before, pitch_after), len(rough) > 0)
