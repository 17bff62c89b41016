"""What a codec is to a comparison: a name and a function. And how ours is run as one."""

import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adpcm_nn.dsp.resampling import SHARP
from adpcm_nn.encoding.search import look_ahead
from adpcm_nn.evaluation.corpus import Clip
from adpcm_nn.packets.links import Link, losses, our_link
from adpcm_nn.packets.options import PacketOptions
from adpcm_nn.packets.protection import REPAIRED_LOSS
from adpcm_nn.pcm import Pcm
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.decoder import decode
from adpcm_nn.streams.encoder import encode
from adpcm_nn.streams.options import StreamSettings, stream_settings

PRODUCT, ORIGINAL = "adpcm-nn", "original"
PACKET_MS = 20
# Long enough to take the same compiled path as the whole file.
WARM_UP_S = 0.6


class Trial(NamedTuple):
    """One codec's run on one recording. An outside codec may not tell all of these."""

    decoded: Pcm
    bytes: float | None
    delay_ms: float | None = None
    encode_s: float | None = None
    decode_s: float | None = None


class ComparedCodec(NamedTuple):
    """One codec at one rate."""

    name: str
    #: Codes a clip to bytes and back. The decoded audio is aligned with it, and as long.
    run: Callable[[Clip], Trial]
    #: What its rows tell of it: the title of its curve, a sentence about that, and so on.
    labels: dict[str, Any]
    #: The predictor whose open-loop gain describes it.
    predictor: Predictor | None = None
    #: Whether it must run in the caller's process, where its files, its GPU or its locks are.
    stays_here: bool = False


@dataclass(frozen=True)
class Network:
    """Simulated packet loss, and what the codecs may do about it."""

    loss_percent: float = 0.0
    #: The mean length of a run of losses. 1 makes losses independent.
    burst: float = 1.0
    packet_ms: float = PACKET_MS
    #: The loss that the encoders are told of, in percent.
    expected_loss: float | None = None
    redundancy: bool = False
    #: Whether the receiver holds the audio back until the next packet is due.
    wait: bool = False
    dtx: bool = False

    def losses(self, clip: Clip) -> Iterator[bool]:
        """Each file loses other packets, and every codec loses the same ones of it."""
        return losses(self.loss_percent, self.burst, zlib.crc32(clip.pcm.tobytes()))

    @property
    def repairs(self) -> bool:
        return self.redundancy or (self.expected_loss or 0) >= REPAIRED_LOSS

    @property
    def waits(self) -> bool:
        """A repair copy is of use only to a receiver that waits for it."""
        return self.wait or self.repairs

    def options(self) -> PacketOptions:
        options = PacketOptions(packet_ms=self.packet_ms, redundancy=self.redundancy, dtx=self.dtx)
        if self.expected_loss is not None:
            options["expected_loss"] = self.expected_loss
        return options

    def carry(self, link: Link, pcm: Pcm, clip: Clip, delay_ms: float) -> Trial:
        """Send `pcm`, losing the packets that `clip` loses. `delay_ms` is with no waiting."""
        length, late = link.packet_samples, link.delay_packets
        end = link.delay_samples + len(pcm)
        count = -(-end // length) + late
        blocks = np.pad(pcm, (0, count * length - len(pcm))).reshape(count, length)
        packets, encode_s = timed(lambda: list(map(link.send, blocks)))
        fates = zip(packets, self.losses(clip), strict=False)
        arrivals = [None if lost else packet for packet, lost in fates]
        # A link that is a packet late does its own waiting.
        following = [*arrivals[1:], None] if self.waits and not late else [None] * len(arrivals)
        decoded, decode_s = timed(
            lambda: list(map(link.receive, arrivals, following, strict=False))
        )
        heard = np.concatenate(decoded[late:])[link.delay_samples : end]
        size = sum(map(len, packets))
        delay_ms += self.packet_ms * link.delay_samples / length
        return Trial(heard, size, delay_ms + self.waits * self.packet_ms, encode_s, decode_s)


def timed[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def one_shot(encode: Callable[[], bytes], decode: Callable[[bytes], Pcm], delay_ms: float) -> Trial:
    data, encode_s = timed(encode)
    decoded, decode_s = timed(lambda: decode(data))
    return Trial(decoded, len(data), delay_ms, encode_s, decode_s)


def warmed(run: Callable[[Clip], Trial], clip: Clip) -> Trial:
    """`run` on `clip`, after an untimed start of it that compiles or loads whatever it needs."""
    run(clip._replace(pcm=clip.pcm[: int(WARM_UP_S * clip.samplerate)]))
    return run(clip)


def file_delay_ms(settings: StreamSettings) -> float:
    """How far a stream's coding looks ahead. The rate plan and the enhancer see a whole frame."""
    header = settings.header
    if header.bits and not header.enhance:
        samples = 1 + (
            look_ahead(settings.codec.scheme, header.coded_rate) if settings.codec.effort else 0
        )
    else:
        samples = header.frame_samples
    if header.narrowed_rate:
        samples += 2 * SHARP.reach
    return 1000 * samples / header.coded_rate


def run_ours(clip: Clip, options: Any, network: Network | None) -> Trial:
    if network:  # The search and the enhancer look ahead only inside the packet.
        link = our_link(clip.samplerate, **network.options(), **options)
        return network.carry(link, clip.pcm, clip, network.packet_ms)
    return one_shot(
        lambda: encode(clip.pcm, clip.samplerate, threads=1, **options),
        lambda data: decode(data, threads=1, model=options["predictor"])[0],
        file_delay_ms(stream_settings(clip.samplerate, 1, options)),
    )
