"""The encoder's loop for range-coded payloads, and the search for a step that fits a size."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from adpcm_nn.codecs.adpcm.channel import NO_LOG
from adpcm_nn.codecs.adpcm.rates.base import MOST_BYTES_PER_SAMPLE, Cues
from adpcm_nn.codecs.adpcm.rules.uniform_rule import GAIN_STEPS_PER_OCTAVE
from adpcm_nn.encoding.channel import SPARE_BYTES, ChannelEncoder
from adpcm_nn.encoding.strategy import Control
from adpcm_nn.packets.opening import DEPENDENT, KEY, LEVEL, MUTE, Opening
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.range_frames import frames_of, openings_for, scheme_for
from adpcm_nn.pcm import Pcm

# The search for a size ends within this share of it, or with the best of this many tries.
TOLERANCE, TRIES = 0.03, 4
#: The last resort, which fits any size allowed.
SILENCE = Opening(KEY, MUTE, LEVEL.values[0], 2)


class PayloadCoder(ChannelEncoder):
    """Codes a packet with the opening that it is given."""

    def __init__(self, settings: PacketSettings) -> None:
        strategy = dataclasses.replace(settings.strategy, control=Control())
        realtime = not settings.release_gil
        super().__init__(scheme_for(settings), strategy, settings.samplerate, realtime=realtime)
        self.openings = openings_for(settings)
        room = 2 * MOST_BYTES_PER_SAMPLE * settings.packet_samples + SPARE_BYTES
        self._data = np.empty(room, np.uint8)
        # The search's paths are scratch space, so a snapshot needs only the first record.
        self._memory = self._memory[: self._state.itemsize]
        layout: Any = self._state.dtype.fields
        self._shaping = [
            self._memory[layout[name][1] :][: layout[name][0].itemsize]
            for name in ("shaper", "errors")
        ]

    def _code(self, level: float, cues: Cues, samples: Pcm, pcm: Pcm) -> int:
        return self._loop(
            self._constants, self._state, level, cues, samples, self._data, pcm, NO_LOG
        )

    def write(self, opening: Opening, previous: Pcm, samples: Pcm) -> tuple[bytes, Pcm]:
        """The payload and its reconstruction."""
        *repair, own = frames_of(opening, self.openings)
        pcm = np.empty(len(samples), np.int16)
        if repair:
            # The packet is heard after the last one, not after its copy. So that is what its
            # noise shaping goes on from.
            kept = [bytes(part) for part in self._shaping]
            self._code(*repair[0], previous, pcm)
            for part, copy in zip(self._shaping, kept, strict=True):
                part[:] = copy
        return self._data[: self._code(*own, samples, pcm)].tobytes(), pcm

    def fit(
        self, opening: Opening, previous: Pcm, samples: Pcm, smallest: float, largest: int
    ) -> tuple[Opening, bytes, Pcm]:
        """Write with `opening`, changing its step if need be to bring the size within bounds.

        `largest` always holds, and `smallest` as far as a few tries can tell.
        """
        before = self.snapshot()
        payload, pcm = self.write(opening, previous, samples)
        if smallest <= len(payload) <= largest:
            return opening, payload, pcm
        field = self.openings.change if opening.kind == DEPENDENT else self.openings.coarseness
        choices = [each for each in field.values if each != MUTE]
        best = None
        for tries in itertools.count(1):
            if len(payload) > largest:
                choices = [each for each in choices if each > opening.coarseness]
            elif len(payload) >= smallest:
                return opening, payload, pcm
            else:
                best = opening, payload, pcm, self.snapshot()
                choices = [each for each in choices if each < opening.coarseness]
            self.restore(before)
            if not choices or (best and tries >= TRIES):
                break
            # An octave of step is worth a bit a sample, or less where there are few.
            excess = len(payload) - (1 - TOLERANCE / 2) * largest
            bytes_per_octave = min(len(samples) / 8, 0.3 * (len(payload) + largest))
            move = GAIN_STEPS_PER_OCTAVE * excess / bytes_per_octave * max(tries - TRIES + 2, 1)
            wanted = opening.coarseness + move
            opening = opening._replace(coarseness=min(choices, key=lambda each: abs(each - wanted)))
            payload, pcm = self.write(opening, previous, samples)
        if best is None:
            self._shaping[-1][:] = bytes(
                len(self._shaping[-1])
            )  # Or the past errors would be coded.
            return SILENCE, *self.write(SILENCE, previous, 0 * samples)
        self.restore(best[3])
        return best[:3]
