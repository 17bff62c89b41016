"""Decodes, checks and enhances a stream's frames. Threads share the key intervals and channels."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from threading import Event
from typing import NamedTuple

from adpcm_nn.codecs.adpcm import trace
from adpcm_nn.codecs.adpcm.channel import NO_LOG, ChannelDecoder
from adpcm_nn.codecs.adpcm.scheme import Scheme
from adpcm_nn.codecs.container.frames import Frame, audio_check
from adpcm_nn.codecs.container.header import Header
from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.option_checks import ModelPath
from adpcm_nn.pcm import Pcm
from adpcm_nn.playback import enhancer
from adpcm_nn.playback.channels import assemble
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.predictors.registry import parse_predictor
from adpcm_nn.streams.schedule import keys_per_run
from adpcm_nn.streams.workers import run_stoppable


class Decoded(NamedTuple):
    frame: Frame
    #: Of shape (n, channels), or None if the frame fails its audio check.
    pcm: Pcm | None


def scheme_of(header: Header, model: ModelPath | Predictor | None) -> Scheme:
    """What decodes the stream. `model` is used only if the stream was not made with our weights."""
    wanted = header.weights_hash
    try:
        if isinstance(model, Predictor) and str(model) == header.predictor:
            predictor = model.with_shipped_weights(wanted)
        else:
            predictor = parse_predictor(header.predictor).with_shipped_weights(wanted)
        if predictor.weights_hash() != wanted and not isinstance(model, Predictor | None):
            predictor = predictor.with_model(model)
        scheme = Scheme(predictor, header.rate)
    except OptionError as error:
        raise FormatError(f"cannot decode this stream: {error}") from None
    if predictor.weights_hash() != wanted:
        remedy = (
            f"{model} is model {predictor.weights_hash().hex()}"
            if model
            else "give its weights file as the model (--model)"
        )
        raise FormatError(f"this stream needs the unknown model {wanted.hex()}: {remedy}")
    return scheme


class _TrackDecoder:
    """One channel's exact decoder, and its enhancer, which starts afresh at each key frame."""

    def __init__(self, scheme: Scheme, header: Header, channel: int, enhance: bool) -> None:
        self._rate, self._channel, self._enhance = header.coded_rate, channel, enhance
        self._is_key = header.is_key
        self._coder = ChannelDecoder(scheme, self._rate, traced=header.enhance)
        self._enhancer: enhancer.Enhancer | None = None

    def decode(self, frames: list[Frame], stop: Event) -> list[tuple[Pcm, Pcm]]:
        """For each frame, the exact samples and those to hear."""
        decoded = [self._decode(frame, stop) for frame in frames if not stop.is_set()]
        # A batch holds hundreds of these decoders, so each lets go of what it will not use again.
        self._coder.log = NO_LOG
        if self._is_key(frames[-1].number + 1):
            self._enhancer = None
        return decoded

    def _decode(self, frame: Frame, stop: Event) -> tuple[Pcm, Pcm]:
        level, layout, payload = frame.tracks[self._channel]
        exact = self._coder.decode(payload, layout.coded_length(frame.length), level, stop=stop)
        if level is not None and self._enhance:
            self._enhancer = enhancer.Enhancer(self._rate)
        if not self._enhancer or not len(exact) or stop.is_set():
            return exact, exact
        log = self._coder.log
        return exact, self._enhancer.enhance(exact, log[:, trace.STEP], log[:, trace.SCALE])


class FrameDecoder:
    """Takes a stream's frames in order, a batch at a time."""

    def __init__(self, header: Header, scheme: Scheme, enhance: bool, threads: int) -> None:
        self._header, self._threads = header, threads
        enhance = enhance and header.enhance and enhancer.supports(header.coded_rate)
        self._new_decoder = partial(_TrackDecoder, scheme, header, enhance=enhance)
        self._decoders: list[_TrackDecoder] = []
        key_samples = max(header.frames_per_key, 1) * header.frame_samples
        self._frames_per_run = header.frames_per_key * keys_per_run(key_samples, header.coded_rate)
        self._run = -1

    def _run_of(self, frame: Frame) -> int:
        return frame.number // self._frames_per_run if self._frames_per_run else 0

    def decode(self, frames: list[Frame]) -> Iterator[Decoded]:
        channels = range(self._header.channels)
        runs, jobs = [], []
        for run, group in groupby(frames, self._run_of):
            if run != self._run:
                self._run, self._decoders = run, [self._new_decoder(each) for each in channels]
            runs.append(list(group))
            jobs += [partial(decoder.decode, runs[-1]) for decoder in self._decoders]
        results = iter(run_stoppable(jobs, self._threads))
        for run_frames in runs:
            by_channel = [next(results) for _ in channels]
            for frame, tracks in zip(run_frames, zip(*by_channel, strict=True), strict=True):
                exact, heard = zip(*tracks, strict=True)
                sound = audio_check(exact) == frame.audio_check
                yield Decoded(frame, assemble(frame, heard) if sound else None)
