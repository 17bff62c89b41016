"""The predictor's adaptive parts: a least-squares filter and the pitch tracker."""

from math import ceil, fsum, sqrt

import numpy as np

from .arithmetic import Line, f32, push, total


class Filter:
    def __init__(self, taps, forgetting, design):
        self.taps = taps
        self.forgetting = forgetting
        self.type = np.dtype(f"float{design.precision}").type
        first = np.cumprod([design.uncertainty] + [design.taper] * (taps - 1))
        self.first = first.astype(self.type)
        self.limit = 4 * fsum(self.first)
        self.weights = np.zeros(taps, self.type)
        self.weights[:2] = (1.2, -0.4)
        self.history = np.zeros(taps, self.type)
        self.prediction = 0.0
        self._forget_certainty()

    def _forget_certainty(self):
        self.diagonal = self.first.copy()
        self.matrix = np.diag(self.diagonal)
        self.inflation = 1.0
        self.gain = np.zeros(self.taps, self.type)
        self.spread = 0.0

    def learn(self, x, noise):
        variance = noise + self.spread
        pending = self.gain * (1 / sqrt(variance * self.inflation))
        if self.inflation * total(self.diagonal) < self.limit:
            self.inflation /= self.forgetting
        self.diagonal -= pending * pending
        self.weights += self.gain * ((x - self.prediction) / variance)
        push(self.history, x)
        self.prediction = total(self.weights * self.history)
        self.matrix -= np.outer(pending, pending)
        self.gain = np.zeros(self.taps, self.type)
        for term in self.matrix * self.history[:, None]:
            self.gain += term
        self.gain *= self.inflation
        self.spread = total(self.gain * self.history)
        if not self.spread >= 0:
            self._forget_certainty()
        elif self.inflation > 65536:
            self.matrix *= 65536
            self.diagonal *= 65536
            self.inflation /= 65536


class Pitch:
    def __init__(self, rate, decay, stride):
        self.decay, self.stride, self.count = decay, stride, 0
        self.lags = min(16 * ceil(18 * rate / 1000 / 16), 320)
        self.correlations = np.zeros(self.lags, f32)
        self.signal = Line(15 + self.lags)
        self.norms = Line(15 + self.lags)
        self.energy = 0.0

    def track(self, v, residuals, delay):
        """The strength of the best lag, that lag, and the consensus of all lags."""
        self.energy = self.decay * self.energy + v * v + 1e-6
        norm = 1 / sqrt(self.energy)
        news = self.signal(16, self.lags) * f32(v) + f32(1e-6 * 1e-6)
        self.correlations = self.correlations * f32(self.decay) + news
        if self.count % self.stride == 0:
            self._choose(np.fmax(self.correlations * self.norms(16, self.lags) * f32(norm), 0.01))
        self.count += 1
        votes = np.zeros(16, f32)
        mass = np.zeros(16, f32)
        for group, group_weight in enumerate(self.weight.reshape(-1, 16), start=1):
            votes += group_weight * residuals(16 * group - delay, 16)
            mass += group_weight
        self.signal.add(v)
        self.norms.add(norm)
        return self.strength, self.lag, total(votes) / (total(mass) + 1e-5)

    def _choose(self, match):
        weight = match * match
        weight = weight * weight
        self.weight = weight * weight
        groups = match.reshape(-1, 16)
        best = groups.max(axis=0)
        at = 16 * (1 + groups.argmax(axis=0)) + np.arange(16)  # The first group wins a tie.
        self.strength = float(best.max())
        self.lag = int(at[best == best.max()].max())
