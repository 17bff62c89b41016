"""The loopback: encodes each block to bytes, and plays what those bytes decode to."""

import contextlib
import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from adpcm_nn.dsp.recent import Recent, copy_of, silence
from adpcm_nn.encoding.options import Options
from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.compiler import entry_point
from adpcm_nn.live.meters import Carried, Meters, Readout
from adpcm_nn.packets.band import WHOLE_BAND
from adpcm_nn.packets.encoder import PacketEncoder
from adpcm_nn.packets.links import Link, our_link, standard_link
from adpcm_nn.packets.options import PacketOptions, PacketSettings, packet_settings
from adpcm_nn.pcm import Pcm

OTHER_PREDICTORS = ("gru", "prnn", "rls")
#: The bits a sample that + and - step through, at a constant size and at an average.
CONSTANT_BITS, AVERAGE_BITS = (2, 3, 4, 5), (1, 1.5, 2, 3, 4, 5)
RATE_OPTIONS = ("bits", "bitrate", "packet_bytes")
#: The keys for other codecs than ours, with their names and their bits a sample.
STANDARDS = {"b": ("bypass", 16), "g": ("G.726, 4 bits", 4)}


class Choice(NamedTuple):
    label: str
    link: Link


def _cross_fade(leaving: Pcm, arriving: Pcm, mixed: Pcm) -> None:
    for index in range(len(mixed)):
        share = (index + 1) / len(mixed)
        mixed[index] = int((1 - share) * leaving[index] + share * arriving[index])


def _snr(snr_db: float | None) -> str:
    return "-" if snr_db is None else "exact" if math.isinf(snr_db) else f"{snr_db:.1f} dB"


class Loopback:
    """`carry` runs in the audio callback, and all else in the main thread.

    With `losses`, or with redundancy, every codec waits for the following packet.
    """

    def __init__(
        self, samplerate: int, options: PacketOptions, losses: Iterator[bool] | None, bypass: bool
    ) -> None:
        self._samplerate, self._losses, self._lost = samplerate, losses, 0
        settings = packet_settings(samplerate, options, PacketEncoder.header_bytes)
        self._redundancy = settings.redundancy
        self.length = settings.packet_samples
        self.delay_blocks = int(losses is not None or settings.redundancy)
        # The options are kept in three parts, of which the keys change two.
        self._common = {name: each for name, each in options.items() if name not in RATE_OPTIONS}
        own = {
            name: self._common.pop(name) for name in Options.__annotations__ if name in self._common
        }
        others = [name for name in OTHER_PREDICTORS if name != settings.codec.scheme.predictor.name]
        # Every predictor and rate then has the same band, and the same delay.
        self._common["split"] = settings.coded_rate // 2 if settings.split else WHOLE_BAND
        self._coded_rate, self._delay_samples = settings.coded_rate, settings.delay_samples
        self._predictors = deque[dict[str, Any]]([own, *({"predictor": name} for name in others)])
        self._rate = {name: each for name, each in options.items() if name in RATE_OPTIONS}
        self._standard = "b" if bypass else None
        self._playing = self._wanted = self._choice()
        if not self._rate:  # Predictors have defaults of their own, and p is to change only them.
            rates = self._rates() or [(0.0, {})]
            self._rate = min(rates, key=lambda each: abs(each[0] - settings.kbps))[1]
        self._arriving: Choice | None = None
        self._heard = Recent(2 * self.length + self._delay_samples)
        self._cross_fade = entry_point(_cross_fade)
        self._cross_fade(silence(1), silence(1), silence(1))  # Loads it.

    def _options(self, rate: dict[str, Any]) -> Any:
        return self._common | self._predictors[0] | rate

    def _settings(self, rate: dict[str, Any]) -> PacketSettings:
        return packet_settings(self._samplerate, self._options(rate), PacketEncoder.header_bytes)

    def _rates(self) -> list[tuple[float, dict[str, Any]]]:
        """The kbit/s and the options of each rate that the other options allow, rising."""
        rates: list[Any] = [{"bitrate": bits * self._coded_rate / 1000} for bits in AVERAGE_BITS]
        if self._settings(self._rate).constant_size:
            rates = [{"bits": bits} for bits in CONSTANT_BITS]
        allowed = []
        for rate in rates:
            with contextlib.suppress(OptionError):
                allowed.append((self._settings(rate).kbps, rate))
        return allowed

    def _choice(self) -> Choice:
        if self._standard:
            label, bits = STANDARDS[self._standard]
            link = standard_link(
                self._samplerate, self.length, bits, self._redundancy and bits < 16
            )
        else:
            label = self._settings(self._rate).label
            link = our_link(self._samplerate, **self._options(self._rate))
        return Choice(label, link.waiting() if self.delay_blocks else link)

    def press(self, key: str) -> None:
        """The new codec is made here, while the callback goes on with the old one."""
        if key == "p":
            self._predictors.rotate(-1)
        elif key in "+=-":
            kbps = self._settings(self._rate).kbps
            lower = [rate for each, rate in self._rates() if each < kbps]
            higher = [rate for each, rate in self._rates() if each > kbps]
            self._rate = [self._rate, *(lower if key == "-" else higher[:1])][-1]
        elif key not in STANDARDS:
            return
        self._standard = key if key in STANDARDS and key != self._standard else None
        self._wanted = self._choice()

    def _hand_over(self, samples: Pcm, played: Pcm) -> Pcm:
        """A new choice runs unheard for a block, to learn the level, and fades in over the next."""
        if arriving := self._arriving:
            mixed = silence(self.length)
            self._cross_fade(played, arriving.link.receive(arriving.link.send(samples)), mixed)
            self._playing, self._arriving = arriving, None
            return mixed
        if (wanted := self._wanted) is not self._playing:
            wanted.link.receive(wanted.link.send(samples))
            self._arriving = wanted
        return played

    def carry(self, samples: Pcm) -> Carried:
        label, link = self._playing
        packet = link.send(samples)
        lost = self._losses is not None and next(self._losses) and bool(packet)
        played = link.receive(None if lost else packet)
        self._heard.add(samples)
        end = len(self._heard.pcm) - self.delay_blocks * self.length - link.delay_samples
        original = copy_of(self._heard.pcm[end - self.length : end])
        self._lost += lost
        return Carried(original, self._hand_over(samples, played), len(packet), label)

    def statistics(self, meters: Meters) -> Readout:
        rows = {
            "bitrate": f"{meters.kbps(recent=True):.1f} kbit/s, with packet headers",
            "SNR": _snr(meters.snr_db(recent=True)),
        }
        return Readout(
            name="loopback",
            keys="p predictor   + - rate   b bypass   g G.726   q quit",
            label=self._wanted.label,
            rows=rows | ({"lost": f"{self._lost} packets, on purpose"} if self._lost else {}),
            summary=f"{meters.kbps():.1f} kbit/s, SNR {_snr(meters.snr_db())}, "
            f"{self._lost} packets lost",
            delay_s=self.delay_blocks * meters.block_s + self._delay_samples / self._samplerate,
        )
