"""Runs the binding tests on the abi3 wheel, with the oldest and the newest frameworks.

The oldest are the lower bounds in pyproject.toml, and the newest are what pip finds. Their
environments take several GB each, and are kept in build/versions.

Arguments: the Python for the oldest, and the Python for the newest.
"""

import subprocess
import sys
import tomllib

from environments import ROOT, output, package, pinned

TESTS = [
    "test_torch_eager.py",
    "test_torch_transforms.py",
    "test_jax_transforms.py",
    "test_tracing.py",
    "test_interchange.py",
    "test_bad_input.py",
    "test_numerics.py",
    "test_specs.py",
    "test_checkpoint.py",
    "test_karate.py",
]
TOOLS = pinned("pytest", "pytest-xdist", "hypothesis", "torch-geometric", "networkx", "flatbuffers")
VERSIONS = """
import importlib.metadata as m, platform
print("Python", platform.python_version())
print(*(f"{name} {m.version(name)}" for name in ("torch", "jax", "flax")), sep=", ")
"""


def passes(name: str, base: str, frameworks: list[str]) -> bool:
    home = ROOT / "build" / "versions" / name
    python, wheel = home / "bin" / "python", package("*-abi3-*.whl")
    output(base, "-m", "venv", home, cwd=ROOT)
    install = python, "-m", "pip", "install"
    output(*install, "--upgrade", wheel, *frameworks, *TOOLS, cwd=home)
    output(*install, "--force-reinstall", "--no-deps", wheel, cwd=home)
    print(output(python, "-c", VERSIONS, cwd=home), flush=True)
    # The tests start outside the checkout, and the emulator there belongs to another build.
    variables = "XGNN_TEST_DEVICES=cpu", f"XGNN_BUILD={home}"
    tests = [ROOT / "tests" / file for file in TESTS]
    command = ["env", *variables, python, "-m", "pytest", "-q", "-n", "auto", *tests]
    return subprocess.run(command, cwd=home).returncode == 0


if __name__ == "__main__":
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    bounds = extras["torch"] + extras["jax"]
    oldest = passes("oldest", sys.argv[1], [bound.replace(">=", "==") for bound in bounds])
    newest = passes("newest", sys.argv[2], bounds)
    sys.exit(not (oldest and newest))
