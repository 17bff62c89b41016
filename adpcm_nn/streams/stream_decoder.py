"""One stream's chain of stages: frames, exact decode and enhancer, mending, band, wanted part."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from adpcm_nn.codecs.container.frames import End, Frame
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.pcm import Pcm
from adpcm_nn.streams.frame_decoder import FrameDecoder
from adpcm_nn.streams.mender import Mender
from adpcm_nn.streams.output import widener
from adpcm_nn.streams.workers import frames_per_batch


class StreamDecoder:
    """Gives the `wanted` samples, in blocks of shape (n, channels), and decodes no more than that.

    `report` is told the reason, start and end of each damaged span of them, and may raise.
    """

    def __init__(
        self,
        header: Header,
        frames: FrameDecoder,
        wanted: range,
        report: Callable[[str, int, int], None],
    ) -> None:
        self.header = header
        #: Whether all that is wanted has been given, before the end of the stream.
        self.finished = False
        self._frames, self._wanted, self._report = frames, wanted, report
        self._batch: list[Frame] = []
        self._position = wanted.start
        self._widener, self._needed = widener(header), wanted
        if self._widener:
            self._widener.seek(wanted.start)
            self._needed = self._widener.input_span(wanted.start, wanted.stop)
        self._first_frame = header.key_before(self._needed.start // header.frame_samples)
        self._mender = Mender(header, self._first_frame * header.frame_samples, self._report_gap)

    def _report_gap(self, reason: str, coded_start: int, coded_end: int) -> None:
        start = max(self.header.output_length(coded_start), self._wanted.start)
        end = min(self.header.output_length(coded_end), self._wanted.stop)
        if start < end:
            self._report(reason, start, end)

    def take(self, frame: Frame) -> Iterator[Pcm]:
        start = frame.number * self.header.frame_samples
        if self._first_frame <= frame.number and start < self._needed.stop:
            self._batch.append(frame)
        self.finished = start + frame.length >= self._needed.stop
        if self.finished or len(self._batch) >= frames_per_batch(self.header):
            yield from self.drain()
        if self.finished:
            yield from self._deliver(self._mender.fill_until(self._needed.stop))

    def drain(self) -> Iterator[Pcm]:
        """Decode the frames that were being gathered for the threads."""
        batch, self._batch = self._batch, []
        for decoded in self._frames.decode(batch):
            yield from self._deliver(self._mender.place(decoded))

    def close(self, end: End) -> Iterator[Pcm]:
        yield from self.drain()
        yield from self._deliver(self._mender.fill_until(min(end.coded_length, self._needed.stop)))
        if self._widener:
            nothing = np.zeros((0, self.header.channels), np.int16)
            yield from self._cut(
                self._widener.resample(nothing, min(end.length, self._wanted.stop))
            )

    def _deliver(self, blocks: Iterable[Pcm]) -> Iterator[Pcm]:
        for pcm in blocks:
            first = self._mender.position - len(pcm)
            pcm = pcm[max(self._needed.start - first, 0) :]
            yield from self._cut(self._widener.resample(pcm) if self._widener else pcm)

    def _cut(self, pcm: Pcm) -> Iterator[Pcm]:
        pcm = pcm[: max(self._wanted.stop - self._position, 0)]
        self._position += len(pcm)
        if len(pcm):
            yield pcm
