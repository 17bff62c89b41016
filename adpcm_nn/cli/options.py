"""Arguments that several verbs share."""

import itertools
import re
from argparse import SUPPRESS, ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from adpcm_nn.files.input_options import InputOptions

if TYPE_CHECKING:
    from adpcm_nn.files.readers.adnn import Decoding

DIALECTS = ("standard", "ffmpeg", "libsndfile")
BITS = (2, 3, 4, 5)
EFFORT_ALONE = 3
TUNING = ("quantizer", "effort", "shaping", "model")
CODEC = ("predictor", "bits", "bitrate", *TUNING)


def add_plugin(parser: ArgumentParser | _ArgumentGroup) -> None:
    about = "run this Python file to get its predictors"
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE", help=about)


def add_model(parser: ArgumentParser | _ArgumentGroup, *, several: bool = False) -> None:
    about = "trained weights, as from the train verb" + "; may be repeated" * several
    action = "append" if several else "store"
    parser.add_argument("--model", action=action, metavar="FILE", help=about)


def add_force(parser: ArgumentParser) -> None:
    about = "replace an existing output file"
    parser.add_argument("-f", "--force", action="store_true", help=about)


def add_threads(parser: ArgumentParser) -> None:
    about = "how many cores to use (default: all)"
    parser.add_argument("--threads", type=int, metavar="N", help=about)


def add_names(parser: ArgumentParser, suffix: str) -> None:
    """The inputs and outputs of a verb that writes files with `suffix`."""
    forms = ("IN [OUT]", "FILE_OR_FOLDER... --output-dir FOLDER")
    parser.usage = "\n       ".join(f"%(prog)s {form} [options]" for form in forms)
    about = f"OUT defaults to IN with {suffix}; - is a pipe"
    parser.add_argument("names", nargs="+", metavar="IN [OUT]", help=about)
    about = "take every name as an input, and write here"
    parser.add_argument("-o", "--output-dir", metavar="FOLDER", help=about)
    add_force(parser)


def add_decoding(parser: ArgumentParser) -> None:
    """The arguments that `decoding` reads."""
    add = parser.add_argument
    add("--start", type=float, default=0.0, metavar="S", help="begin this many seconds in")
    add("--duration", type=float, metavar="S", help="stop after this many seconds")
    about = "give the exact samples, without the filter that makes them sound better"
    add("--no-enhance", dest="enhance", action="store_false", help=about)
    add_model(parser)
    add_plugin(parser)


def decoding(arguments: Namespace) -> Decoding:
    from adpcm_nn.files.readers.adnn import Decoding

    return Decoding(arguments.start, arguments.duration, arguments.model, arguments.enhance)


def add_codec(parser: ArgumentParser) -> _ArgumentGroup:
    """The arguments named in CODEC. Returns the group of those that few people need."""
    add_rate = parser.add_mutually_exclusive_group().add_argument
    about = "a variable rate with this average (default: 2 bits a sample for gru; else --bits 4)"
    add_rate("--bitrate", type=float, metavar="KBPS", help=about)
    add_rate("--bits", type=int, choices=BITS, help="a fixed rate of this many bits a sample")
    about = "a name with options, as in prnn:modules=5 (default: gru; see the predictors verb)"
    parser.add_argument("-p", "--predictor", help=about)
    return add_tuning(parser)


def add_tuning(parser: ArgumentParser, *, several_models: bool = False) -> _ArgumentGroup:
    """The arguments named in TUNING."""
    group = parser.add_argument_group("tuning the codec")
    add = group.add_argument
    about = "how hard to search for the codes that sound best; 0 does not search, and is the "
    about += f"fastest (default: 1, or 0 with the g726 quantizer; alone: {EFFORT_ALONE})"
    add("--effort", type=int, nargs="?", const=EFFORT_ALONE, metavar="0..4", help=about)
    about = "leave the noise white: better SNR, worse sound"
    add("--no-shaping", dest="shaping", action="store_false", default=None, help=about)
    about = "the step rule (default: the predictor's best)"
    add("--quantizer", choices=("learned", "envelope", "g726"), help=about)
    add_model(group, several=several_models)
    add_plugin(group)
    return group


def given(arguments: Namespace, names: Sequence[str]) -> Any:
    """The `Options` among `names` that the user gave."""
    return {
        name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None
    }


def numbers(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]


def add_input(parser: ArgumentParser, *, listed: bool = False, short_names: bool = False) -> None:
    """The arguments that `input_options` reads. A verb that codes nothing has `short_names`.

    Few people need them, so only the verbs that are for files have them `listed` in their help.
    """
    group = parser.add_argument_group("input with no header (by default from its name and data)")

    def add(name: str, meaning: str, g726: bool = False, **details: Any) -> None:
        names = [name, *[name.replace("input-", "")] * (g726 and short_names)]
        group.add_argument(*names, help=meaning if listed else SUPPRESS, **details)

    add("--input-format", "as its extension would be: ul, al, sln, g726-32...", metavar="NAME")
    add("--input-rate", "its sample rate", type=int, metavar="HZ")
    add("--input-channels", "its interleaved channels", type=int, metavar="N")
    add("--packet-size", "the size of each packet, with its header", type=int, metavar="BYTES")
    add("--packet-header", "skip this much of each packet", type=int, metavar="BYTES")
    add("--input-bits", "G.726's bits a sample", True, type=int, choices=BITS)
    add("--input-packing", "where in a byte its first code is", True, choices=("msb", "lsb"))
    add("--input-dialect", "whose arithmetic wrote it", True, choices=DIALECTS)
    if not listed:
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
