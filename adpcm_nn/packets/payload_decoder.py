"""Payloads to samples, for a transport that keeps them in order itself."""

from typing import Unpack

from adpcm_nn.dsp.recent import silence
from adpcm_nn.packets.band import Joiner
from adpcm_nn.packets.options import PacketOptions, packet_settings
from adpcm_nn.packets.reader import Content, Exact, NoiseUpdate, PayloadReader, Silent
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback import enhancer
from adpcm_nn.playback.comfort_noise import ComfortNoise
from adpcm_nn.playback.concealment import Concealer

# Each payload that fails its check adds to the doubt, up to a limit, and each that passes takes 1
# away. Past the first figure nothing is played, since some garbage passes by chance.
TOLERATED_DOUBT, MOST_DOUBT = 1, 5
# Noise updates come at least every 1.3 s. With none for this long the sender has gone.
NOISE_LIFE_S = 3.0


class Player:
    """What both decoders share: turning the content of each packet's time into sound."""

    header_bytes = 0

    def __init__(self, samplerate: int, **options: Unpack[PacketOptions]) -> None:
        self._settings = settings = packet_settings(samplerate, options, self.header_bytes)
        self.samplerate = settings.samplerate
        #: The samples in each packet.
        self.packet_samples = settings.packet_samples
        #: How many samples late the sound comes out, where the band is split.
        self.delay_samples = settings.delay_samples
        #: False from a loss until the next key packet: the time to ask the sender for one.
        self.in_step = False
        #: Whether the sender is in a pause, so that comfort noise is playing.
        self.pausing = False
        #: How many packets of audio were made up, and how many were rebuilt from a repair copy.
        self.concealed = self.repaired = 0
        #: How many packets were not used: duplicates, late ones, garbage, or of other settings.
        self.rejected = 0
        self._reader = PayloadReader(settings)
        self._concealer = Concealer(settings.coded_rate, realtime=True)
        self._noise = ComfortNoise(realtime=True)
        self._description: bytes | None = None
        self._noise_left = 0
        self._enhancer = None
        if settings.enhance:
            self._enhancer = enhancer.Enhancer(
                settings.coded_rate, realtime=not settings.release_gil
            )
        self._joiner = settings.split and Joiner(settings.split)
        self._length = settings.coded_samples
        self._started = False

    def _play(self, content: Content, following: Content | None) -> Pcm:
        pcm = self._coded_band(content, following)
        top = None if isinstance(content, Silent) else content.top
        return self._whole_band(pcm, top, self.packet_samples)

    def _whole_band(self, pcm: Pcm, top: bytes | None, count: int) -> Pcm:
        if not self._joiner:
            return pcm
        return self._joiner.join(pcm, top, not self.pausing or self._noise_left <= 0, count)

    def _coded_band(self, content: Content, following: Content | None) -> Pcm:
        if isinstance(content, Exact):
            self.in_step = self._started = True
            self.pausing = False
            return self._enhanced(self._concealer.hear(content.pcm), content)
        if isinstance(content, NoiseUpdate):
            self._description = content.description
            self._noise_left = round(NOISE_LIFE_S * self._settings.coded_rate)
        if content is not Silent.LOST and self._description:
            self.in_step = self.pausing = True
        after = following if isinstance(following, Exact) else None
        if after and after.repair and content is Silent.LOST:
            self.repaired += 1
            self.in_step = True
            self.pausing = False
            pcm = self._concealer.fill(self._length, after.pcm, after.repair.pcm)
            return self._enhanced(pcm, after.repair)
        if content is Silent.LOST and not self.pausing:
            self.in_step = False
            self.concealed += self._started
        return self._made_up(self._length, after)

    def _made_up(self, count: int, after: Exact | None = None) -> Pcm:
        if self.pausing and self._description:
            description = self._description if self._noise_left > 0 else b""
            self._noise_left -= count
            pcm = self._concealer.hear(self._noise.generate(description, count))
        elif not self._started:
            return silence(count)
        else:
            pcm = self._concealer.fill(count, after.pcm if after else None)
        return self._enhanced(pcm, Exact.uncoded(pcm))

    def _enhanced(self, pcm: Pcm, source: Exact) -> Pcm:
        return self._enhancer.enhance(pcm, source.step, source.scale) if self._enhancer else pcm


class PayloadDecoder(Player):
    """Decodes what a `PayloadEncoder` made. Call `decode` once for each packet's time, in order.

    No bytes make it raise. All compiling is done here, so it suits an audio callback.
    """

    def __init__(self, samplerate: int, **options: Unpack[PacketOptions]) -> None:
        super().__init__(samplerate, **options)
        self._follows = False
        self._doubt = TOLERATED_DOUBT  # Nothing has been proved yet.

    def decode(self, payload: bytes | None, following: bytes | None = None) -> Pcm:
        """Always `packet_samples` int16 samples: for a payload, a lost one (None) or an empty one.

        `following` is the payload after a lost one, if it is at hand. Decode it as usual afterward.
        """
        content: Content | None = Silent.LOST if payload is None else Silent.UNSENT
        if payload:
            content = self._reader.read(bytes(payload), self._follows)
        self._follows = isinstance(content, Exact)
        if content is None:
            self._doubt = min(self._doubt + 1, MOST_DOUBT)
        elif payload:  # One that needs a lost payload is not checked, and proves nothing.
            passed = content is not Silent.LOST
            content = content if self._doubt <= TOLERATED_DOUBT else None
            self._doubt = max(self._doubt - passed, 0)
        self.rejected += content is None
        if content is None or content is Silent.LOST:
            trusted = self._doubt <= TOLERATED_DOUBT
            after = self._reader.peek(bytes(following)) if following and trusted else None
            return self._play(Silent.LOST, after)
        return self._play(content, None)

    def length(self, payload: bytes) -> int:
        """The samples that a payload stands for."""
        return self.packet_samples if payload else 0

    def skip(self) -> None:
        """Note that payloads were passed over, with no call of `decode` for them."""
        self._follows = self.in_step = False

    def stretch(self, count: int) -> Pcm:
        """`count` made-up samples to play while waiting. The next payload may still come."""
        coded = self._joiner.coded_count(count) if self._joiner else count
        return self._whole_band(self._made_up(coded), None, count)
