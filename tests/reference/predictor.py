"""The `gru` predictor: what it does after each sample, in the page's order and names."""

from math import sqrt

import numpy as np

from .arithmetic import Line, clamp, clamp32, exp2, f32, push, squash, total
from .network import Network
from .trackers import Filter, Pitch


class Predictor:
    def __init__(self, model, rate, level):
        design = self.design = model.design
        self.network = Network(model)
        self.pitch = Pitch(rate, design.pitch_decay, design.pitch_stride)
        self.slow = Filter(design.slow_taps, design.slow_forgetting, design)
        self.medium = Filter(design.medium_taps, design.medium_forgetting, design)
        self.fast = Filter(design.fast_taps, design.fast_forgetting, design)
        self.narrowness = min(sqrt(8000 / rate), 1)

        reach = self.pitch.lags + design.slow_taps + 32
        self.samples = Line(reach)
        self.residuals = Line(reach)
        self.magnitudes = Line(reach)
        self.recent = np.zeros_like(self.slow.history)
        self.waiting = [(0.0, 0.0, 0.0, 1.0)] * design.delay
        self.errors = np.zeros(4, f32)
        self.candidates = np.zeros(16, f32)
        self.agreement = np.zeros(16, f32)
        self.power = np.zeros(16, f32)

        self.envelope = self.fast_envelope = self.slow_envelope = level
        self.peak = self.amplitude = self.scale = level
        self.youth = 1.0
        self.last_lag = 0
        self.previous = self.p = self.prediction = 0.0

    def learn(self, x, d, step):
        """Take in a sample, and set `prediction` and `scale` for the next."""
        design = self.design
        residual = x - self.p
        slope = x - self.previous
        self.previous = x
        unseen = min(step * step * (1 / 12), self.scale * self.scale) + 0.0025
        magnitude = sqrt(d * d + unseen)
        push(self.errors, d)
        push(self.recent, x)
        scores = self._score_candidates(residual)
        self._move_envelopes(x, magnitude)
        noise = (
            design.scale_share * self.scale * self.scale
            + design.envelope_share * self.slow_envelope * self.slow_envelope
            + design.hidden_share * unseen
        )
        self.medium.learn(x, noise)
        self.fast.learn(x, noise)
        self.waiting.append((x, residual, magnitude, noise))
        strength, lag, consensus = self._hear(*self.waiting.pop(0))

        self.p = total(self.slow.weights * self.recent)
        back = lag - design.delay
        echo = self._echo(back)
        self.candidates = self._candidates(echo, back, consensus, residual, slope)
        inputs = [
            f32(2) * squash(f32(0.3) * self.candidates),
            scores,
            self._sizes(echo, lag, back, magnitude, step),
            self._circumstances(x, slope, strength, lag),
        ]
        self.last_lag = lag

        correction, octaves = self.network.step(np.concatenate(inputs), self.candidates)
        self.prediction = self.p + self.envelope * correction
        self.scale = self.envelope * exp2(clamp(octaves, -6, 6))

    def _hear(self, x, residual, magnitude, noise):
        """The long-term half."""
        self.samples.add(x)
        self.residuals.add(residual)
        self.magnitudes.add(magnitude)
        v = x - self.design.emphasis * float(self.slow.history[0])
        self.slow.learn(x, noise)
        return self.pitch.track(v, self.residuals, self.design.delay)

    def _score_candidates(self, residual):
        outcome = f32(clamp(residual / self.envelope, -16, 16))
        rate = f32(self.design.agreement_rate)
        self.agreement += rate * (self.candidates * outcome + f32(1e-6) - self.agreement)
        self.power += rate * (self.candidates * self.candidates + f32(1e-6) - self.power)
        return clamp32(self.agreement / (self.power + f32(0.05)), -2, 2)

    def _move_envelopes(self, x, magnitude):
        self.fast_envelope += 0.3 * (magnitude - self.fast_envelope)
        self.envelope += 0.08 * (magnitude - self.envelope)
        self.slow_envelope += 0.015 * (magnitude - self.slow_envelope)
        self.peak = max(0.9995 * self.peak, self.slow_envelope)
        self.amplitude += 0.05 * (abs(x) + 0.05 - self.amplitude)
        self.youth = max(0.99 * self.youth, 1e-6)

    def _echo(self, back):
        taps = self.slow.weights.astype(f32)
        even = np.zeros(8, f32)
        odd = np.zeros(8, f32)
        for t in range(0, len(taps), 2):
            even += self.samples(back - 3 + t, 8) * taps[t]
            odd += self.samples(back - 2 + t, 8) * taps[t + 1]
        return self.samples(back - 4, 8) - (even + odd)

    def _candidates(self, echo, back, consensus, residual, slope):
        p = self.p
        shrink = self.envelope / (self.envelope + 0.5 * self.amplitude)
        values = [
            *echo[2:7],
            *self.residuals(back, 1),
            consensus,
            self.medium.prediction - p,
            self.fast.prediction - p,
            residual,
            *self.errors,
            shrink * p,
            shrink * slope,
        ]
        return clamp32(np.array(values, f32) * f32(1 / self.envelope), -24, 24)

    def _sizes(self, echo, lag, back, magnitude, step):
        unit = 1 / self.envelope
        m = self.magnitudes(back - 4, 16)
        e = echo * echo
        values = [
            magnitude,
            self.fast_envelope,
            self.slow_envelope,
            self.peak,
            self.amplitude,
            step,
            self.scale,
            unit * self.slow.spread,
            unit * self.medium.spread,
            unit * self.fast.spread,
            0.5 * total(m[2:4]),
            0.5 * total(m[4:6]),
            0.125 * total(m[8:16]),
            0.25 * unit * total(e[0:4]),
            0.25 * unit * total(e[4:8]),
            lag / 64 * self.envelope,
        ]
        sizes = clamp32(np.array(values, f32) * f32(unit), 2**-7, 2**9)
        bits = sizes.view(np.int32).astype(f32)
        return f32(0.4) * (bits * f32(2**-23) - f32(127))

    def _circumstances(self, x, slope, strength, lag):
        u = 0.5 / self.amplitude
        values = [
            2 * strength - 1,
            0.1 / (1.05 - strength),
            0.25 * min(abs(lag - self.last_lag), 4),
            u * x,
            u * slope,
            u * (self.p - x),
            self.youth,
            2 * self.narrowness - 1.5,
        ]
        return clamp32(np.array(values, f32), -3, 3)
