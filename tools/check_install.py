"""Installs the wheel, the sdist and a git URL as users do, and trains with each.

Each install is outside the checkout, and has only one framework. The wheel was built from the
sdist, with CUDA kernels if nvcc was found. Here nvcc is hidden, so the wheel must run without a
toolkit, and the other two build for the CPU alone. The git URL installs the last commit.

Arguments: a Python that takes the wheel, auditwheel, and any of wheel, sdist and git to check
only those.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from environments import ROOT, expect, output, package, pinned


def audit(auditwheel: Path, wheel: Path) -> None:
    report = " ".join(output(auditwheel, "show", wheel, cwd=ROOT).split())
    print(f"{wheel.stat().st_size / 1e6:.1f} MB. {report}")
    # A library that the policy does not allow would leave the plain linux tag.
    expect(report, 'consistent with the following platform tag: "manylinux')
    if needed := re.findall(r"lib(?:torch|c10|jax|xla|cu|nv|gomp)\S*", report):
        sys.exit(f"the wheel needs {needed}")


def check_contents(sdist: Path) -> None:
    """The sdist may hold only tracked files, and the metadata that the build writes."""
    with tarfile.open(sdist) as archive:
        held = {member.name.partition("/")[2] for member in archive if not member.isdir()}
    if stray := held - {"PKG-INFO", *output("git", "ls-files", cwd=ROOT).splitlines()}:
        sys.exit(f"the sdist holds files that git does not track: {sorted(stray)}")


def without_nvcc(folder: Path) -> str:
    """A PATH with every command but nvcc."""
    links = folder / "commands"
    links.mkdir()
    for place in map(Path, os.get_exec_path()):
        for command in place.glob("*"):
            if command.name != "nvcc" and not (links / command.name).is_symlink():
                (links / command.name).symlink_to(command.absolute())
    return str(links)


def check(folder: Path, wheel_python: str, names: list[str]) -> None:
    path, cpu_only = without_nvcc(folder), "no CUDA kernels"
    in_wheel = "compute_" if shutil.which("nvcc") else cpu_only
    with_host = ROOT.as_uri().replace("//", "//localhost", 1)  # an older pip refuses it without
    installs = {
        "wheel": (wheel_python, package("*.whl").as_uri(), "jax", in_wheel),
        "sdist": (sys.executable, package("*.tar.gz").as_uri(), "torch", cpu_only),
        "git": (sys.executable, f"git+{with_host}", "jax", cpu_only),
    }
    for name in names or installs:
        base, url, framework, build = installs[name]
        python = folder / f"from-{name}" / "bin" / "python"
        output(base, "-m", "venv", python.parents[1], cwd=folder)
        absent, pins = ("jax", pinned("torch")) if framework == "torch" else ("torch", [])
        wanted = f"xgnn[{framework}] @ {url}"
        output(python, "-m", "pip", "install", wanted, *pins, cwd=folder, PATH=path)
        probe = f"import importlib.util as u; print('found', u.find_spec('{absent}'))"
        expect(output(python, "-c", probe, cwd=folder), "found None")
        smoke_test = ROOT / "tools" / "smoke_test.py"
        print(output(python, smoke_test, framework, build, cwd=folder, PATH=path))
        shadowed = subprocess.run(
            [python, "-c", "import xgnn"], cwd=ROOT, capture_output=True, text=True
        )
        expect(shadowed.stderr, "imported from the source folder")


if __name__ == "__main__":
    audit(Path(sys.argv[2]).absolute(), package("*.whl"))
    check_contents(package("*.tar.gz"))
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch), sys.argv[1], sys.argv[3:])
    print("Each install trains.")
