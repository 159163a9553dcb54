"""The oldest version that the project admits of each dependency, read from where it is declared."""

import re
import tomllib
from collections.abc import Iterable, Mapping

from environments import ROOT

_PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
_EXTRAS: dict[str, list[str]] = _PYPROJECT["project"]["optional-dependencies"]
# scikit-build-core installs a CMake of this version or newer, where the machine has none.
_CMAKE = re.findall(r"required\(VERSION ([\d.]+)", (ROOT / "CMakeLists.txt").read_text())[0]

PYTHON: str = _PYPROJECT["project"]["requires-python"].removeprefix(">=")
BUILD: list[str] = [*_PYPROJECT["build-system"]["requires"], f"cmake>={_CMAKE}"]


def requirements(extras: Iterable[str] = _EXTRAS) -> list[str]:
    """What xgnn asks for when it is installed with these extras."""
    asked = [x for extra in extras for x in _EXTRAS[extra] if name_of(x) != "xgnn"]
    return _PYPROJECT["project"]["dependencies"] + asked


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def floor_of(requirement: str) -> str:
    bound = re.search(r"[>=]=\s*([\w.]+)", requirement)
    if bound is None:
        raise ValueError(f"{requirement!r} has no lower bound; give it the oldest that works")
    return bound[1]


def unmet(requirements: Iterable[str], *environments: Mapping[str, str]) -> list[str]:
    """The requirements whose lower bound is the installed version in none of the environments."""

    def release(version: str) -> str:  # 2.11.0+cpu is 2.11
        return re.sub(r"(\.0)*(\+.*)?$", "", version)

    return [
        requirement
        for requirement in requirements
        if release(floor_of(requirement))
        not in [release(versions.get(name_of(requirement), "")) for versions in environments]
    ]
