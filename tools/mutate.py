"""Shows which frozen constants the golden streams hold, by changing each in turn.

    python tools/mutate.py [PATTERN ...] [--tables] [--list]

In a scratch copy of the package it changes one number or one option's default, and
decodes the golden streams that use that module until one goes wrong. A change that none notices
is a survivor. That is right for a limit or an encoder's choice, and otherwise a stream is missing.

PATTERN chooses constants, as in 'predictors/gru/*' or '* SPAN_MS', and the numbers inside
functions, as in '* gain_period()'. Only the last number of a table is changed, unless `--tables` is
given. Most changes cost a compile, which takes seconds.
"""

import argparse
import ast
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
GOLDEN = ROOT / "tests" / "golden"
FROZEN = ("predictors/gru", "codecs", "predictors")
#: The processor time that one stream may take, so that a decoder which hangs is noticed too.
PATIENCE_S = 30

_VARIABLE = ["speech-extremes-rls", "speech-rls", "rls-variable"]
_GRU = ["speech-extremes", "speech-8k*", "speech-16k", "speech-48k-stereo", "speech-35s"]
_LINEAR = ["speech-rls", "speech-lms", "speech-extremes-[rl]?s*", "speech-[rl]?s-options"]
_NETWORKS = ["speech-elman", "speech-prnn", "elman-narx", "prnn-paper", "speech-*n-options"]
#: The streams for the first of these that a constant matches. Those quickest to compile are first.
STREAMS = {
    "predictors/gru/*": _GRU,
    "predictors/online/networks.py *": ["speech-prnn*", *_NETWORKS],
    "predictors/online/linear.py *": _LINEAR,
    "predictors/online/setups.py *": _LINEAR + _NETWORKS,
    "predictors/online/linear_stage.py *": _LINEAR + _NETWORKS,
    "predictors/online/*": _NETWORKS,
    "predictors/linear/pole_zero.py *": ["speech-pole-zero"],
    "predictors/*": _LINEAR + _GRU,
    "* gain_period()": ["v2-6k", "v2-11k", "v2-16k"],
    "codecs/adpcm/layouts.py *": ["v2-lossless-s*o", "v2-lossless-5*", "v2-*stereo*", "v2-dtx*"],
    "codecs/adpcm/*/lossless.py *": ["v2-lossless*"],
    "codecs/adpcm/*/alphabets.py *": ["v2-lossless*"],
    "codecs/adpcm/* ENVELOPE_SHAPES": ["rls-?bit"],
    "codecs/adpcm/* LEARNED_SHAPES": ["gru-?bit"],
    "codecs/adpcm/rules/scaled_rule.py *": ["rls-?bit"],
    "codecs/adpcm/*": [*_VARIABLE, *_GRU, "v2-extremes"],
    "codecs/g726/*": ["rls-g726*", "speech-extremes-g726"],
    "*": [*_VARIABLE, "v2-*"],
}


class Mutant(NamedTuple):
    path: str
    name: str
    node: ast.Constant
    replacement: str

    @property
    def label(self) -> str:
        return f"{self.path} {self.name}"

    def __str__(self) -> str:
        new = self.replacement if len(self.replacement) < 20 else "another choice"
        return f"{self.label}, line {self.node.lineno}: {self.node.value!r} -> {new}"

    def applied(self, source: bytes) -> bytes:
        lines = source.splitlines(keepends=True)
        line = lines[self.node.lineno - 1]
        before = line[: self.node.col_offset]
        after = line[self.node.end_col_offset :]
        lines[self.node.lineno - 1] = before + self.replacement.encode() + after
        return b"".join(lines)


def _nudged(value: object) -> str:
    if isinstance(value, bool):
        return str(not value)
    if isinstance(value, int):
        return str(value - 1 if value > 1 else value + 1)
    assert isinstance(value, float)
    return f"{0.99 * value or 0.001:#.6g}"


def _numbers(node: ast.AST) -> Iterator[ast.Constant]:
    """The numbers written in some code, but for keys, enumerations and `field` settings."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield node
    elif not (isinstance(node, ast.Call) and ast.unparse(node.func) in ("range", "field")):
        for child in node.values if isinstance(node, ast.Dict) else ast.iter_child_nodes(node):
            yield from _numbers(child)


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for statement in body:
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                yield from zip(map(ast.unparse, names), values, strict=True)
            case ast.Assign(targets=[target], value=value):
                yield ast.unparse(target), value
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                yield ast.unparse(target), value
            case ast.FunctionDef(name="setup_option", body=[ast.Return(ast.expr() as value)]):
                yield "setup", value
            case ast.FunctionDef():
                yield from ((f"{statement.name}()", each) for each in _numbers(statement))
            case ast.ClassDef():
                for name, value in _assignments(statement.body):
                    yield f"{statement.name}.{name}", value


def _changes(value: ast.expr, tables: bool) -> Iterator[tuple[ast.Constant, str]]:
    match value:
        case ast.Call(func=ast.Name("option"), args=[ast.Constant() as default, *_]):
            choices = ast.unparse(value.keywords[0].value) if value.keywords else ""
        case ast.Call(func=ast.Name("changed_default"), args=[name, ast.Constant() as default]):
            choices = f"OnlineNetwork.__dataclass_fields__[{ast.unparse(name)}].metadata['among']"
        case _:
            numbers = list(_numbers(value))
            yield from ((each, _nudged(each.value)) for each in numbers[0 if tables else -1 :])
            return
    if isinstance(default.value, str):
        yield default, f"min(set({choices}) - {{{default.value!r}}})"
    else:
        yield default, _nudged(default.value)


def mutants(tables: bool = False) -> Iterator[Mutant]:
    package = ROOT / "adpcm_nn"
    paths = (path for folder in FROZEN for path in sorted((package / folder).rglob("*.py")))
    for path in dict.fromkeys(paths):
        for name, value in _assignments(ast.parse(path.read_bytes()).body):
            for node, replacement in _changes(value, tables):
                yield Mutant(path.relative_to(package).as_posix(), name, node, replacement)


def streams_for(mutant: Mutant) -> list[str]:
    patterns = next(each for key, each in STREAMS.items() if fnmatchcase(mutant.label, key))
    paths = (path for pattern in patterns for path in sorted(GOLDEN.glob(f"{pattern}.adnn")))
    return [path.name for path in dict.fromkeys(paths)]


def _decode(scratch: Path, names: list[str], passed: Connection) -> None:
    """In a child process: send the name of each stream that matches, until one does not."""
    sys.stderr = open(os.devnull, "w")
    sys.path.insert(0, str(scratch / "tools"))
    golden = importlib.import_module("golden")
    assert Path(golden.adpcm_nn.__file__).is_relative_to(scratch)
    hashes = golden.on_record(GOLDEN)
    for name in names:
        signal.setitimer(signal.ITIMER_PROF, PATIENCE_S)  # Its signal ends the process.
        if golden.digest((GOLDEN / name).read_bytes()) != hashes[name]:
            return
        passed.send(name)


def first_to_fail(scratch: Path, names: list[str]) -> str | None:
    passed, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=_decode, args=(scratch, names, sender)
    )
    child.start()
    child.join()
    for name in names:
        if not passed.poll():
            return name
        passed.recv()
    return None


def survivors(chosen: list[Mutant], scratch: Path) -> Iterator[Mutant]:
    shutil.copytree(ROOT / "adpcm_nn", scratch / "adpcm_nn")
    (scratch / "tools").mkdir()
    shutil.copy(ROOT / "tools" / "golden.py", scratch / "tools")
    sound = set()
    for mutant in chosen:
        path = scratch / "adpcm_nn" / mutant.path
        source = path.read_bytes()
        path.write_bytes(mutant.applied(source))
        witness = first_to_fail(scratch, streams_for(mutant))
        path.write_bytes(source)
        if witness and witness not in sound and first_to_fail(scratch, [witness]):
            raise SystemExit(f"{witness} fails with nothing changed")
        sound.add(witness)
        print(mutant, f"is noticed by {witness}" if witness else "SURVIVES", flush=True)
        if not witness:
            yield mutant


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--tables", action="store_true")
    parser.add_argument("--list", action="store_true", help="name the changes, and try none")
    arguments = parser.parse_args()
    every = list(mutants(arguments.tables))
    chosen = [m for m in every if any(fnmatchcase(m.label, each) for each in arguments.patterns)]
    if arguments.list:
        print(*chosen, sep="\n")
        return
    with tempfile.TemporaryDirectory() as folder:
        # Python would take a file changed twice in one second for the same file.
        sys.dont_write_bytecode = True
        os.environ.setdefault("NUMBA_CACHE_DIR", folder)
        os.environ.setdefault("NUMBA_OPT", "0")
        # The children inherit a compiler that has already started up.
        importlib.import_module("numba").njit(lambda: 0)()
        left = list(survivors(chosen, Path(folder).resolve()))
    print(f"\n{len(chosen)} of {len(every)} changes tried, {len(left)} survive", *left, sep="\n")


if __name__ == "__main__":
    main()
