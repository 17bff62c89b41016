"""Turns decoded frames into unbroken audio: finds what is missing, reports it and fills it in."""

from collections.abc import Callable, Iterator

import numpy as np

from adpcm_nn.codecs.container.frames import Frame
from adpcm_nn.codecs.container.header import Header, longest_frame
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback.concealment import Concealer

DAMAGED = "damaged"
DRIFTED = "the decoder has drifted from the encoder"
#: How much of the audio before a gap a concealer is shown.
HISTORY_S = 0.1


class GapFiller:
    """Works at the coded rate, from sample `position` on.

    `report` is told the reason, start and end of each gap, and may raise.
    """

    def __init__(
        self, header: Header, position: int, report: Callable[[str, int, int], None]
    ) -> None:
        self.position = position
        self._header, self._report = header, report
        self._in_step = False
        self._history = np.zeros((0, header.channels), np.int16)
        # A concealer's memory and work grow with the rate that it is told, so over all channels
        # that is held to a frame's limit.
        self._rate = longest_frame(header.coded_rate, header.channels)
        self._history_samples = round(HISTORY_S * self._rate) + 1
        #: Only during a gap, so that sound streams cost nothing.
        self._concealers: list[Concealer] = []

    def place(self, frame: Frame, pcm: Pcm | None) -> Iterator[Pcm]:
        """The frame's audio after any gap before it. `pcm` is None if it fails its audio check."""
        start = frame.number * self._header.frame_samples
        yield from self.fill_until(start)
        self._in_step = self._in_step or self._header.is_key(frame.number)
        if pcm is None or not self._in_step:
            yield from self.fill_until(start + frame.length, DRIFTED if self._in_step else DAMAGED)
            return
        for channel, concealer in enumerate(self._concealers):
            pcm[:, channel] = concealer.hear(pcm[:, channel].copy())
        self._concealers = []
        self._history = np.concatenate([self._history, pcm])[-self._history_samples :]
        self.position += len(pcm)
        yield pcm

    def fill_until(self, end: int, reason: str = DAMAGED) -> Iterator[Pcm]:
        if self.position >= end:
            return
        self._in_step = False
        self._report(reason, self.position, end)
        if not self._concealers:
            self._concealers = [Concealer(self._rate) for _ in self._history.T]
            for concealer, heard in zip(self._concealers, self._history.T, strict=True):
                concealer.hear(heard.copy())
        while self.position < end:
            count = min(end - self.position, self._header.frame_samples)
            self.position += count
            yield np.stack([concealer.fill(count) for concealer in self._concealers], axis=1)
