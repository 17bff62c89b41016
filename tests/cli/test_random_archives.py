"""Random trees are archived, changed and archived again. Exit 0 must mean that all is there."""

import itertools
import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import adpcm_nn
from adpcm_nn import g711
from adpcm_nn.files import archive
from support import SPEECH, file_bytes

WRITERS = {
    "wav": lambda pcm: file_bytes(pcm, 8000, "WAV"),
    "WAV": lambda pcm: file_bytes(pcm, 8000, "WAV", "ULAW"),
    "flac": lambda pcm: file_bytes(pcm, 8000, "FLAC"),
    "ul": g711.encode,
    "gsm": lambda pcm: file_bytes(pcm, 8000, "RAW", "GSM610"),
    "GSM": lambda pcm: file_bytes(pcm, 8000, "RAW", "GSM610"),
    "mp3": lambda pcm: file_bytes(pcm, 8000, "MP3"),
    "001": lambda pcm: file_bytes(pcm, 8000, "AU"),
    "adnn": lambda pcm: adpcm_nn.encode(pcm, 8000, predictor="rls"),
    "dat": g711.encode,  # Nothing can tell what this is.
}
STEMS = ["msg", "MSG", "msg.wav", "msg.2", "é t", ".x", "-", "a\nb"]
FOLDERS = ["", "", "", "deep/er", ".hidden", "2026", "msg.adnn.d", "../elsewhere"]


class Tree:
    """A folder of calls, with what each file holds now and what any has been cleared of."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.out = Path(self.pick(["out", "out", "in/2026", "in/.archive"]))
        self.options = self.pick([{"lossless": True}, {"bits": 3}])
        self.current, self.erased, self.deleted = {}, [], []
        for folder in ("in", "elsewhere"):
            os.mkdir(folder)
        for link, target in {"far": "../elsewhere", "loop": ".", "up": ".."}.items():
            os.symlink(target, f"in/{link}")
        Path("in/notes.txt").write_text("who called whom")

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def write(self, path):
        start, length = self.random.integers(4000, 24000), self.pick([1600, 3200])
        pcm = SPEECH[start : start + length] // 2 + self.random.integers(-99, 99, length)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data := WRITERS[path.suffix[1:]](pcm.astype(np.int16)))
        os.utime(path, (0, 1e9))  # Dates must not be what tells them apart.
        is_coded = path.suffix not in (".dat", ".adnn")
        self.current[path] = {data, self.coded(path)} if is_coded else {data}

    def coded(self, path):
        pcm = adpcm_nn.read(path)[0]
        data = adpcm_nn.encode(pcm, 8000, predictor="rls", **self.options)
        return adpcm_nn.decode(data)[0].tobytes()

    def add(self):
        name = f"{self.pick(STEMS)}.{self.pick(list(WRITERS))}"
        path = Path(os.path.normpath(Path("in", self.pick(FOLDERS), name)))
        is_new = not path.exists() and path not in dict(self.deleted)
        if is_new and not (path.suffix == ".adnn" and path.is_relative_to(self.out)):
            self.write(path)

    def redact(self):
        path = self.pick(list(self.current))
        # One that has been renamed in the archive cannot be told from a new recording.
        if path.suffix not in (".adnn", ".GSM", ".gsm") or path.stem not in ("msg", "MSG"):
            self.erased.append(self.current[path])
            self.write(path)

    def link(self):
        link = Path(f"in/link{self.random.integers(999)}.wav")
        if not os.path.lexists(link):
            link.symlink_to(self.pick(list(self.current)).resolve())

    def remove(self, path):
        for link in Path("in").glob("link*"):
            if link.resolve() == path.resolve():
                link.unlink()
        path.unlink()
        return self.current.pop(path)

    def check(self):
        held = Counter()
        assert not list(self.out.rglob("*.part"))
        for path in self.out.rglob("*"):
            # A recording that lay in the output folder is an original, unless it has to stay.
            if path.is_file():
                held[path.read_bytes()] += 1
                if path.suffix == ".adnn":
                    held[adpcm_nn.read(path)[0].tobytes()] += 1
        stems = Counter(path.stem.lower() for path in [*self.current, *dict(self.deleted)])
        # A stream that names no source is replaced by -f, if a later input needs its name.
        rivalled = {Path(f"{stem}.adnn") for stem, count in stems.items() if count > 1}
        deleted = [each for each in self.deleted if Path(each[0].name.lower()) not in rivalled]
        for path, forms in [*self.current.items(), *deleted]:
            count = sum(held[form] for form in forms)
            lies_there = path.is_relative_to(self.out) and path in self.current
            assert count == 1 or (count == 2 and lies_there), path
        assert not any(held[form] for forms in self.erased for form in forms)


def interrupted(run, words, after):
    def stop_at_last(file, calls=itertools.count(), to_disk=archive._to_disk):  # noqa: B008
        if next(calls) >= after:
            raise KeyboardInterrupt
        to_disk(file)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive, "_to_disk", stop_at_last)
        if after % 2:  # It is killed outright, and tidies nothing away.
            patch.setattr(Path, "unlink", lambda path, missing_ok=False: None)
        run(*words)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ARCHIVE_SEEDS", 12))))
def test_after_exit_0_every_recording_is_there_once_and_current(run, seed):
    tree = Tree(seed)
    rate = ["--lossless"] if "lossless" in tree.options else ["--bits", 3]
    words = ["encode", "in", "-o", tree.out, "-p", "rls", *rate]
    for _ in range(4):
        for _ in range(5):
            tree.add()
        for change in (tree.redact, tree.link):
            if tree.current and tree.random.random() < 0.6:
                change()
        interrupted(run, words + ["-f"] * tree.pick([0, 1]), tree.random.integers(5))

        for force in ([], ["-f"], ["-f"], ["-f"]):
            if not (outcome := run(*words, *force)).status:
                break
            # The user does as the messages say, and they must be ones that leave a way on.
            for line in (line for line in outcome.messages if ": left out: " in line):
                line = line.replace("\\n", "\n")
                if unknown := re.search(r"left out: (.*\.dat): not audio", line, re.DOTALL):
                    tree.remove(Path(os.path.relpath(os.path.realpath(unknown[1]))))
                elif clash := re.search(r".*: (.*) is an input, and", line, re.DOTALL):
                    path = Path(clash[1])
                    tree.remove(path) if path in tree.current else path.unlink()
                else:
                    assert "use -f" in line and not force
        assert outcome.status == 0, outcome.messages
        tree.check()
        assert run(*words).status == 0
        tree.check()
        outside = [path for path in tree.current if not path.is_relative_to(tree.out)]
        if outside and tree.random.random() < 0.6:
            tree.deleted.append((path := tree.pick(outside), tree.remove(path)))
