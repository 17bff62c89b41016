"""Audio in, RTP datagrams out."""

import secrets
from typing import Unpack

from numpy.typing import ArrayLike

from adpcm_nn.errors import CodecError
from adpcm_nn.pcm import to_mono_int16
from adpcm_nn.rtp.media import Media, MediaOptions
from adpcm_nn.rtp.rtp_packet import SEQUENCE_NUMBERS, TIMESTAMPS, RtpPacket


class Sender:
    """Encodes one channel: `packet_samples` in, one datagram out.

    For the options see `adpcm_nn.rtp.media.MediaOptions`. All compiling is done here, so
    `encode` suits an audio callback.
    """

    def __init__(self, samplerate: int, **options: Unpack[MediaOptions]) -> None:
        self.media = Media(samplerate, **options)
        self.packet_samples = self.media.packet_samples
        #: The header of the next datagram. All three start at random (RFC 3550, section 5.1).
        self.ssrc = secrets.randbits(32)
        self.sequence = secrets.randbelow(SEQUENCE_NUMBERS)
        self.timestamp = secrets.randbelow(TIMESTAMPS)
        self._encoder = self.media.encoder()
        # The marker bit starts a talkspurt, and only senders that pause set it (RFC 3551, 4.1).
        self._was_speaking = not options.get("dtx")

    def set_bitrate(self, kbps: float) -> None:
        """Change the payloads' average bitrate. The receiver need not be told."""
        self._encoder.set_bitrate(kbps)

    def encode(self, pcm: ArrayLike) -> bytes:
        """The datagram for exactly `packet_samples` samples: int16, or floats from -1 to 1.

        With `dtx` it is empty when there is nothing to send.
        """
        samples = to_mono_int16(pcm)
        if len(samples) != self.packet_samples:
            raise CodecError(f"a packet takes {self.packet_samples} samples, not {len(samples)}")
        payload = self._encoder.encode(samples)
        marker = self._encoder.speaking and not self._was_speaking
        packet = RtpPacket(
            marker, self.media.payload_type, self.sequence, self.timestamp, self.ssrc, payload
        )
        self._was_speaking = self._encoder.speaking
        self.timestamp = (self.timestamp + self.packet_samples) % TIMESTAMPS
        if not payload:
            return b""
        self.sequence = (self.sequence + 1) % SEQUENCE_NUMBERS
        return packet.pack()
