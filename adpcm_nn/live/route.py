"""What lies between the microphone and the speaker: the loopback's codec, or a call."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from adpcm_nn.pcm import Pcm

if TYPE_CHECKING:
    from adpcm_nn.live.meters import Meters


class Passage(NamedTuple):
    """One block's way along a route, at the codec's sample rate."""

    #: In the loopback, the input that `played` stands for, which may be that of the block before.
    original: Pcm
    played: Pcm
    sent_bytes: int
    codec_s: float


class Route(ABC):
    """`carry` runs in the audio callback, and all else in the main thread."""

    name: ClassVar[str]
    #: What the keys do, for the view.
    keys: ClassVar[str]
    #: Whether a run of a given duration goes on after the end of an input file.
    outlasts_input: ClassVar[bool]
    samplerate: int
    block_samples: int

    @abstractmethod
    def carry(self, samples: Pcm) -> Passage:
        """Take a block from the microphone, and give one for the speaker."""

    @property
    def is_open(self) -> bool:
        """Whether the input goes anywhere yet. An input file waits for it."""
        return True

    @property
    @abstractmethod
    def delay_blocks(self) -> float:
        """What the route adds to the devices' latency."""

    @property
    @abstractmethod
    def tail_blocks(self) -> int:
        """How long to go on after the end of an input file."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The codec in use."""

    @abstractmethod
    def press(self, key: str) -> None: ...

    def news(self) -> list[str]:
        """What has happened since the last call. Raises CodecError if the route cannot go on."""
        return []

    @abstractmethod
    def figures(self, meters: Meters) -> dict[str, str]:
        """The view's rows for the present moment."""

    @abstractmethod
    def summary(self, meters: Meters) -> str:
        """Its own figures for the whole run."""
