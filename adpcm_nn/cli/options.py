"""Arguments that several verbs share."""

import itertools
import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from adpcm_nn.files.input_options import InputOptions

DIALECTS = ("standard", "ffmpeg", "libsndfile")
BITS = (2, 3, 4, 5)
EFFORT_ALONE = 3
TUNING = ("quantizer", "effort", "shaping", "model")
CODEC = ("predictor", "bits", "bitrate", *TUNING)


def add_plugin(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="run this Python file to get its predictors",
    )


def add_model(parser: ArgumentParser, *, several: bool = False) -> None:
    parser.add_argument(
        "--model",
        action="append" if several else "store",
        metavar="FILE",
        help="trained weights, as from the train verb" + "; may be repeated" * several,
    )


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--force", action="store_true", help="replace an existing output file"
    )


def add_threads(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=int, metavar="N", help="how many cores to use (default: all)"
    )


def add_codec(parser: ArgumentParser) -> None:
    """The arguments named in CODEC."""
    parser.add_argument(
        "-p",
        "--predictor",
        help="a name with options, as in prnn:modules=5 (default: gru; see the predictors verb)",
    )
    rate = parser.add_mutually_exclusive_group()
    rate.add_argument(
        "--bits", type=int, choices=BITS, help="a fixed rate of this many bits a sample"
    )
    rate.add_argument(
        "--bitrate",
        type=float,
        metavar="KBPS",
        help="a variable rate with this average (default: 2 bits a "
        "sample for gru; other predictors use --bits 4)",
    )
    add_tuning(parser)


def add_tuning(parser: ArgumentParser, *, several_models: bool = False) -> None:
    """The arguments named in TUNING."""
    parser.add_argument(
        "--quantizer",
        choices=("learned", "envelope", "g726"),
        help="the step rule (default: the predictor's best)",
    )
    parser.add_argument(
        "--effort",
        type=int,
        nargs="?",
        const=EFFORT_ALONE,
        metavar="0..4",
        help="search 2**N paths; 0 is the fastest (default: the predictor's; alone: 3)",
    )
    parser.add_argument(
        "--no-shaping",
        dest="shaping",
        action="store_false",
        default=None,
        help="leave the noise white: better SNR, worse sound",
    )
    add_model(parser, several=several_models)
    add_plugin(parser)


def given(arguments: Namespace, names: Sequence[str]) -> Any:
    """The `Options` among `names` that the user gave."""
    return {
        name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None
    }


def numbers(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]


def add_loss(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--loss", type=float, metavar="PERCENT", help="lose this share of the packets"
    )
    parser.add_argument(
        "--redundancy",
        action="store_true",
        help="repeat each packet in the next, for one packet more of delay",
    )


def add_input(parser: ArgumentParser, *, short_names: bool = False) -> None:
    """The arguments that `input_options` reads. A verb that codes nothing has `short_names`."""

    def g726(name: str) -> list[str]:
        return [f"--input-{name}", *[f"--{name}"] * short_names]

    group = parser.add_argument_group("input with no header (by default from its name and data)")
    group.add_argument(
        "--input-format", metavar="NAME", help="as its extension would be: ul, al, sln, g726-32..."
    )
    group.add_argument("--input-rate", type=int, metavar="HZ", help="its sample rate")
    group.add_argument("--input-channels", type=int, metavar="N", help="its interleaved channels")
    group.add_argument(
        "--packet-size", type=int, metavar="BYTES", help="the size of each packet, with its header"
    )
    group.add_argument(
        "--packet-header", type=int, metavar="BYTES", help="skip this much of each packet"
    )
    group = parser.add_argument_group("G.726 input (by default from its header, name and data)")
    group.add_argument(*g726("bits"), type=int, choices=BITS, help="bits a sample")
    group.add_argument(
        *g726("packing"), choices=("msb", "lsb"), help="which end of a byte holds the first code"
    )
    group.add_argument(*g726("dialect"), choices=DIALECTS, help="whose arithmetic wrote it")


def add_input_unlisted(parser: ArgumentParser) -> None:
    """The same arguments, left out of the help of a verb that seldom needs them."""
    listed = len(parser._actions)
    add_input(parser)
    for action in parser._actions[listed:]:
        action.help = SUPPRESS
    parser.epilog = "For recordings with no header, it takes the input options of encode."


def input_options(arguments: Namespace) -> InputOptions:
    return InputOptions(
        arguments.input_format,
        arguments.input_rate,
        arguments.input_channels,
        arguments.input_bits,
        arguments.input_packing,
        arguments.input_dialect,
        arguments.packet_size,
        arguments.packet_header,
    )


def with_effort_spelled_out(words: Sequence[str]) -> list[str]:
    """argparse would take the file name after a lone --effort for its number."""
    spelled = list(words)
    for place, (word, following) in enumerate(itertools.pairwise(words)):
        if word == "--":
            break
        if word == "--effort" and not re.fullmatch(r"[-+]?[\d.]*\d", following):
            spelled[place] = f"--effort={EFFORT_ALONE}"
    return spelled
