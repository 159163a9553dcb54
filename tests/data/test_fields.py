"""Each field gets one kind, and keeps its values through loaders, moves and converters."""

import pickle

import jax
import jax.numpy as jnp
import networkx
import numpy as np
import pytest
import scipy.sparse
import torch
import torch_geometric.data
from jax.experimental.sparse import BCOO
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from support.backends import optional

import xgnn
import xgnn.data as xd
from xgnn.data import Data, DataLoader, LinkNeighborLoader, NeighborLoader
from xgnn.transforms import Cartesian, Distance

A = np.array
X = np.arange(8, dtype=np.float32).reshape(4, 2)
PATH, RING = A([[0, 1, 2], [1, 2, 3]]), A([[0, 1, 2, 3], [1, 2, 3, 0]])
BUYS = "user", "buys", "item"


def path(**fields):
    return Data(**{"x": X, "edge_index": PATH} | fields)


def ring(**fields):
    return path(edge_index=RING, **fields)


def joined(graphs, **options):
    return next(iter(DataLoader(graphs, options.pop("size", len(graphs)), **options)))


def sampled(data, **options):
    """Nodes 3, 2 and 1, and edges 2 and 1."""
    return next(iter(NeighborLoader(data, [1, 1], [3], **options)))


def linked(data, *pairs, **options):
    return next(iter(LinkNeighborLoader(data, [1], *pairs, batch_size=4, seed=0, **options)))


# A field's name, its declared kind, its value in each of two paths, and that in their batch.
JOINED = [
    ("batch_id", "", [3, 0], [3, 0]),
    ("batch_label", "", [A([2, 2, 2, 2]), A([0, 0, 1, 1])], [2, 2, 2, 2, 0, 0, 1, 1]),
    ("production_batch", "", [A([0]), A([5])], [0, 5]),
    ("refractive_index", "", [1.25, 1.5], [1.25, 1.5]),
    ("heat_index", "", [X[:, :1], X[:, 1:]], [[0], [2], [4], [6], [1], [3], [5], [7]]),
    ("sample_index", "", [1, 70], [1, 70]),
    ("graph_index", "", [0, 1], [0, 1]),
    ("cluster_index", "", [A([0, 0, 1, 1]), A([7, 7, 8, 8])], [0, 0, 1, 1, 7, 7, 8, 8]),
    ("cluster_index", "node", [A([0, 0, 1, 1])] * 2, [0, 0, 1, 1] * 2),
    ("root_index", "node_index", [2, 1], [2, 5]),
    ("anchors", "node_index", [A([3, -1], "i1"), A([0], "i1")], [3, -1, 4]),
    ("reverse", "edge_index", [A([2, 1, 0])] * 2, [2, 1, 0, 5, 4, 3]),
    ("ring_number", "group", [A([1, 0, 1, 2])] * 2, [1, 0, 1, 2, 4, 3, 4, 5]),
    ("edge_label_index", "", [A([[0], [3]], "u8")] * 2, [[0, 4], [3, 7]]),
    ("pos_edge_label_index", "", [np.zeros((2, 0)), A([[0], [3]])], [[4], [7]]),
    ("angle_index", "", [A([[0, 1], [1, 2]])] * 2, [[0, 1, 4, 5], [1, 2, 5, 6]]),
    ("face", "", [A([[0], [1], [3]])] * 2, [[0, 4], [1, 5], [3, 7]]),
    ("energy", "", [0.5, -4209.4657843], [0.5, -4209.4657843]),
    ("energy", "", [np.float64(0.1)] * 2, [0.1, 0.1]),
    ("serial", "", [2**53 + 1, 0], [2**53 + 1, 0]),
    ("serials", "", [A([2**53 + 1]), A([])], [2**53 + 1]),
    ("smiles", "", ["CCO", "N"], ["CCO", "N"]),
    ("element", "node", [list("CCON"), list("HHOS")], list("CCONHHOS")),
]


@pytest.mark.parametrize(("name", "kind", "values", "expected"), JOINED, ids=[x[0] for x in JOINED])
def test_joined_fields(name, kind, values, expected):
    graphs, kinds = [path(**{name: x}) for x in values], {name: kind} if kind else None
    for framework in ("numpy", "torch"):
        found = getattr(joined(graphs, kinds=kinds, framework=framework), name)
        assert np.asarray(found).tolist() == expected
    found = np.asarray(getattr(joined(graphs, kinds=kinds, pad=True, size=3), name))
    assert found[tuple(map(slice, np.shape(expected)))].tolist() == expected


# A field's name, its declared kind, its value in the ring, and that in a sampled batch.
SAMPLED = [
    ("road_edge_length", "", A([0, 10, 20, 30]), [20, 10]),
    ("length", "edge", A([0, 10, 20, 30]), [20, 10]),
    ("node_score", "", A([0, 10, 20, 30]), [30, 20, 10]),
    ("y", "", A([0, 10, 20, 30]), [30, 20, 10]),
    ("node_cluster_index", "", A([0, 0, 1, 1]), [1, 1, 0]),
    ("node_names", "", list("abcd"), list("dcb")),
    ("class_names", "", list("abcd"), list("abcd")),
    ("class_weights", "graph", A([1, 2, 3, 4]), [1, 2, 3, 4]),
    ("split_index", "", A([0, 1]), [0, 1]),
    ("n_id", "", np.arange(4), [3, 2, 1]),
    ("face", "", A([[0, 1, 3], [1, 2, 1], [2, 3, 2]]), [[2, 0], [1, 2], [0, 1]]),
    ("marked", "edge_index", A([1, 3, 2]), [1, 0]),
]


@pytest.mark.parametrize(
    ("name", "kind", "value", "expected"), SAMPLED, ids=[x[0] for x in SAMPLED]
)
def test_sampled_fields(name, kind, value, expected):
    data, kinds = ring(**{name: value}), {name: kind} if kind else None
    assert np.asarray(getattr(sampled(data, kinds=kinds), name)).tolist() == expected
    found = np.asarray(getattr(sampled(data, kinds=kinds, capacity=(6, 6)), name))
    assert found[tuple(map(slice, np.shape(expected)))].tolist() == expected


def test_a_mask_of_integers_selects_no_padding():
    data = path(train_mask=A([1, 0, 0, 1]))
    assert joined([data], buckets=[(6, 3)]).train_mask.tolist() == [1, 0, 0, 1, 0, 0]
    assert sampled(data, capacity=(5, 5)).train_mask.tolist() == [1, 0, 0, 0, 0]


def test_labels_stay_with_their_pairs():
    pairs = A([[0, 1, 3, 2], [2, 3, 2, 0]])
    data = ring(edge_label_index=pairs, edge_label=A([5, 6, 7, 8]), edge_label_time=X[:, 0])
    batch = sampled(data)
    assert_equal((batch.n_id[batch.edge_label_index], batch.edge_label), (pairs[:, 1:3], [6, 7]))
    batch = linked(data, pairs, shuffle=True)
    assert_array_equal(batch.edge_label, data.edge_label[batch.input_id])
    assert_array_equal(batch.edge_label_time, data.edge_label_time[batch.input_id])
    assert linked(path(edge_label=A([4, 5, 6]))).edge_label.tolist() == [4, 5, 6]


def test_a_kind_holds_for_batches_in_which_the_counts_are_equal():
    graphs = [ring(length=np.ones(4), energy=A([1.0])), path(length=np.ones(3), energy=A([2.0]))]
    for batch in DataLoader(graphs, 1, buckets=[(9, 7)]):
        assert (batch.length.shape, batch.energy.shape) == ((7,), (1,))
    atoms = [Data(x=X[:1], energy=energy) for energy in (1.0, 2.0)]
    assert joined(atoms, size=3, buckets=[(8, 1)]).energy.tolist() == [1, 2, 0]


def test_declarations_by_type():
    data = Data(
        num_nodes={"user": 3, "item": 4},
        edge_index={BUYS: PATH},
        best={"user": A([1]), BUYS: A([[2], [3]])},
        x={"user": {"age": X[:3]}},
        about={"size": A([9])},
    )
    batch = joined([data] * 2, kinds={"best": {BUYS: "node_index"}})
    assert_equal(batch.best, {"user": [1, 1], BUYS: [[2, 5], [3, 7]]})
    assert_equal((batch.about, batch.x["user"]["age"][3:]), ({"size": [9, 9]}, X[:3]))
    assert set(batch.batch) == {"user", "item"}


def test_nodes_without_edges_are_counted():
    class Counted(torch_geometric.data.Data):
        num_nodes = 6

    for graph, kinds in [
        (Data(edge_index=PATH, node_type=np.zeros(6, int)), None),
        (Data(edge_index=PATH, charge=np.zeros(6)), {"charge": "node"}),
        (Counted(edge_index=torch.tensor(PATH)), None),
    ]:
        assert_array_equal(joined([graph] * 2, kinds=kinds).edge_index[:, 3:], PATH + 6)


class Lazy:
    def __init__(self, make):
        self.make, self.reads = make, 0

    def __len__(self):
        return 100_000

    def __getitem__(self, place):
        self.reads += 1
        return self.make(place)


def test_a_lazy_data_set_is_hardly_read():
    for make, reads in [(lambda i: path(y=A([i])), 1), (lambda i: path(sample_index=i), 2)]:
        DataLoader(dataset := Lazy(make), 2)
        assert dataset.reads == reads
    # Graph 1 is not among those that are read first, so its batch finds the contradiction.
    loader = DataLoader(dataset := Lazy(lambda i: path(angle_index=PATH + 9 * (i == 1))), 2)
    assert dataset.reads == 64
    with pytest.raises(IndexError, match="angle_index has 9, in a graph of 4 nodes"):
        next(iter(loader))
    assert joined(Lazy(lambda i: path(y=0.1 if i == 1 else 0.5)), size=2).y.tolist() == [0.5, 0.1]


def test_gradients_pass_and_weights_are_read_when_the_batch_is_asked_for():
    x = torch.nn.Parameter(torch.tensor(X))
    joined([path(x=x)] * 2, framework="torch", pad=True).x.sum().backward()
    for step, batch in enumerate(NeighborLoader(path(x=x), [1], [3, 3, 3], framework="torch")):
        assert_array_equal(batch.x.detach(), X[[3, 2]] + step)
        batch.x.sum().backward()
        x.data += 1
    assert x.grad[:, 0].tolist() == [2, 2, 5, 5]
    assert xd.to_pyg(xd.from_pyg(torch_geometric.data.Data(x=x))).x is x


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_tensors_stay_sparse(layout):
    adjacency = torch.arange(16.0).reshape(4, 4)
    data = path(
        x=torch.tensor(X).to_sparse(layout=layout), adj_t=adjacency.to_sparse(layout=layout)
    )
    batch, sample = joined([data] * 2, framework="torch"), sampled(data, framework="torch")
    assert batch.x.layout == batch.adj_t.layout == sample.x.layout == layout
    assert_array_equal(batch.x.to_dense(), np.vstack([X, X]))
    assert_array_equal(batch.adj_t.to_dense(), torch.block_diag(adjacency, adjacency))
    assert_array_equal(sample.adj_t.to_dense(), adjacency[[3, 2, 1]][:, [3, 2, 1]])
    assert_array_equal(sampled(data).x.toarray(), X[[3, 2, 1]])
    assert_array_equal(sampled(data, framework="jax", kinds={"adj_t": None}).x[:3], X[[3, 2, 1]])


def test_jaxs_sparse_features_are_sampled():
    assert_array_equal(sampled(path(x=BCOO.fromdense(X, nse=9))).x.toarray(), X[[3, 2, 1]])


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_bfloat16_is_kept(framework):
    for x in (torch.tensor(X).bfloat16(), jnp.asarray(X, jnp.bfloat16)):
        for batch in (
            joined([path(x=x)], framework=framework),
            sampled(path(x=x), framework=framework),
        ):
            assert str(batch.x.dtype).endswith("bfloat16") and [6, 7] in batch.x.tolist()


def test_what_jax_cannot_hold_stays_readable():
    graphs = [path(name=name, energy=np.float64(0.1), node_ids=2**40 + RING[0]) for name in "ab"]
    model, step = xgnn.linen.GraphNetwork(None, None), jax.jit(lambda batch: batch)
    with jax.enable_x64(False):
        for name, batch in zip("ab", DataLoader(graphs, framework="jax"), strict=True):
            assert (batch.name, batch.energy.tolist(), batch.node_ids[0]) == ([name], [0.1], 2**40)
            with pytest.raises(TypeError, match="name is no JAX array"):
                step(batch).name[0]
        assert step._cache_size() == 1 and model.apply({}, batch).name == ["b"]
        with pytest.raises(ValueError, match=r"stamp does not fit JAX.*kinds={'stamp': None}"):
            joined([path(stamp=2**40)], framework="jax")


def test_every_array_is_moved():
    data = path(pos=jnp.asarray(X), views=[X, X.astype(float)], names=["a"], num_classes=7)
    moved = data.to("meta")
    assert {x.device.type for x in (moved.x, moved.pos, *moved.views)} == {"meta"}
    assert (moved.views[1].dtype, moved.names, moved.num_classes) == (torch.float64, ["a"], 7)
    assert data.x is X


def test_a_record_of_the_first_release_opens():
    stored = b"cxgnn.record\nData\n)\x81(Vy\nI3\nVnum_nodes\nI5\ndb."
    assert vars(pickle.loads(stored)) == {"y": 3, "num_nodes": 5}


@pytest.mark.parametrize("transform", [Cartesian(), Distance()], ids=repr)
def test_edge_features_do_not_depend_on_the_other_graphs(transform):
    graphs = [path(pos=X**2), path(pos=100 * X)]
    expected = np.vstack([transform(graph).edge_attr for graph in graphs])
    for framework, run in [("numpy", transform), ("torch", transform), ("jax", jax.jit(transform))]:
        found = run(joined(graphs, framework=framework, buckets=[(9, 7)])).edge_attr
        assert_allclose(found, np.pad(expected, [(0, 1), (0, 0)]), 1e-6, 1e-6)


def test_networkx_attributes_keep_their_values():
    graph = networkx.MultiDiGraph(label=9, num_nodes="two")
    graph.add_node(0, label=1, mixed=1, mass=0.1, x=0.5, edge_cost=0)
    graph.add_node(1, label=2, mixed="a", mass=0.2, x=2.0, edge_cost=0)
    graph.add_edge(0, 1, "road", weight=2**24 + 1, cost=3)
    data = xd.from_networkx(graph)
    assert data.x.dtype == np.float32
    assert {name: np.asarray(x).tolist() for name, x in vars(data).items()} == {
        **{"label": [1, 2], "mixed": [1, "a"], "mass": [0.1, 0.2], "x": [0.5, 2]},
        **{"node_edge_cost": [0, 0], "edge_cost": [3], "edge_key": ["road"]},
        **{"graph_label": 9, "graph_num_nodes": "two", "num_nodes": 2},
        **{"edge_weight": [2**24 + 1], "edge_index": [[0], [1]]},
    }


def test_fields_reach_their_owners_in_networkx():
    data = path(length=A([5, 6, 7]), class_names=list("abcd"), x={"a": X}, y=[1, 0])
    graph = xd.to_networkx(data)
    assert graph.edges[1, 2] == {"length": 6} and graph.nodes[1] == {"x['a']": [2, 3]}
    assert graph.graph == {"class_names": list("abcd"), "y": [1, 0]}
    assert len(xd.to_networkx(joined([path()] * 2, buckets=[(20, 9)]))) == 8
    repeated = Data(edge_index=A([[0, 1, 1], [1, 0, 0]]), edge_weight=A([1.0, 2.0, 1.0]))
    assert list(
        xd.to_networkx(repeated, kinds={"edge_weight": None}, to_undirected=True).edges
    ) == [
        (0, 1, 0),
        (0, 1, 1),
    ]


def test_pygs_empty_last_graph_and_lone_types_survive():
    parts = [torch_geometric.data.Data(x=torch.ones(n, 1)) for n in (2, 0)]
    assert xd.from_pyg(torch_geometric.data.Batch.from_data_list(parts)).num_graphs == 2
    lone = torch_geometric.data.HeteroData(
        user={"x": torch.ones(2, 1)}, item={"x": torch.ones(3, 1)}
    )
    assert joined([xd.from_pyg(lone)] * 2).ptr["item"].tolist() == [0, 3, 6]


def test_jraphs_padding_is_left_out():
    jraph = optional("jraph")
    graph = jraph.batch_np([xd.to_jraph(path(y=A([1]), edge_attr=X[:3]))] * 2)
    padded, barely = jraph.pad_with_graphs(graph, 12, 9, 4), jraph.pad_with_graphs(graph, 9, 6, 3)
    assert_equal(vars(xd.from_jraph(padded)), vars(xd.from_jraph(graph)))
    for unclear in (barely, padded._replace(nodes=padded.nodes + 1)):
        with pytest.raises(ValueError, match=r"graph 2 .* pass padded=True"):
            xd.from_jraph(unclear)
        assert xd.from_jraph(unclear, padded=True).num_nodes == 8
    assert xd.from_jraph(barely, padded=False).num_nodes == 9


def test_jraph_takes_the_fields_that_are_named():
    optional("jraph")
    data = path(y=A([0, 1, 0, 1]), energy=0.1)
    with pytest.raises(ValueError, match=r"no place for energy, y; .* to_jraph\(data, nodes='x'\)"):
        xd.to_jraph(data)
    graph = xd.to_jraph(data, nodes=["x", "y"], globals="energy")
    assert_equal((graph.nodes, graph.edges, graph.globals), ({"x": X, "y": data.y}, None, [0.1]))


def two(**fields):
    return [path(**fields)] * 2


def one_edge(**attributes):
    return networkx.DiGraph([(0, 1, attributes)])


LEARNED = torch.ones(4, 2, requires_grad=True)
SQUARE = scipy.sparse.eye_array(4)
REFUSED = [
    (lambda: joined(two(root_index=2)), "kinds={'root_index': 'node_index'} if .*'graph'} if"),
    (lambda: joined(two(cluster_index=A([0, 0, 1, 1]))), "kinds={'cluster_index': 'node'} if"),
    (lambda: joined(two(class_index=A([1, 3]))), "of class_index do not tell its kind"),
    (lambda: joined(two(hyperedge_index=A([[0, 1], [0, 0]]))), "of hyperedge_index do not tell"),
    (lambda: joined(two(rev_edge_index=A([2, 1, 0]))), "{'rev_edge_index': 'edge_index'} if"),
    (lambda: joined(two(batch_label=A([0, 1, 0, 1]))), "kinds={'batch_label': 'group'} if"),
    (lambda: joined([ring(length=X)], pad=True), "kinds={'length': 'node'} if .*'edge'} if"),
    (lambda: sampled(ring(speed=X)), "kinds={'speed': 'node'} if .*'edge'} if"),
    (lambda: xd.to_networkx(ring(cost=X)), "kinds={'cost': 'node'} if .*'edge'} if"),
    (lambda: joined([Data(x=X[:1], mass=A([1.0]))], pad=True), "{'mass': 'graph'} if"),
    (lambda: joined([Data(edge_index=PATH, charge=np.ones(6))]), "set num_nodes"),
    (lambda: joined([path(edge_attr=X[:3]), path(edge_attr=X)]), "edge_attr has 4 rows"),
    (lambda: joined(two(a=X), kinds={"a": "edge"}), "a row for each of 3 edges"),
    (lambda: joined(two(a=X), kinds={"a": "nodes"}), "kinds has 'nodes' for a; expected one of"),
    (lambda: joined(two(a=X), kinds={"b": "node"}), "kinds has 'b', but the fields are"),
    (lambda: joined(two(a=X), kinds={"a": "node_index"}), "a holds float32; expected integers"),
    (lambda: joined(two(face=A([[0], [1], [4]]))), "face has 4, in a graph of 4 nodes"),
    (lambda: joined([path(key=2**63 + 1), path(key=1)]), "key is uint64 in only some graphs"),
    (lambda: joined(two(batch=A([0, 0, 1, 1]))), "a field batch, and the loader makes one"),
    (lambda: joined(two(graph_mask=True), pad=True), "a field graph_mask"),
    (lambda: joined(two(adj=SQUARE), pad=True), "adj is a sparse adjacency matrix"),
    (lambda: joined(two(x=LEARNED)), "x has requires_grad.*framework='torch'"),
    (lambda: xd.to_networkx(path(pos=LEARNED)), "pos has requires_grad"),
    (lambda: xd.to_scipy(ring(edge_weight=LEARNED[:, 0])), "edge_weight has requires_grad"),
    (lambda: sampled(path(y=A([1, 0]))), "y has 2 rows; expected a row for each of 4 nodes"),
    (lambda: sampled(path(n_id=A([7, 8, 9, 5]))), "a field n_id"),
    (lambda: sampled(path(batch_size=32)), "a field batch_size"),
    (lambda: linked(path(edge_label_index=PATH)), "none was passed"),
    (lambda: linked(path(edge_label=A([1, 2, 3])), [[0], [3]]), "a field edge_label"),
    (lambda: linked(path(), PATH, [1, 0, 1], neg_sampling_ratio=1), "edge_label has 0"),
    (lambda: xd.from_networkx(one_edge(weight=1, edge_weight=2)), "edge_weight, which is taken"),
    (lambda: xd.to_networkx(path(node_ids=A([5, 5, 6, 7]))), "an id twice"),
    (
        lambda: xd.to_networkx(Data(edge_index=A([[0, 1], [1, 0]]), edge_weight=X[0]), True),
        "its reverse differ in weight",
    ),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call()
