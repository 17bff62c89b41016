"""One stream's chain of stages in the decoder: coding loops, enhancer, check, gaps, band."""

from collections.abc import Callable, Iterable, Iterator
from threading import Event

import numpy as np

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import ChannelDecoder
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.container.frames import End, Frame, Track, audio_check
from adpcm_nn.codecs.container.header import MOST_FRAME_SAMPLES, Header
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback import enhancer
from adpcm_nn.playback.pauses import frame_audio
from adpcm_nn.playback.widening import StreamWidener
from adpcm_nn.streams.gaps import GapFiller
from adpcm_nn.streams.runs import Coder, Runs, frames_per_batch


class FrameDecoder:
    """Gives the `wanted` samples, in blocks of shape (n, channels), and decodes no more than that.

    `report` is told the reason, start and end of each damaged span of them, and may raise.
    """

    def __init__(
        self,
        header: Header,
        scheme: Scheme,
        wanted: range,
        report: Callable[[str, int, int], None],
        *,
        enhance: bool,
        threads: int,
    ) -> None:
        self.header = header
        #: Whether all that is wanted has been given, before the end of the stream.
        self.finished = False
        self._scheme, self._wanted, self._report = scheme, wanted, report
        self._enhance = enhance and header.enhance and enhancer.supports(header.coded_rate)
        self._runs = Runs(header, self._new_coder, threads)
        self._batch: list[Frame] = []
        self._position = wanted.start
        #: What is wanted, at the coded rate.
        self._needed = wanted
        self._widener = None
        if header.narrowed_rate:
            self._widener = StreamWidener(header, wanted.start)
            self._needed = self._widener.resampler.input_span(wanted.start, wanted.stop)
        self._first_frame = header.key_before(self._needed.start // header.frame_samples)
        self._gaps = GapFiller(header, self._first_frame * header.frame_samples, self._report_gap)

    def _new_coder(self) -> Coder[tuple[Track, int], tuple[Pcm, Pcm]]:
        """From a track and its frame's length, it gives the exact samples and those to hear."""
        coder = ChannelDecoder(self._scheme, self.header.coded_rate, traced=self.header.enhance)
        denoiser = enhancer.Enhancer(self.header.coded_rate) if self._enhance else None

        def decode(item: tuple[Track, int], stop: Event) -> tuple[Pcm, Pcm]:
            (level, layout, payload, _), length = item
            exact = coder.decode(payload, layout.coded_length(length), level, stop=stop)
            if denoiser and level is not None:
                denoiser.restart()
            if not denoiser or not len(exact) or stop.is_set():
                return exact, exact
            step, scale = coder.log[:, trace.STEP], coder.log[:, trace.SCALE]
            return exact, denoiser.enhance(exact, step, scale)

        return decode

    def _report_gap(self, reason: str, coded_start: int, coded_end: int) -> None:
        start = max(self.header.output_length(coded_start), self._wanted.start)
        end = min(self.header.output_length(coded_end), self._wanted.stop)
        if start < end:
            self._report(reason, start, end)

    def take(self, frame: Frame) -> Iterator[Pcm]:
        """Frames come in order, and are gathered into batches for the threads."""
        start = frame.number * self.header.frame_samples
        if self._first_frame <= frame.number and start < self._needed.stop:
            self._batch.append(frame)
        self.finished = start + frame.length >= self._needed.stop
        if self.finished or len(self._batch) >= frames_per_batch(self.header):
            yield from self.drain()
        if self.finished:
            yield from self._deliver(self._gaps.fill_until(self._needed.stop))

    def drain(self) -> Iterator[Pcm]:
        """Decode the frames that have been gathered."""
        batch, self._batch = self._batch, []
        items = {each.number: [(track, each.length) for track in each.tracks] for each in batch}
        for frame, decoded in zip(batch, self._runs.map(items), strict=True):
            exact, heard = zip(*decoded, strict=True)
            pcm = frame_audio(frame, heard) if audio_check(exact) == frame.audio_check else None
            if self._widener and pcm is not None:
                self._widener.describe_frame(frame, pcm)
            yield from self._deliver(self._gaps.place(frame, pcm))

    def close(self, end: End) -> Iterator[Pcm]:
        yield from self.drain()
        yield from self._deliver(self._gaps.fill_until(min(end.coded_length, self._needed.stop)))
        nothing = np.zeros((0, self.header.channels), np.int16)
        while self._widener and self._position < (stop := min(end.length, self._wanted.stop)):
            stop = min(stop, self._position + MOST_FRAME_SAMPLES // self.header.channels)
            yield from self._cut(self._widener.widen(nothing, stop))

    def _deliver(self, blocks: Iterable[Pcm]) -> Iterator[Pcm]:
        """Widening may make 500 times as many samples, so it takes a frame's worth at a time."""
        header = self.header
        most = MOST_FRAME_SAMPLES // header.channels * header.coded_rate // header.samplerate
        for pcm in blocks:
            first = self._gaps.position - len(pcm)
            pcm = pcm[max(self._needed.start - first, 0) : max(self._needed.stop - first, 0)]
            for start in range(0, len(pcm), most):
                piece = pcm[start : start + most]
                yield from self._cut(self._widener.widen(piece) if self._widener else piece)

    def _cut(self, pcm: Pcm) -> Iterator[Pcm]:
        pcm = pcm[: max(self._wanted.stop - self._position, 0)]
        self._position += len(pcm)
        if len(pcm):
            yield pcm
