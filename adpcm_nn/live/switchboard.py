"""The codecs that the loopback's keys choose among, all built before the stream opens."""

from collections.abc import Callable
from typing import Any, NamedTuple

from adpcm_nn.predictors.base import Predictor
from adpcm_nn.predictors.registry import parse_predictor
from adpcm_nn.streaming.links import Bypass, CodecLink, G726Link, Link
from adpcm_nn.streaming.settings import Options, resolve

OTHER_PREDICTORS = ("gru", "prnn", "rls")
FIXED_BITS, AVERAGE_BITS = (2, 3, 4, 5), (1, 1.5, 2, 3)
HELP = "p predictor   + - rate   b bypass   g G.726   q quit"


class Choice(NamedTuple):
    label: str
    bits_per_sample: float
    link: Link


class Switchboard:
    """Holds the `current` choice. Unless it is `switchable`, that is the only one."""

    def __init__(
        self,
        samplerate: int,
        packet_ms: float,
        redundancy: bool,
        options: Options,
        switchable: bool,
        progress: Callable[[float, float | None], None],
    ) -> None:
        def build(chosen: Options) -> Choice:
            settings = resolve(samplerate, 1, **chosen)
            scheme, average = settings.scheme, settings.bits_per_sample
            rate = (
                f"{scheme.bits} bits"
                if scheme.bits
                else f"{average * samplerate / 1000:g} kbit/s average"
            )
            return Choice(
                f"{scheme.predictor}, {rate}",
                average,
                CodecLink(samplerate, packet_ms, redundancy, **chosen),
            )

        def ladder(predictor: Predictor, shared: Any) -> list[Choice]:
            shared = {**shared, "predictor": predictor, "bits": None, "bitrate": None}
            averages = (
                AVERAGE_BITS
                if predictor.name == "gru" and shared.get("quantizer") != "g726"
                else ()
            )
            rates = [{"bitrate": each * samplerate / 1000} for each in averages] + [
                {"bits": each} for each in FIXED_BITS
            ]
            return [build(shared | rate) for rate in rates]

        self.current = self._ours = build(options)
        link = self.current.link
        assert isinstance(link, CodecLink)
        self.packet_samples = link.packet_samples
        self._bypass = Choice("bypass", 16, Bypass(samplerate, self.packet_samples))
        self._ladders, self._g726 = [[self.current]], self._bypass
        if switchable:
            first = resolve(samplerate, 1, **options).scheme.predictor
            others = [parse_predictor(name) for name in OTHER_PREDICTORS if name != first.name]
            progress(1, len(others) + 2)
            self._ladders[0] += [
                choice for choice in ladder(first, options) if choice.label != self.current.label
            ]
            for predictor in others:
                progress(1 + len(self._ladders), len(others) + 2)
                self._ladders.append(ladder(predictor, {}))
            self._g726 = Choice(
                "G.726, 4 bits", 4, G726Link(samplerate, self.packet_samples, redundancy)
            )
        for each in self._ladders:
            each.sort(key=lambda choice: (choice.bits_per_sample, choice.label.endswith("bits")))

    def press(self, key: str) -> None:
        ladder = self._ladders[0]
        if key in ("b", "g"):
            other = self._bypass if key == "b" else self._g726
            self.current = self._ours if self.current is other else other
        elif key == "p":
            self._ladders.append(self._ladders.pop(0))
            wanted = self._ours.bits_per_sample
            self.current = self._ours = min(
                self._ladders[0], key=lambda choice: abs(choice.bits_per_sample - wanted)
            )
        elif key in ("+", "=", "-"):
            place = ladder.index(self._ours) + (-1 if key == "-" else 1)
            self.current = self._ours = ladder[min(max(place, 0), len(ladder) - 1)]
