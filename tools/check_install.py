"""Installs xgnn as users do, and runs `xgnn train` with only one framework present.

The wheel has CUDA kernels if nvcc is found; the install from the git URL is for the CPU only. The
git URL is that of this checkout's last commit.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Each framework with what it needs beyond its extra, and the one that must then be absent.
FRAMEWORKS = {"jax": ([], "torch"), "torch": (["torch==2.13.0"], "jax")}


def output(*command: object, cwd: Path, **variables: str) -> str:
    print("$", *command, flush=True)
    environment = os.environ | variables
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout + done.stderr


def expect(text: str, part: str) -> None:
    if part not in text:
        sys.exit(f"expected {part!r} in:\n{text}")


def check(folder: Path) -> None:
    commit = output("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    repository = ROOT.as_uri().replace("//", "//localhost", 1)  # older pips insist on a host
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT, cwd=folder)
    (wheel,) = folder.glob("xgnn-*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")

    for framework, (pins, absent) in FRAMEWORKS.items():
        home = folder / f"with-{framework}"  # a folder called jax would pass for the package
        venv.create(home, with_pip=True)
        python, xgnn = (home / "bin" / name for name in ("python", "xgnn"))
        pip = python, "-m", "pip", "--cache-dir", folder / "cache"  # the git URL is built once
        for source in (wheel.as_uri(), f"git+{repository}@{commit}"):
            output(*pip, "uninstall", "-y", "xgnn", cwd=folder)
            output(
                *pip, "install", f"xgnn[{framework}] @ {source}", *pins, cwd=folder, XGNN_CUDA="OFF"
            )
            probe = f"import importlib.util as u; print('found', u.find_spec('{absent}'))"
            expect(output(python, "-c", probe, cwd=folder), "found None")
            trained = output(xgnn, "train", "--framework", framework, cwd=folder)
            expect(trained, "Kernels: native")
            print(*trained.splitlines()[-2:], sep="\n")
        expect(output(xgnn, "doctor", cwd=folder), "no CUDA kernels")
        shadowed = subprocess.run(
            [python, "-c", "import xgnn"], cwd=ROOT, capture_output=True, text=True
        )
        expect(shadowed.stderr, "imported from the source folder")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
    print("Every install trains.")
