"""Adds one step to setuptools' build: compiling the kernels. All else is in pyproject.toml."""

import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

BUILT = Path("adpcm_nn", "kernels", "built")


class BuildWithKernels(build_py):
    """Compiles in the source tree, where an editable install or the next build finds the code."""

    def run(self) -> None:
        super().run()
        if subprocess.run([sys.executable, "-m", "adpcm_nn.precompile"]).returncode:
            self.warn("some code did not compile now, and will be compiled when it is first used")
        if not self.editable_mode:
            shutil.rmtree(self.build_lib / BUILT, ignore_errors=True)
            for folder in BUILT.glob(f"{sys.implementation.cache_tag}*"):
                shutil.copytree(folder, self.build_lib / folder)


class ForOnePlatform(Distribution):
    def has_ext_modules(self) -> bool:
        """Machine code ties a wheel to a platform and to a release of Python."""
        return True


setup(cmdclass={"build_py": BuildWithKernels}, distclass=ForOnePlatform)
