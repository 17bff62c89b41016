"""The networks in plain NumPy, from the papers' equations and with none of the kernels' code.

Signals are in [0, 1). `step` takes the past samples, newest first, and gives each output and its
gradient with respect to the weights, which have a row for each neuron.
"""

import numpy as np


class Network:
    def __init__(self, weights, order, slope):
        self.weights, self.order, self.slope = weights.copy(), order, slope
        self.at_rest = (0.5, np.zeros(weights.shape))

    def neuron(self, number, samples, feedback):
        """Equations 1, 35 and 16. `feedback` is a list of (value, gradient)."""
        inputs = np.array([*samples, 1, *(value for value, _ in feedback)])
        output = 1 / (1 + np.exp(-self.slope * self.weights[number] @ inputs))
        gradient = sum(
            w * past
            for w, (_, past) in zip(self.weights[number, self.order + 1 :], feedback, strict=True)
        )
        gradient[number] += inputs
        return output, self.slope * output * (1 - output) * gradient


class Pipelined(Network):
    """Baltersee and Chambers. Haykin and Li's ordering reads all feedback one sample older."""

    def __init__(self, weights, order, slope, modules, original=False):
        super().__init__(weights, order, slope)
        self.modules, self.lag = modules, int(original)
        self.times = [[[self.at_rest] * len(weights)] * modules] * 2

    def step(self, past):
        self.times = [now := [None] * self.modules, *self.times[:2]]
        for module in reversed(range(self.modules)):
            feedback = list(self.times[1 + self.lag][module])
            if module < self.modules - 1:
                feedback[0] = self.times[self.lag][module + 1][0]
            now[module] = [
                self.neuron(k, past[module : module + self.order], feedback)
                for k in range(len(self.weights))
            ]
        return [module[0] for module in now]


class Layered(Network):
    """Elman's, Robinson and Fallside's, and NARX. The last neuron is the output."""

    def __init__(self, weights, order, slope, kind):
        super().__init__(weights, order, slope)
        self.kind, self.feedback = kind, [self.at_rest] * (len(weights) - 1)

    def step(self, past):
        samples, last = past[: self.order], len(self.feedback)
        hidden = [self.neuron(k, samples, self.feedback) for k in range(last)]
        output = (
            self.neuron(last, samples, self.feedback)
            if self.kind == "repn"
            else self.neuron(last, 0 * samples, hidden)
        )
        self.feedback = [output, *self.feedback[:-1]] if self.kind == "narx" else hidden
        return [output]


def gradient_descent(rate, decay):
    """Equation 5."""
    return lambda jacobian, errors: rate * (decay ** np.arange(len(errors)) * errors) @ jacobian


def kalman(uncertainties, forgetting, groups):
    """Equations 28 to 30. With a group for each neuron it is the decoupled filter."""
    covariance = np.diag(uncertainties.ravel()) * forgetting
    coupled = np.kron(np.eye(groups), np.ones((uncertainties.size // groups,) * 2))

    def change(jacobian, errors):
        prior = covariance / forgetting
        gain = (
            prior @ jacobian.T @ np.linalg.inv(np.eye(len(errors)) + jacobian @ prior @ jacobian.T)
        )
        updated = (prior - gain @ jacobian @ prior) * coupled
        covariance[:] = (updated + updated.T) / 2
        return gain @ errors

    return change


def predict(network, learn, signal):
    """The prediction of each sample after the first. Before the signal, all is at rest."""
    past, predictions = np.full(64, 0.5), []
    outputs = [network.at_rest] * getattr(network, "modules", 1)
    for sample in signal[:-1]:
        past = np.array([sample, *past[:-1]])
        values, gradients = zip(*outputs, strict=True)
        change = learn(np.reshape(gradients, (len(values), -1)), past[: len(values)] - values)
        network.weights += change.reshape(network.weights.shape)
        outputs = network.step(past)
        predictions.append(outputs[0][0])
    return np.array(predictions)
