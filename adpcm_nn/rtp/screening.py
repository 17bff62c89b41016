"""Keeps other codecs' payloads from a decoder, since G.711 and G.726 would play loud noise."""

from functools import lru_cache

from adpcm_nn.packets.payloads import Standard
from adpcm_nn.packets.timeline import TIMESTAMPS, Arrival, distance

#: A G.726 encoder never sends the code 0, except at 2 bits. Other bytes have 3 to 12% of it.
MOST_ZERO_CODES = 0.015
#: At 2 bits, half of the codes in other bytes are large ones. Over 39% of them would drive the
#: step to its limit (G.726, the table of W(I)), and an onset from rest adds this many.
MOST_LARGE_CODES, ONSET_CODES = 0.39, 6
#: So does very loud sound, and so only this many payloads are judged by that.
PROOF_PACKETS = 25
#: The sign of silence alternates, so this many zero bytes at the end are padding.
PADDING = bytes(8)
#: A payload that fits adds 1 to the trust and any other takes 2 away. They are played while it is
#: above 0, so one odd payload is played among good ones, and one lucky one is not among bad.
MOST_TRUST = 4
#: A longer step between timestamps is a pause.
LONGEST_STEP_S = 0.2


@lru_cache(maxsize=16)
def _lowest_bits(bits: int, count: int) -> int:
    """A mask with the lowest bit of each of `count` codes."""
    return ((1 << bits * count) - 1) // ((1 << bits) - 1)


def could_be_g726(payload: bytes, standard: Standard) -> bool:
    bits, count = standard.bits, 8 * len(payload) // standard.bits
    codes = int.from_bytes(payload, "little" if standard.packing == "lsb" else "big")
    lowest = _lowest_bits(bits, count)
    if not codes:  # Some devices fill idle time with zeros, which decode to silence.
        return True
    if bits == 2:  # The large codes are 01 and 10.
        large = ((codes ^ codes >> 1) & lowest).bit_count()
        return large <= MOST_LARGE_CODES * count + ONSET_CODES and not payload.endswith(PADDING)
    any_bit = codes
    for shift in range(1, bits):
        any_bit |= codes >> shift
    return count - (any_bit & lowest).bit_count() <= MOST_ZERO_CODES * count


class Screen:
    """Judges a stream's payloads by their codes, and by their length against their timestamps."""

    def __init__(self, standard: Standard | None, samplerate: int, packet_samples: int) -> None:
        self._g726 = standard if standard and standard.packing else None
        self._longest_step = LONGEST_STEP_S * samplerate
        self._packet_samples = self._step = packet_samples
        self.restart(None)

    def restart(self, neighbour: Arrival | None) -> None:
        """Another stream begins. Its first packet is compared with `neighbour`."""
        self._previous, self._trust, self._passed = neighbour, 0, 0

    def passes(self, packet: Arrival) -> bool:
        fits = self._keeps_time(packet)
        if self._g726 and (self._g726.bits > 2 or self._passed < PROOF_PACKETS):
            fits &= could_be_g726(packet.payload, self._g726)
        self._passed += fits and self._trust == MOST_TRUST
        self._trust = max(min(self._trust + (1 if fits else -2), MOST_TRUST), -MOST_TRUST)
        return self._trust > 0

    def _keeps_time(self, packet: Arrival) -> bool:
        """False if the timestamps step steadily, and not by the payloads' length."""
        previous, self._previous = self._previous, packet
        if previous and (lead := distance(packet.number, previous.number)):
            step = distance(packet.timestamp, previous.timestamp, TIMESTAMPS) // lead
            steady = step == self._packet_samples or (step == self._step and abs(lead) == 1)
            self._step = step
            if steady and 0 < step <= self._longest_step:
                misses = (abs(step - (each.length or 0)) for each in (previous, packet))
                return 32 * min(misses) <= step
        return self._trust >= 0
