"""From what the user names, such as `prnn@4bit` or a function, to the codecs to run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from adpcm_nn.errors import OptionError
from adpcm_nn.evaluation.codec import ORIGINAL, PRODUCT, ComparedCodec, Network, run_ours, warmed
from adpcm_nn.evaluation.outside import CodecFunction, folder_as_codec, run_function
from adpcm_nn.evaluation.rivals import RIVALS
from adpcm_nn.evaluation.weights import Models, Variant, variants
from adpcm_nn.packets.encoder import PacketEncoder
from adpcm_nn.packets.options import packet_settings
from adpcm_nn.plugins import parse_predictor, predictor_classes
from adpcm_nn.predictors.base import BUILT_IN, Predictor
from adpcm_nn.streams.options import stream_settings

Named = str | Predictor | CodecFunction | os.PathLike[str]
#: One codec, several, or a mapping from the names that they should have to codecs.
Codecs = Named | Mapping[str, Named] | Iterable[Named | Mapping[str, Named]]

#: The usual bitrates at each sample rate that can be compared at.
USUAL_KBPS = {8000: (8, 12, 16), 16000: (8, 16, 24), 24000: (8, 16, 24), 48000: (8, 16, 32)}
USUAL_BITS = (2, 3, 4)
#: For each unit of a rate: the encoder's option, the unit in words, and what it adds to a title.
UNITS = {
    "kbps": ("bitrate", "kbit/s", ""),
    "bit": ("bits", "bits", ", fixed rate"),
    "byte": ("packet_bytes", "bytes", ", constant size"),
}


class AskedRate(NamedTuple):
    number: float
    unit: str

    def __str__(self) -> str:
        return f"{self.number:g}{self.unit}"

    @classmethod
    def parse(cls, text: str) -> AskedRate:
        if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) *(bit|kbps|byte)s?", text.strip().lower())):
            raise OptionError(f"a codec's rate is written like @4bit or @16kbps, not @{text}")
        return cls(float(parts[1]), parts[2])

    def kbps(self) -> float:
        """A rival's bits a sample are counted at 8 kHz."""
        if self.unit == "byte":
            raise OptionError(f"only our own codecs take a rate of @{self}")
        return self.number * 8 if self.unit == "bit" else self.number


class _Entry(NamedTuple):
    """A codec as it was given. `codec` is a rival's name, a Predictor, a function or a folder."""

    codec: Any
    label: str
    rate: AskedRate | None


def _split(text: str) -> tuple[str, AskedRate | None]:
    name, has_rate, rate = text.partition("@")
    return name.strip(), AskedRate.parse(rate) if has_rate else None


def _entry(codec: Any, key: str = "") -> _Entry:
    label, rate = _split(str(key))
    if isinstance(codec, str):
        known = [*predictor_classes(), *RIVALS]
        if re.split("[:@]", codec)[0].strip().lower() in known:
            name, own_rate = _split(codec)
            codec = name.lower() if name.lower() in RIVALS else parse_predictor(name)
            return _Entry(codec, label, own_rate or rate)
        if not (label and os.path.isdir(codec)):
            nor_folder = ", and no such folder" if label else ""
            raise OptionError(f"unknown codec {codec!r}{nor_folder}: use one of {', '.join(known)}")
    if isinstance(codec, type) and issubclass(codec, Predictor):
        codec = codec()
    if isinstance(codec, Predictor):
        return _Entry(parse_predictor(codec), label, rate)
    if isinstance(codec, str | os.PathLike):
        return _Entry(Path(codec), label or Path(codec).resolve().name, rate)
    if callable(codec):
        return _Entry(codec, label or getattr(codec, "__name__", type(codec).__name__), rate)
    raise OptionError(f"a codec is a name, a Predictor, a function or a folder, not {codec!r}")


def _entries(codecs: Any) -> list[_Entry]:
    if isinstance(codecs, str) and codecs.lower() in ("usual", "all"):
        plugins = [name for name in predictor_classes() if name not in BUILT_IN]
        usual = ("gru", "prnn", *plugins, "opus", "g726")
        codecs = usual if codecs.lower() == "usual" else (*predictor_classes(), *RIVALS)
        return list(map(_entry, codecs))
    if isinstance(codecs, Mapping):
        return [_entry(codec, key) for key, codec in codecs.items()]
    if isinstance(codecs, Iterable) and not isinstance(codecs, str) and not callable(codecs):
        return [entry for each in codecs for entry in _entries(each)]
    return [_entry(codecs)]


def _labels(family: str, rate: AskedRate | None, title: str, about: str) -> tuple[str, Any]:
    """A codec's name, and what its rows tell of it."""
    asked = rate and f"{rate.number:g} {UNITS[rate.unit][1]}"
    labels = {"title": title, "about": about, "asked": asked, "ours": False, "weights": None}
    return f"{family}@{rate}" if rate else family, labels


def _about(predictor: Predictor) -> str:
    summary = (vars(type(predictor)).get("__doc__") or "").strip().partition("\n")[0]
    if predictor.name == "gru":
        summary = "It is the default: a small trained recurrent network (a gated recurrent unit)."
    described = "" if summary.startswith(f"{type(predictor).__name__}(") else f" {summary}"
    return f"This product, with the predictor {predictor.name}.{described}"


def is_named(codec: str, name: str) -> bool:
    """Whether `name`, with or without a rate, means the row `codec`."""
    (wanted, wanted_rate), (family, rate) = _split(name), _split(codec)
    return wanted.lower() == family.lower() and wanted_rate in (None, rate)


@dataclass(frozen=True)
class CodecChooser:
    """What all the codecs of a comparison share."""

    samplerate: int
    #: For the codecs that are named without a rate.
    rates: Sequence[AskedRate]
    #: The encoder's options, for ours.
    options: Mapping[str, Any]
    network: Network | None
    has_executor: bool
    #: On what was left out.
    notes: list[str] = field(default_factory=list)

    def choose(self, codecs: Codecs, models: Models = None) -> list[ComparedCodec]:
        entries = _entries(codecs) or _entries("usual")
        predictors = [entry.codec for entry in entries if isinstance(entry.codec, Predictor)]
        trained = iter(variants(predictors, models))
        chosen: dict[str, tuple[Any, ComparedCodec]] = {}
        for entry in entries:
            if isinstance(entry.codec, Predictor):
                made = [each for variant in next(trained) for each in self._ours(entry, variant)]
            elif reason := self._why_not(entry.codec):
                self.notes.append(f"{entry.label or entry.codec} is left out: {reason}")
                continue
            else:
                made = list((self._rival if isinstance(entry.codec, str) else self._outside)(entry))
            for each in made:
                given, _ = chosen.setdefault(each.name, (entry.codec, each))
                if given != entry.codec or each.name == ORIGINAL:
                    raise OptionError(f"the name {each.name} is taken: give each codec its own")
        return [codec for _, codec in chosen.values()]

    def _why_not(self, codec: Any) -> str | None:
        rival = RIVALS[codec] if isinstance(codec, str) else None
        if self.network and not (rival and rival.takes_packets(self.network.packet_ms)):
            return "it cannot be run through these packets and their losses"
        return rival.install if rival and not rival.is_installed() else None

    def _outside(self, entry: _Entry) -> Iterator[ComparedCodec]:
        given, label, rate = entry
        if not isinstance(given, Path):
            about = "An outside codec, which counts its own bytes."
            name, labels = _labels(label, rate, label, about)
            run = partial(run_function, name, given)
            yield ComparedCodec(name, run, labels, stays_here=not self.has_executor)
            return
        if rate and rate.unit != "kbps":
            raise OptionError(f"state the rate of {label} in kbit/s, as in @16kbps")
        about = f"Audio decoded elsewhere. Its bitrate is {'as stated' if rate else 'not known'}."
        name, labels = _labels(label, rate, label, about)
        yield ComparedCodec(
            name, folder_as_codec(name, given, rate and rate.number), labels, None, True
        )

    def _rival(self, entry: _Entry) -> Iterator[ComparedCodec]:
        rival = RIVALS[entry.codec]
        only = {rate.kbps(): rate for rate in map(AskedRate.parse, rival.rates)}
        wanted = [rate.kbps() for rate in self.rates if not only or rate.kbps() in only]
        usual = list(only)[: len(USUAL_BITS)] or USUAL_KBPS[self.samplerate]
        # G.726's own predictor is our `pole-zero`.
        has_predictor = (entry.codec, self.samplerate) == ("g726", 8000)
        for kbps in [entry.rate.kbps()] if entry.rate else wanted or usual:
            if kbps not in only if only else not 6 <= kbps <= 256:
                rates = ", ".join(f"{each:g}" for each in only) or "6 to 256"
                raise OptionError(f"{entry.codec} has rates of {rates} kbit/s, not {kbps:g}")
            rate = only.get(kbps, AskedRate(kbps, "kbps"))
            title = entry.label or rival.title
            name, labels = _labels(entry.label or entry.codec, rate, title, rival.about)
            labels["rival"] = entry.codec
            run = partial(warmed, partial(rival.run, kbps=kbps, network=self.network))
            yield ComparedCodec(
                name, run, labels, parse_predictor("pole-zero") if has_predictor else None
            )

    def _ours(self, entry: _Entry, variant: Variant) -> list[ComparedCodec]:
        """At the rates named; or at those usual ones that the options allow, variable if any is."""
        if rates := [entry.rate] if entry.rate else self.rates:
            return [self._ours_at(rate, entry.label, variant) for rate in rates]
        for unit, numbers in (("kbps", USUAL_KBPS[self.samplerate]), ("bit", USUAL_BITS)):
            made, refused = [], {}
            for rate in (AskedRate(number, unit) for number in numbers):
                try:
                    made.append(self._ours_at(rate, entry.label, variant))
                except OptionError as error:
                    refused[f"{entry.label or entry.codec}{variant.suffix}@{rate}"] = error
            if made:
                self.notes.extend(f"{name} is left out: {why}" for name, why in refused.items())
                return made
        raise refused.popitem()[1]

    def _ours_at(self, rate: AskedRate, label: str, variant: Variant) -> ComparedCodec:
        option, _, kind = UNITS[rate.unit]
        options: Any = {**self.options, option: rate.number}
        network, samplerate = self.network, self.samplerate
        if network:
            given = network.options() | options | variant.options()
            codec = packet_settings(samplerate, given, PacketEncoder.header_bytes).codec
        elif rate.unit == "byte":
            raise OptionError("a rate in bytes is for packets: give a loss, which may be 0")
        else:
            codec = stream_settings(samplerate, 1, options | variant.options()).codec
        family = (label or str(variant.predictor)) + variant.suffix
        title = family if label else PRODUCT if family == "gru" else f"{PRODUCT} with {family}"
        name, labels = _labels(family, rate, title + kind, _about(variant.predictor))
        labels |= {"ours": True, "weights": variant.weights(codec.scheme.predictor)}
        # The variant's options are found where it runs, since they may name an installed file.
        run = partial(warmed, lambda clip: run_ours(clip, options | variant.options(), network))
        return ComparedCodec(name, run, labels, codec.scheme.predictor)
