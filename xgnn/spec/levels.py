"""Finds out which parts of a model run on edges, before there are any inputs to run it on.

`to_hetero` must know whether to copy a part for each node type or for each edge type. So `forward`
runs once on values that hold nothing but their level, with a `Recorder` in the place of each part.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from xgnn.core.by_type import ByType, typed_in
from xgnn.spec.layer import Layer
from xgnn.spec.modules import takes
from xgnn.spec.parts import Buffer, Parameter

Level: TypeAlias = Literal["graph", "node", "edge"]
_ORDER: tuple[Level, ...] = ("graph", "node", "edge")  # a step has the last one of its operands'


class Probe(ByType):
    def __init__(self, level: Level) -> None:
        self.level = level

    def apply(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        return Probe(_level_of((args, kwargs)) or self.level)

    def agreed(self, function: Callable[[Any], Any]) -> Any:
        raise ValueError("a probe has no values")

    def __iter__(self) -> Iterator[Any]:
        return iter([self, self])  # as in `row, col = edge_index`


def _level_of(values: object) -> Level | None:
    return max((probe.level for probe in typed_in(values)), key=_ORDER.index, default=None)


class Recorder:
    """Notes the level of a part's inputs under its path. `gives` may fix that of its output."""

    def __init__(
        self, part: object, path: str, found: dict[str, set[Level]], gives: Level | None
    ) -> None:
        self._part, self._path, self._found, self._gives = part, path, found, gives

    def __getattr__(self, name: str) -> Any:
        return getattr(self._part, name)

    def __call__(self, *args: object, **kwargs: object) -> Probe:
        if level := _level_of((args, kwargs)):
            self._found.setdefault(self._path, set()).add(level)
        return Probe(self._gives or level or "node")


def _probe(name: str, input_map: Mapping[str, Level] | None) -> Probe:
    """As in PyG, an argument with "edge" or "adj" in its name belongs to the edges."""
    return Probe((input_map or {}).get(name, "edge" if "edge" in name or "adj" in name else "node"))


def rehearse(
    forward: Callable[..., object], input_map: Mapping[str, Level] | None, names: Sequence[str] = ()
) -> None:
    """Calls it on probes, without its optional arguments and with them. It may take `names`."""
    parameters = inspect.signature(forward).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    for defaults in ([inspect.Parameter.empty], [inspect.Parameter.empty, None]):
        given = [p.name for p in named if any(p.default is default for default in defaults)]
        # It stops at a branch on a value. The parts after that count as the nodes'.
        with contextlib.suppress(Exception):
            forward(**{name: _probe(name, input_map) for name in (*given, *names)})


def edge_parts(spec: Layer, input_map: Mapping[str, Level] | None = None) -> tuple[str, ...]:
    """Finds the parts that a spec's `forward` calls with edge values, and returns their paths.

    `to_hetero` copies those parts for each edge type, and the others for each node type. As in PyG,
    an argument with "edge" or "adj" in its name belongs to the edges. `input_map` overrides that,
    by mapping an argument's name to `"node"`, `"edge"` or `"graph"`.
    """
    found: dict[str, set[Level]] = {}
    names = [name.strip() for name in getattr(spec, "input_args", "").split(",") if name]
    # But for a `Sequential`, a composite gives the edges only to convolutions.
    if spec.composite and not names:
        return ()

    def stand_in(path: str, part: object) -> object:
        if isinstance(part, list | tuple):
            return [stand_in(f"{path}.{place}", member) for place, member in enumerate(part)]
        if isinstance(part, Mapping):
            return {key: stand_in(f"{path}.{key}", member) for key, member in part.items()}
        if part is None or isinstance(part, Parameter | Buffer):
            return None if part is None else Probe("graph")
        return Recorder(part, path, found, "node" if takes(part, "edge_index") else None)

    m: Any = Recorder(spec, "", {}, None)
    vars(m).update(
        {name: stand_in(name, x) for name, x in spec.all_parts().items()}, training=False
    )
    rehearse(functools.partial(spec.forward, m), input_map, names)
    return tuple(path for path, levels in found.items() if levels == {"edge"})
