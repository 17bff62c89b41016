"""The codecs in a comparison, each at one rate and ready to run: ours, and the peers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import soxr

from adpcm_nn.dsp.resampling import SHARP
from adpcm_nn.encoding.search import look_ahead
from adpcm_nn.evaluation.corpus import Clip
from adpcm_nn.evaluation.measures import aligned
from adpcm_nn.evaluation.peers import PEERS
from adpcm_nn.evaluation.trial import Network, Trial, one_shot, through_link
from adpcm_nn.files.audio import to_float
from adpcm_nn.packets.links import our_link
from adpcm_nn.pcm import Pcm, rounded
from adpcm_nn.plugins import parse_predictor
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.decoder import decode
from adpcm_nn.streams.encoder import encode
from adpcm_nn.streams.options import StreamSettings, stream_settings

PRODUCT = "adpcm-nn"
LONGEST_PEER_DELAY_MS = 30
# Long enough to take the same compiled path as the whole file.
WARM_UP_S = 0.6


@dataclass(frozen=True)
class Contender:
    """One codec at one rate."""

    #: What users type, before the rate.
    family: str
    rate: str
    #: What reports call it at any rate of this kind, and a sentence that explains it.
    title: str
    about: str

    ours: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return f"{self.family}@{self.rate}" if self.rate else self.family

    def prepared(self, clip: Clip, has_executor: bool) -> "Contender":
        """Ready to run on `clip` in another process. Raises CodecError if it cannot be."""
        return self

    def predictor(self, samplerate: int) -> Predictor | None:
        """The predictor whose gain describes this codec, if there is one."""
        return None

    def run(self, pcm: Pcm, samplerate: int, network: Network | None) -> Trial:
        """Code `pcm` to bytes and back. The decoded audio is aligned with it, and as long."""
        raise NotImplementedError


def file_delay_ms(settings: StreamSettings) -> float:
    """How far a stream's coding looks ahead. The rate plan and the enhancer see a whole frame."""
    header = settings.header
    if header.bits and not header.enhance:
        samples = 1 + (look_ahead(header.coded_rate) if settings.codec.effort else 0)
    else:
        samples = header.frame_samples
    if header.narrowed_rate:
        samples += 2 * SHARP.reach
    return 1000 * samples / header.coded_rate


@dataclass(frozen=True)
class Ours(Contender):
    #: Those of `encode`, with a `Predictor` that holds its own weights.
    options: Any
    #: The one that the encoder makes of it: `gru` has other weights for fixed rates.
    coding_predictor: Predictor

    ours = True

    def predictor(self, samplerate: int) -> Predictor:
        return self.coding_predictor

    def run(self, pcm: Pcm, samplerate: int, network: Network | None) -> Trial:
        self._code(pcm[: int(WARM_UP_S * samplerate)], samplerate, network)  # Compiles, untimed.
        trial = self._code(pcm, samplerate, network)
        return trial._replace(decoded=trial.decoded[: len(pcm)])

    def _code(self, pcm: Pcm, samplerate: int, network: Network | None) -> Trial:
        if network:  # The search and the enhancer look ahead only inside the packet.
            link = our_link(samplerate, **network.options(), **self.options)
            return through_link(link, pcm, link.packet_samples, network, network.packet_ms)
        return one_shot(
            lambda: encode(pcm, samplerate, threads=1, **self.options),
            lambda data: decode(data, threads=1, model=self.options["predictor"])[0],
            file_delay_ms(stream_settings(samplerate, 1, self.options)),
        )


def resampled(pcm: Pcm, source_hz: int, target_hz: int) -> Pcm:
    if source_hz == target_hz:
        return pcm
    return rounded(soxr.resample(to_float(pcm), source_hz, target_hz, "VHQ"))


@dataclass(frozen=True)
class PeerAtRate(Contender):
    #: Its name in `PEERS`.
    peer: str
    kbps: float

    def predictor(self, samplerate: int) -> Predictor | None:
        return parse_predictor("pole-zero") if (self.peer, samplerate) == ("g726", 8000) else None

    def run(self, pcm: Pcm, samplerate: int, network: Network | None) -> Trial:
        peer = PEERS[self.peer]
        native = peer.samplerate or samplerate
        original = resampled(pcm, samplerate, native)
        peer.run(original[: int(WARM_UP_S * native)], native, self.kbps, network)
        trial = peer.run(original, native, self.kbps, network)
        longest_delay = LONGEST_PEER_DELAY_MS * native // 1000 if peer.is_late else 0
        decoded = resampled(aligned(original, trial.decoded, longest_delay), native, samplerate)
        return trial._replace(decoded=aligned(pcm, decoded, 0))
