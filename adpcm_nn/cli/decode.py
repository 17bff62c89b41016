"""Decode .adnn or G.726 to 16-bit audio: WAV, FLAC, AIFF or AU."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from adpcm_nn.cli import batch, options


def add_arguments(parser: ArgumentParser) -> None:
    batch.add_arguments(parser, ".wav")
    parser.add_argument(
        "--start", type=float, default=0.0, metavar="S", help="begin this many seconds in"
    )
    parser.add_argument("--duration", type=float, metavar="S", help="decode this many seconds")
    options.add_model(parser)
    options.add_plugin(parser)
    options.add_g726_reading(parser)


def run(arguments: Namespace) -> int:
    from adpcm_nn.files.decoding import Request, coded_files_in, decode_file

    request = Request(
        arguments.start, arguments.duration, arguments.model, options.g726_overrides(arguments)
    )
    return batch.run_jobs(
        batch.plan(arguments, ".wav", coded_files_in),
        lambda job, threads, progress: decode_file(
            *job, replace(request, threads=threads), arguments.force, progress
        ),
        arguments,
        "decoding",
    )
