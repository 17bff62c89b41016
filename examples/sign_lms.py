"""A plug-in predictor in twenty lines. docs/plugins.md explains it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adpcm_nn import Predictor, option


@dataclass(frozen=True)
class SignLms(Predictor):
    """A linear filter that learns from signs alone."""

    name = "sign-lms"
    taps: int = option(10, "past samples that it weighs", within=(1, 64))
    rate: float = option(0.01, "the size of a weight's step", within=(0.0, 0.1))

    def state(self, samplerate: int) -> dict[str, Any]:
        return {"weights": np.zeros(self.taps), "history": np.zeros(self.taps)}

    def predict(self, state: Any) -> float:
        return float((state.weights * state.history).sum())

    def update(self, state: Any, reconstructed: float, dequantized: float, step: float) -> None:
        for tap in range(self.taps - 1, -1, -1):
            push = np.sign(dequantized * state.history[tap]) - state.weights[tap] / 4
            state.weights[tap] += self.rate * push
            state.history[tap] = state.history[tap - 1] if tap else reconstructed
