"""The manual's examples, run as they are typed. Blocks marked `console` need a device or hours."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import adpcm_nn
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These set up what the tests are already running in, or need a sound card.
NOT_RUN = re.compile(r"^(make|source|adpcm-nn loopback) .*\n", re.MULTILINE)


def blocks(page, language):
    return "".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    )


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, kind, id=f"{page.stem}-{kind}")
        for page in PAGES
        for kind in ("sh", "python")
        if blocks(page, kind)
    ],
)
def test_the_examples_run(tmp_path, page, language):
    for name in ("samples", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    (script := tmp_path / "example").write_text(NOT_RUN.sub("", blocks(page, language)))
    words = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [*words, script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path},
    )
    assert done.returncode == 0, done.stderr


def test_the_worked_hex_example_decodes_as_it_says():
    text = (ROOT / "docs" / "format.md").read_text("utf-8")
    data = bytes.fromhex("".join(re.findall(r"^((?:[0-9a-f]{2} )+) ", text, re.MULTILINE)))
    assert f"They decode to `{adpcm_nn.decode(data)[0].tolist()}`" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere_and_tables_are_filled(page):
    text = page.read_text("utf-8")
    assert not re.search(r"<!-- table: \S+ -->\n(?!\|)", text)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]
