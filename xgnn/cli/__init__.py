"""The `xgnn` command."""

import argparse
import sys
from collections.abc import Sequence

import xgnn
from xgnn.cli import convert, inspection
from xgnn.cli.doctor import command as doctor
from xgnn.cli.train import command as train

__all__ = ["main"]

# Each module has `add_arguments` and `run`, and its docstring is the command's help.
COMMANDS = {"train": train, "convert": convert, "inspect": inspection, "doctor": doctor}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command that `argv` names, and returns the exit status."""
    parser = argparse.ArgumentParser(
        prog="xgnn",
        description="Graph neural networks for JAX and PyTorch.",
        epilog="Run `xgnn COMMAND --help` for a command's options and examples.",
    )
    parser.add_argument("--version", action="version", version=f"xgnn {xgnn.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=(command.__doc__ or "").partition("\n")[0],
            description=command.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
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
