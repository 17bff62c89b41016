"""Samples to payloads, for a transport that numbers them itself."""

import math
from collections.abc import Callable
from typing import Unpack

from numpy.typing import ArrayLike

from adpcm_nn.dsp.recent import copy_of, silence
from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.packets.band import Joiner, Splitter
from adpcm_nn.packets.options import PacketOptions, packet_settings
from adpcm_nn.packets.pauses import Pauses
from adpcm_nn.packets.protection import protection
from adpcm_nn.packets.writer import PayloadWriter
from adpcm_nn.pcm import FloatCheck, Pcm, to_int16, to_mono_int16

# By default a packet may be twice the average, or for a short one this many bytes more...
PEAK_RATIO, PEAK_BYTES = 2, 12
# ...but only a quarter more where that would pass what any network carries in one datagram.
DATAGRAM_BYTES, TIGHT_PEAK_RATIO = 1200, 1.25


def _safe_cap(average: float) -> int:
    roomy = max(PEAK_RATIO * average, average + PEAK_BYTES)
    if average > DATAGRAM_BYTES:
        return int(TIGHT_PEAK_RATIO * average)
    return int(min(roomy, DATAGRAM_BYTES))


class PayloadEncoder:
    """Encodes one channel in real time: `packet_samples` in, one payload out.

    For the options see `adpcm_nn.packets.options.PacketOptions`.
    All compiling is done here, and `encode` keeps the GIL, so it suits an audio callback.
    """

    header_bytes = 0

    def __init__(self, samplerate: int, **options: Unpack[PacketOptions]) -> None:
        self._settings = settings = packet_settings(samplerate, options, self.header_bytes)
        self.samplerate = settings.samplerate
        #: The samples in each packet.
        self.packet_samples = settings.packet_samples
        self._splitter = settings.split and Splitter(settings.split)
        self._joiner = settings.split and Joiner(settings.split)
        self._rebuild: Callable[[], Pcm] = silence(0).view
        #: Whether the latest packet held audio, rather than a noise update or nothing.
        self.speaking = False
        self._writer = PayloadWriter(settings)
        self._pauses = Pauses(settings) if settings.dtx else None
        self._floats = FloatCheck()
        self._previous: Pcm | None = None
        self._since_key = math.inf
        self._aim(settings.payload_bytes)

    def _aim(self, payload_bytes: float) -> None:
        settings = self._settings
        largest, overhead = settings.largest_payload, settings.overhead_bytes
        if settings.constant_size:
            largest = min(round(payload_bytes), largest or round(payload_bytes))
        self._largest = largest or _safe_cap(payload_bytes + overhead) - overhead
        self._payload_bytes = min(payload_bytes, self._largest)
        self._protection = protection(settings, self._payload_bytes)
        self._writer.aim(self._payload_bytes, self._largest, self._protection)

    @property
    def reconstructed(self) -> Pcm:
        """The latest packet as a decoder will have it without enhancing. It is empty in a pause."""
        return self._rebuild()

    @property
    def bitrate(self) -> float:
        """The kbit/s that the encoder aims at. Setting it is the same as `set_bitrate`."""
        return self._settings.kbps_of(self._payload_bytes)

    @bitrate.setter
    def bitrate(self, bitrate: float) -> None:
        self.set_bitrate(bitrate)

    def set_bitrate(self, bitrate: float) -> None:
        """Aim at that many kbit/s from the next packet on. The decoder need not be told.

        A constant size becomes the nearest whole number of bytes. Raises OptionError.
        """
        if self._settings.fixed_bits:
            raise OptionError(
                f"the g726 quantizer has {self._settings.fixed_bits} bits for every sample: "
                "to change the bitrate, choose another"
            )
        self._aim(self._settings.payload_bytes_at(bitrate))

    def request_key(self) -> None:
        """Make the next packet a key packet, as when a receiver joins or reports a loss."""
        self._since_key = math.inf

    def encode(self, pcm: ArrayLike) -> bytes:
        """The payload for exactly `packet_samples` samples: int16, or floats from -1 to 1.

        With `dtx` it is empty when there is nothing to send.
        """
        samples = copy_of(to_mono_int16(to_int16(pcm, self._floats)))
        if len(samples) != self.packet_samples:
            raise CodecError(f"a packet takes {self.packet_samples} samples, not {len(samples)}")
        samples, top = self._splitter(samples) if self._splitter else (samples, b"")
        update = self._pauses.payload(samples, self._largest) if self._pauses else None
        self.speaking = update is None
        if update is not None:
            self.request_key()
            self._previous = None
            self._rebuild = samples[:0].view
            return update and update + top
        key = self._since_key >= self._protection.key_packets
        self._since_key = 1 if key else self._since_key + 1
        payload, pcm = self._writer.write(self._previous, samples, key)
        self._previous = samples
        self._rebuild = self._joiner.deferred(pcm, top) if self._joiner else pcm.view
        return payload + top
