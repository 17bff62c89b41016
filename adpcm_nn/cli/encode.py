"""Encode a recording, or a folder of them, as .adnn, or as standard G.726 or G.711."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from adpcm_nn.cli import captures, options
from adpcm_nn.errors import OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.files.known_formats import TELEPHONE_RATE, Format

if TYPE_CHECKING:
    from adpcm_nn.files.g726.writer import G726Output

WRITABLE = (
    known_formats.ADNN,
    known_formats.WAV,
    known_formats.AU,
    *(each for each in known_formats.FORMATS if each.encoding in ("G726", "ULAW", "ALAW")),
)
_STREAM_OPTIONS = (*options.CODEC, "lossless", "dtx", "band", "key_interval")
_NAMES = ", ".join(each.name for each in WRITABLE)
#: The only values of the codec's options that a standard decoder can follow.
_STANDARD = {"predictor": "pole-zero", "quantizer": "g726", "effort": 0, "shaping": False}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_names(parser, ".adnn")
    about = "keep every sample exactly; a WAV file comes back byte for byte"
    add("--lossless", action="store_true", default=None, help=about)
    tuning = options.add_codec(parser)
    about = "leave out the pauses, to come back as matching noise"
    add("--dtx", action="store_true", default=None, help=about)
    about = "decode the bytes as they are written, and check them"
    add("--verify", action="store_true", help=about)
    add("--samplerate", type=int, metavar="HZ", help="resample first (default: keep the rate)")
    add("--mono", action="store_true", help="mix the channels to one first")
    about = f"{_NAMES}; wav and au hold G.726 (default: by OUT's extension)"
    add("--format", metavar="NAME", help=about)
    options.add_threads(parser)
    about = "code only the frequencies up to this (default: by the bitrate)"
    tuning.add_argument("--band", type=int, metavar="HZ", help=about)
    about = "seconds between key frames, or 0 for none (default: 1)"
    tuning.add_argument("--key-interval", type=float, metavar="S", help=about)
    about = "whose G.726 arithmetic to write"
    tuning.add_argument("--dialect", choices=options.DIALECTS, help=about)
    captures.add_arguments(parser)
    options.add_input(parser, listed=True)


def _writable(suffix: str) -> Format:
    kind = known_formats.by_extension(suffix)
    if kind is None or kind not in WRITABLE:
        hint = "; decode writes plain audio" if kind and kind.encoding == "PCM_16" else ""
        raise OptionError(f"cannot encode to {suffix}: use one of {_NAMES}{hint}")
    return kind


def _format_of(target: str, asked: Format | None) -> Format:
    """What an output holds must be what its name says, if it says anything."""
    suffix = Path(target).suffix
    named = known_formats.by_extension(suffix)
    if not (named or known_formats.media_type(suffix) in ("audio", "video")):
        return asked or known_formats.ADNN
    if asked and named and asked is not named:
        # These two names are also used loosely, for any raw audio and for any raw G.726.
        if (named is known_formats.RAW and asked.headerless) or (
            named.name == "g726" and asked.family is named.family
        ):
            return asked
        raise OptionError(f"--format {asked.name} would not be what the name {target} says")
    return _writable(suffix)


def _standard_output(kind: Format, arguments: Namespace) -> G726Output | str:
    """Raises OptionError for what G.726 or G.711 cannot hold."""
    from adpcm_nn.files.g726.writer import G726Output

    is_g726 = kind.encoding not in ("ULAW", "ALAW")
    holds = f".{kind.name} holds standard {'G.726' if is_g726 else 'G.711'}"
    for name, value in options.given(arguments, _STREAM_OPTIONS).items():
        rate = is_g726 and name in ("bits", "bitrate")
        if not (rate or name == "key_interval") and value != _STANDARD.get(name):
            what = name if value is True else f"{name} {value!r}"
            raise OptionError(f"{holds}, whose decoders know no {what}: write .adnn instead")
    if arguments.samplerate not in (None, TELEPHONE_RATE):
        raise OptionError(f"{holds} at 8000 Hz, not {arguments.samplerate}")
    if (kbps := arguments.bitrate) not in (None, 16, 24, 32, 40):
        raise OptionError(f"G.726 has bitrates of 16, 24, 32 and 40 kbit/s, not {kbps:g}")
    bits = int(kbps) // 8 if kbps else arguments.bits
    return G726Output(kind, bits, arguments.dialect, arguments.verify) if is_g726 else kind.name


def run(arguments: Namespace) -> int:
    from adpcm_nn.cli.batch import run_jobs
    from adpcm_nn.files.adnn_writer import AdnnOutput
    from adpcm_nn.files.conversion import Conversion
    from adpcm_nn.files.jobs import plan_jobs

    suffix, given = f".{(arguments.format or 'adnn').lower()}", options.input_options(arguments)
    asked = _writable(suffix) if arguments.format else None
    plan = plan_jobs(arguments.names, arguments.output_dir, suffix, given, decoding=False)
    kind = _format_of(plan.jobs[0].target if plan.jobs else "", asked)
    if arguments.dialect and (kind is known_formats.ADNN or kind.encoding in ("ULAW", "ALAW")):
        raise OptionError("a dialect is for G.726 output: .wav, .au, .g726 and the like")
    stream = AdnnOutput(options.given(arguments, _STREAM_OPTIONS), arguments.verify)
    if kind is known_formats.ADNN:
        stream.check()
    how = Conversion(
        stream if kind is known_formats.ADNN else _standard_output(kind, arguments),
        encodes=True,
        samplerate=arguments.samplerate,
        mono=arguments.mono,
        force=arguments.force,
        read_capture=partial(captures.parts, arguments),
        capture_options=(arguments.payload, arguments.stereo, given.given()),
    )
    return run_jobs(plan, how, arguments.threads)
