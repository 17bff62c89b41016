"""Check that other processors and settings decode to the same bits as this one.

    python tools/portability.py SPEECH_FOLDER [--docs docs]

It decodes the golden streams, and ten minutes of speech coded here with no key frames.
other_systems.py has Windows and arm64.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import golden
from doc_tables import measuring_parser


def main() -> None:
    parser = measuring_parser(__doc__, "speech")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        speech = Path(name, "speech")
        golden.add(speech, arguments.speech)
        runs: dict[str, tuple[list[str], dict[str, str]]] = {
            "this processor": ([], {}),
            "`NUMBA_CPU_NAME=generic`": ([], {"NUMBA_CPU_NAME": "generic"}),
            "flush-to-zero on": (["--flush-to-zero"], {}),
        }
        rows = []
        for label, (flags, variables) in runs.items():
            commands = (
                [sys.executable, golden.__file__, "check", str(folder), *flags]
                for folder in (golden.FOLDER, speech)
            )
            statuses = [
                subprocess.run(command, env=os.environ | variables).returncode
                for command in commands
            ]
            rows.append([label, *("**differs**" if status else "identical" for status in statuses)])
    arguments.docs.table(
        "portability", ["Decoded on", "Golden streams", "Ten minutes of speech"], rows
    )
    raise SystemExit(any("**differs**" in row for row in rows))


if __name__ == "__main__":
    main()
