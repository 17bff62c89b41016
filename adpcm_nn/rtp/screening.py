"""Keeps other codecs' payloads from a decoder, since G.711 and G.726 would play loud noise."""

from functools import lru_cache

from adpcm_nn.packets.payloads import Standard
from adpcm_nn.packets.timeline import TIMESTAMPS, Arrival, distance

#: A G.726 encoder never sends the code 0, except at 2 bits. Other bytes have 3 to 12% of it.
MOST_ZERO_CODES = 0.015
#: By the bits of a code, the share of the largest codes that would drive the step to its limit
#: (G.726, the tables of W(I)), or that of full-scale noise if higher. An onset adds this many.
MOST_LARGE_CODES, ONSET_CODES = {2: 0.39, 3: 0.4, 4: 0.2, 5: 0.21}, 6
#: Very loud sound has as many, and so only this many payloads are judged by them.
PROOF_PACKETS = 25
#: The sign of silence alternates, so this many zero bytes at the end are padding.
PADDING = bytes(8)
#: A payload that fits adds 1 to the trust and any other takes 2 away. They are played while it is
#: above 0, so one odd timestamp does no harm among good ones, nor one lucky payload among bad.
LEAST_TRUST, MOST_TRUST = -25, 4
#: A longer step between timestamps is a pause.
LONGEST_STEP_S = 0.2


@lru_cache(maxsize=16)
def _lowest_bits(bits: int, count: int) -> int:
    """A mask with the lowest bit of each of `count` codes."""
    return ((1 << bits * count) - 1) // ((1 << bits) - 1)


def could_be_g726(payload: bytes, standard: Standard, proven: bool = False) -> bool:
    """A stream that is `proven` may be as loud as it likes."""
    bits, count = standard.bits, 8 * len(payload) // standard.bits
    codes = int.from_bytes(payload, "little" if standard.packing == "lsb" else "big")
    # One bit for each code: whether it is not 0, and whether all its bits differ from its sign.
    lowest, signs = _lowest_bits(bits, count), codes >> bits - 1
    nonzero, largest = signs, lowest
    for shift in range(bits - 1):
        nonzero |= codes >> shift
        largest &= codes >> shift ^ signs
    calm = proven or largest.bit_count() <= MOST_LARGE_CODES[bits] * count + ONSET_CODES
    if bits == 2:
        in_use = proven or not payload.endswith(PADDING)
    else:
        in_use = count - (nonzero & lowest).bit_count() <= MOST_ZERO_CODES * count
    return (calm and in_use) or not codes  # Some devices fill idle time with zeros.


class Screen:
    """Judges a stream's payloads by their codes, and by their length against their timestamps."""

    def __init__(self, standard: Standard | None, samplerate: int, packet_samples: int) -> None:
        self._g726 = standard if standard and standard.packing else None
        self._is_g711 = bool(standard and standard.law)
        self._longest_step = LONGEST_STEP_S * samplerate
        self._packet_samples = self._step = packet_samples
        self.restart(None)

    def restart(self, neighbour: Arrival | None) -> None:
        """Another stream begins. Its first packet is compared with `neighbour`."""
        self._previous, self._trust, self._passed = neighbour, 0, 0

    def passes(self, packet: Arrival) -> bool:
        proven = self._passed >= PROOF_PACKETS
        sound = not self._g726 or could_be_g726(packet.payload, self._g726, proven)
        fits = self._keeps_time(packet) and sound
        self._passed += fits and self._trust == MOST_TRUST
        self._trust = max(min(self._trust + (1 if fits else -2), MOST_TRUST), LEAST_TRUST)
        return self._trust > 0 and (sound or proven)

    def _keeps_time(self, packet: Arrival) -> bool:
        """False if the timestamps step steadily, and not by the payloads' length."""
        previous, self._previous = self._previous, packet
        if self._is_g711 and previous and previous.length == packet.length == self._packet_samples:
            return True  # Some cameras stamp by another clock.
        if previous and (lead := distance(packet.number, previous.number)):
            step = distance(packet.timestamp, previous.timestamp, TIMESTAMPS) // lead
            steady = step == self._packet_samples or (step == self._step and abs(lead) == 1)
            self._step = step
            if steady and 0 < step <= self._longest_step:
                miss = min(abs(step - (previous.length or 0)), abs(step - (packet.length or 0)))
                return 32 * miss <= step
        return self._trust >= 0
