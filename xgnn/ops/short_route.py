"""Passes messages over a few edges with torch's own gather and sum, and no sort."""

import functools
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Adj, Graph
from xgnn.ops.build import as_graph
from xgnn.ops.frameworks import torch_namespace
from xgnn.ops.route import SOURCE, TARGET, Route, Sides, origin_of
from xgnn.ops.short_sums import ShortGroups, is_short
from xgnn.ops.structure import reverse

T = TypeVar("T")

_DTYPES = ("float32", "float64", "int64")


class ShortRoute(Route):
    """For real edges between nodes of known numbers. It sorts them only if a step needs `graph`."""

    def _prepare(self, names: Collection[str], size: Sides | None) -> None:
        self.xp, self.counts = torch_namespace(), list[Size]()
        self.ends: list[Any] = []

    @functools.cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        sources, targets = self._turned(self.counts)
        graph = as_graph(self.edges, size=(sources, targets))[0]
        return reverse(graph) if self._is_reversed else graph

    def _is_plain(self, x: Any, count: Size | None = None) -> bool:
        """Whether it is a tensor of wide numbers, with the nodes or the edges on its first axis."""
        torch = sys.modules["torch"]
        if type(x) not in (torch.Tensor, torch.nn.Parameter) or x.layout != torch.strided:
            return False
        is_first = x.ndim > 0 and self.node_dim in (0, -x.ndim) and count in (None, x.shape[0])
        return is_first and x.is_cpu and self.xp.dtype_name(x) in _DTYPES

    def fits(self, size: Sides | None) -> bool:
        """Finds the ends and the numbers of nodes. Anything unusual is left to `Route`."""
        edges: Any = self.edges
        if not isinstance(edges, Graph):
            index, counts = edges.clone(), self._turned(size or (None, None))
        elif size is None:
            self.graph = graph = reverse(edges) if self._is_reversed else edges
            index = self.xp.cast(self.xp.stack([side.index for side in edges], 0), "int64")
            counts = [graph.num_sources, graph.num_targets]
        else:
            return False
        for name in self._of_nodes:
            for side, x in enumerate(self._pair(name)):
                if x is not None and not self._is_plain(x, counts[side]):
                    return False
                counts[side] = counts[side] if x is None else x.shape[0]
        if any(type(count) is not int for count in counts):
            return False
        self._like, self.counts, self.ends = index, counts, self._turned(index.unbind(0))
        least, most = map(int, index.aminmax())
        largest = [most] * 2 if most < min(counts) else [int(end.max()) for end in self.ends]
        return least >= 0 and largest[SOURCE] < counts[SOURCE] and largest[TARGET] < counts[TARGET]

    def is_padded(self) -> bool:
        return False

    def gather(self, name: str, x: Any, side: int) -> Any:
        return None if x is None else self.xp.take(x, self.ends[side])

    def _of_the_edges(self, name: str) -> object:
        if name in ("index", "edge_index_i", "edge_index_j"):
            return self.ends[SOURCE if name == "edge_index_j" else TARGET].clone()
        if name in ("dim_size", "size_i", "size_j"):
            return self.counts[SOURCE if name == "size_j" else TARGET]
        if name == "size":
            return self._turned(self.counts)
        if name == "edge_index" and not isinstance(self.edges, Graph):
            return self.edges
        return None if name == "ptr" else super()._of_the_edges(name)

    def check_messages(self, messages: object) -> None:
        if not self._is_plain(messages, self.ends[TARGET].shape[0]):
            super().check_messages(messages)

    def aggregate(self, messages: Any, reduce: str) -> Array:
        index, count = self.ends[TARGET], self.counts[TARGET]
        is_plain = self._is_plain(messages, index.shape[0]) and messages.is_floating_point()
        if reduce not in ("sum", "mean") or not is_plain:
            return super().aggregate(messages, reduce)
        return ShortGroups(index, count).reduced(messages, reduce)

    def send_sources(self, reduce: str) -> Array:
        if reduce not in ("sum", "mean") or (x := self._pair("x")[SOURCE]) is None:
            return super().send_sources(reduce)
        return self.aggregate(self.gather("x", x, SOURCE), reduce)

    def fused(
        self,
        steps: Callable[[], T],
        layer: object = None,
        fills_result: bool = True,
        function: object = None,
    ) -> T:
        return steps()


def _is_short(edges: Any) -> bool:
    if isinstance(edges, Graph):
        return edges.by_source.index is not None and is_short(edges.by_target.index)
    if not is_short(edges):
        return False
    return edges.shape[:-1] == (2,) and torch_namespace().dtype_name(edges) == "int64"


def route_for(
    edges: Adj,
    arrays: Mapping[str, Any],
    names: Collection[str],
    size: Sides | None = None,
    *rest: Any,
    **options: Any,
) -> Route:
    """A `ShortRoute` where one fits, or else a `Route`, whose arguments these are."""
    given: tuple[Any, ...] = (edges, arrays, names, size, *rest)
    may_fit = _is_short(edges) and any(origin_of(name) != name for name in names)
    if may_fit and (short := ShortRoute(*given, **options)).fits(size):
        return short
    return Route(*given, **options)
