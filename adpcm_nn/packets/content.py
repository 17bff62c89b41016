"""What one packet's time can hold, once its payload has been read."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.pcm import Pcm


class Exact(NamedTuple):
    """Exact samples, with the quantizer's step and the scale at each, for the enhancer."""

    pcm: Pcm
    step: NDArray[np.float32]
    scale: NDArray[np.float32]
    #: A coarse copy of the packet before.
    repair: "Exact | None" = None


class Silent(Enum):
    #: It did not come, or it needs a packet that did not.
    LOST = auto()
    #: The sender had nothing to send.
    UNSENT = auto()


#: Bytes are a description of background noise, which starts a pause or updates it.
Content = Exact | Silent | bytes
