"""What `prnn`, `elman` and `repn` share: a network that learns online, then a linear stage."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.errors import OptionError
from adpcm_nn.kernels.arithmetic import within
from adpcm_nn.kernels.compiler import kernel
from adpcm_nn.kernels.lanes import load, store, zeros
from adpcm_nn.kernels.records import Fields, Record
from adpcm_nn.predictors.base import option
from adpcm_nn.predictors.linear.linear_filter import LARGEST_WEIGHT, SPEECH_WEIGHTS
from adpcm_nn.predictors.online import learning, linear_stage, recurrent, setups
from adpcm_nn.predictors.online.wiring import Wiring

# These bound the work a sample that options, or a stream's header, can ask for.
MOST_WEIGHTS, MOST_PRODUCTS = 256, 150_000
# The papers draw the starting weights from -0.2 to 0.2; the codec only breaks their symmetry.
WEIGHT_SPREAD = {"paper": 0.2, "codec": 0.05}
# In the codec, the recent peak of the signal is mapped to this, of a range of -0.5 to 0.5.
PEAK_INPUT = 0.1


def _uniform(seed: int, count: int) -> NDArray[np.float64]:
    """Numbers from -1 to 1 that no library's release can change (Knuth's MMIX generator)."""
    numbers = []
    for _ in range(count + 2):
        seed = (seed * 6364136223846793005 + 1442695040888963407) % (1 << 64)
        numbers.append((seed >> 32) / (1 << 31) - 1.0)
    return np.array(numbers[2:])


@dataclass(frozen=True)
class OnlineNetwork(setups.OnlinePredictor):
    """Subclasses give the wiring, and may give other defaults."""

    neurons: int = option(2, "N, the recurrent neurons (of each module)", within=(1, 15))
    inputs: int = option(13, "p, the past samples that a neuron sees", within=(1, 64))
    slope: float = option(4.0, "b, the slope of the logistic function", within=(0.1, 16.0))
    learning: str = option(
        "dekf", "gradient descent (RTRL), ERLS or decoupled Kalman", among=learning.RULES
    )
    rate: float = option(0.3, "the learning rate of gd", within=(0.0, 1000.0))
    forgetting: float = option(0.991, "the forgetting factor of erls and dekf", within=(0.8, 1.0))
    uncertainty: float = option(0.005, "their starting variance of a weight", within=(1e-6, 1e6))
    drift: float = option(0.0, "the share of that variance added each sample", within=(0.0, 1.0))
    leak: float = option(
        0.001, "the codec's pull of each weight back to its start", within=(0.0, 0.1)
    )
    linear: str = option("none", "how the linear stage learns", among=linear_stage.RULES)
    taps: int = option(12, "the network's predictions that it weighs", within=(1, 128))
    bias: bool = option(False, "give it a constant input too")
    linear_rate: float = option(0.2, "its adaptation constant, for lms and nlms", within=(0.0, 2.0))
    linear_forgetting: float = option(0.9995, "its forgetting factor, for rls", within=(0.8, 1.0))
    setup: str = setups.setup_option()
    seed: int = option(1, "chooses the starting weights", within=(0, 1_000_000))
    linear_delay: int = option(
        0,
        "1 gives the linear stage each prediction a sample late, as in the second paper",
        within=(0, 1),
    )
    prior: str = setups.prior_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        wiring = self.wiring()
        mask = recurrent.input_mask(wiring, self.inputs)
        covariance = {"gd": 0, "erls": mask.size**2, "dekf": mask.size * mask.shape[1]}[
            self.learning
        ]
        products = len(wiring.units) * self.neurons * mask.size + len(wiring.outputs) * covariance
        for what, count, limit in (
            ("weights", mask.size, MOST_WEIGHTS),
            ("products a sample", products, MOST_PRODUCTS),
        ):
            if count > limit:
                raise OptionError(f"{self.name}: {count} {what} are too many, the limit is {limit}")

    def wiring(self) -> Wiring:
        raise NotImplementedError

    def output_shares(self) -> NDArray[np.float64]:
        """How much each output's error counts."""
        return np.ones(1)

    def _first_weights(self) -> NDArray[np.float64]:
        wiring = self.wiring()
        mask = recurrent.input_mask(wiring, self.inputs)
        weights = WEIGHT_SPREAD[self.setup] * _uniform(self.seed, mask.size).reshape(mask.shape)
        if self.setup == "codec":  # Start as a linear predictor, with no offset.
            weights[:, self.inputs] = 0.0
            output = wiring.units[wiring.outputs[0]]
            unit_gain = 4.0 / self.slope
            first = output.neuron if output.input_delay is not None else 0
            weights[output.neuron] = weights[first] = 0.0
            weights[first, : self.inputs][:2] = unit_gain * np.array(SPEECH_WEIGHTS)[: self.inputs]
            if first != output.neuron:
                weights[output.neuron, self.inputs + 1] = unit_gain
        return weights * mask

    def constants(self, samplerate: int) -> Fields:
        paper = self.setup == "paper"
        return {
            **super().constants(samplerate),
            "paper": paper,
            "leak": 0.0 if paper else self.leak,
            "first_weights": self._first_weights().ravel(),
            "linear_delay": 0 if self.linear == "none" else self.linear_delay,
            "descends": self.learning == "gd",
            "shares": self.output_shares(),
            "wires": recurrent.connections(self.wiring(), self.slope, 0.5 * paper),
            "stage": linear_stage.settings(
                self.linear,
                self.setup,
                bias=self.bias,
                rate=self.linear_rate,
                forgetting=self.linear_forgetting,
            ),
        }

    def state(self, samplerate: int) -> Fields:
        wiring = self.wiring()
        mask = recurrent.input_mask(wiring, self.inputs)
        others = mask.shape[1] - self.inputs
        shares, headroom = setups.starting_shares(self.prior, self.setup, self.inputs, others)
        return {
            "network": recurrent.network(wiring, self.inputs, self._first_weights()),
            "learning": learning.learning_state(
                self.learning, self.uncertainty * shares * mask, headroom
            ),
            "stage": linear_stage.stage(self.taps, self.setup, self.bias, (1.0,)),
            "sizes": setups.sizes(),
            "gain": setups.UNIT,
            "prediction": 0.0,
            "last_nonlinear": 0.0,
            # Pretraining sets this: the weights hold still while their changes and the cost add up.
            "epochwise": False,
            "cost": 0.0,
        }

    @kernel
    def update(
        self: Record, state: Record, reconstructed: float, dequantized: float, step: float
    ) -> None:
        network = state.network
        change = state.learning.change
        variance = setups.follow_sizes(state.sizes, reconstructed, dequantized)
        noise = 1.0 if self.paper else variance * state.gain * state.gain
        recurrent.take_sample(network, reconstructed)
        for output in range(len(self.shares)):
            slot = recurrent.slot_of(self.wires, network, self.wires.outputs[output], 0)
            error = network.samples[output] * state.gain - network.activations[slot]
            gradient = network.gradients[slot]
            share = self.shares[output]
            state.cost += state.epochwise * share * error * error
            if self.descends:
                learning.descend(state.learning, gradient, error, self.rate * share)
            else:
                forgetting = self.forgetting if output == len(self.shares) - 1 else 1.0
                learning.filter_weights(
                    state.learning, gradient, error, noise / share, forgetting, self.drift
                )
        if not state.epochwise:
            # Without the leak, a tone or silence lets weights drift into saturating a neuron.
            weights = load(network.weights)
            weights += load(change) + self.leak * (load(self.first_weights) - weights)
            store(network.weights, within(weights, -LARGEST_WEIGHT, LARGEST_WEIGHT))
            store(change, zeros(change))
        if not self.paper:
            state.gain = PEAK_INPUT / state.sizes.peak
        nonlinear = recurrent.run(self.wires, network, state.gain)
        newest = state.last_nonlinear if self.linear_delay else nonlinear
        state.last_nonlinear = nonlinear
        state.prediction = linear_stage.advance(
            self.stage, state.stage, reconstructed, variance, newest
        )


def changed_default(name: str, default: Any) -> Any:
    """An option of `OnlineNetwork`, for a subclass that gives it another default."""
    return field(default=default, metadata=OnlineNetwork.__dataclass_fields__[name].metadata)
