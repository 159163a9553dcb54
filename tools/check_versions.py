"""Tests xgnn with the oldest and with the newest versions of what it depends on.

oldest        builds and tests with every dependency at its lower bound
libraries     puts the oldest libraries in front of this Python's frameworks, and builds nothing
newest PYTHON tests the bindings of the wheel in `dist` with the newest frameworks

Further arguments go to pytest. uv must be on PATH. The environments take several GB, and are kept
in build/versions.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import floors
from environments import ROOT, output, package, pinned

HOME = ROOT / "build" / "versions"
TOOLS = pinned("pytest", "pytest-xdist", "hypothesis", "flatbuffers")
FRAMEWORKS = "torch", "jax", "flax", "optax", "equinox"

# Patterns for folders and files in tests. These call the libraries:
LIBRARIES = ["data", "files", "distributed", "checkpoint/*format*"]
# These call NumPy's, SciPy's and torch's arrays, or train:
PROGRAMS = ["checkpoint", "cli", "core", "ops/*utilities*", "ops/*product*", "ops/*numerics*"]
BINDINGS = [
    *[
        "torch_bridge",
        "xla_ffi",
        "spec",
        "messages",
        "porting/*operations*",
        "porting/*built_in*",
        "hosts/test_tracing.py",
        "checkpoint/test_checkpoint.py",
    ],
    *["ops/*interchange*", "ops/*bad_input*", "ops/*numerics*", "data/*karate*"],
]
LIST_VERSIONS = (
    "from importlib.metadata import distributions, version; "
    "print(*(f'{x.name}=={version(x.name)}' for x in distributions()))"
)


def by_name(text: str) -> dict[str, str]:
    """The versions in a text of pins such as numpy==2.0.0."""
    pins = (word.split("==") for word in text.split() if "==" in word)
    return {floors.name_of(name): version for name, version in pins}


def resolve(python: Path, requirements: list[str], how: str = "lowest-direct") -> dict[str, str]:
    """The oldest versions of these that fit together, and the newest of what they bring along."""
    wanted = HOME / "requirements.txt"
    wanted.write_text("\n".join(requirements))
    options = (
        "--quiet",
        "--no-header",
        "--no-annotate",
        "--only-binary=:all:",
        f"--resolution={how}",
    )
    return by_name(output("uv", "pip", "compile", wanted, "-p", python, *options, cwd=HOME))


class Environment:
    """A Python, and the folders that stand in front of its own packages."""

    def __init__(self, python: Path, *in_front: Path) -> None:
        self.python = python
        self.variables = {
            "PYTHONPATH": os.pathsep.join(map(str, in_front)),
            "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        }

    @classmethod
    def holding(
        cls,
        name: str,
        base: str,
        requirements: list[str],
        *wheels: Path,
        how: str = "lowest-direct",
    ) -> "Environment":
        python, pins = HOME / name / "bin" / "python", HOME / f"{name}.txt"
        output("uv", "venv", "--allow-existing", "-p", base, HOME / name, cwd=HOME)
        versions = resolve(python, requirements, how)
        pins.write_text("\n".join([*map("==".join, versions.items()), *map(str, wheels)]))
        output("uv", "pip", "sync", pins, "-p", python, "--reinstall-package=xgnn", cwd=HOME)
        return cls(python)

    def behind(self, name: str, requirements: list[str]) -> "Environment":
        """This environment, behind a folder with the oldest versions of these requirements."""
        held, asked = self.versions(), set(map(floors.name_of, requirements))
        pins = [
            f"{library}=={version}"
            for library, version in resolve(self.python, requirements).items()
            if library not in held or (library in asked and held[library] != version)
        ]
        shutil.rmtree(HOME / name, ignore_errors=True)
        install = "uv", "pip", "install", "--no-deps", "-p", self.python
        output(*install, "--target", HOME / name, *pins, cwd=HOME)
        return Environment(self.python, HOME / name, ROOT / "tools")

    def versions(self) -> dict[str, str]:
        return by_name(output(self.python, "-c", LIST_VERSIONS, cwd=HOME, **self.variables))

    def passes(self, names: list[str], *arguments: str) -> bool:
        files = [sorted((ROOT / "tests").glob(name)) for name in names]
        if not all(files):
            sys.exit(f"nothing in tests is named {names[files.index([])]}; update {__file__}")
        declared = set(map(floors.name_of, floors.requirements()))
        held = sorted(pair for pair in self.versions().items() if pair[0] in declared)
        print("Testing with", ", ".join(map(" ".join, held)), flush=True)
        # The tests start outside the checkout, and the emulator there belongs to another build.
        variables = self.variables | {"XGNN_TEST_DEVICES": "cpu", "XGNN_BUILD": str(HOME)}
        variables["CI"] = ""  # so the emulator's tests are skipped; `make test` runs them
        options = "-q", "-n", "auto", "--maxprocesses=8", "--dist=worksteal", "-m", "not slow"
        tests = dict.fromkeys(file for found in files for file in found)
        command = [self.python, "-m", "pytest", *options, *tests, *arguments]
        return subprocess.run(command, cwd=HOME, env=os.environ | variables).returncode == 0


def oldest_wheel(builder: Environment) -> Path:
    """Built for the CPU, in a folder that is kept, so that only what changed is compiled again."""
    build = "uv", "build", "--wheel", "--clear", "--no-build-isolation", "-p", builder.python
    places = "-Cbuild-dir=build/oldest", f"--out-dir={HOME / 'wheel'}"
    output(*build, *places, cwd=ROOT, XGNN_CUDA="OFF", **builder.variables)
    return next((HOME / "wheel").glob("*.whl"))


def oldest(*arguments: str) -> bool:
    builder = Environment.holding("builder", floors.PYTHON, [*floors.BUILD, *pinned("ninja")])
    wheel = oldest_wheel(builder)
    both = Environment.holding("oldest", floors.PYTHON, floors.requirements() + TOOLS, wheel)
    # JAX needs a newer NumPy than torch does, and that NumPy a newer pandas.
    torch_alone = both.behind("oldest-for-torch", floors.requirements(["torch"]))
    unmet = floors.unmet(floors.BUILD, builder.versions())
    unmet += floors.unmet(floors.requirements(), both.versions(), torch_alone.versions())
    if unmet:
        sys.exit(f"no environment could hold the lower bound of {unmet}; raise it")
    no_jax = "-p", "without_jax", "-k", "not jax"
    results = [
        both.passes(
            [*LIBRARIES, *PROGRAMS, *BINDINGS, "layers/*graph_network*", "porting"], *arguments
        ),
        torch_alone.passes([*LIBRARIES, *PROGRAMS, "torch_bridge/*eager*"], *no_jax, *arguments),
    ]
    return all(results)


def libraries(*arguments: str) -> bool:
    others = [x for x in floors.requirements() if floors.name_of(x) not in FRAMEWORKS]
    # The pin keeps NumPy and SciPy at versions that this Python's JAX can use.
    environment = Environment(Path(sys.executable)).behind("libraries", others + pinned("jax"))
    return environment.passes(LIBRARIES, *arguments)


def newest(base: str, *arguments: str) -> bool:
    wanted = floors.requirements(["jax", "equinox", "torch", "networkx", "pyg", "ase"]) + TOOLS
    wheel = package("*-abi3-*.whl")
    python = Environment.holding("newest", base, wanted, wheel, how="highest").python
    environment = Environment(python, ROOT / "tools")
    return environment.passes(BINDINGS, "-p", "with_pyg", "-m", "", *arguments)


if __name__ == "__main__":
    HOME.mkdir(parents=True, exist_ok=True)
    check = {"oldest": oldest, "libraries": libraries, "newest": newest}[sys.argv[1]]
    sys.exit(not check(*sys.argv[2:]))
