"""Transforms that change the edges. Every field of the edges stays in step with them."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from xgnn.core.arrays import Array
from xgnn.core.record.store import EdgeType
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.mirrors import named_reverse
from xgnn.data.fields.stores import EDGE, enters_a_loss
from xgnn.data.fields.values import map_dicts
from xgnn.data.transforms import parts
from xgnn.data.transforms.base import BaseTransform
from xgnn.ops.edits import Fill, add_self_loops, to_undirected
from xgnn.ops.points import knn_graph, radius_graph

_REDUCTIONS = {"edge_weight": "sum", "edge_mask": "max", "e_id": "min"}


@dataclass
class ToUndirected(BaseTransform):
    """Adds the reverse of each edge.

    Within one type of nodes, the reverses join the existing edges. The edges are then sorted and
    duplicates merge, so an edge that already had a reverse gets the sum of the two weights. Between
    two types of nodes, the reverses of `("a", "relation", "b")` become a new edge type
    `("b", "rev_relation", "a")` with the same fields.

    A periodic graph, which has `shifts` and a `cell`, is refused.

    Args:
        reduce: How the fields of duplicate edges merge, such as `"sum"`, `"mean"` or `"min"`. By
            default `edge_weight` and a float `edge_attr` are summed, and any other field, such as a
            type or a time, must be equal on the edges that merge.
        merge: Whether, in a heterogeneous graph, reverses within one type of nodes join the
            existing edges. If False, they become a new edge type too.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
    """

    reduce: str | None = None
    merge: bool = True
    _: KW_ONLY
    kinds: Declarations | None = None

    def forward(self, data: Any) -> Any:
        if parts.is_periodic(data):
            raise ValueError(
                "data has shifts and a cell, and merging its edges would mix up periodic images; "
                "leave ToUndirected out, since ops.neighbor_list gives both directions already"
            )
        for key, names in parts.edge_fields(data, self.kinds).items():
            if key != EDGE and (key[0] != key[2] or not self.merge):
                _add_reverse_type(data, key, names)
                continue
            store, edges = parts.store_of(data, key), parts.edges_of(data, key)
            count = parts.count_of(data, key[0])
            for name in names:
                store[name] = map_dicts(
                    partial(self._merged, data, edges, count, name), store[name]
                )
            store.edge_index = to_undirected(edges, num_nodes=count)
        return data

    def _merged(self, data: object, edges: Array, count: int, name: str, values: object) -> Any:
        xp, array = parts.namespace_of(data)[0], parts.beside(data, values, name)
        is_summed = name == "edge_attr" and "float" in xp.dtype_name(array)
        if reduce := self.reduce or ("sum" if is_summed else _REDUCTIONS.get(name)):
            return to_undirected(edges, array, count, reduce)[1]
        least, most = (to_undirected(edges, array, count, x)[1] for x in ("min", "max"))
        if not xp.can_read(least) or ((least != most) & (least == least)).any():
            raise ValueError(
                f"edges that merge may differ in {name}; say how it merges, as in reduce='min' or "
                "'sum'"
            )
        return least


def _add_reverse_type(data: Any, key: EdgeType, names: list[str]) -> None:
    """Adds the reverse type unless it exists, so that a second call changes nothing."""
    if (reverse := named_reverse(key)) not in parts.edge_types(data):
        edges = parts.edges_of(data, key)
        data[reverse].edge_index = parts.namespace_of(data)[0].stack([edges[1], edges[0]], 0)
        for name in names:
            data[reverse][name] = data[key][name]


@dataclass
class AddSelfLoops(BaseTransform):
    """Adds an edge from each node to itself.

    The loops come after the existing edges, and existing loops stay. In a heterogeneous graph,
    every edge type whose two ends have the same node type gets loops.

    Args:
        attr: The edge field in which the loops get `fill_value`, if the graph has that field. In
            other edge fields the loops get 0, or -1 in integers that are not labels, masks or
            `shifts`.
        fill_value: A number, an array, or the name of a reduction over each node's incoming edges,
            such as `"mean"`.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
    """

    attr: str = "edge_weight"
    fill_value: Fill = 1.0
    _: KW_ONLY
    kinds: Declarations | None = None

    def forward(self, data: Any) -> Any:
        for key, names in parts.edge_fields(data, self.kinds).items():
            if key[0] != key[2]:
                continue
            store, edges = parts.store_of(data, key), parts.edges_of(data, key)
            count, xp = parts.count_of(data, key[0]), parts.namespace_of(data)[0]
            for name in names:
                store[name] = map_dicts(
                    partial(self._longer, data, edges, count, name), store[name]
                )
            store.edge_index = add_self_loops(edges, num_nodes=count)[0]
            if (mask := getattr(parts.store_of(data, key[0]), "node_mask", None)) is not None:
                # The loops of padded nodes are padding.
                is_real = xp.concatenate([(edges >= 0).all(0), parts.beside(data, mask)])
                store.edge_index = xp.where(is_real, store.edge_index, -1)
                store.edge_mask = is_real
        return data

    def _longer(self, data: object, edges: Array, count: int, name: str, values: object) -> Any:
        array = parts.beside(data, values, name)
        is_signed = parts.namespace_of(data)[0].dtype_name(array).startswith("int")
        is_unknown = is_signed and not enters_a_loss(name) and name != "shifts"
        fill = self.fill_value if name == self.attr else -int(is_unknown)
        return add_self_loops(edges, array, fill, count)[1]


def _graph_of_each_node(data: Any) -> Any:
    """`batch`, with -1 for padded nodes. A sampled batch marks those only in its `node_mask`."""
    if data.batch is not None or (mask := getattr(data, "node_mask", None)) is None:
        return data.batch
    return parts.namespace_of(data)[0].cast(parts.beside(data, mask), "int32") - 1


def _with_new_edges(data: Any, edges: Array, kinds: Declarations | None) -> Any:
    names = parts.edge_fields(data, kinds)[EDGE] if data.edge_index is not None else []
    for name in {*names, "edge_attr"}:
        data[name] = None
    data.edge_index = edges
    if "edge_mask" in names:
        data.edge_mask = edges[0] >= 0
    return data


@dataclass
class KNNGraph(BaseTransform):
    """Replaces the edges by those from each node's `k` nearest neighbours in `pos`.

    In a batch, neighbours are found within each graph. The fields of the old edges, such as
    `edge_attr`, are removed.

    Args:
        k: The number of neighbours of each node.
        loop: Whether a node counts as its own neighbour.
        force_undirected: Whether to add the reverse of each edge.
        flow: `"source_to_target"` makes the neighbours the sources of the edges, and
            `"target_to_source"` makes them the targets.
        cosine: Whether to measure by cosine distance, and not by Euclidean distance.
        num_workers: Accepted for PyG's programs. It has no effect.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
    """

    k: int = 6
    loop: bool = False
    force_undirected: bool = False
    flow: str = "source_to_target"
    cosine: bool = False
    num_workers: int = 1
    _: KW_ONLY
    kinds: Declarations | None = None

    def forward(self, data: Any) -> Any:
        pos = parts.require(self, data, "pos")
        edges = knn_graph(pos, self.k, _graph_of_each_node(data), self.loop, self.flow, self.cosine)
        if self.force_undirected:
            edges = to_undirected(edges, num_nodes=pos.shape[0])
        return _with_new_edges(data, edges, self.kinds)


@dataclass
class RadiusGraph(BaseTransform):
    """Replaces the edges by those between all nodes that are nearer than `r` in `pos`.

    In a batch, neighbours are found within each graph. The fields of the old edges, such as
    `edge_attr`, are removed. The search does not wrap around a periodic cell; for that, use
    [`ops.neighbor_list`][xgnn.ops.neighbor_list].

    Args:
        r: The radius.
        loop: Whether a node counts as its own neighbour.
        max_num_neighbors: The most neighbours that a node keeps, the nearest first. By default it
            keeps all.
        flow: `"source_to_target"` makes the neighbours the sources of the edges, and
            `"target_to_source"` makes them the targets.
        num_workers: Accepted for PyG's programs. It has no effect.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
    """

    r: float
    loop: bool = False
    max_num_neighbors: int | None = None
    flow: str = "source_to_target"
    num_workers: int = 1
    _: KW_ONLY
    kinds: Declarations | None = None

    def forward(self, data: Any) -> Any:
        pos = parts.require(self, data, "pos")
        batch = _graph_of_each_node(data)
        edges = radius_graph(pos, self.r, batch, self.loop, self.max_num_neighbors, self.flow)
        return _with_new_edges(data, edges, self.kinds)
