"""One stream's chain of stages in the decoder: coding loops, enhancer, check, gaps, band."""

from collections.abc import Callable, Iterable, Iterator
from threading import Event

import numpy as np

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import ChannelDecoder
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.container.frames import End, Frame, Track, audio_check
from adpcm_nn.codecs.container.header import MOST_FRAME_SAMPLES, Header, longest_frame
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback import enhancer
from adpcm_nn.playback.comfort_noise import frame_audio
from adpcm_nn.playback.concealment import Concealer
from adpcm_nn.playback.widening import StreamWidener
from adpcm_nn.streams.runs import Coder, Runs, frames_per_batch

DAMAGED = "damaged"
DRIFTED = "the decoder has drifted from the encoder"
#: How much of the audio before a gap a concealer is shown.
HISTORY_S = 0.1


class GapFiller:
    """Turns decoded frames into unbroken audio at the coded rate, from sample `position` on.

    `report` is told the reason, start and end of each gap that is filled in, and may raise.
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
