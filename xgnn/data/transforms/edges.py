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

    Between two types of nodes the reverses are a new type, ("b", "rev_relation", "a"), with the
    same fields. Within one type they join the edges, which are then sorted, and duplicates merge.

    Args:
        reduce: how the fields of duplicates merge, as in `ops.aggregate`. By default `edge_weight`
            and a float `edge_attr` are summed. Others, such as types and times, must be equal.
        merge: whether, in a heterogeneous graph, reverses within one type of nodes join the edges.
        kinds: what fields are of, as in `DataLoader`.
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
    """A type that has its reverse stays as it is, so a second call changes nothing."""
    if (reverse := named_reverse(key)) not in parts.edge_types(data):
        edges = parts.edges_of(data, key)
        data[reverse].edge_index = parts.namespace_of(data)[0].stack([edges[1], edges[0]], 0)
        for name in names:
            data[reverse][name] = data[key][name]


@dataclass
class AddSelfLoops(BaseTransform):
    """Adds an edge from each node to itself, after the others, in each type that can have one.

    Args:
        attr: the field of the edges that gets `fill_value`, if it is there. In other fields the
            loops get 0, or -1 in integers.
        fill_value: a number, an array, or a reduction such as "mean" of a node's incoming edges.
        kinds: what fields are of, as in `DataLoader`.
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
    """Replaces the edges by `knn_graph` of `pos`, within each graph. Their old fields go.

    With `force_undirected`, each edge gets its reverse. `kinds` is as in `DataLoader`.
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
    """The same with `radius_graph`: from every node nearer than `r`, or the nearest so many."""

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
