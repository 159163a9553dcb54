"""What the checks of packages share: running commands, and finding packages and pins."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def output(*command: object, cwd: Path, **variables: str) -> str:
    """What the command prints. Its failure ends this program."""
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


def package(pattern: str) -> Path:
    found = list((ROOT / "dist").glob(pattern))
    if len(found) != 1:
        sys.exit(f"expected one {pattern} in dist, and found {len(found)}; run `make dist`")
    return found[0]


def pinned(*names: str) -> list[str]:
    """These packages at their versions in the development set."""
    lines = (ROOT / "requirements-dev.txt").read_text().splitlines()
    return [next(line for line in lines if line.startswith(f"{name}==")) for name in names]
