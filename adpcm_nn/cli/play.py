"""Play a recording through the sound card."""

import contextlib
import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from adpcm_nn.cli import captures, options
from adpcm_nn.cli.messages import FAILED, complain, progress_bar, say, say_about
from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.files.source import Source

# Decoding this much takes less time than the device can bridge.
_PIECE_BYTES = 1 << 14


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="anything that decode reads; - is a pipe")
    about = "its number, or part of its name, from loopback --list-devices"
    parser.add_argument("--device", metavar="NAME", help=about)
    options.add_decoding(parser)
    captures.add_arguments(parser)
    options.add_input(parser, short_names=True)


def run(arguments: Namespace) -> int:
    from adpcm_nn.files.audio_reader import format_of
    from adpcm_nn.files.conversion import parts_of
    from adpcm_nn.live.devices import DeviceError
    from adpcm_nn.live.player import play

    name, given = arguments.file, options.input_options(arguments)
    decoding = replace(options.decoding(arguments), piece_bytes=_PIECE_BYTES)
    read_capture, scratch = partial(captures.parts, arguments), Path(tempfile.gettempdir())
    try:
        with Source(name) as source:
            kind = format_of(source, given)
            parts = parts_of(source, kind, given, decoding, read_capture, scratch)
            with contextlib.closing(parts):
                for audio, _, title in parts:
                    with progress_bar("playing") as progress:
                        seconds = play(audio, arguments.device, progress)
                    if arguments.start and arguments.duration != 0 and not (seconds or title):
                        raise OptionError(f"the audio ends before {arguments.start:g} s")
                    say(f"{title or name}: played {seconds:.2f} s")
    except CodecError as error:
        return complain(error, None if isinstance(error, DeviceError) else name)
    say_about(name, *source.notes, *source.faults)
    return FAILED if source.faults else 0
