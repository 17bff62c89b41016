"""Parses the command line, runs a verb, and turns whatever goes wrong into one line."""

import argparse
import contextlib
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

import adpcm_nn
from adpcm_nn.cli import (
    call,
    compare,
    decode,
    encode,
    gain,
    info,
    loopback,
    play,
    predictors,
    train,
)
from adpcm_nn.cli.messages import FAILED, WRONG_USAGE, MessageHandler, complain, say
from adpcm_nn.cli.options import with_effort_spelled_out
from adpcm_nn.files.destination import is_closed_pipe
from adpcm_nn.files.source import STOP_SIGNALS

VERBS = (encode, decode, info, play, loopback, call, compare, gain, predictors, train)
INTERRUPTED = 128 + signal.SIGINT
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"adpcm-nn: {message} (see {self.prog} --help)")
        raise SystemExit(WRONG_USAGE)


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="adpcm-nn", description="ADPCM speech coding with recurrent neural predictors."
    )
    parser.add_argument("--version", action="version", version=f"adpcm-nn {adpcm_nn.__version__}")
    verbs = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for verb in VERBS:
        summary = (verb.__doc__ or "").strip()
        added = verbs.add_parser(
            verb.__name__.rpartition(".")[2], help=summary, description=summary, allow_abbrev=False
        )
        added.set_defaults(run=verb.run, plugin=[])
        verb.add_arguments(added)
    # Only a verb's own parser lets options lie between names.
    if words and words[0] in verbs.choices:
        return verbs.choices[words[0]].parse_intermixed_args(with_effort_spelled_out(words[1:]))
    if not words:
        parser.print_help(sys.stderr)
        raise SystemExit(WRONG_USAGE)
    return parser.parse_args(words)


def main(words: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    arguments = _parse(words)
    logger, handler = logging.getLogger("adpcm_nn"), MessageHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        for plugin in arguments.plugin:
            adpcm_nn.load_plugin(plugin)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except (adpcm_nn.CodecError, OSError, MemoryError) as error:
        if not is_closed_pipe(error):
            return complain(error)
        # The reader has all that it wants. Keep Python from flushing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except KeyboardInterrupt:
        say("adpcm-nn: interrupted")
        return INTERRUPTED
    finally:
        logger.removeHandler(handler)


def run() -> NoReturn:
    """The entry point of the installed command."""
    # The cores are used by our own threads; BLAS's would only spin, and are slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in STOP_SIGNALS:  # Like Ctrl-C, the others must remove unfinished files.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing numba makes a few hundred thousand objects that never die. Searching them for
    # garbage as they come, and once more at the end, took a quarter of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main(sys.argv[1:])
    gc.freeze()
    if status == INTERRUPTED and threading.active_count() > 1:
        # Python would wait for each thread to come out of its compiled loop.
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
