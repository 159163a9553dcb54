"""The transforms, beside PyG's, on each library's graphs and each framework's arrays."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import torch
import torch_geometric.transforms
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import xgnn
from xgnn import transforms as T  # as PyG's programs name it
from xgnn.data import Data, DataLoader, HeteroData, NeighborLoader, from_pyg, to_pyg

A = np.array
BUYS, BOUGHT, KNOWS = ("a", "buys", "b"), ("b", "rev_buys", "a"), ("a", "knows", "a")
FORMS = {
    "numpy": (lambda x: x, np.ndarray),
    "torch": (lambda x: x.to("cpu"), torch.Tensor),
    "pyg": (to_pyg, torch.Tensor),
    "jax": (lambda x: Data(**jax.tree.map(jnp.asarray, vars(x))), jax.Array),
}
every_form = pytest.mark.parametrize("form", FORMS)


def graph(seed=0, nodes=12, edges=30, **fields):
    rng = np.random.default_rng(seed)
    return Data(
        **{
            "x": rng.normal(size=(nodes, 3)).astype(np.float32),
            "edge_index": np.stack(np.divmod(rng.choice(nodes**2, edges, replace=False), nodes)),
            "edge_attr": rng.random((edges, 2), np.float32),
        }
        | fields
    )


def typed():
    data, plain = HeteroData(), graph()
    data["a"].x, data["b"].x = plain.x, plain.x[::-1].copy()
    for key in (BUYS, KNOWS):
        data[key].edge_index, data[key].edge_attr = plain.edge_index, plain.edge_attr
    return data


def pairs_of(index):
    return {*map(tuple, np.asarray(index).T.tolist())}


LIKE_PYG = {
    "NormalizeFeatures": (lambda t: t.NormalizeFeatures(["x", "edge_attr"]), graph, typed),
    "ToUndirected": (lambda t: t.ToUndirected(), graph, typed),
    "ToUndirected-mean": (lambda t: t.ToUndirected("mean", merge=False), graph, typed),
    "AddSelfLoops": (lambda t: t.AddSelfLoops("edge_attr", "mean"), graph, typed),
    "OneHotDegree": (lambda t: t.Compose([t.OneHotDegree(9), t.OneHotDegree(7, True)]), graph),
    "OneHotDegree-alone": (lambda t: t.OneHotDegree(9, cat=False), graph),
    "Constant": (lambda t: t.Constant(2), graph, typed),
    "Constant-typed": (lambda t: t.Constant(cat=False, node_types="b"), typed),
    "AddRandomWalkPE": (lambda t: t.AddRandomWalkPE(5, None), graph),
}


@pytest.mark.parametrize(
    ("name", "form"), [(x, y) for x in LIKE_PYG for y in FORMS if y != "jax" or "-" not in x]
)
def test_transforms_give_what_pygs_do(name, form):
    make, *graphs = LIKE_PYG[name]
    for source in graphs:
        data = FORMS[form][0](source())
        before = jax.tree.map(
            lambda x: np.asarray(x).copy(), vars(from_pyg(data) if form == "pyg" else data)
        )
        found = pickle.loads(pickle.dumps(make(T)))(data)
        expected = vars(from_pyg(make(torch_geometric.transforms)(to_pyg(source()))))
        assert type(found) is type(data)
        assert isinstance((found if source is graph else found["a"]).x, FORMS[form][1])
        found, data = (vars(from_pyg(x) if form == "pyg" else x) for x in (found, data))
        jax.tree.map(lambda a, b: assert_allclose(a, b, 1e-5, 1e-6), found, expected)
        jax.tree.map(assert_array_equal, data, before)


@pytest.mark.parametrize("form", ["numpy", "torch", "pyg"])  # JAX's are under jit, below
def test_graphs_from_positions(form):
    pos = np.random.default_rng(0).random((20, 2), np.float32)
    data = graph(nodes=20, pos=pos, edge_weight=np.ones(30), batch=np.arange(20) // 10)
    distances = np.linalg.norm(pos[:, None] - pos, axis=2) + 9 * np.eye(20)
    distances += 9 * (data.batch[:, None] != data.batch)
    nearest = pairs_of([distances.argsort(0)[:3].ravel(), np.tile(np.arange(20), 3)])
    for transform, expected in [
        (T.KNNGraph(3), nearest),
        (T.KNNGraph(3, force_undirected=True), nearest | {pair[::-1] for pair in nearest}),
        (T.RadiusGraph(9 / 2, max_num_neighbors=3), nearest),
        (T.RadiusGraph(0.4), pairs_of(np.nonzero(distances < 0.4))),
    ]:
        found = transform(FORMS[form][0](data))
        assert pairs_of(found.edge_index) == expected and isinstance(
            found.edge_index, FORMS[form][1]
        )
        assert found.edge_attr is None and found.edge_weight is None


def test_neighbours_by_cosine():
    pos = A([[1, 0], [9, 1], [0, 1], [1, 9]], np.float32)
    assert T.KNNGraph(1, cosine=True)(Data(pos=pos)).edge_index[0].tolist() == [1, 0, 3, 2]


def test_a_padded_batch_under_jit_gets_what_each_graph_does():
    graphs = [
        graph(seed, pos=np.random.default_rng(seed).random((12, 2), np.float32)) for seed in (1, 2)
    ]
    steps = [
        T.KNNGraph(2),
        T.ToUndirected(),
        T.AddSelfLoops(),
        T.NormalizeFeatures(),
        T.OneHotDegree(9),
    ]
    for transform, run in [(T.Compose(steps), jax.jit), (T.AddRandomWalkPE(3, None), lambda x: x)]:
        (batch,) = DataLoader(graphs, 3, framework="jax", buckets=[(30, 70)])
        expected = np.vstack([transform(x).x for x in graphs])
        found = run(lambda x, transform=transform: transform(x).x)(batch)
        assert_allclose(found[:24], expected, 1e-5, 1e-6)
        assert not found[24:].any()


def test_every_field_of_the_edges_stays_in_step():
    data = Data(
        edge_index=A([[0, 1, 1], [1, 0, 2]]), num_nodes=5, edge_type=A([2, 2, 5]), w=np.ones(3)
    )
    both = T.ToUndirected()(data)
    assert_equal((both.edge_type, both.w), ([2, 2, 5, 5], [1, 1, 1, 1]))
    (padded,) = NeighborLoader(both, [-1] * 2, [1], capacity=(5, 7), transform=T.AddSelfLoops())
    assert padded.edge_index[0, padded.edge_mask][4:].tolist() == [0, 1, 2]
    assert T.ToUndirected()(padded).num_edges == 7
    looped = T.AddSelfLoops("w", 7)(Data(**vars(data), edge_attr=np.ones(3)))
    assert_equal((looped.edge_type[3:], looped.w[3:], looped.edge_attr[3:]), (-1, 7, 0))
    twice = T.Compose([T.ToUndirected(merge=False)] * 2)(typed())
    assert len(twice.edge_types) == 4


@pytest.mark.parametrize("nodes", [12, 450])
def test_laplacian_eigenvectors(nodes):
    """Of a ring with chords and of two lone edges, so that the eigenvalue 0 repeats."""
    ring = np.stack([np.arange(nodes), np.roll(np.arange(nodes), 1)])
    edges = np.hstack([ring, graph(0, nodes, nodes).edge_index, nodes + A([[0, 2], [1, 3]])])
    weights = np.random.default_rng(0).uniform(1, 2, edges.shape[1])
    found = T.AddLaplacianEigenvectorPE(5)(Data(edge_index=edges, edge_weight=weights))
    matrix = np.zeros((nodes + 4,) * 2)
    np.add.at(matrix, tuple(edges), weights * (edges[0] != edges[1]))
    matrix += matrix.T
    laplacian = np.eye(nodes + 4) - matrix / np.sqrt(np.outer(matrix.sum(1), matrix.sum(1)))
    vectors = found.laplacian_eigenvector_pe
    assert_allclose(laplacian @ vectors, vectors * np.linalg.eigvalsh(laplacian)[1:6], atol=1e-6)
    assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-5)


def test_laplacian_eigenvectors_are_pygs_and_each_graphs_own():
    data, name = T.ToUndirected()(graph()), "laplacian_eigenvector_pe"
    expected = abs(torch_geometric.transforms.AddLaplacianEigenvectorPE(3)(to_pyg(data))[name])
    (batch,) = DataLoader([data, graph(nodes=2, edges=4)], 3, buckets=[(20, 90)], framework="torch")
    found = abs(T.AddLaplacianEigenvectorPE(3)(batch)[name])
    assert_allclose(found[:12], expected, atol=1e-5)
    assert_allclose(found[12:], np.pad([[0.5**0.5]] * 2, [(0, 6), (0, 2)]), atol=1e-6)


def test_a_walk_follows_the_weights(monkeypatch):
    monkeypatch.setattr(xgnn.data.transforms.encodings, "_MOST_ENTRIES", 6)
    data = Data(edge_index=A([[0, 0, 1, 2], [1, 2, 0, 2]]), edge_weight=A([0.3, 0.1, 5, 1]))
    assert_allclose(T.AddRandomWalkPE(2)(data).random_walk_pe, [[0, 0.75], [0, 0.75], [1, 1]])


@every_form
@pytest.mark.parametrize(
    ("split", "sizes"),
    [("train_rest", [70, 10, 20]), ("test_rest", [6, 10, 84]), ("random", [6, 10, 20])],
)
def test_node_splits(split, sizes, form):
    data = graph(nodes=134, y=np.arange(134) % 4 - 1)  # 100 have a label
    found = T.RandomNodeSplit(split, 2, 2, 0.1, 20)(FORMS[form][0](data))
    masks = A([np.asarray(found[f"{part}_mask"]) for part in ("train", "val", "test")])
    assert isinstance(found.val_mask, FORMS[form][1]) and masks.sum(0).max() == 1
    assert masks.sum(1).T.tolist() == [sizes] * 2 and (masks[..., 0] != masks[..., 1]).any()
    assert split == "train_rest" or sorted(data.y[masks[0, :, 0]]) == [0, 0, 1, 1, 2, 2]
    assert not masks[:, data.y < 0].any()


@pytest.mark.parametrize("split", ["train_rest", "test_rest"])
@pytest.mark.parametrize("labels", [[-1, 1], [-2, -1, 0]])
def test_negative_classes_are_split_like_others(labels, split):
    found = T.RandomNodeSplit(split, 1, 2, 2, 1)(graph(y=np.resize(labels, 12)))
    assert (found.train_mask | found.val_mask | found.test_mask).all()
    assert set(found.y[found.train_mask]) == set(labels)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 999),
    st.sampled_from(["directed", "both ways", "one way", "typed"]),
    st.booleans(),
)
def test_no_held_out_link_is_among_the_messages(seed, kind, is_disjoint):
    """With duplicates and loops, and with nothing said about reverses that the graph shows."""
    edges = np.random.default_rng(seed).integers(25, size=(2, 70))
    edges = np.hstack([edges, edges[:, :20], *[edges[::-1]] * (kind == "both ways")])
    data = Data(edge_index=edges, edge_attr=np.arange(edges.shape[1]) + 0.0)
    options = {
        "disjoint_train_ratio": 0.3 * is_disjoint,
        "is_undirected": {"one way": True, "directed": False}.get(kind),
    }
    if kind == "typed":
        data = HeteroData(
            {BUYS: vars(data), ("b", "other", "a"): {"edge_index": edges[::-1, ::-1]}}
        )
    graphs = T.RandomLinkSplit(**options, edge_types=BUYS, seed=seed)(data)
    is_undirected = kind in ("both ways", "one way")

    def links(index):
        return pairs_of(np.sort(index, 0) if is_undirected else index)

    stores = [x[BUYS] if kind == "typed" else x for x in graphs]
    messages = [links(x.edge_index) for x in stores]
    train, val, test = (links(x.edge_label_index[:, x.edge_label == 1]) for x in stores)
    absent = np.hstack([x.edge_label_index[:, x.edge_label == 0] for x in stores])
    assert messages[2] | test == links(edges) and not messages[2] & test
    assert messages[2] == messages[1] | val and not messages[1] & val
    assert messages[1] == messages[0] | train and bool(messages[0] & train) != is_disjoint
    assert (len(val), len(test)) == (int(0.1 * len(links(edges))), int(0.2 * len(links(edges))))
    assert (
        len(links(absent) - links(edges))
        == absent.shape[1]
        == sum(x.edge_label.sum() for x in stores)
    )
    for whole, store in zip(graphs, stores, strict=True):
        assert links(edges[:, store.edge_attr.astype(int)]) == links(store.edge_index)
        if kind == "typed":
            assert pairs_of(whole["other"].edge_index[::-1]) == pairs_of(store.edge_index)
        else:
            assert whole.num_nodes == data.num_nodes and (
                whole.is_undirected() or not is_undirected
            )


@every_form
@pytest.mark.parametrize(
    "options",
    [{}, {"split_labels": True, "add_negative_train_samples": False}, {"neg_sampling_ratio": 0.0}],
    ids=str,
)
def test_link_splits_have_the_shapes_of_pygs(options, form):
    data, options = graph(edge_label=np.arange(30) % 3), options | {"is_undirected": False}
    expected = torch_geometric.transforms.RandomLinkSplit(**options)(to_pyg(copy.deepcopy(data)))
    labels = dict(zip(map(tuple, data.edge_index.T.tolist()), data.edge_label, strict=True))
    for found, theirs in zip(
        T.RandomLinkSplit(**options)(FORMS[form][0](data)), expected, strict=True
    ):
        assert {k: tuple(x.shape) for k, x in found} == {k: tuple(x.shape) for k, x in theirs}
        assert all(isinstance(x, FORMS[form][1]) for _, x in found)
        name, shift = (
            "pos_" * ("split_labels" in options) + "edge_label",
            "neg_sampling_ratio" not in options,
        )
        pairs = map(tuple, np.asarray(found[f"{name}_index"]).T.tolist())
        assert [labels[x] + shift if x in labels else 0 for x in pairs] == found[name].tolist()


@pytest.mark.parametrize("is_undirected", [None, True])
def test_reverses_are_held_out_where_only_most_edges_have_one(is_undirected):
    edges = xgnn.data.karate_club().edge_index[:, 1:]
    data = HeteroData(
        {KNOWS: {"edge_index": edges}, ("a", "known", "a"): {"edge_index": edges[::-1, 1:]}}
    )
    for part in T.RandomLinkSplit(is_undirected=is_undirected, edge_types=KNOWS)(data)[1:]:
        held_out = part[KNOWS].edge_label_index[:, part[KNOWS].edge_label == 1]
        messages = np.hstack(list(part.edge_index.values()))
        assert held_out.size and not pairs_of(np.sort(held_out, 0)) & pairs_of(np.sort(messages, 0))


def test_no_negative_is_a_padded_node():
    (batch,) = DataLoader([graph()], buckets=[(99, 40)])
    assert max(x.edge_label_index.max() for x in T.RandomLinkSplit()(batch)) < 12


def test_a_dense_graph_gives_the_negatives_that_it_has():
    with pytest.warns(UserWarning, match="only 2 of 10 negative pairs"):
        T.RandomLinkSplit(is_undirected=False)(Data(edge_index=A(np.nonzero(1 - np.eye(4)))[:, 2:]))


def test_a_users_transform_and_those_after_a_split():
    class Scaled(T.BaseTransform):
        def forward(self, data):
            data.x = 2 * data.x
            return data

    data = graph()
    found = T.Compose([Scaled(), T.RandomLinkSplit(), T.ToDevice("cpu")])(data)
    assert [x.x.tolist() for x in found] == [(2 * data.x).tolist()] * 3 and found[0].x.is_cpu


MISUSES = [
    (T.ToUndirected(), Data(edge_index=A([[0, 2], [2, 0]]), time=A([1, 2])), "may differ in time"),
    (T.ToUndirected(), graph(edges=12, w=np.ones(12)), "kinds={'w': 'edge'}"),
    (
        T.ToUndirected(),
        Data(edge_index=A([[0, 2], [2, 0]]), is_seen=A([True, False])),
        "differ in is_seen",
    ),
    (T.RandomLinkSplit(), graph(adj_t=scipy.sparse.eye_array(12)), "adj_t would keep the edges"),
    (
        T.RandomNodeSplit(),
        Data(edge_index=A([[0], [1]]), y=np.ones(5)),
        "y has 5 rows, for 2 nodes",
    ),
    (T.OneHotDegree(1), graph(), "past max_degree=1"),
    (T.OneHotDegree(9), typed(), "only one type of nodes"),
    (T.KNNGraph(), graph(), "KNNGraph needs data with pos"),
    (T.AddRandomWalkPE(2), graph(edge_weight=-np.ones(30)), "edge_weight has -1"),
    (T.RandomNodeSplit(), graph(), "no nodes have the field y"),
    (T.RandomNodeSplit(key=None), graph(), "500 validation and 1000 test nodes do not fit"),
    (T.RandomNodeSplit("random"), graph(y=np.full(12, 0.5)), "must have a class"),
    (T.RandomLinkSplit(0.5, 0.5, False), graph(), "none is left"),
    (T.RandomLinkSplit(1.5), graph(), "num_val is 1.5"),
    (T.RandomLinkSplit(), typed(), "edge_types has None"),
    (T.RandomLinkSplit(), graph(edge_label=np.arange(30) % 2), "edge_label has 0"),
    (T.RandomLinkSplit(edge_types=[BUYS, BOUGHT]), T.ToUndirected()(typed()), "list only one"),
    (T.RandomLinkSplit(edge_types=BUYS, rev_edge_types=KNOWS), typed(), "cannot hold the reverses"),
]


@pytest.mark.parametrize(("transform", "data", "message"), MISUSES, ids=[x[2] for x in MISUSES])
def test_misuse(transform, data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        transform(data)


def crystal(length):
    pos, cell = A([[0.1, 0, 0], [length - 0.4, 0, 0]], "f4"), np.eye(3, dtype="f4")[None] * length
    edge_index, shifts = xgnn.ops.neighbor_list(pos, 1.0, cell)
    return Data(pos=pos, cell=cell, edge_index=edge_index, shifts=shifts)


@every_form
def test_distances_cross_the_walls_of_a_cell(form):
    (batch,) = DataLoader([crystal(5), crystal(7)], 2, buckets=[(5, 6)])
    for data, expected in ((crystal(5), [0.5] * 2), (batch, [0.5] * 4 + [0] * 2)):
        found = T.Distance(norm=False)(FORMS[form][0](data)).edge_attr
        assert_allclose(found[:, 0], expected, atol=1e-6)


def test_periodic_edges_keep_their_images():
    assert not T.AddSelfLoops()(crystal(5)).shifts[2:].any()
    with pytest.raises(ValueError, match="periodic images"):
        T.ToUndirected("min")(crystal(5))


@every_form
@pytest.mark.parametrize("transform", [T.KNNGraph(1), T.RadiusGraph(9.0)], ids=["knn", "radius"])
def test_new_edges_leave_out_the_padding_of_a_sampled_batch(transform, form):
    data = Data(pos=A([[0.1], [5.0], [7.0]], "f4"), edge_index=A([[1, 2], [0, 1]]))
    (batch,) = NeighborLoader(data, [1], [0], capacity=(4, 4))
    found = transform(FORMS[form][0](batch))
    assert pairs_of(found.edge_index[:, found.edge_mask]) == {(0, 1), (1, 0)}


def test_a_node_whose_label_is_nan_is_in_no_split():
    found = T.RandomNodeSplit(num_val=1, num_test=1)(Data(y=A([0.5, np.nan, -2, 3]), num_nodes=4))
    assert_array_equal(found.train_mask | found.val_mask | found.test_mask, [1, 0, 1, 1])
