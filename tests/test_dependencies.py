import re
import sys
import tomllib

from packaging.requirements import Requirement

from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = list(map(Requirement, PROJECT["dependencies"]))


def test_all_that_a_module_imports_as_it_loads_is_declared():
    extras = [
        Requirement(line) for lines in PROJECT["optional-dependencies"].values() for line in lines
    ]
    imported = {
        name
        for path in (ROOT / "adpcm_nn").rglob("*.py")
        for name in re.findall(
            r"^(?:from|import) (\w+)(?:[.\w]*$|[.\w]* (?:import|as) )",
            path.read_text("utf-8"),
            re.M,
        )
    }
    outside = imported - sys.stdlib_module_names - {"adpcm_nn"}
    outside = {{"OpenSSL": "pyopenssl"}.get(name, name) for name in outside}
    assert "llvmlite" in outside and outside <= {each.name for each in REQUIRED + extras}
