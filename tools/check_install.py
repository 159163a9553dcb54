"""Installs the wheel and the sdist as users do, and runs `xgnn train` with one framework present.

The wheel was built from the sdist, with CUDA kernels if nvcc is found. Here nvcc is hidden, so
the sdist builds for the CPU alone, and the wheel runs without a toolkit.

Arguments: a Python that takes the wheel, and auditwheel.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environments import ROOT, output, package, pinned


def expect(text: str, part: str) -> None:
    if part not in text:
        sys.exit(f"expected {part!r} in:\n{text}")


def audit(auditwheel: Path, wheel: Path) -> None:
    report = " ".join(output(auditwheel, "show", wheel, cwd=ROOT).split())
    print(f"{wheel.stat().st_size / 1e6:.1f} MB. {report}")
    # A library that the policy does not allow would leave the plain linux tag.
    expect(report, 'consistent with the following platform tag: "manylinux')
    if needed := re.findall(r"lib(?:torch|c10|jax|xla|cu|nv|gomp)\S*", report):
        sys.exit(f"the wheel needs {needed}")


def without_nvcc(folder: Path) -> str:
    """A PATH with every command but nvcc."""
    links = folder / "commands"
    links.mkdir()
    for place in map(Path, os.get_exec_path()):
        for command in place.glob("*"):
            if command.name != "nvcc" and not (links / command.name).is_symlink():
                (links / command.name).symlink_to(command.absolute())
    return str(links)


def check(folder: Path, wheel_python: str) -> None:
    path, cpu_only = without_nvcc(folder), "no CUDA kernels"
    in_wheel = "sm_" if shutil.which("nvcc") else cpu_only
    installs = [
        (wheel_python, package("*.whl"), "jax", "torch", [], in_wheel),
        (sys.executable, package("*.tar.gz"), "torch", "jax", pinned("torch"), cpu_only),
    ]
    for base, source, framework, absent, pins, build in installs:
        home = folder / f"with-{framework}"  # a folder called jax would pass for the package
        python, xgnn = (home / "bin" / name for name in ("python", "xgnn"))
        output(base, "-m", "venv", home, cwd=folder)
        wanted = f"xgnn[{framework}] @ {source.as_uri()}"
        output(python, "-m", "pip", "install", wanted, *pins, cwd=folder, PATH=path)
        probe = f"import importlib.util as u; print('found', u.find_spec('{absent}'))"
        expect(output(python, "-c", probe, cwd=folder), "found None")
        trained = output(xgnn, "train", "--framework", framework, cwd=folder, PATH=path)
        expect(trained, "Kernels: native")
        print(*trained.splitlines()[-2:], sep="\n")
        expect(output(xgnn, "doctor", cwd=folder, PATH=path), build)
        shadowed = subprocess.run(
            [python, "-c", "import xgnn"], cwd=ROOT, capture_output=True, text=True
        )
        expect(shadowed.stderr, "imported from the source folder")


if __name__ == "__main__":
    audit(Path(sys.argv[2]).absolute(), package("*.whl"))
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch), sys.argv[1])
    print("Both installs train.")
