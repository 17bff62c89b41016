"""An encoder and a separate decoder, joined by a network that may lose packets."""

from collections.abc import Iterator
from typing import Protocol, Unpack

import numpy as np

from adpcm_nn import g726
from adpcm_nn.errors import OptionError
from adpcm_nn.packets.decoder import PacketDecoder
from adpcm_nn.packets.encoder import PacketEncoder
from adpcm_nn.packets.options import PacketOptions
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment import Concealer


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


class Link(Protocol):
    #: How many packets late the audio comes out.
    delay_packets: int

    def send(self, samples: Pcm) -> bytes:
        """Encode one packet."""

    def receive(self, packet: bytes | None, following: bytes | None = None) -> Pcm:
        """Decode it, or conceal its loss, from both sides if the `following` one is at hand."""

    def resume(self) -> None:
        """Start afresh with the next packet, after a break in the audio."""


class CodecLink:
    """Our codec."""

    def __init__(self, samplerate: int, **options: Unpack[PacketOptions]) -> None:
        self.encoder = PacketEncoder(samplerate, **options)
        self.decoder = PacketDecoder(samplerate, **options)
        self.delay_packets = int(self.decoder.redundancy)
        self.packet_samples = self.encoder.packet_samples

    def send(self, samples: Pcm) -> bytes:
        return self.encoder.encode(samples)

    def receive(self, packet: bytes | None, following: bytes | None = None) -> Pcm:
        pcm = self.decoder.decode(packet, following)
        # After a break in the numbers the decoder gives nothing, and then more to make up for it.
        return pcm[-self.packet_samples :] if len(pcm) else np.zeros(self.packet_samples, np.int16)

    def resume(self) -> None:
        self.encoder.request_key()


class _ConcealingLink:
    """A codec with no concealment of its own, given ours."""

    delay_packets = 0

    def __init__(self, samplerate: int, packet_samples: int) -> None:
        self._concealer = Concealer(samplerate, realtime=True)
        self._length = packet_samples
        self._decoded_early: Pcm | None = None

    def _decode(self, payload: bytes) -> Pcm:
        raise NotImplementedError

    def receive(self, packet: bytes | None, following: bytes | None = None) -> Pcm:
        early, self._decoded_early = self._decoded_early, None
        if packet:
            return self._concealer.hear(self._decode(packet) if early is None else early)
        self._decoded_early = self._decode(following) if following else None
        return self._concealer.fill(self._length, self._decoded_early)

    def resume(self) -> None:
        self._decoded_early = None


class G726Link(_ConcealingLink):
    """Standard G.726, whose decoder recovers by itself. Redundancy repeats a payload whole."""

    def __init__(
        self, samplerate: int, packet_samples: int, redundancy: bool, bits: int = 4
    ) -> None:
        super().__init__(samplerate, packet_samples)
        self.delay_packets = int(redundancy)
        # Whole packets must be whole bytes; otherwise each code takes a byte of its own.
        packing = None if packet_samples * bits % 8 else "msb"
        self._size = packet_samples * (bits if packing else 8) // 8
        self._encoder = g726.Encoder(bits=bits, packing=packing)
        self._decoder = g726.Decoder(bits=bits, packing=packing)
        self._previous = b""
        self._waiting: bytes | None = None
        self._decoder.decode(self._encoder.encode(np.zeros(0, np.int16)))  # Compiles both.

    def send(self, samples: Pcm) -> bytes:
        payload = self._encoder.encode(samples)
        packet = payload + self._previous * self.delay_packets
        self._previous = payload
        return packet

    def _decode(self, payload: bytes) -> Pcm:
        return self._decoder.decode(payload)

    def receive(self, packet: bytes | None, following: bytes | None = None) -> Pcm:
        if not self.delay_packets:
            return super().receive(packet, following)
        due = self._waiting or (packet and packet[self._size :])
        self._waiting = packet and packet[: self._size]
        return super().receive(due, self._waiting)


class Bypass(_ConcealingLink):
    """16-bit samples as they are, for comparison."""

    def send(self, samples: Pcm) -> bytes:
        return samples.tobytes()

    def _decode(self, payload: bytes) -> Pcm:
        return np.frombuffer(payload, np.int16).copy()
