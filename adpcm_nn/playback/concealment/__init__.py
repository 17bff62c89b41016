"""Fills gaps in audio, from one side or from both. It never feeds back into a codec.

`guesses` makes several by classic methods, `features` describes them, and `mixer` weighs them with
a small network. All of it is compiled, so that a call keeps the GIL.
"""

import math

import numpy as np

from adpcm_nn.dsp.all_pole import Floats
from adpcm_nn.dsp.recent import Recent, copy_of, silence
from adpcm_nn.kernels.arithmetic import clamp
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment.bands import HOP_MS, Singles, bands_at
from adpcm_nn.playback.concealment.features import STRETCHES_MS, survey
from adpcm_nn.playback.concealment.guesses import SIDE_MS, Gap, study
from adpcm_nn.playback.concealment.mixer import mix

# From one side, the sound is carried on for a while, and then fades out before it starts to buzz.
HOLD_MS, FADE_MS = 60, 40
# Most gaps are short, so at first it is carried on only this far.
FIRST_REACH_MS = 25
CROSS_FADE_MS = 3
#: Of a longer gap, only the end is filled from both sides.
LONGEST_BRIDGE_MS = 60
#: A constant offset is measured over this long, and kept out of the guesses.
OFFSET_MS = 100
#: Slower audio is taken to be at this rate, since each of the spans here needs a sample or more.
LOWEST_SAMPLERATE = 1000

_NOTHING = silence(0)


def _mean_and_peak(pcm: Pcm) -> tuple[float, float]:
    mean = peak = 0.0
    for sample in pcm:
        mean += sample / len(pcm)
        peak = max(peak, abs(float(sample)))
    return mean, peak


def _centre(pcm: Pcm, offset: float, signal: Floats) -> None:
    for index in range(len(pcm)):
        signal[index] = pcm[index] - offset


def gap_after(
    history: Pcm, count: int, following: Pcm, rough: Pcm, per_ms: float
) -> tuple[Gap, float]:
    """The gap with its guesses, and the offset that was taken out of them."""
    offset, _ = entry_point(_mean_and_peak)(history[-int(OFFSET_MS * per_ms) :])
    sides = history, following[: int(SIDE_MS * per_ms)], rough
    before, after, copy = signals = [np.empty(len(pcm)) for pcm in sides]
    for pcm, signal in zip(sides, signals, strict=True):
        entry_point(_centre)(pcm, offset, signal)
    return study(before, count, after, copy, per_ms), offset


def _finish(
    mixed: Singles, offset: float, peak: float, silent_at: float, fade: int, pcm: Pcm
) -> None:
    for index in range(len(pcm)):
        loudness = clamp((silent_at - index) / fade, 0.0, 1.0)
        pcm[index] = math.floor(loudness * clamp(offset + mixed[index], -peak, peak) + 0.5)


def _cross_fade(old: Pcm, pcm: Pcm) -> None:
    for index in range(len(old)):
        share = (index + 1) / (len(old) + 1)
        pcm[index] = math.floor(share * pcm[index] + (1.0 - share) * old[index] + 0.5)


class Concealer:
    """One channel's concealment. What it makes is never louder than the audio beside the gap.

    A `realtime` one compiles in its constructor, rather than at the first gap.
    """

    def __init__(self, samplerate: int, *, realtime: bool = False) -> None:
        self._samplerate = max(samplerate, LOWEST_SAMPLERATE)
        self._per_ms = self._samplerate / 1000
        self._history = Recent(self._samples(max(STRETCHES_MS)))
        self._gaps = 0
        # In a gap seen from one side: the audio before it, the sound carried on from there so
        # far, and how much of that has been given out.
        self._before: Pcm | None = None
        self._carried = _NOTHING
        self._given = 0
        if realtime:
            throwaway, sound = Concealer(samplerate), np.ones(1, np.int16)
            for following in (None, sound):
                throwaway.hear(sound)
                throwaway.fill(1, following)

    def _samples(self, milliseconds: float) -> int:
        return int(milliseconds * self._per_ms)

    def _guess(self, before: Pcm, count: int, following: Pcm, rough: Pcm) -> Pcm:
        side = self._samples(SIDE_MS)
        beside = before[-side:], following[:side], rough
        peak = max(entry_point(_mean_and_peak)(pcm)[1] for pcm in beside)
        if not peak:
            return silence(count)
        # From one side, the guesses run on until the last frame that is needed is whole.
        spare = 0 if len(following) else 2 * self._samples(HOP_MS)
        gap, offset = gap_after(before, count + spare, following, rough, self._per_ms)
        bands = bands_at(self._samplerate)
        mixed = mix(bands, gap, survey(bands, gap, 13 * self._gaps))
        silent_at = math.inf if len(following) else float(self._samples(HOLD_MS + FADE_MS))
        pcm = np.empty(count, np.int16)
        entry_point(_finish)(
            mixed, offset, min(peak, 32767.0), silent_at, self._samples(FADE_MS), pcm
        )
        return pcm

    def _carry_on(self, count: int) -> Pcm:
        if self._before is None:
            self._before = copy_of(self._history.pcm)
            self._carried = _NOTHING
            self._given = 0
        end = self._given + count
        longest = self._samples(HOLD_MS + FADE_MS)
        if len(self._carried) < min(end, longest):
            reach = max(end + self._samples(CROSS_FADE_MS), 2 * len(self._carried))
            reach = min(max(reach, self._samples(FIRST_REACH_MS)), longest)
            self._carried = self._guess(self._before, reach, _NOTHING, _NOTHING)
        audible = self._carried[self._given : end].tobytes()
        self._given = end
        return np.frombuffer(bytearray(audible.ljust(2 * count, b"\0")), np.int16)

    def _end_gap(self) -> None:
        self._before = None
        self._gaps += 1

    def foresee(self, count: int) -> Pcm:
        """What `fill` would give from one side, with nothing given out."""
        pcm = self._carry_on(count)
        self._given -= count
        return pcm

    def fill(self, count: int, following: Pcm | None = None, rough: Pcm | None = None) -> Pcm:
        """`count` samples in place of lost ones.

        `following` is the audio right after them, if that is known: pass it to `hear` as usual.
        With it, `rough` may be a coarse copy of the lost samples, 60 ms at most.
        """
        if following is None or not len(following) or not count:
            return self._history.add(self._carry_on(count))
        unbridged = count - self._samples(LONGEST_BRIDGE_MS) if rough is None else 0
        if unbridged > 0:
            return np.concatenate([self.fill(unbridged), self.fill(count - unbridged, following)])
        copy = _NOTHING if rough is None else copy_of(rough)
        pcm = self._guess(self._history.pcm, count, copy_of(following), copy)
        self._end_gap()
        return self._history.add(pcm)

    def hear(self, pcm: Pcm) -> Pcm:
        """Pass on decoded samples. After a gap filled from one side, their start is cross-faded."""
        if self._before is not None and len(pcm):
            pcm = copy_of(pcm)
            entry_point(_cross_fade)(
                self._carry_on(min(self._samples(CROSS_FADE_MS), len(pcm))), pcm
            )
            self._end_gap()
        return self._history.add(pcm)
