"""Prints the tools' results as Markdown, and puts them into the docs."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adpcm_nn.files.folders import audio_files


def measuring_parser(about: str | None, *folders: str) -> argparse.ArgumentParser:
    """The arguments of a tool that measures on `folders` of audio. `docs` comes out as a Docs."""
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in folders:
        parser.add_argument(name, type=_audio_folder)
    parser.add_argument(
        "--docs",
        type=lambda name: Docs(Path(name)),
        default=Docs(None),
        metavar="FOLDER",
        help="also rewrite the tables and figures there",
    )
    return parser


def _audio_folder(name: str) -> Path:
    if not audio_files([name]):
        raise argparse.ArgumentTypeError(f"no audio files in {name}")
    return Path(name)


class Docs:
    """With a `folder`, each table replaces the one after its marker in the pages or the README.

    A marker is a line such as `<!-- table: papers-gains -->`. With no folder, figures go to `out/`.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def table(self, name: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        text = "".join(
            f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows)
        )
        print(f"\n{name}\n\n{text}", flush=True)
        marked = re.compile(rf"(<!-- table: {name} -->\n)(?:\|.*\n)*")
        for page in (
            [*self._folder.glob("*.md"), *self._folder.parent.glob("README.md")]
            if self._folder
            else []
        ):
            if marked.search(old := page.read_text("utf-8")):
                page.write_text(marked.sub(lambda match: match[1] + text, old), "utf-8")

    def path(self, name: str) -> Path:
        """Where to write a picture or a clip."""
        path = (self._folder or Path("out")) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        print(f"writing {path}", flush=True)
        return path

    def figure(self, name: str, figure: Any) -> None:
        figure.savefig(self.path(f"figures/{name}"))
