"""The codecs that the loopback's keys choose among, all built before the stream opens."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from adpcm_nn.encoding.options import Options
from adpcm_nn.errors import OptionError
from adpcm_nn.packets.encoder import PacketEncoder
from adpcm_nn.packets.links import Link, our_link, standard_link
from adpcm_nn.packets.options import PacketOptions, PacketSettings, packet_settings

OTHER_PREDICTORS = ("gru", "prnn", "rls")
FIXED_BITS, AVERAGE_BITS = (2, 3, 4, 5), (1, 1.5, 2, 3)
_NO_RATE = {"bits": None, "bitrate": None, "packet_bytes": None}


class Choice(NamedTuple):
    label: str
    kbps: float
    link: Link


def kbps_of(settings: PacketSettings) -> float:
    return (settings.payload_bytes + settings.header_bytes) / settings.packet_s / 125


def label_of(settings: PacketSettings) -> str:
    scheme = settings.codec.scheme
    average = "" if settings.constant_size else " average"
    rate = f"{scheme.bits} bits" if scheme.bits else f"{kbps_of(settings):.4g} kbit/s{average}"
    return f"{scheme.predictor}, {rate}{', DTX' * settings.dtx}"


class Switchboard:
    """Holds the `current` choice. Unless it is `switchable`, that is the only one.

    If the network is `lossy`, or with redundancy, every choice waits for the following packet.
    """

    def __init__(
        self,
        samplerate: int,
        options: PacketOptions,
        lossy: bool,
        switchable: bool,
        progress: Callable[[float, float | None], None],
    ) -> None:
        self.samplerate = samplerate
        settings = self._settings(options)
        self.packet_samples = settings.packet_samples
        self._waits = lossy or settings.redundancy
        self.current = self._ours = self._build(options)
        bypass = standard_link(samplerate, self.packet_samples, 16)
        self._g726 = self._bypass = self._choice("bypass", 16 * samplerate / 1000, bypass)
        # For each predictor, its choices by rising rate. The first ladder is the one in use.
        self._ladders = [[self.current]]
        if not switchable:
            return
        standard = standard_link(samplerate, self.packet_samples, 4, settings.redundancy)
        self._g726 = self._choice("G.726, 4 bits", 4 * samplerate / 1000, standard)
        self._ladders = [self._ladder(options, self.current)]
        common = {
            name: value for name, value in options.items() if name not in Options.__annotations__
        }
        for done, name in enumerate(OTHER_PREDICTORS, 1):
            progress(done, 1 + len(OTHER_PREDICTORS))
            if name != settings.codec.scheme.predictor.name:
                self._ladders += filter(None, [self._ladder(common | {"predictor": name})])

    def _settings(self, options: PacketOptions) -> PacketSettings:
        return packet_settings(self.samplerate, options, PacketEncoder.header_bytes)

    def _choice(self, label: str, kbps: float, link: Link) -> Choice:
        return Choice(label, kbps, link.waiting() if self._waits else link)

    def _build(self, options: PacketOptions) -> Choice:
        settings = self._settings(options)
        link = our_link(self.samplerate, **options)
        return self._choice(label_of(settings), kbps_of(settings), link)

    def _ladder(self, options: Any, *built: Choice) -> list[Choice]:
        """A predictor at each fixed rate and, with a learned scale, at variable ones too."""
        options = options | _NO_RATE
        rates: list[Any] = [{"bits": bits} for bits in FIXED_BITS]
        if self._settings(options | {"max_packet_bytes": None}).fixed_bits is None:
            rates += [{"bitrate": bits * self.samplerate / 1000} for bits in AVERAGE_BITS]
        choices = {choice.label: choice for choice in built}
        for rate in rates:
            with contextlib.suppress(OptionError):  # Not every rate fits every size of packet.
                choice = self._build(options | rate)
                choices.setdefault(choice.label, choice)
        return sorted(choices.values(), key=lambda choice: choice.kbps)

    def press(self, key: str) -> None:
        ladder = self._ladders[0]
        if key in ("b", "g"):
            other = self._bypass if key == "b" else self._g726
            self.current = self._ours if self.current is other else other
        elif key == "p":
            self._ladders.append(self._ladders.pop(0))
            wanted = self._ours.kbps
            self.current = self._ours = min(
                self._ladders[0], key=lambda choice: abs(choice.kbps - wanted)
            )
        elif key in ("+", "=", "-"):
            place = ladder.index(self._ours) + (-1 if key == "-" else 1)
            self.current = self._ours = ladder[min(max(place, 0), len(ladder) - 1)]
