"""List the predictors and their options, or check a plug-in."""

from argparse import ArgumentParser, Namespace
from dataclasses import Field
from typing import Any

import adpcm_nn
from adpcm_nn.cli import options
from adpcm_nn.cli.messages import FAILED


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="explain this predictor's options")
    parser.add_argument(
        "--check",
        action="store_true",
        help="test it for bounds, causality, lockstep, portability and stability",
    )
    options.add_model(parser)
    options.add_plugin(parser)


def _option_line(field: Field[Any], value: Any) -> str:
    within, among = field.metadata.get("within"), field.metadata.get("among")
    limits = " ({:g} to {:g})".format(*within) if within else ""
    if among:
        limits = f" ({', '.join(map(str, among))})"
    return f"  {f'{field.name}={value}':<26}{field.metadata.get('about', '')}{limits}"


def run(arguments: Namespace) -> int:
    from adpcm_nn.plugins import parse_predictor, predictor_classes

    if arguments.name is None:
        if arguments.check:
            raise adpcm_nn.OptionError("--check needs the name of a predictor")
        for name, kind in predictor_classes().items():
            print(f"{name:<11}", (kind.__doc__ or "").strip().partition("\n")[0])
        print("\nFor a predictor's options: adpcm-nn predictors NAME")
        return 0
    predictor = parse_predictor(arguments.name)
    if arguments.model is not None:
        predictor = predictor.with_model(arguments.model)
    if arguments.check:
        findings = adpcm_nn.check_predictor(predictor)
        print(*findings, sep="\n")
        return 0 if all(finding.passed for finding in findings) else FAILED
    print(f"{predictor.name}: {(predictor.__doc__ or '').strip()}")
    print(f"Default quantizer: {predictor.quantizer}")
    for field in predictor.options():
        print(_option_line(field, getattr(predictor, field.name)))
    return 0
