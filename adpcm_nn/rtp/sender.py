"""Audio in, RTP datagrams out."""

import secrets
from collections import deque
from typing import Unpack

from numpy.typing import ArrayLike

from adpcm_nn.errors import CodecError
from adpcm_nn.packets.timeline import NUMBERS, TIMESTAMPS
from adpcm_nn.pcm import to_mono_int16
from adpcm_nn.rtp.media import Media, MediaOptions
from adpcm_nn.rtp.rtp_packet import RtpPacket
from adpcm_nn.rtp.telephone_keys import KeyReport, reports


class Sender:
    """Encodes one channel: `packet_samples` in, one datagram out.

    For the options see `adpcm_nn.rtp.media.MediaOptions`. All compiling is done here, and
    `encode` keeps the GIL, so it suits an audio callback.
    """

    def __init__(self, samplerate: int, **options: Unpack[MediaOptions]) -> None:
        self.media = Media(samplerate, **options)
        self.packet_samples = self.media.packet_samples
        #: The header of the next datagram. All three start at random (RFC 3550, section 5.1).
        self.ssrc = secrets.randbits(32)
        self.sequence = secrets.randbelow(NUMBERS)
        self.timestamp = secrets.randbelow(TIMESTAMPS)
        self._encoder = self.media.encoder()
        # The marker bit starts a talkspurt, and only senders that pause set it (RFC 3551, 4.1).
        self._was_speaking = not options.get("dtx")
        self._reports: deque[KeyReport | None] = deque()

    def set_bitrate(self, kbps: float) -> None:
        """Change the payloads' average bitrate. The receiver need not be told."""
        self._encoder.set_bitrate(kbps)

    def press(self, keys: str) -> None:
        """Send telephone keys, such as "5#", with the next calls of `encode`.

        Each takes the place of about 140 ms of audio. Raises OptionError.
        """
        self._reports += list(reports(keys, self.media.samplerate, self.packet_samples))

    def encode(self, pcm: ArrayLike) -> bytes:
        """The datagram for exactly `packet_samples` samples: int16, or floats from -1 to 1.

        With `dtx` it is empty when there is nothing to send.
        """
        samples = to_mono_int16(pcm)
        if len(samples) != self.packet_samples:
            raise CodecError(f"a packet takes {self.packet_samples} samples, not {len(samples)}")
        if self._reports and (report := self._reports.popleft()):
            kind, elapsed, payload = self.media.event_type, *report
            marker, self._was_speaking = not elapsed, False
            self._encoder.request_key()
        else:
            kind, elapsed, payload = self.media.payload_type, 0, self._encoder.encode(samples)
            marker = self._encoder.speaking and not self._was_speaking
            self._was_speaking = self._encoder.speaking
        packet = RtpPacket(
            marker, kind, self.sequence, self.timestamp - elapsed, self.ssrc, payload
        )
        self.timestamp = (self.timestamp + self.packet_samples) % TIMESTAMPS
        if not payload:
            return b""
        self.sequence = (self.sequence + 1) % NUMBERS
        return packet.pack()
