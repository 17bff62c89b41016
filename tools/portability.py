"""Check that other processors and settings decode to the same bits as this one.

    python tools/portability.py SPEECH_FOLDER [--systems windows arm64] [--docs docs]

It decodes the golden streams, and ten minutes of speech coded here with no key frames. The other
systems are those of other_systems.py.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import golden
import other_systems
from doc_tables import measuring_parser


def main() -> None:
    parser = measuring_parser(__doc__, "speech")
    parser.add_argument("--systems", nargs="+", choices=other_systems.PLATFORMS, default=[])
    parser.add_argument("--folder", type=Path, default=other_systems.ROOT / "out")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        speech = Path(name, "speech")
        golden.add(speech, arguments.speech)
        here = [sys.executable]
        runs: dict[str, tuple[list[str], list[str], dict[str, str]]] = {
            "this processor": (here, [], {}),
            "`NUMBA_CPU_NAME=generic`": (here, [], {"NUMBA_CPU_NAME": "generic"}),
            "flush-to-zero on": (here, ["--flush-to-zero"], {}),
        }
        for system in arguments.systems:
            runs[system] = (other_systems.python_of(system, arguments.folder), [], {})
        rows = []
        for label, (python, flags, variables) in runs.items():
            commands = (
                [*python, golden.__file__, "check", str(folder), *flags]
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
