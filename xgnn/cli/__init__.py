"""The `xgnn` command."""

import argparse
import sys
from collections.abc import Sequence

import xgnn
from xgnn.cli import convert, inspection
from xgnn.cli.doctor import command as doctor
from xgnn.cli.train import command as train

__all__ = ["main"]

COMMANDS = {"train": train, "convert": convert, "inspect": inspection, "doctor": doctor}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="xgnn", description="GNNs for JAX and PyTorch.")
    parser.add_argument("--version", action="version", version=f"xgnn {xgnn.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (ImportError, OSError, ValueError) as error:
        print(f"xgnn: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("xgnn: interrupted", file=sys.stderr)
        return 130
