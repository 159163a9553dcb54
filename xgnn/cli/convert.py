"""Write a checkpoint in another format."""

import argparse
import dataclasses
from pathlib import Path
from typing import TypeVar

from xgnn.checkpoint import files
from xgnn.checkpoint.contents import Checkpoint
from xgnn.checkpoint.names import renamer, without_wrappers

T = TypeVar("T")


def _rule(text: str) -> tuple[str, str]:
    old, sign, new = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form OLD=NEW")
    return old, new


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SRC", help="a checkpoint in any format")
    add("destination", metavar="DST", help="the file to write, or the folder for Orbax")
    add("--format", choices=files.FORMATS, help="default: by the extension of DST; none is Orbax")
    add(
        "--rename",
        type=_rule,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="change the start of names",
    )
    add(
        "--drop",
        action="append",
        default=[],
        metavar="NAME",
        help="leave out the names that start so",
    )
    add("--weights-only", action="store_true", help="leave out the optimizer's state")


def _format_for(name: str) -> str:
    suffix, format = Path(name).suffix, files.format_named_by(name)
    if suffix and format is None:
        raise ValueError(f"{suffix} is no known extension; pass --format {'|'.join(files.FORMATS)}")
    return format or "orbax"


def _renamed(stored: Checkpoint, rules: dict[str, str | None]) -> Checkpoint:
    """The wrappers of DDP and `torch.compile` go too, where the file does not say what they are."""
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

    def changed(entries: dict[str, T]) -> dict[str, T]:
        found: dict[str, T] = {}
        for name, value in entries.items():
            if (new := new_name(name)) is not None and found.setdefault(new, value) is not value:
                raise ValueError(f"{name} and another entry would both be named {new}")
        return found

    if (moments := stored.moments()) is not None:
        groups = moments.groups and [
            group | {"params": list(changed(dict.fromkeys(group["params"])))}
            for group in moments.groups
        ]
        slots = {slot: changed(values) for slot, values in moments.slots.items()}
        moments = dataclasses.replace(
            moments, slots=slots, lagging=changed(moments.lagging), groups=groups
        )
    return dataclasses.replace(
        stored,
        weights=changed(stored.weights),
        modules={
            new: m for path, m in stored.modules.items() if (new := new_name(path)) is not None
        },
        buffers=stored.buffers and list(changed(dict.fromkeys(stored.buffers))),
        aliases={k: first for k, v in changed(stored.aliases).items() if (first := new_name(v))},
        unshaped=list(changed(dict.fromkeys(stored.unshaped))),
        spec=None if rules else stored.spec,
        optimizer=moments,
    )


def run(arguments: argparse.Namespace) -> int:
    format = arguments.format or _format_for(arguments.destination)
    stored, destination = files.read(arguments.source), Path(arguments.destination)
    is_lossy = stored.ignored or arguments.drop or arguments.weights_only
    if is_lossy and destination.exists() and destination.samefile(arguments.source):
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
