"""A plug-in in plain Python: slow, but free to use any library. See docs/plugins.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adpcm_nn import Predictor, option


@dataclass(frozen=True)
class Ridge(Predictor):
    """A linear filter that is solved for afresh every few samples."""

    name = "ridge"
    compiled = False
    taps: int = option(10, "past samples that it weighs", within=(1, 64))

    def state(self, samplerate: int) -> dict[str, Any]:
        vectors = {name: np.zeros(self.taps) for name in ("weights", "history", "cross")}
        return {**vectors, "covariance": np.zeros((self.taps, self.taps)), "count": 0}

    def predict(self, state: Any) -> float:
        return float(state.weights @ state.history)

    def update(self, state: Any, reconstructed: float, dequantized: float, step: float) -> None:
        state.covariance = 0.995 * state.covariance + np.outer(state.history, state.history)
        state.cross = 0.995 * state.cross + reconstructed * state.history
        state.history = np.append(reconstructed, state.history[:-1])
        state.count += 1
        if state.count % 8 == 0:
            ridge = (1e-5 * state.covariance.trace() + 1.0) * np.eye(self.taps)
            state.weights = np.linalg.solve(state.covariance + ridge, state.cross)
