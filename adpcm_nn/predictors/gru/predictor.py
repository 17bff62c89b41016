"""`gru`: a trained recurrent network that steers adaptive filters and predicts its own error."""

from dataclasses import dataclass, field, replace
from typing import Self

from adpcm_nn.kernels.arithmetic import clamp, exp2
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.option_checks import ModelPath
from adpcm_nn.predictors.base import PathSteps, Predictor
from adpcm_nn.predictors.gru import features, long_term, network
from adpcm_nn.predictors.gru.model import PRECISE_MODEL, SHIPPED, Model, shipped_model

#: The scale stays within this many octaves of the residual's envelope.
SCALE_OCTAVES = 6.0


@kernel
def _predict_next(model: Record, state: Record, past: Record, step: float) -> None:
    seen = state.features
    features.offer(seen, past, step, state.scale)
    correction, octave = network.step(model.weights, state.network, seen.inputs, seen.candidates)
    state.prediction = seen.prediction + seen.envelope * correction
    state.scale = seen.envelope * exp2(clamp(octave, -SCALE_OCTAVES, SCALE_OCTAVES))


@kernel
def _settle(model: Record, common: Record, leader: Record) -> None:
    facts = features.facts_of(leader.own.features, model.design.delay - 1)
    long_term.hear(model.design, common.past, facts)


@kernel
def _follow(
    model: Record, state: Record, common: Record, sample: float, dequantized: float, step: float
) -> None:
    features.take_in(model.design, state.own.features, sample, dequantized, step, state.own.scale)
    _predict_next(model, state.own, common.past, step)


@dataclass(frozen=True)
class Gru(Predictor):
    """A trained GRU that steers RLS and pitch predictors, and predicts its own error."""

    name = "gru"
    quantizer = "learned"

    model: Model = field(default_factory=shipped_model, kw_only=True)

    def weights_hash(self) -> bytes:
        return self.model.hash

    def with_model(self, path: ModelPath) -> Self:
        return replace(self, model=Model.read(path))

    def precise(self) -> Self:
        chosen = self.model != shipped_model()
        return self if chosen else replace(self, model=shipped_model(PRECISE_MODEL))

    def for_cold_starts(self) -> Self:
        """A packet is too short to wait for the long-term half."""
        design, weights = self.model.unpack()
        return replace(self, model=Model.pack(design | {"delay": 0}, weights))

    def with_shipped_weights(self, weights_hash: bytes) -> Self:
        name = weights_hash.hex()
        shipped = (SHIPPED / f"{name}.model").exists()
        return replace(self, model=shipped_model(name)) if shipped else self

    def constants(self, samplerate: int) -> Fields:
        design, weights = self.model.unpack()
        return {"design": design, "weights": network.packed(weights)}

    def state(self, samplerate: int) -> Fields:
        design, _ = self.model.unpack()
        own = {
            "features": features.features(design, samplerate),
            "network": network.layers(features.INPUTS, int(design["front"]), int(design["hidden"])),
            "prediction": 0.0,
            "scale": 0.0,
        }
        return {"own": own, "past": long_term.long_term(design, samplerate)}

    def path_steps(self) -> PathSteps | None:
        delay = int(self.model.unpack()[0]["delay"])
        return PathSteps(_settle, _follow, delay - 1) if delay else None

    @kernel
    def start(self, state: Record, level: float) -> None:
        features.start(state.own.features, level)
        state.own.scale = level

    @kernel
    def predict(self, state: Record) -> float:
        return float(state.own.prediction)

    @kernel
    def scale(self, state: Record) -> float:
        return float(state.own.scale)

    @kernel
    def update(
        self: Record, state: Record, reconstructed: float, dequantized: float, step: float
    ) -> None:
        own = state.own
        features.take_in(self.design, own.features, reconstructed, dequantized, step, own.scale)
        long_term.hear(self.design, state.past, features.facts_of(own.features, self.design.delay))
        _predict_next(self, own, state.past, step)
