"""Encodes one recording to one file: as `.adnn`, as standard G.726, or as G.711."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from adpcm_nn.codecs.container.header import HIGHEST_SAMPLERATE
from adpcm_nn.errors import CodecError, FormatError, OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.adnn_writer import AdnnOutput, write_adnn
from adpcm_nn.files.audio import LAWS, Audio, Block, mixed_to_mono, resampled
from adpcm_nn.files.destination import check_destination, destination
from adpcm_nn.files.g726 import headers as g726_headers
from adpcm_nn.files.g726.writer import G726Output, write_g726
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.interruption import ending_on_signal
from adpcm_nn.files.known_formats import TELEPHONE_RATE, Format
from adpcm_nn.files.pcm_reader import Input
from adpcm_nn.files.pcm_writer import write_audio
from adpcm_nn.files.report import Progress, Report, report_of, reporting
from adpcm_nn.files.resuming import has_date_of, tally_if_done
from adpcm_nn.files.source import Source
from adpcm_nn.option_checks import whole_number

#: The only values of the codec's options that a standard decoder can follow.
_STANDARD = {"predictor": "pole-zero", "quantizer": "g726", "effort": 0, "shaping": False}


@dataclass(frozen=True)
class Encoding:
    """How to encode. Raises OptionError for what `kind` cannot hold."""

    kind: Format = known_formats.ADNN
    codec: AdnnOutput = AdnnOutput()  # noqa: RUF009 (It is frozen.)
    samplerate: int | None = None
    mono: bool = False
    dialect: str | None = None

    def __post_init__(self) -> None:
        if self.samplerate is not None:
            whole_number("samplerate", self.samplerate, 1, HIGHEST_SAMPLERATE)
        if self.dialect and not self.is_g726:
            raise OptionError("a dialect is for G.726 output: .wav, .au, .g726 and the like")
        if self.kind is known_formats.ADNN:
            return
        standard = "G.726" if self.is_g726 else "G.711"
        for name, value in self.codec.options.items():
            rate = self.is_g726 and name in ("bits", "bitrate")
            if not (rate or name == "key_interval") and value != _STANDARD.get(name):
                what = name if value is True else f"{name} {value!r}"
                raise OptionError(
                    f".{self.kind.name} holds standard {standard}, whose decoders "
                    f"know no {what}: write .adnn instead"
                )
        if self.samplerate not in (None, TELEPHONE_RATE):
            raise OptionError(
                f".{self.kind.name} holds {standard} at 8000 Hz, not {self.samplerate}"
            )
        if self.is_g726 and (bits := self.g726.bits):
            if self.kind.bits not in (None, bits):
                raise OptionError(
                    f".{self.kind.name} holds {self.kind.bits} bits a sample, not {bits}"
                )
            g726_headers.pack_header(self.kind.name, bits, "standard", None)

    @property
    def is_g726(self) -> bool:
        return self.kind is not known_formats.ADNN and self.kind.encoding not in LAWS

    @property
    def g726(self) -> G726Output:
        bits, bitrate = self.codec.options.get("bits"), self.codec.options.get("bitrate")
        if bitrate not in (None, 16, 24, 32, 40):
            raise OptionError(f"G.726 has bitrates of 16, 24, 32 and 40 kbit/s, not {bitrate:g}")
        bits = int(bitrate) // 8 if bitrate else bits and whole_number("bits", bits, 2, 5)
        return G726Output(self.kind, bits, self.dialect, self.codec.verify)


def _up_to_any_error(audio: Audio) -> Audio:
    """What came down a pipe before something bad did cannot be had again, and is kept."""

    def blocks() -> Iterator[Block]:
        count = 0
        try:
            for block in audio.blocks:
                count += len(block)
                yield block
        except CodecError as error:
            if not count:
                raise
            audio.faults.append(
                f"only its first {count / audio.samplerate:.2f} s are kept: {error}"
            )

    return replace(audio, blocks=blocks())


def _audio_to_code(source: Source, options: InputOptions, encoding: Encoding) -> Audio:
    opened = Input(source, options)
    if opened.kind is known_formats.ADNN:
        raise FormatError("this is already a .adnn stream; decode it first")
    audio = _up_to_any_error(opened.audio()) if source.is_pipe else opened.audio()
    converted = mixed_to_mono(audio) if encoding.mono else audio
    converted = resampled(converted, encoding.samplerate or audio.samplerate)
    if converted is not audio and encoding.codec.options.get("lossless"):
        raise OptionError("--mono or --samplerate would change its samples, so not with --lossless")
    return converted


def encode_file(
    name: str | Path,
    target: str | Path,
    encoding: Encoding,
    force: bool,
    progress: Progress,
    options: InputOptions = AS_STATED,
    resume: bool = False,
) -> Report:
    """Either name may be "-". Raises CodecError or OSError, and then leaves no file behind.

    With `resume`, a `.adnn` file that this very job has made before is no obstacle, and stays.
    """
    with Source(name) as source, ending_on_signal(source):
        resume = resume and encoding.kind is known_formats.ADNN and not force
        if resume and has_date_of(target, source.status):
            audio = reporting(_audio_to_code(source, options, encoding), progress)
            if tally := tally_if_done(target, audio, encoding.codec):
                return replace(report_of(source, tally, tally.size), done_before=True)
            raise CodecError(f"{target} exists, made in another way; use -f to replace it")
        check_destination(target, force)
        audio = reporting(_audio_to_code(source, options, encoding), progress)
        with destination(target, force, source.status, source.is_pipe) as file:
            if encoding.kind is known_formats.ADNN:
                tally = write_adnn(file, audio, encoding.codec)
            elif encoding.is_g726:
                tally = write_g726(file, audio, encoding.g726)
            else:
                tally = write_audio(file, audio, encoding.kind.name)
    return report_of(source, tally, tally.size)
