"""A torch model as data: its arrays, and for each mode the steps that a call takes."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xgnn.core.record import Data
from xgnn.porting.formulas import Formula

# The name of an argument, and then the keys, places and fields that lead to a value in it.
Path: TypeAlias = tuple[Hashable, ...]
# The keyword with which a call marks padded nodes, if the model takes its arrays one by one.
NODE_MASK: Path = ("node_mask",)
PARAMETER, FROZEN, BUFFER, CONSTANT = "parameter", "frozen", "buffer", "constant"


class ConversionError(ValueError):
    """Raised if a torch model cannot be converted, or a call does not fit a converted model."""


@dataclass(frozen=True)
class Ref:
    """A value of a program."""

    number: int


@dataclass(frozen=True)
class Size:
    """A number that depends on the call."""

    formula: Formula


@dataclass(frozen=True)
class Length:
    """A `Size` for a rule that needs its capacity too."""

    formula: Formula


class Output(NamedTuple):
    """An array; or, without a dtype, a graph."""

    ref: Ref
    shape: tuple[Formula, ...]
    dtype: str


class Step(NamedTuple):
    """One row of the table of rules, with its arguments by name. `where` is the user's line."""

    op: str
    args: dict[str, Any]
    outputs: tuple[Output, ...]
    where: str


class Input(NamedTuple):
    """An array of the call; or, without a dtype, an integer, which is its shape's one length.

    Attributes:
        padding: the axis along which -1 in this array marks padding, if it does.
        marks: where a call may have flags, or an index, that show the padding of the first axis.
        where: for each axis, the line that fixed its length or tied it to another, if any did.
    """

    path: Path
    value: Output
    padding: int | None = None
    marks: tuple[Path, ...] = ()
    where: tuple[str, ...] = ()


class Region(NamedTuple):
    """The steps from `start` up to `stop`, which are one message over this graph."""

    start: int
    stop: int
    graph: Ref


@dataclass
class Program:
    """A call of the model in one mode.

    Attributes:
        fixed: the rest of the example, which a call must repeat.
        arrays: the values that the model's arrays give, by name.
        updates: the new values of its buffers.
        result: what the call returns, with a `Ref` for each array.
        capacities: the room for each size that is read from values, and has no bound in shapes.
        unordered: the symbols whose padding may stay between the real rows.
        indices: the inputs that only ever index, so that their padding may stay -1.
        asked: the fields of a `Data` that the model looks for. A call may add nothing to those.
        unused: what the example had in those fields, and the model does without.
    """

    inputs: list[Input]
    fixed: dict[Path, Any]
    arrays: dict[str, Output]
    steps: list[Step]
    updates: dict[str, Ref]
    result: Any
    regions: list[Region] = field(default_factory=list)
    capacities: dict[str, int] = field(default_factory=dict)
    unordered: list[str] = field(default_factory=list)
    indices: list[Ref] = field(default_factory=list)
    asked: list[Path] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)


class Slot(NamedTuple):
    """One of the model's arrays. `names` are those of the `state_dict`: several, if it is tied."""

    names: tuple[str, ...]
    kind: str
    shape: tuple[int, ...]
    dtype: str


@dataclass(eq=False)
class Blueprint:
    """All of a converted model but the values of its `state_dict`. It is never changed.

    Attributes:
        arguments: each of `forward`'s, with the name of its `inspect.Parameter` kind.
        modules: each one's path, with the first path of the same module.
        constants: the arrays that no `state_dict` holds, by the first name of their slot.
        modes: by the paths of the modules that are in evaluation mode, the program or a refusal.
        resting: those paths in a new module.
    """

    name: str
    arguments: list[tuple[str, str]]
    defaults: dict[str, Any]
    modules: dict[str, str]
    slots: list[Slot]
    constants: dict[str, np.ndarray]
    modes: dict[tuple[str, ...], Program | str]
    resting: tuple[str, ...]

    def programs(self) -> list[Program]:
        return [x for x in self.modes.values() if isinstance(x, Program)]

    def __deepcopy__(self, memo: object) -> "Blueprint":
        return self

    def __repr__(self) -> str:
        return f"Blueprint({self.name})"


def mapped(change: Callable[[Any], object], tree: Any) -> Any:
    """Arguments or a result, with `change` applied to all but their containers."""
    if isinstance(tree, Data):
        return Data(**mapped(change, dict(vars(tree))))
    if isinstance(tree, Mapping):
        return {key: mapped(change, member) for key, member in tree.items()}
    if isinstance(tree, list | tuple):
        return (list if isinstance(tree, list) else tuple)(mapped(change, x) for x in tree)
    return change(tree)


def leaves(tree: object) -> list[Any]:
    found: list[object] = []
    mapped(found.append, tree)
    return found


def refs_in(tree: object) -> Iterator[Ref]:
    return (x for x in leaves(tree) if isinstance(x, Ref))


def shown(path: Path) -> str:
    return "".join([str(path[0]), *[f"[{key!r}]" for key in path[1:]]])
