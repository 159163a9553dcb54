"""Batches of graphs, and batches that are sampled from one."""

import itertools
import pickle
from collections import Counter

import jax
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import torch
import torch_geometric.data
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import xgnn
from xgnn import Layer, checkpoint, layers
from xgnn.checkpoint.models import weights_of
from xgnn.data import Data, DataLoader, LinkNeighborLoader, NeighborLoader, to_pyg

RNG = np.random.default_rng(0)
BUYS, BOUGHT = ("user", "buys", "item"), ("item", "bought", "user")


def graph(nodes, edges=None, label=0):
    edges = 2 * nodes if edges is None else edges
    return Data(
        x=RNG.normal(size=(nodes, 3)).astype(np.float32),
        edge_index=RNG.integers(nodes, size=(2, edges)),
        edge_attr=RNG.normal(size=(edges, 2)).astype(np.float32),
        y=np.array([label]),
    )


def shop(users=30, items=20):
    index = RNG.integers([[users], [items]], size=(2, 3 * users))
    x = {
        kind: RNG.normal(size=(n, 3)).astype(np.float32)
        for kind, n in (("user", users), ("item", items))
    }
    return Data(
        x=x, edge_index={BUYS: index, BOUGHT: index[::-1].copy()}, y={"user": np.arange(users)}
    )


GRAPHS = [graph(int(n), label=i) for i, n in enumerate([*RNG.integers(1, 30, 100), 400])]
BIG = graph(200, 900)
BIG.y = np.arange(200)


def shapes(batch):
    return jax.tree.structure(batch), tuple(np.shape(x) for x in jax.tree.leaves(batch))


class Net(Layer):
    def parts(self):
        return {
            "gin": layers.GIN(3, 4, 2, norm="batch_norm"),
            "gat": layers.GATConv(4, 1, edge_dim=2),
        }

    def forward(self, m, data):
        x = m.gin(data.x, data.edge_index, batch=data.batch, batch_size=data.num_graphs)
        return layers.global_mean_pool(
            m.gat(x, data.edge_index, data.edge_attr), data.batch, data.num_graphs
        )[:, 0]


def test_batches_are_pygs_and_pygs_work_as_they_are():
    graphs = [Data(**vars(g), face=g.edge_index[:1, :2], score=0.5, name="g") for g in GRAPHS[:5]]
    theirs = torch_geometric.data.Batch.from_data_list([to_pyg(g) for g in graphs])
    model = xgnn.torch.module(Net())
    for dataset in (graphs, theirs.to_data_list()):
        (ours,) = DataLoader(dataset, 9, framework="torch")
        assert ours.name == theirs.name and ours.num_graphs == 5
        for name in set(theirs.keys()) - {"name"}:
            torch.testing.assert_close(getattr(ours, name), theirs[name])
        assert torch.equal(model(ours), model(theirs))


def test_a_field_that_numbers_groups_counts_on():
    graphs = [Data(**vars(graph(3)), sub_batch=np.array([0, 0, 1]))] * 2
    theirs = torch_geometric.data.Batch.from_data_list([to_pyg(g) for g in graphs])
    assert_array_equal(next(iter(DataLoader(graphs, 2))).sub_batch, theirs.sub_batch)


@pytest.mark.parametrize("framework", ["numpy", "jax"])
@pytest.mark.parametrize(
    "load",
    [
        lambda wrap, **options: DataLoader([wrap(g) for g in GRAPHS[:5]], 3, **options),
        lambda wrap, **options: NeighborLoader(
            wrap(BIG), [2], [5, 9], batch_size=2, seed=0, **options
        ),
    ],
    ids=["batches", "samples"],
)
def test_features_may_be_dicts(load, framework):
    def nested(g):
        return Data(
            edge_index=g.edge_index, x={"a": {0: g.x}}, edge_attr={"b": g.edge_attr}, y={"c": g.y}
        )

    loaders = (load(wrap, framework=framework) for wrap in (nested, lambda g: g))
    for found, expected in zip(*loaders, strict=True):
        assert found.num_nodes == expected.num_nodes
        assert_array_equal(found.x["a"][0], expected.x)
        assert_array_equal(found.edge_attr["b"], expected.edge_attr)
        assert_array_equal(found.y["c"], expected.y)


def test_heterogeneous_batches():
    graphs = [shop(3 + n, 2 + n) for n in range(5)]
    theirs = torch_geometric.data.Batch.from_data_list([to_pyg(g) for g in graphs])
    (ours,) = DataLoader(graphs, 5, framework="torch")
    torch.testing.assert_close(
        (ours.x, ours.edge_index, ours.batch),
        (theirs.x_dict, theirs.edge_index_dict, theirs.batch_dict),
    )
    for batch in DataLoader(graphs, 2, framework="jax"):
        assert len(batch.y["user"]) == len(batch.x["user"]) == len(batch.node_mask["user"])
        assert_array_equal(batch.edge_mask[BUYS], batch.edge_index[BUYS][0] >= 0)


def test_epochs_compile_at_most_four_times_and_drop_nothing():
    loader, total = (
        DataLoader(GRAPHS, 8, shuffle=True, framework="jax", seed=1),
        jax.jit(lambda b: b.x.sum()),
    )
    for _ in range(5):
        batches = list(loader)
        assert sorted(
            np.concatenate([np.asarray(b.y)[np.asarray(b.graph_mask)] for b in batches])
        ) == list(range(101))
        assert_allclose(sum(map(total, batches)), sum(g.x.sum() for g in GRAPHS), 1e-4)
    assert 1 < total._cache_size() <= 4 and len(batches) == len(loader) == 13
    assert np.mean([b.node_mask.mean() for b in batches]) > 0.5


def test_padding_changes_no_loss_or_gradient():
    model = xgnn.torch.module(Net())
    twin = checkpoint.transfer(model, xgnn.flax.module(Net(), rngs=nnx.Rngs(0)))
    (exact,) = DataLoader(GRAPHS[:5], 8, framework="torch")
    (padded,) = DataLoader(GRAPHS[:5], 8, framework="jax", buckets=[(200, 400)])
    (expected := ((model(exact) - exact.y) ** 2).mean()).backward()
    step = nnx.jit(nnx.value_and_grad(lambda m, b: ((m(b) - b.y) ** 2).mean(where=b.graph_mask)))
    loss, gradients = step(twin, padded)
    assert_allclose(loss, expected.item(), 1e-5)
    for name, gradient in weights_of(nnx.to_pure_dict(gradients)).items():
        assert_allclose(gradient, model.get_parameter(name).grad, 1e-4, 1e-5)


def test_what_fits_no_bucket_is_an_error():
    with pytest.raises(
        ValueError, match=r"graph 100 has the sizes \[400, 800\], and fits no bucket"
    ):
        DataLoader(GRAPHS, 2, buckets=[(100, 200)])
    with pytest.raises(ValueError, match=r"the batch of graphs .* fits none"):
        list(DataLoader(GRAPHS[:50], 20, buckets=[(100, 200)]))


def test_processes_share_an_epoch_and_its_shapes():
    loaders = [
        DataLoader(GRAPHS, 4, True, pad=True, rank=rank, world_size=3, num_workers=rank)
        for rank in range(3)
    ]
    steps = list(zip(*loaders, strict=True))
    assert all(len({batch.x.shape for batch in step}) == 1 for step in steps)
    assert sorted(y for step in steps for b in step for y in b.y[b.graph_mask]) == list(range(101))
    assert [b.y.tolist() for b in loaders[0]] != [step[0].y.tolist() for step in steps]
    loaders[0].set_epoch(0)
    assert [b.y.tolist() for b in loaders[0]] == [step[0].y.tolist() for step in steps]


@pytest.mark.parametrize(
    ("degree", "count", "replace"), [(6, 3, False), (4, 2, True), (70, 69, False), (90, 1, False)]
)
def test_every_choice_of_neighbours_is_equally_likely(degree, count, replace):
    """A chi-squared test over whole choices, for many copies of one seed in a few batches."""
    star = Data(edge_index=np.stack([np.arange(1, degree + 1), np.zeros(degree, int)]))
    loader = NeighborLoader(
        star, [count], np.zeros(20_000, int), batch_size=5000, replace=replace, seed=0
    )
    drawn = np.concatenate([batch.e_id for batch in loader]).reshape(-1, count)
    seen = Counter(map(tuple, (drawn if replace else np.sort(drawn)).tolist()))
    choices = (
        itertools.product(range(degree), repeat=count)
        if replace
        else itertools.combinations(range(degree), count)
    )
    counts = [seen[choice] for choice in choices]
    assert sum(counts) == 20_000 and scipy.stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("pad", [False, True])
def test_a_batch_is_a_subgraph(tmp_path, pad):
    np.save(tmp_path / "x.npy", BIG.x)
    data, seeds = Data(**vars(BIG) | {"x": np.load(tmp_path / "x.npy", "r")}), BIG.y % 3 == 0
    batches = list(
        NeighborLoader(data, [3, 2], seeds, batch_size=16, shuffle=True, pad=pad, seed=0)
    )
    degree = np.bincount(BIG.edge_index[1], minlength=200)
    for b in batches:
        nodes, edges, size = b.n_id[b.n_id >= 0], b.e_id[b.e_id >= 0], (b.input_id >= 0).sum()
        assert len(set(nodes)) == len(nodes) and len(set(edges)) == len(edges)
        assert_array_equal(nodes[b.edge_index[:, : len(edges)]], BIG.edge_index[:, edges])
        np.testing.assert_equal(
            (b.x[: len(nodes)], b.edge_attr[: len(edges)]), (BIG.x[nodes], BIG.edge_attr[edges])
        )
        assert_array_equal(b.y[:size], b.input_id[:size])
        counts = np.bincount(b.edge_index[1, : len(edges)], minlength=size)
        assert_array_equal(counts[:size], degree[nodes[:size]].clip(max=3))
        assert counts[size:].max() == 2
    assert sorted(i for b in batches for i in b.input_id if i >= 0) == seeds.nonzero()[0].tolist()
    assert (len({(b.x.shape, b.edge_index.shape, b.batch_size) for b in batches}) == 1) == pad


def test_sampling_repeats_whatever_the_threads():
    data = graph(20_000, 200_000)

    def epochs(seed, **options):
        loader = NeighborLoader(data, [5, 5], batch_size=5000, shuffle=True, seed=seed, **options)
        return [np.concatenate([b.e_id for b in loader]).tobytes() for _ in range(2)]

    first = epochs(3, num_threads=1, num_workers=0)
    assert first == epochs(3, num_threads=4, num_workers=3) != epochs(4) and first[0] != first[1]


@pytest.mark.parametrize(
    ("spec", "hops"),
    [(layers.GraphSAGE(3, 4, 2), 2), (layers.GAT(3, 4, 2), 2), (layers.GCN(3, 4, 2), 3)],
)
@pytest.mark.parametrize("pad", [False, True])
def test_full_fan_out_gives_the_whole_graphs_outputs(spec, hops, pad):
    """GCN needs a hop more, for the degrees of the farthest nodes."""
    model, seeds = xgnn.torch.module(spec), np.array([5, 9, 150, 3, 77])
    expected = model(BIG.x, BIG.edge_index)
    for b in NeighborLoader(
        to_pyg(BIG), [-1] * hops, seeds, batch_size=3, framework="torch", pad=pad
    ):
        own = seeds[b.input_id[b.input_id >= 0]]
        torch.testing.assert_close(model(b.x, b.edge_index)[: len(own)], expected[own])


def test_heterogeneous_sampling():
    data = shop()
    model = xgnn.torch.to_hetero(layers.GraphSAGE(3, 4, 2), (["user", "item"], [BUYS, BOUGHT]))
    expected = model(data.x, data.edge_index)["user"]
    for b in NeighborLoader(to_pyg(data), [-1, -1], "user", batch_size=7):
        size = b.batch_size
        torch.testing.assert_close(
            model(b.x, b.edge_index)["user"][:size], expected[b.y["user"][:size]]
        )
    fanouts = {BUYS: [0, 1], BOUGHT: [2, 0]}
    batches = list(
        NeighborLoader(data, fanouts, ("user", np.arange(9)), batch_size=4, framework="jax", seed=0)
    )
    assert len({shapes(b) for b in batches}) == 1 and batches[0].edge_index[BOUGHT].shape == (2, 8)


@pytest.mark.parametrize("pad", [False, True])
def test_links_and_their_negatives(pad):
    data, seen = shop(), []
    edges = set(map(tuple, data.edge_index[BUYS].T.tolist()))
    loader = LinkNeighborLoader(
        data, [2], BUYS, neg_sampling_ratio=1.5, batch_size=16, shuffle=True, pad=pad, seed=0
    )
    for b in (batches := list(loader)):
        index, label = b.edge_label_index[BUYS], b.edge_label[BUYS]
        count, real = (index[0] >= 0).sum(), b.input_id[b.input_id >= 0]
        pairs = np.stack([b.n_id["user"][index[0, :count]], b.n_id["item"][index[1, :count]]])
        assert count == np.ceil(2.5 * len(real))
        assert_array_equal(pairs[:, : len(real)], data.edge_index[BUYS][:, real])
        assert [tuple(pair) in edges for pair in pairs.T.tolist()] == label[:count].astype(
            bool
        ).tolist()
        seen += real.tolist()
    assert sorted(seen) == list(range(90)) and (len({shapes(b) for b in batches}) == 1) == pad
    (b,) = LinkNeighborLoader(
        BIG, [1], [[4, 4], [7, 4]], [0, 2], neg_sampling_ratio=0.5, batch_size=2, seed=0
    )
    assert b.n_id[b.edge_label_index[:, :2]].tolist() == [
        [4, 4],
        [7, 4],
    ] and b.edge_label.tolist() == [1, 3, 0]


@pytest.mark.parametrize("pad", [False, True])
def test_sparse_features_and_huge_ids_reach_jax(pad):
    data = Data(**vars(BIG) | {"x": scipy.sparse.csr_array(BIG.x), "node_ids": BIG.y + 2**40})
    batch = next(iter(NeighborLoader(data, [2], batch_size=4, framework="jax", pad=pad, seed=0)))
    assert len(batch.x) == len(batch.n_id)
    assert_array_equal(batch.x[:4], BIG.x[:4])
    (batch,) = DataLoader([data] * 2, 2, framework="jax", pad=pad)
    assert_array_equal(batch.x[200:400], BIG.x)


def order(loader):
    return np.concatenate(
        [batch.input_id if "n_id" in vars(batch) else batch.y for batch in loader]
    ).tolist()


SHUFFLED = {
    "graphs": lambda **options: DataLoader(GRAPHS[:20], 20, True, **options),
    "nodes": lambda **options: NeighborLoader(BIG, [1], batch_size=200, shuffle=True, **options),
    "links": lambda **options: LinkNeighborLoader(
        BIG,
        [1],
        BIG.edge_index[::-1, :20],
        neg_sampling_ratio=1,
        batch_size=20,
        shuffle=True,
        **options,
    ),
}
every_loader = pytest.mark.parametrize("make", SHUFFLED.values(), ids=SHUFFLED)


@every_loader
def test_torchs_seed_is_followed(make):
    def run(seed, loader=None):
        torch.manual_seed(seed)
        loader = loader or make()
        return order(loader), order(loader)

    first, second = run(1)
    assert (first, second) == run(1) != run(2) and first != second
    torch.manual_seed(1)
    (resumed := make()).set_epoch(1)
    assert order(resumed) == second
    # A script may make its loaders once, and seed each of its runs.
    assert run(3, resumed) == run(3, resumed) == run(3, make()) != run(4, resumed)
    assert run(1, make(seed=5)) == run(2, make(seed=5))


@every_loader
@pytest.mark.parametrize("seed", [None, 3])
def test_a_pickled_loader_goes_on_from_its_epoch(make, seed):
    loader = make(seed=seed, pad=True, num_workers=1)
    early = pickle.loads(pickle.dumps(loader))
    first, running = order(loader), iter(loader)
    next(running)
    copy = pickle.loads(stored := pickle.dumps(loader))
    assert b"xgnn.data." not in stored  # no private module
    assert copy.epoch == 2
    for _ in range(2):
        np.testing.assert_equal(list(map(vars, copy)), list(map(vars, loader)))
    copy.set_epoch(0)
    assert order(copy) == order(early) == first


def test_a_memory_map_is_pickled_as_its_file(tmp_path):
    np.save(tmp_path / "x.npy", x := RNG.normal(size=(200, 500)))
    whole = np.load(tmp_path / "x.npy", "r")
    data = Data(edge_index=BIG.edge_index, x=whole, pos=whole[:, 3:5])
    stored = pickle.dumps(NeighborLoader(data, [2], batch_size=9))
    batch = next(iter(pickle.loads(stored)))
    assert len(stored) < x.nbytes / 10
    np.testing.assert_equal((batch.x, batch.pos), (x[batch.n_id], x[batch.n_id, 3:5]))


@pytest.mark.parametrize("undirected", [False, True])
def test_no_negative_is_a_given_pair(undirected):
    edges = [[0, 1], [1, 0]] if undirected else [[0], [1]]
    data = Data(edge_index=np.array(edges), num_nodes=3)
    (b,) = LinkNeighborLoader(data, [1], [[1], [2]], neg_sampling_ratio=300, seed=0)
    drawn = set(map(tuple, b.n_id[b.edge_label_index[:, 1:]].T.tolist()))
    barred = {(0, 1), (1, 2)} | ({(1, 0), (2, 1)} if undirected else set())
    assert drawn == set(itertools.product(range(3), repeat=2)) - barred


def test_a_bad_index_does_not_become_padding():
    (batch,) = DataLoader([Data(edge_index=np.array([[0, -1, -5], [1, 0, 0]]))] * 2, 2)
    assert batch.edge_index[0].tolist() == [0, -1, -5, 2, -1, -5]


MISUSES = [
    (lambda: BIG.to(torch.float16), "device has type dtype"),
    (lambda: DataLoader([Data(edge_index=BIG.edge_index.T)]), r"shape \[900, 2\]"),
    (lambda: DataLoader([Data(**vars(BIG), node_mask=BIG.y > 0)], pad=True), "a field node_mask"),
    (lambda: NeighborLoader(Data(x=BIG.x), [2]), "no edge_index"),
    (lambda: NeighborLoader(Data(edge_index=[[0], [1]], y=np.arange(3)), [2]), "each of 2 nodes"),
    (lambda: DataLoader(BIG), "dataset is one graph"),
    (lambda: DataLoader(GRAPHS, 0), "batch_size is 0"),
    (lambda: DataLoader([BIG, Data(x=BIG.x)], 2), "only some of the graphs have"),
    (lambda: DataLoader([Data(x=BIG.x[:9], edge_index=BIG.edge_index)]), "an edge has the end 199"),
    (lambda: NeighborLoader(BIG, 5), "a count for each hop"),
    (lambda: NeighborLoader(BIG, [-2]), "num_neighbors is -2"),
    (lambda: NeighborLoader(BIG, [2], [200]), r"input_nodes has 200, which is outside \[0, 200\)"),
    (lambda: NeighborLoader(BIG, [2], [True]), "a mask of 200"),
    (
        lambda: NeighborLoader(BIG, [9], batch_size=9, capacity=(99, 5)),
        "edges do not fit a capacity of 5",
    ),
    (lambda: NeighborLoader(BIG, [2], sampler=[0]), "sampler"),
    (lambda: NeighborLoader(shop(), [2]), "one of the types"),
    (lambda: LinkNeighborLoader(graph(1), [1], neg_sampling_ratio=1), "no negative pair"),
]


@pytest.mark.parametrize(("make", "message"), MISUSES, ids=[message for _, message in MISUSES])
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        list(make())


@pytest.mark.parametrize(("fewer", "buckets"), [(792, [(9, 800)]), (400, [(9, 400), (9, 800)])])
def test_a_bucket_that_saves_little_is_left_out(fewer, buckets):
    graphs = [Data(edge_index=np.zeros((2, n), int), num_nodes=9) for n in [fewer] * 9 + [800]]
    assert DataLoader(graphs, 1, pad=True).buckets == buckets
