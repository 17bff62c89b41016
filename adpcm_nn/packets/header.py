"""The two bytes ahead of a payload, which are its sequence number and its check at once.

The number is scrambled by a hash of the payload and the settings. So garbage, or a packet made with
other settings, unscrambles to a random number, which almost never is the one expected.
"""

import hashlib
import struct

from adpcm_nn.packets.timeline import NUMBERS

HEADER_BYTES = 2


def _hash(payload: bytes, identity: bytes) -> tuple[int, int]:
    """An addend and an odd multiplier. With no multiplier, equal payloads would count up."""
    digest = hashlib.blake2s(identity + payload, digest_size=8).digest()
    addend, multiplier = struct.unpack_from("<HH", digest)
    return addend, multiplier | 1


def pack(number: int, payload: bytes, identity: bytes) -> bytes:
    addend, multiplier = _hash(payload, identity)
    return struct.pack("<H", (number - addend) * pow(multiplier, -1, NUMBERS) % NUMBERS) + payload


def unpack(data: bytes, identity: bytes) -> tuple[int, bytes]:
    """The number and the payload, which is empty if the bytes are too few."""
    payload = data[HEADER_BYTES:]
    addend, multiplier = _hash(payload, identity)
    return (int.from_bytes(data[:HEADER_BYTES], "little") * multiplier + addend) % NUMBERS, payload
