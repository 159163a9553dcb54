"""List what a checkpoint holds.

It prints the format, the model and the optimizer, and each weight's name,
dtype and shape. No code in the file is run.
"""

import argparse
from pathlib import Path

from xgnn.checkpoint import files
from xgnn.checkpoint.contents import Checkpoint, ties_of, untied


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a checkpoint file in any format, or an Orbax folder"
    )


def _source(value: object) -> str:
    """A stored spec as the code that would make it."""
    match value:
        case {"layer": name, "options": dict(options)}:
            return f"{name}({', '.join(f'{k}={_source(v)}' for k, v in options.items())})"
        case {"converted": {"version": version}}:
            return f"one from torch, in version {version} of the format for those"
        case {"list": list(members)} | {"tuple": list(members)} | {"array": list(members)}:
            return f"[{', '.join(map(_source, members))}]"
        case {"dict": list(pairs)}:
            return f"{{{', '.join(': '.join(map(_source, pair)) for pair in pairs)}}}"
        case {"class": name} | {"function": name}:
            return str(name)
    return repr(value)


def _optimizer(stored: Checkpoint) -> str:
    try:
        moments = stored.moments()
    except ValueError as error:
        return f"not convertible: {error}"
    if moments is None:
        return "none"
    name = moments.kind if moments.groups is None else moments.algorithm or moments.kind
    return name + (f", at step {moments.step}" if moments.step else "")


def _show(line: str) -> None:
    """A file's text must not reach the terminal as control codes."""
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in line))


def run(arguments: argparse.Namespace) -> int:
    stored = files.read(arguments.file)
    ties = ties_of(stored.weights)
    distinct = untied(stored.weights).values()
    version = "" if stored.version is None else f", xgnn format version {stored.version}"
    _show(f"Format: {files.format_of(Path(arguments.file))}{version}")
    if stored.host:
        _show(f"Saved from: {stored.host}")
    _show(f"Model: {'not described' if stored.spec is None else _source(stored.spec)}")
    _show(f"Optimizer: {_optimizer(stored)}")
    if stored.ignored:
        _show(f"Other entries: {', '.join(stored.ignored)}")
    if stored.unshaped:
        _show(f"Without a shape yet: {', '.join(stored.unshaped)}")
    count, size = sum(x.size for x in distinct), sum(x.nbytes for x in distinct)
    _show(f"Weights: {len(distinct)} arrays, {count:,} values, {size:,} bytes")
    width = max(map(len, stored.weights), default=0)
    for name, array in stored.weights.items():
        tie = f"  tied to {ties[name]}" if name in ties else ""
        _show(f"  {name:{width}}  {array.dtype.name:8}  {list(array.shape)}{tie}")
    return 0
