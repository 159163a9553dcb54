"""Finds the line of the model that is running, and words a refusal."""

import itertools
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from xgnn.porting.program import ConversionError

_LIBRARIES = ("torch", "torch_geometric", "xgnn", "sympy", "numpy", "optree")
_STANDARD = sysconfig.get_path("stdlib")
REWRITE = "Write that step with other operations, or run it before the model and pass its result."
_ENTRY = "call_model"  # the function of ours that calls the model


class Line(NamedTuple):
    file: str
    number: int
    function: str
    module: str

    @property
    def package(self) -> str:
        is_standard = self.file.startswith(_STANDARD) and "-packages" not in self.file
        return "python" if is_standard else self.module.partition(".")[0]

    @property
    def is_users(self) -> bool:
        return self.package not in (*_LIBRARIES, "python")

    def __str__(self) -> str:
        """Without its folder, since a saved model holds it."""
        return f"{Path(self.file).name}:{self.number} in {self.function}"


def line_of(frame: FrameType, number: int | None = None) -> Line:
    code, module = frame.f_code, frame.f_globals.get("__name__") or ""
    return Line(code.co_filename, number or frame.f_lineno, code.co_name, module)


def frames() -> Iterator[FrameType]:
    """The frames of the running model, from the innermost outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != _ENTRY:
        yield frame
        frame = frame.f_back


def stack() -> list[Line]:
    return [line_of(frame) for frame in frames()]


def is_models(line: Line) -> bool:
    """Whether the line is a user's, or belongs to a library's layer and not to its plumbing."""
    layers = "torch_geometric", "xgnn.layers", "xgnn.ops", "torch.nn.modules"
    is_plumbing = line.module in ("torch.nn.modules.module", "xgnn.ops.frameworks")
    return line.is_users or (line.module.startswith(layers) and not is_plumbing)


def telling(lines: Iterable[Line]) -> list[Line]:
    """The lines to show: the innermost line of a layer, and the innermost line of the user's."""
    own = [line for line in lines if is_models(line)]
    return list(dict.fromkeys(own[:1] + [line for line in own if line.is_users][:1]))


def where(lines: Iterable[Line]) -> str:
    return ", from ".join(map(str, telling(lines))) or "the model's call"


def callee(lines: list[Line]) -> str:
    """The function that a `forward` has called, which names a size that is read in it."""
    own = [line for line in lines if is_models(line)]
    name = "size"
    for line in own:
        if line.function in ("forward", "__call__") or (line.is_users and name != "size"):
            break
        name = (
            line.function
            if line.function.isidentifier() and not line.function.startswith(("_", "wrap"))
            else name
        )
    return name


class Refusal(ConversionError):
    """Why a model cannot be converted. `brief` says it without paths or source, to be saved."""

    def __init__(self, problem: str, way_out: str, lines: list[Line] | None = None) -> None:
        lines = stack() if lines is None else lines
        places = [
            f'  File "{x.file}", line {x.number}, in {x.function}\n'
            f"    {linecache.getline(x.file, x.number).strip()}"
            for x in telling(lines)[::-1]
        ]
        super().__init__(
            "\n".join([f"the model cannot be converted: {problem}.", *places, way_out])
        )
        self.brief = f"{problem}{f', at {where(lines)}' if places else ''}. {way_out}"


def lines_of(error: BaseException) -> list[Line]:
    """Where an error was raised, from the innermost line out to the model's call."""
    lines = [line_of(*entry) for entry in traceback.walk_tb(error.__traceback__)][::-1]
    return list(itertools.takewhile(lambda line: line.function != _ENTRY, lines))
