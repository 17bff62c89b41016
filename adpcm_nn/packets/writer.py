"""Writes audio payloads: chooses the side information, and then a step that fits the size."""

import dataclasses
import itertools
import math
from typing import NamedTuple

import numpy as np

from adpcm_nn.codecs.adpcm.channel import NO_LOG
from adpcm_nn.codecs.adpcm.rates.base import MOST_BYTES_PER_SAMPLE, Cues
from adpcm_nn.codecs.adpcm.rules.uniform_rule import GAIN_STEPS_PER_OCTAVE
from adpcm_nn.dsp.recent import silence
from adpcm_nn.encoding.channel import SPARE_BYTES, ChannelEncoder
from adpcm_nn.encoding.strategy import Control
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.payload_format import (
    DEPENDENT,
    KEY,
    LAW,
    MUTED,
    REPAIRING,
    SideInfo,
    frames_of,
    payload_scheme,
)
from adpcm_nn.packets.protection import Protection
from adpcm_nn.packets.rate_control import Levels, PacketRateControl
from adpcm_nn.pcm import Pcm

#: About this share of the bytes goes to repair copies, if there are any.
REPAIR_SHARE = 0.17
# The search for a constant size ends within this share of it, or with the best of this many tries.
TOLERANCE, TRIES = 0.03, 4
#: Once a step has proved too fine, no search ends on a payload under this share of the limit.
FULL_ENOUGH = 0.8
#: A plain key is written in place of another kind that needs a step this many octaves coarser.
MOST_COARSENING = 2
# With a step far above the sound, a predictor makes sound up. No payload is sent whose peak is
# above the sound's times this ratio, plus this margin.
LOUDEST_RATIO, LOUDEST_MARGIN = 1.75, 32


class Written(NamedTuple):
    side: SideInfo
    payload: bytes
    pcm: Pcm


def _is_too_loud(pcm: Pcm, samples: Pcm) -> bool:
    heard = spoken = 0.0
    for index in range(len(pcm)):
        heard = max(heard, abs(float(pcm[index])))
        spoken = max(spoken, abs(float(samples[index])))
    return heard > LOUDEST_RATIO * spoken + LOUDEST_MARGIN


class PayloadWriter(ChannelEncoder):
    def __init__(self, settings: PacketSettings) -> None:
        scheme, realtime = payload_scheme(settings.codec.scheme), not settings.release_gil
        strategy = dataclasses.replace(settings.strategy, control=Control())
        super().__init__(scheme, strategy, settings.coded_rate, realtime=realtime)
        self._side_code = settings.side_code
        self._constant_size = settings.constant_size
        room = 2 * MOST_BYTES_PER_SAMPLE * settings.coded_samples + SPARE_BYTES
        self._data = np.empty(room, np.uint8)
        self._chooses_step = not settings.fixed_bits
        self._is_too_loud = entry_point(_is_too_loud)
        self._is_too_loud(np.zeros(0, np.int16), np.zeros(0, np.int16))  # Compiles.
        self._control = PacketRateControl(settings)
        self._levels = Levels(0.0, 0.0, 0.0, 0.0)
        # The latest key's side information, with the changes of coarseness since. With None,
        # the next payload has nothing to go on from.
        self._key: SideInfo | None = None

    def aim(self, payload_bytes: float, largest: int, protection: Protection) -> None:
        self._largest = largest
        self._protection = protection
        repair_share = 0.0 if protection.repair_octaves is None else REPAIR_SHARE
        self._control.aim(payload_bytes, 1 / protection.key_packets, repair_share)

    def write(self, previous: Pcm | None, samples: Pcm, key: bool) -> tuple[bytes, Pcm]:
        """A payload and its reconstruction. `previous` is the packet that may be repaired."""
        earlier, levels = self._levels, self._control.measure(samples)
        self._levels = levels
        worth_a_copy = self._control.emphasis(earlier) >= self._protection.least_emphasis
        # Each kind is tried if the one before cannot be made to fit.
        written = None
        if previous is not None and worth_a_copy:
            written = self._fit(self._repairing_side(earlier, levels), previous, samples)
        elif not key and (side := self._dependent_side(levels)):
            written = self._fit(side, samples, samples)
        written = written or self._fit(self._key_side(levels, levels), samples, samples)
        if written is None:  # The shaped noise of a loud sound may ring on above a quiet one.
            self.forget_noise()
            written = self._fit(self._key_side(levels, levels), samples, samples)
        if written is None:
            self._key = None
            payload, pcm = MUTED, silence(len(samples))
        else:
            side, payload, pcm = written
            if self._key and side.kind == DEPENDENT:
                side = self._key._replace(coarseness=self._key.coarseness + side.coarseness)
            self._key = side
            octaves = side.coarseness / GAIN_STEPS_PER_OCTAVE - _drift(levels, side.loudness)
            self._control.learn(levels, octaves, len(payload), written.side.kind != DEPENDENT)
        return payload.ljust(self._constant_size * self._largest, b"\0"), pcm

    def _wanted(self, levels: Levels, loudness: int) -> float:
        """The coarseness that gives the step wanted, in a frame that started at that loudness."""
        return GAIN_STEPS_PER_OCTAVE * (self._control.coarseness(levels) + _drift(levels, loudness))

    def _key_side(self, first: Levels, levels: Levels) -> SideInfo:
        """For a payload whose frames start with the sound of `first`."""
        code = self._side_code
        level = code.level.nearest(first.start)
        headroom = code.headroom.nearest(level - (first.start_residual + first.residual) / 2)
        coarseness = code.coarseness.nearest(self._wanted(levels, level - headroom))
        return SideInfo(KEY, coarseness, level, headroom)

    def _repairing_side(self, repaired: Levels, levels: Levels) -> SideInfo:
        side = self._key_side(repaired, levels)
        coarser = GAIN_STEPS_PER_OCTAVE * (self._protection.repair_octaves or 0.0)
        extra = self._wanted(repaired, side.loudness) + coarser - side.coarseness
        return side._replace(
            kind=REPAIRING, repair_coarseness=self._side_code.repair_coarseness.nearest(extra)
        )

    def _dependent_side(self, levels: Levels) -> SideInfo | None:
        if self._key is None:
            return None
        change = self._wanted(levels, self._key.loudness) - self._key.coarseness
        return SideInfo(DEPENDENT, self._side_code.change.nearest(change))

    def _code(self, level: float, cues: Cues, samples: Pcm, pcm: Pcm) -> int:
        return self._loop(
            self._constants, self._state, level, cues, samples, self._data, pcm, NO_LOG
        )

    def _try(self, side: SideInfo, previous: Pcm, samples: Pcm) -> Written:
        *repair, own = frames_of(side, self._side_code)
        pcm = np.empty(len(samples), np.int16)
        if repair:
            with self.unheard():
                self._code(*repair[0], previous, pcm)
        return Written(side, self._data[: self._code(*own, samples, pcm)].tobytes(), pcm)

    def _fit(self, side: SideInfo, previous: Pcm, samples: Pcm) -> Written | None:
        """Write with `side`, changing its step if need be to bring the size within bounds.

        If no step fits, the result is None and the state is as it was.
        """
        largest, before = self._largest, self.snapshot()
        field = self._side_code.change if side.kind == DEPENDENT else self._side_code.coarseness
        wanted_size = (1 - TOLERANCE) * largest - 0.5 if self._constant_size else 0.0
        reach = math.inf if side.kind == KEY else GAIN_STEPS_PER_OCTAVE * MOST_COARSENING
        too_fine, too_coarse = -math.inf, side.coarseness + reach
        best, after = None, before
        for tries in itertools.count(1):
            written = self._try(side, previous, samples)
            size = len(written.payload)
            too_loud = self._chooses_step and self._is_too_loud(written.pcm, samples)
            if wanted_size <= size <= largest and not too_loud:
                return written
            if size > largest:
                too_fine, wanted_size = side.coarseness, max(wanted_size, FULL_ENOUGH * largest)
            elif too_loud:
                too_coarse = side.coarseness
            else:
                too_coarse, best, after = side.coarseness, written, self.snapshot()
            choices = [each for each in field.values if too_fine < each < too_coarse]
            will_do = best and (len(best.payload) >= FULL_ENOUGH * largest or too_fine == -math.inf)
            if not choices or (will_do and tries >= TRIES):
                break
            # An octave of step is worth a bit a sample, or less where there are few.
            excess = size - (1 - TOLERANCE / 2) * largest
            bytes_per_octave = min(len(samples) / 8, 0.3 * (size + largest))
            move = GAIN_STEPS_PER_OCTAVE * excess / bytes_per_octave * max(tries - TRIES + 2, 1)
            wanted = side.coarseness + move
            if not too_fine < wanted < too_coarse:
                wanted = choices[len(choices) // 2]
            side = side._replace(coarseness=min(choices, key=lambda each: abs(each - wanted)))
            self.restore(before)
        self.restore(after)
        return best


def _drift(levels: Levels, loudness: int) -> float:
    """The octaves by which a step falls behind the residual, as that moves on from `loudness`."""
    return (1 - LAW.companding) * (levels.residual - loudness)
