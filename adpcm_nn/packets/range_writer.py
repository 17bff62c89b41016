"""Chooses the opening of each range-coded payload: its levels, its step and its repair copy."""

from adpcm_nn.codecs.adpcm.rules.uniform_rule import GAIN_STEPS_PER_OCTAVE
from adpcm_nn.packets import opening as fields
from adpcm_nn.packets.analysis import Analyser, Levels
from adpcm_nn.packets.opening import Opening
from adpcm_nn.packets.options import PacketSettings
from adpcm_nn.packets.payload_coder import TOLERANCE, PayloadCoder
from adpcm_nn.packets.protection import Protection
from adpcm_nn.packets.rate import LAW
from adpcm_nn.packets.rate_control import PacketRateControl
from adpcm_nn.pcm import Pcm

#: About this share of the bytes goes to repair copies, if there are any.
REPAIR_SHARE = 0.17


class RangeWriter:
    def __init__(self, settings: PacketSettings) -> None:
        self._constant_size = settings.constant_size
        self._coder = PayloadCoder(settings)
        self._analyser = Analyser(settings.packet_samples)
        self._control = PacketRateControl(settings)
        self._levels = Levels(0.0, 0.0, 0.0, 0.0)
        # The starting loudness of the last key packet, and the coarseness since.
        self._anchor = self._coarseness = 0

    def aim(self, payload_bytes: float, largest: int, protection: Protection) -> None:
        self._largest = largest
        self._smallest = (1 - TOLERANCE) * largest - 0.5 if self._constant_size else 0
        self._protection = protection
        repair_share = 0.0 if protection.repair_octaves is None else REPAIR_SHARE
        self._control.aim(payload_bytes, 1 / protection.key_packets, repair_share)

    def _wanted(self, levels: Levels, anchor: int) -> float:
        """The coarseness that gives the step wanted, in a frame that started at `anchor`."""
        drift = (1 - LAW.companding) * (levels.residual - anchor)
        return GAIN_STEPS_PER_OCTAVE * (self._control.coarseness(levels) + drift)

    def _key_opening(self, levels: Levels, repaired: Levels | None) -> Opening:
        first = repaired or levels
        level = fields.LEVEL.nearest(first.start)
        residual = (first.start_residual + first.residual) / 2
        headroom = fields.HEADROOM.nearest(level - residual)
        coarseness = self._coder.openings.coarseness.nearest(self._wanted(levels, level - headroom))
        if repaired is None or self._protection.repair_octaves is None:
            return Opening(fields.KEY, coarseness, level, headroom)
        octaves = self._protection.repair_octaves
        wanted = self._wanted(repaired, level - headroom) + GAIN_STEPS_PER_OCTAVE * octaves
        extra = fields.REPAIR_COARSENESS.nearest(wanted - coarseness)
        return Opening(fields.REPAIRING, coarseness, level, headroom, extra)

    def _choose(self, levels: Levels, repaired: Levels | None, key: bool) -> Opening:
        # Nothing can go on from a muted packet, whose step is out of reach.
        if key or self._coarseness == fields.MUTE:
            return self._key_opening(levels, repaired)
        change = self._wanted(levels, self._anchor) - self._coarseness
        return Opening(fields.DEPENDENT, self._coder.openings.change.nearest(change))

    def write(self, previous: Pcm | None, samples: Pcm, key: bool) -> tuple[bytes, Pcm]:
        """A payload and its reconstruction. `previous` is the packet that may be repaired."""
        earlier = self._levels
        self._levels = levels = self._analyser.measure(samples)
        repaired = None
        if previous is None:
            previous = samples
        elif self._control.emphasis(earlier) >= self._protection.least_emphasis:
            repaired = earlier
        wanted = self._choose(levels, repaired, key)
        opening, payload, pcm = self._coder.fit(
            wanted, previous, samples, self._smallest, self._largest
        )
        if opening.kind != fields.DEPENDENT:
            self._anchor = opening.level - opening.headroom
            self._coarseness = 0
        self._coarseness += opening.coarseness
        if not self._constant_size:
            self._control.charge(levels, len(payload))
            return payload, pcm
        self._control.correct((opening.coarseness - wanted.coarseness) / GAIN_STEPS_PER_OCTAVE)
        return payload.ljust(self._largest, b"\0"), pcm
