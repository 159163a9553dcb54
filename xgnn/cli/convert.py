"""Convert a checkpoint to another format, or a torch model to JAX.

examples:
  xgnn convert gat.ckpt gat.safetensors
  xgnn convert lightning.ckpt gat.pt --rename net= --drop criterion
  xgnn convert models:Net net.safetensors --example models:example
"""

import argparse
import functools
from pathlib import Path

from xgnn.checkpoint import files
from xgnn.checkpoint.contents import Checkpoint
from xgnn.checkpoint.names import renamer, with_names, without_wrappers
from xgnn.cli import torch_models
from xgnn.files.atomic import is_same_file


def _rule(text: str) -> tuple[str, str]:
    old, sign, new = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form OLD=NEW")
    return old, new


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="SRC",
        help="a checkpoint in any format; or, with --example, MODULE:NAME of a torch model, "
        "its class, or a function that returns it",
    )
    add("destination", metavar="DST", help="the file to write, or the folder for Orbax")
    add(
        "--format",
        choices=files.FORMATS,
        help="the format to write (default: the one that the extension of DST names, or Orbax "
        "if DST has no extension)",
    )
    repeated = functools.partial(add, action="append", default=[])
    repeated(
        "--rename",
        type=_rule,
        metavar="OLD=NEW",
        help="replace OLD by NEW at the start of the weights' names; may be repeated",
    )
    repeated(
        "--drop",
        metavar="NAME",
        help="leave out the weights whose names start with NAME; may be repeated",
    )
    add("--weights-only", action="store_true", help="leave out the optimizer's state")
    torch_models.add_arguments(parser)


def _format_for(name: str) -> str:
    suffix, format = Path(name).suffix, files.format_named_by(name)
    if suffix and format is None:
        raise ValueError(f"{suffix} is no known extension; pass --format {'|'.join(files.FORMATS)}")
    return format or "orbax"


def _renamed(stored: Checkpoint, rules: dict[str, str | None]) -> Checkpoint:
    """Applies the rules, and strips the prefixes that DDP and `torch.compile` put on names."""
    by_rules = renamer(rules or None, stored.weights)
    is_parallel = stored.version is None and all(
        name.replace("_orig_mod.", "").startswith("module.") for name in stored.weights
    )
    # PyG's BatchNorm alone keeps its weights under "module" too.
    is_parallel &= "running_mean" not in map(without_wrappers, stored.weights)

    def new_name(name: str) -> str | None:
        found = by_rules(name)
        found = found and found.replace("_orig_mod.", "")
        return found.removeprefix("module.") if found and is_parallel else found

    stored.spec = None if rules else stored.spec
    return with_names(stored, new_name)


def run(arguments: argparse.Namespace) -> int:
    format = arguments.format or _format_for(arguments.destination)
    if arguments.example:
        return torch_models.run(arguments, format)
    is_model = ":" in arguments.source and not Path(arguments.source).exists()
    if is_model or arguments.weights or arguments.capacity:
        raise ValueError("a torch model is converted on an example of a call; pass --example")
    stored, destination = files.read(arguments.source), Path(arguments.destination)
    is_lossy = stored.ignored or arguments.drop or arguments.weights_only
    if is_lossy and is_same_file(destination, arguments.source):
        raise ValueError(f"{destination} holds more than would be written; choose another DST")
    try:
        stored.optimizer = None if arguments.weights_only else stored.moments()
    except ValueError as error:
        raise ValueError(f"{error}; or pass --weights-only") from None
    stored = _renamed(stored, dict(arguments.rename) | dict.fromkeys(arguments.drop))
    files.write(stored, arguments.destination, format)
    state = "" if stored.optimizer is None else " and the optimizer's state"
    print(f"Wrote {len(stored.weights)} weights{state} to {arguments.destination}, as {format}")
    if stored.ignored:
        print(f"Left out: {', '.join(map(repr, stored.ignored))}")
    return 0
