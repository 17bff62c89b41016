"""Decode a recording, a capture or a folder of them to WAV, FLAC, MP3, Opus and others."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from adpcm_nn.cli import captures, options
from adpcm_nn.errors import OptionError
from adpcm_nn.files import known_formats


def add_arguments(parser: ArgumentParser) -> None:
    options.add_names(parser, ".wav")
    about = "wav, flac, mp3, opus, m4a, ul and others (default: by OUT's extension, or wav)"
    parser.add_argument("--format", metavar="NAME", help=about)
    options.add_decoding(parser)
    options.add_threads(parser)
    captures.add_arguments(parser)
    options.add_input(parser, listed=True, short_names=True)


def run(arguments: Namespace) -> int:
    from adpcm_nn.cli.batch import run_jobs
    from adpcm_nn.files.audio_writer import format_for
    from adpcm_nn.files.conversion import Conversion
    from adpcm_nn.files.g726.writer import G726Output
    from adpcm_nn.files.jobs import plan_jobs

    def output_for(suffix: str) -> G726Output | str:
        kind = known_formats.by_extension(suffix)
        return G726Output(kind) if kind and kind.encoding == "G726" else format_for("a" + suffix)

    suffix = "." + (arguments.format or "wav").lower().lstrip(".")
    output, decoding = output_for(suffix), options.decoding(arguments)
    given = options.input_options(arguments)
    plan = plan_jobs(arguments.names, arguments.output_dir, suffix, given, decoding=True)
    # What an output holds must be what its name says, if it says anything.
    named = Path(plan.jobs[0].target).suffix if plan.jobs else ""
    if named and not arguments.format:
        output = output_for(named)
    elif known_formats.by_extension(named) and output_for(named) != output:
        raise OptionError(f"--format {arguments.format} would not be what the name {named} says")
    read_capture = partial(captures.parts, arguments)
    how = Conversion(output, decoding=decoding, force=arguments.force, read_capture=read_capture)
    return run_jobs(plan, how, arguments.threads)
