"""The papers' recurrent networks, each with its options and its wiring.

`prnn` is the pipelined network of Haykin and Li, and Baltersee and Chambers. `elman` and `repn` are
the general-purpose networks of Perez-Ortiz, Calera-Rubio and Forcada.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.predictors.base import option
from adpcm_nn.predictors.online import wiring
from adpcm_nn.predictors.online.online_network import OnlineNetwork, changed_default
from adpcm_nn.predictors.online.wiring import Wiring


@dataclass(frozen=True)
class Prnn(OnlineNetwork):
    """A pipeline of small recurrent networks that share their weights, then a linear stage."""

    name = "prnn"

    neurons: int = changed_default("neurons", 1)
    inputs: int = changed_default("inputs", 18)
    learning: str = changed_default("learning", "erls")
    linear: str = changed_default("linear", "rls")
    modules: int = option(3, "M, the modules in the pipeline", within=(1, 32))
    module_decay: float = option(
        1.0, "lambda: how much less each further module counts", within=(0.01, 1.0)
    )
    ordering: str = option(
        "modified",
        "update the feedback before filtering, or as Haykin and Li",
        among=("modified", "original"),
    )

    def wiring(self) -> Wiring:
        return wiring.pipelined(self.modules, self.neurons, int(self.ordering == "original"))

    def output_shares(self) -> NDArray[np.float64]:
        return np.cumprod([1.0] + [self.module_decay] * (self.modules - 1), dtype=np.float64)


@dataclass(frozen=True)
class Elman(OnlineNetwork):
    """Elman's simple recurrent network; also the fully recurrent and NARX networks."""

    name = "elman"

    feedback: str = option(
        "state",
        "what comes back: the hidden state, every neuron (fully recurrent) or past outputs (NARX)",
        among=("state", "full", "narx"),
    )

    def wiring(self) -> Wiring:
        if self.feedback == "full":
            return wiring.pipelined(1, self.neurons)
        return wiring.narx(self.neurons) if self.feedback == "narx" else wiring.elman(self.neurons)


@dataclass(frozen=True)
class Repn(OnlineNetwork):
    """Robinson and Fallside's recurrent error propagation network."""

    name = "repn"

    def wiring(self) -> Wiring:
        return wiring.error_propagation(self.neurons)
