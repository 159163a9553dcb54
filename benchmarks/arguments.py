"""The options that the benchmark programs share."""

import argparse
import sys
from pathlib import Path

from benchmarks.processes import DATA


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"is {text}; expected at least 1")
    return int(text)


def parser(
    program: str, description: str | None, rounds: int | None = None, data: bool = False
) -> argparse.ArgumentParser:
    """With `--rounds` if it has a default, and with `--data` for a program that reads files."""
    made = argparse.ArgumentParser(f"python -m benchmarks.{program}", description=description)
    if rounds:
        made.add_argument(
            "--rounds", type=count, default=rounds, help=f"turns of each (default: {rounds})"
        )
    if data:
        where = "the real graphs' folder (default: XGNN_DATA, or ../shared/data)"
        made.add_argument("--data", type=Path, default=DATA, help=where)
    return made


def skip(what: str, missing: Path) -> None:
    print(f"Skipped {what}: there is no {missing}; name its folder with --data.", file=sys.stderr)
