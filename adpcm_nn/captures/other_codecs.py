"""The payloads that FFmpeg decodes for us, through PyAV: G.722, G.729, GSM and Opus."""

from collections.abc import Callable
from typing import NamedTuple

from adpcm_nn.dsp.recent import joined, silence
from adpcm_nn.packets.payloads import ConcealingDecoder
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment import Concealer

#: The samples of an Opus frame at 48 kHz, for each configuration (RFC 6716, section 3.1).
_OPUS_FRAMES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4
_LONGEST_OPUS = 5760


def _opus_length(payload: bytes) -> int:
    """The first byte gives the frames' length and their number, or says that the second does."""
    code = payload[0] & 3 if payload else 3
    frames = (1, 2, 2)[code] if code < 3 else int.from_bytes(payload[1:2]) & 63
    samples = frames and frames * _OPUS_FRAMES[payload[0] >> 3]
    return samples if samples <= _LONGEST_OPUS else 0


class OtherCodec(NamedTuple):
    #: FFmpeg's name for it.
    name: str
    samplerate: int
    #: That of its timestamps, which for G.722 is half the sample rate (RFC 3551, section 4.5.2).
    clock_rate: int
    #: The bytes and the samples of a frame, where those never change.
    frame: tuple[int, int] | None

    def _spare(self, payload: bytes) -> int:
        return len(payload) % self.frame[0] if self.frame else 0

    def length(self, payload: bytes) -> int:
        # G.729 may end with two bytes that describe noise (RFC 3551, section 4.5.6).
        if self._spare(payload) not in (0, 2):
            return 0
        return (
            len(payload) // self.frame[0] * self.frame[1] if self.frame else _opus_length(payload)
        )

    def _expander(self) -> Callable[[bytes], Pcm]:
        import av

        context = av.CodecContext.create(self.name, "r")
        context.sample_rate, context.layout = self.samplerate, "mono"
        to_int16 = av.AudioResampler("s16", "mono")

        def expand(payload: bytes) -> Pcm:
            if not (length := self.length(payload)):
                return silence(0)
            try:
                frames = context.decode(av.Packet(payload[: len(payload) - self._spare(payload)]))
            except av.FFmpegError:
                frames = []
            pieces = [each.to_ndarray()[0] for frame in frames for each in to_int16.resample(frame)]
            return joined([*pieces, silence(length)])[:length]

        return expand

    def decoder(self) -> ConcealingDecoder:
        concealer = Concealer(self.samplerate)
        return ConcealingDecoder(self._expander(), self.length, concealer, self.samplerate // 50)


OTHER_CODECS = {
    "G722": OtherCodec("g722", 16000, 8000, (1, 2)),
    "G729": OtherCodec("g729", 8000, 8000, (10, 80)),
    "G729A": OtherCodec("g729", 8000, 8000, (10, 80)),
    "GSM": OtherCodec("gsm", 8000, 8000, (33, 160)),
    "OPUS": OtherCodec("libopus", 48000, 48000, None),
}
