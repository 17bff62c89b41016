"""From what the user names, such as `prnn@4bit` or a function, to the contenders to run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.errors import OptionError
from adpcm_nn.evaluation.contenders import PRODUCT, Contender, Ours, PeerAtRate
from adpcm_nn.evaluation.models import Models, name_with_model, with_models
from adpcm_nn.evaluation.outside import (
    CodecFunction,
    OutsideFolder,
    OutsideFunction,
    recordings_by_stem,
)
from adpcm_nn.evaluation.peers import PEERS
from adpcm_nn.evaluation.trial import Network
from adpcm_nn.packets.options import packet_settings
from adpcm_nn.plugins import parse_predictor, predictor_classes
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.streams.options import stream_settings

Codec = str | Predictor | CodecFunction | os.PathLike[str]
#: One codec, several, or a mapping from the names that they should have to codecs.
Codecs = Codec | Mapping[str, Codec] | Iterable[Codec | Mapping[str, Codec]]

DEFAULT_BITS = (2, 3, 4)
#: `gru`'s variable rates, in bits a sample: 12, 16 and 24 kbit/s at 8 kHz.
DEFAULT_AVERAGES = (1.5, 2, 3)
#: For each unit of a rate, the encoder's option and what a report calls that kind of rate.
UNITS = {
    "bit": ("bits", "fixed rate"),
    "kbps": ("bitrate", "variable rate"),
    "byte": ("packet_bytes", "constant size"),
}
ORIGINAL = "original"


class AskedRate(NamedTuple):
    number: float
    unit: str

    def __str__(self) -> str:
        return f"{self.number:g}{self.unit}"

    def peer_kbps(self) -> float:
        """A peer's bits a sample are counted at 8 kHz."""
        if self.unit == "byte":
            raise OptionError(f"only our own codecs take a rate of @{self}")
        return self.number * 8 if self.unit == "bit" else self.number


class _Entry(NamedTuple):
    """A codec as it was given. `codec` is a peer's name, a Predictor, a function or a folder."""

    codec: Any
    label: str
    rate: AskedRate | None


def _split(text: str) -> tuple[str, AskedRate | None]:
    name, has_rate, rate = text.strip().partition("@")
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *(bit|kbps|byte)s?", rate.strip().lower())
    if has_rate and not parts:
        raise OptionError(f"a codec's rate is written like @4bit or @16kbps, not @{rate}")
    return name.strip(), AskedRate(float(parts[1]), parts[2]) if parts else None


def _entry(codec: Any, key: str = "") -> _Entry:
    label, rate = _split(str(key))
    if isinstance(codec, str):
        known = [*predictor_classes(), *PEERS]
        if re.split("[:@]", codec)[0].strip().lower() in known:
            name, own_rate = _split(codec)
            codec = name.lower() if name.lower() in PEERS else parse_predictor(name)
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
    if isinstance(codecs, Mapping):
        return [_entry(codec, key) for key, codec in codecs.items()]
    if isinstance(codecs, Iterable) and not isinstance(codecs, str) and not callable(codecs):
        return [entry for each in codecs for entry in _entries(each)]
    return [_entry(codecs)]


def _outside(entry: _Entry) -> Contender:
    names = (entry.label, str(entry.rate or ""), entry.label)
    if not isinstance(entry.codec, Path):
        return OutsideFunction(*names, "An outside codec, which counts its own bytes.", entry.codec)
    if entry.rate and entry.rate.unit != "kbps":
        raise OptionError(f"state the rate of {entry.label} in kbit/s, as in @16kbps")
    kbps = entry.rate.number if entry.rate else None
    about = f"Audio decoded elsewhere. Its bitrate is {'as stated' if kbps else 'not known'}."
    return OutsideFolder(*names, about, recordings_by_stem(entry.codec), kbps)


@dataclass(frozen=True)
class CodecChooser:
    """What all the contenders of a comparison share."""

    samplerate: int
    #: For the codecs that are named without a rate.
    rates: Sequence[AskedRate]
    #: The encoder's options, for ours.
    options: Mapping[str, Any]
    network: Network | None

    def choose(self, codecs: Codecs, models: Models) -> tuple[list[Contender], list[str]]:
        """The contenders for `codecs`, or for none all that we know; and notes on any left out."""
        entries = _entries(codecs) or _entries(every_codec())
        predictors = [entry.codec for entry in entries if isinstance(entry.codec, Predictor)]
        variants = iter(with_models(predictors, models))
        contenders: dict[str, Contender] = {}
        notes = []
        for entry in entries:
            if reason := self._why_not(entry.codec):
                notes.append(f"{entry.label or entry.codec} is left out: {reason}")
                continue
            if isinstance(entry.codec, Predictor):
                made: Iterable[Contender] = self._ours(entry, next(variants))
            else:
                made = self._peers(entry) if isinstance(entry.codec, str) else [_outside(entry)]
            for each in made:
                if contenders.setdefault(each.name, each) != each or each.name == ORIGINAL:
                    raise OptionError(f"the name {each.name} is taken: give each codec its own")
        return list(contenders.values()), notes

    def _why_not(self, codec: Any) -> str | None:
        if isinstance(codec, Predictor):
            return None
        peer = PEERS[codec] if isinstance(codec, str) else None
        if self.network and not (peer and peer.takes_packets(self.network.packet_ms)):
            return "it cannot be run through these packets and their losses"
        return peer.missing() if peer else None

    def _peers(self, entry: _Entry) -> Iterator[Contender]:
        name, peer = entry.codec, PEERS[entry.codec]
        wanted = [rate.peer_kbps() for rate in self.rates]
        possible = [kbps for kbps in wanted if kbps in peer.only_kbps or not peer.only_kbps]
        for kbps in [entry.rate.peer_kbps()] if entry.rate else possible or peer.default_kbps:
            if kbps not in peer.only_kbps if peer.only_kbps else not 6 <= kbps <= 256:
                rates = ", ".join(map(str, peer.only_kbps)) or "6 to 256"
                raise OptionError(f"{name} has rates of {rates} kbit/s, not {kbps:g}")
            rate = AskedRate(kbps / 8, "bit") if peer.counts_bits else AskedRate(kbps, "kbps")
            title = entry.label or peer.title
            yield PeerAtRate(entry.label or name, str(rate), title, peer.about, name, kbps)

    def _ours(self, entry: _Entry, variants: dict[str, Predictor]) -> Iterator[Contender]:
        is_gru = entry.codec.name == "gru"
        usual = [AskedRate(bits, "bit") for bits in DEFAULT_BITS]
        usual += [
            AskedRate(bits * self.samplerate / 1000, "kbps") for bits in DEFAULT_AVERAGES if is_gru
        ]
        for model, predictor in variants.items():
            name = name_with_model(predictor, model)
            label = entry.label and entry.label + name.removeprefix(str(predictor))
            title = label or (PRODUCT if name == "gru" else f"{PRODUCT} with {name}")
            about = _about(predictor, model)
            for rate in [entry.rate] if entry.rate else self.rates or usual:
                option, kind = UNITS[rate.unit]
                options = {**self.options, "predictor": predictor, option: rate.number}
                coding = self._scheme(options).predictor
                plain = rate.unit == ("kbps" if is_gru else "bit")
                titled = title if plain else f"{title}, {kind}"
                yield Ours(
                    label or name,
                    str(rate),
                    titled,
                    f"{about} {kind.capitalize()}.",
                    options,
                    coding,
                )

    def _scheme(self, options: Any) -> Scheme:
        if self.network:
            return packet_settings(self.samplerate, self.network.options() | options).codec.scheme
        if "packet_bytes" in options:
            raise OptionError("a rate in bytes is for packets: give a loss, which may be 0")
        return stream_settings(self.samplerate, 1, options).codec.scheme


def every_codec() -> list[str]:
    return list(dict.fromkeys(("g726", *predictor_classes(), *PEERS)))


def _about(predictor: Predictor, model: str) -> str:
    if predictor.name != "gru":
        summary = (vars(type(predictor)).get("__doc__") or "").strip().partition("\n")[0]
        described = "" if summary.startswith(f"{type(predictor).__name__}(") else summary
        return f"This product, with the predictor {predictor.name} in place of its own. {described}"
    weights = f", with the weights {model}" if model else ""
    return (
        "This product. Its default predictor, gru, is a small trained recurrent network "
        f"(a gated recurrent unit){weights}."
    )
