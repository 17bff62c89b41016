"""A network that loses and delays datagrams, for demonstrations and measurements."""

import heapq
import itertools

import numpy as np

from adpcm_nn.errors import OptionError
from adpcm_nn.packets.links import losses

LARGEST_JITTER_MS = 1000


class SimulatedNetwork:
    """Losses are independent, and each delay is drawn from an exponential distribution."""

    def __init__(self, loss_percent: float = 0, jitter_ms: float = 0, seed: int = 1) -> None:
        if not 0 <= jitter_ms <= LARGEST_JITTER_MS:
            raise OptionError(f"jitter must be from 0 to {LARGEST_JITTER_MS} ms, not {jitter_ms:g}")
        self._losses, self._jitter_s = losses(loss_percent, seed=seed), jitter_ms / 1000
        self._random = np.random.default_rng([seed, 1])
        self._order = itertools.count()
        self._under_way: list[tuple[float, int, bytes]] = []

    def send(self, datagram: bytes, now_s: float) -> None:
        if not next(self._losses):
            due_s = now_s + self._random.exponential(self._jitter_s)
            heapq.heappush(self._under_way, (due_s, next(self._order), datagram))

    def deliver(self, now_s: float) -> list[bytes]:
        """What has arrived since the last call."""
        arrived = []
        while self._under_way and self._under_way[0][0] <= now_s:
            arrived.append(heapq.heappop(self._under_way)[2])
        return arrived
