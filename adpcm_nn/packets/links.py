"""An encoder and a separate decoder, joined by a network that may lose or delay packets."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, Unpack

import numpy as np

from adpcm_nn.dsp.recent import silence
from adpcm_nn.errors import OptionError
from adpcm_nn.packets.decoder import PacketDecoder
from adpcm_nn.packets.encoder import PacketEncoder
from adpcm_nn.packets.options import PacketOptions
from adpcm_nn.packets.payloads import OneLate, Standard, StandardEncoder, standard_decoder
from adpcm_nn.pcm import Pcm

LARGEST_JITTER_MS = 1000


def losses(percent: float, burst: float = 1.0, seed: int = 1) -> Iterator[bool]:
    """Whether each packet is lost: independently, or in runs of mean length `burst` (Gilbert)."""
    if not 0 <= percent <= 100:
        raise OptionError(f"loss must be from 0 to 100 percent, not {percent:g}")
    if not 1 <= burst <= 100:
        raise OptionError(f"burst must be from 1 to 100 packets, not {burst:g}")
    share, random = percent / 100, np.random.default_rng(seed)
    after_loss = max(1 - 1 / burst, share)
    after_arrival = share * (1 - after_loss) / (1 - share) if share < 1 else 1.0

    def draw() -> Iterator[bool]:
        lost = False
        while True:
            yield (lost := bool(random.random() < (after_loss if lost else after_arrival)))

    return draw()


class SimulatedNetwork:
    """Losses are independent, and each delay is drawn from an exponential distribution."""

    def __init__(self, loss_percent: float = 0, jitter_ms: float = 0, seed: int = 1) -> None:
        if not 0 <= jitter_ms <= LARGEST_JITTER_MS:
            raise OptionError(f"jitter must be from 0 to {LARGEST_JITTER_MS} ms, not {jitter_ms:g}")
        self._losses, self._jitter_s = losses(loss_percent, seed=seed), jitter_ms / 1000
        self._random = np.random.default_rng([seed, 1])
        self._order = itertools.count()
        self._under_way: list[tuple[float, int, bytes]] = []

    def send(self, datagram: bytes, now_s: float) -> None:
        if not next(self._losses):
            due_s = now_s + self._random.exponential(self._jitter_s)
            heapq.heappush(self._under_way, (due_s, next(self._order), datagram))

    def deliver(self, now_s: float) -> list[bytes]:
        """What has arrived since the last call."""
        arrived = []
        while self._under_way and self._under_way[0][0] <= now_s:
            arrived.append(heapq.heappop(self._under_way)[2])
        return arrived


class Receive(Protocol):
    def __call__(self, packet: bytes | None, following: bytes | None = None, /) -> Pcm:
        """Decode a packet, or conceal its loss: from both sides, given the `following` one."""


class Link(NamedTuple):
    """The two ends of any codec, with `packet_samples` in and as many out."""

    packet_samples: int
    send: Callable[[Pcm], bytes]
    receive: Receive
    #: How many packets late the audio comes out.
    delay_packets: int = 0
    #: And how many samples later still.
    delay_samples: int = 0

    def waiting(self) -> Link:
        """The link with its audio one packet late, as a jitter buffer would have it under loss."""
        if self.delay_packets:
            return self
        return self._replace(receive=OneLate[bytes | None](self.receive, None), delay_packets=1)


def our_link(samplerate: int, **options: Unpack[PacketOptions]) -> Link:
    encoder, decoder = PacketEncoder(samplerate, **options), PacketDecoder(samplerate, **options)
    length = encoder.packet_samples

    def receive(packet: bytes | None, following: bytes | None = None) -> Pcm:
        pcm = decoder.decode(packet, following)
        # After a break in the numbers the decoder gives nothing, and then more to make up for it.
        return pcm[-length:] if len(pcm) else silence(length)

    return Link(length, encoder.encode, receive, int(decoder.redundancy), decoder.delay_samples)


def standard_link(samplerate: int, length: int, bits: int, redundancy: bool = False) -> Link:
    """G.726, or with 16 `bits` the samples as they are. Redundancy repeats each payload whole."""
    # Codes are packed only where a packet is then whole bytes.
    standard = Standard(bits, packing=None if bits == 16 or length * bits % 8 else "msb")
    encode = StandardEncoder(standard).encode
    decode = standard_decoder(standard, samplerate, length).decode
    if not redundancy:
        return Link(length, encode, decode)
    size, latest = length * standard.width // 8, deque[bytes](maxlen=2)

    def send(samples: Pcm) -> bytes:
        latest.appendleft(encode(samples))
        return b"".join(latest)

    def receive(packet: bytes | None, following: bytes | None = None) -> Pcm:
        return decode(packet[:size] if packet else following and following[size:])

    return Link(length, send, receive).waiting()
