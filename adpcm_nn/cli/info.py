"""Describe a coded file; for headerless G.726, rank the ways to read it."""

import json
from argparse import ArgumentParser, Namespace

from adpcm_nn.cli import options
from adpcm_nn.cli.messages import FAILED, complain, print_table, say
from adpcm_nn.errors import CodecError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="- is standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_g726_reading(parser)


def run(arguments: Namespace) -> int:
    from adpcm_nn.files.description import describe

    try:
        facts = describe(arguments.file, options.g726_overrides(arguments))
    except CodecError as error:
        return complain(error, arguments.file)
    if arguments.json:
        print(json.dumps(facts, indent=2))
    else:
        for name, value in facts.items():
            if value is not None and not isinstance(value, list):
                print(f"{name:<15}{value}")
        if "candidates" in facts:
            print()
            print_table(
                ("reading", "kbit/s", "score, dB", "illegal codes"),
                [
                    (
                        f"--bits {c['bits']} --packing {c['packing']}",
                        str(8 * c["bits"]),
                        f"{c['score_db']:.1f}",
                        f"{c['illegal_codes']:.1%}",
                    )
                    for c in facts["candidates"]
                ],
            )
    for fault in facts["faults"]:
        say(f"adpcm-nn: {arguments.file}: {fault}")
    return FAILED if facts["faults"] else 0
