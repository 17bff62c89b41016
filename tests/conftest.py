import os
from typing import NamedTuple

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class Outcome(NamedTuple):
    status: int
    out: str
    messages: list[str]

    def failed_with(self, words, status=1):
        """Whether it exited with `status`, having said one line, which holds `words`."""
        assert (self.status, len(self.messages)) == (status, 1), self
        return words in self.messages[0]


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs `adpcm-nn` in this process, in an empty folder."""
    from adpcm_nn.cli.main import main

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, errors = capfd.readouterr()
        return Outcome(
            status, out, [line for line in errors.splitlines() if "compiling" not in line]
        )

    monkeypatch.chdir(tmp_path)
    return run
