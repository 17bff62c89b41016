"""How much of the bitrate goes to surviving loss: key packets and repair copies."""

import math
from typing import NamedTuple

from adpcm_nn.packets.options import DEFAULT_EXPECTED_LOSS, PacketSettings

# With the default loss, a packet this long or a payload this large is always a key. A cold start
# costs about the same bytes in any packet, so smaller ones afford fewer, up to the longest wait.
# With no loss expected, keys serve only those who join.
SELF_CONTAINED_S, SELF_CONTAINED_BYTES = 0.02, 26
LONGEST_WAIT_S, JOINING_WAIT_S = 0.026, 1.0
# At 16 kbit/s this gives a key every third 10 ms packet, and every fifth 5 ms packet.
STEEPNESS = 2.5
#: Repair copies pay from this percentage of loss, in payloads with room for them.
REPAIRED_LOSS = 5
ROOMY_BYTES, ROOMY_BITS_PER_SAMPLE = 24, 1.25
# At 10% loss a repair copy's step is this many octaves coarser than the original's, and each
# doubling of the loss makes it finer by the second figure.
REPAIR_OCTAVES, OCTAVES_PER_DOUBLING = 1.5, 0.4
# Without `redundancy`, a packet whose emphasis is below this is not worth a copy.
LEAST_EMPHASIS = -0.3


class Protection(NamedTuple):
    #: The packets from one key packet to the next.
    key_packets: float
    #: How much coarser a repair copy is, or None for no copies.
    repair_octaves: float | None
    #: Only the packets with this much emphasis get one.
    least_emphasis: float


def _key_packets(settings: PacketSettings, payload_bytes: float) -> float:
    if settings.key_packets is not None:
        return settings.key_packets
    joining = settings.packets_in(JOINING_WAIT_S)
    if not settings.expected_loss:
        return joining
    shortfall = min(SELF_CONTAINED_S / settings.packet_s, SELF_CONTAINED_BYTES / payload_bytes)
    longest_s = max(LONGEST_WAIT_S, settings.packet_s)
    wait_s = min(max(shortfall, 1) ** STEEPNESS * settings.packet_s, longest_s)
    rarity = math.sqrt(DEFAULT_EXPECTED_LOSS / settings.expected_loss)
    return min(settings.packets_in(rarity * wait_s), joining)


def protection(settings: PacketSettings, payload_bytes: float) -> Protection:
    """What suits the settings at that size. A payload with a repair copy is always a key."""
    roomy = payload_bytes >= max(ROOMY_BYTES, ROOMY_BITS_PER_SAMPLE * settings.coded_samples / 8)
    pays = roomy and settings.expected_loss >= REPAIRED_LOSS and not settings.fixed_bits
    if not (settings.redundancy or pays):
        return Protection(_key_packets(settings, payload_bytes), None, math.inf)
    loss = max(settings.expected_loss, 10 if settings.redundancy else 0)
    octaves = REPAIR_OCTAVES - OCTAVES_PER_DOUBLING * math.log2(loss / 10)
    return Protection(1, octaves, -math.inf if settings.redundancy else LEAST_EMPHASIS)
