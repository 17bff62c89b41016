"""Run the main job and the golden streams on another system, with the oldest libraries allowed.

    python tools/other_systems.py windows|arm64 [--folder FOLDER]

Windows runs under Wine, and arm64 under qemu-user. Python comes from conda-forge, through
micromamba. FOLDER keeps it, with the libraries, for the next run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
RELEASE = (ROOT / ".python-version").read_text().strip()
#: Each system's name in conda-forge, and in the names of its wheels.
PLATFORMS = {
    "windows": ("win-64", ["win_amd64"]),
    "arm64": ("linux-aarch64", ["manylinux_2_28_aarch64", "manylinux2014_aarch64"]),
}


def oldest_libraries() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return [each.replace(">=", "==") for each in project["dependencies"]]


def python_of(system: str, folder: Path) -> list[str]:
    """The command that runs that system's Python, which is first installed in `folder`."""
    subdir, tags = PLATFORMS[system]
    prefix = folder.absolute() / system
    site = prefix / ("Lib" if system == "windows" else f"lib/python{RELEASE}") / "site-packages"
    if not (site / "numba").exists():
        conda = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
        packages = [f"python={RELEASE}", *["sysroot_linux-aarch64=2.28"] * (system == "arm64")]
        variables = os.environ | {"CONDA_OVERRIDE_GLIBC": "2.28"}
        subprocess.run([*conda, "--platform", subdir, *packages], env=variables, check=True)
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", str(site)]
        wheels = [f"--python-version={RELEASE}", *(f"--platform={tag}" for tag in tags)]
        subprocess.run([*pip, "--only-binary=:all:", *wheels, *oldest_libraries()], check=True)
    if system == "windows":
        # NumPy needs more of the C library than Wine has, so it gets conda-forge's copy. Python's
        # `platform` would crash Wine's WMI, and does without it.
        libraries = "WINEDLLOVERRIDES=ucrtbase=n,b;wbemprox=d"
        settings = [f"WINEPREFIX={prefix}-wine", "WINEDEBUG=-all", libraries]
        wine = ["env", *settings, "wine"]
        subprocess.run(["env", *settings, "wine", "winecfg", "-v", "win10"], check=True)
        return [*wine, str(prefix / "python.exe")]
    libc = prefix / "aarch64-conda-linux-gnu" / "sysroot"
    return ["qemu-aarch64", "-L", str(libc), str(prefix / "bin" / "python")]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("system", choices=PLATFORMS)
    parser.add_argument("--folder", type=Path, default=ROOT / "out")
    arguments = parser.parse_args()
    python = python_of(arguments.system, arguments.folder)
    with tempfile.TemporaryDirectory() as work:
        for words in (
            ["-m", "adpcm_nn", "encode", "samples", "-o", f"{work}/coded", "--verify"],
            ["-m", "adpcm_nn", "info", f"{work}/coded"],
            ["-m", "adpcm_nn", "decode", f"{work}/coded", "-o", f"{work}/back"],
            ["tools/golden.py", "check"],
        ):
            # Wine gives Python no usable standard handles unless they are pipes.
            done = subprocess.run([*python, *words], cwd=ROOT, input=b"", capture_output=True)
            print((done.stdout + done.stderr).decode(errors="replace"), flush=True)
            done.check_returncode()


if __name__ == "__main__":
    main()
