"""Sampling by time and by weight, in disjoint trees, and with each type of subgraph."""

import itertools
import pickle
from collections import Counter

import jax
import numpy as np
import pytest
import scipy.stats
import torch
import torch_geometric.data
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal, assert_equal

import xgnn
from xgnn import layers
from xgnn.data import Data, HeteroData, LinkNeighborLoader, NeighborLoader, to_pyg
from xgnn.transforms import ToUndirected

A = np.array
BUYS, BOUGHT, KNOWS = ("a", "buys", "b"), ("b", "rev_buys", "a"), ("a", "knows", "a")
EPOCH = 2**62  # where float64 cannot tell a time from the next
OPTIONS = st.fixed_dictionaries(
    {
        "replace": st.booleans(),
        "pad": st.booleans(),
        "subgraph_type": st.sampled_from(["directional", "bidirectional", "induced"]),
        "batch_size": st.integers(1, 5),
    }
)


def star(degree, **fields):
    return Data(edge_index=np.stack([np.arange(1, degree + 1), np.zeros(degree, int)]), **fields)


def timed_graph(rng, on):
    """Two types of nodes, with duplicate edges, tied times and some weights of 0."""
    data, sizes = HeteroData(), {"a": 7, "b": 5}
    for key in (BUYS, KNOWS):
        data[key].edge_index = rng.integers([[sizes[x]] for x in key[::2]], size=(2, 30))
        data[key].weight = rng.integers(3, size=30) / 2
        data[key].time = EPOCH + rng.integers(9, size=30) if "edges" in on else None
    for key, size in sizes.items():
        data[key].num_nodes = size
        data[key].time = EPOCH + rng.integers(6, size=size) if "nodes" in on else None
    return ToUndirected(merge=False)(data)


def checked_trees(data, batch, seed_times, seeds):
    """Every edge is one of the graph's within one tree, and nothing is later than its seed."""
    for key in data.node_types:
        nodes, trees = batch[key].n_id, batch[key].batch
        assert_array_equal(nodes >= 0, trees >= 0)
        reached = np.flatnonzero(nodes >= 0)[seeds.get(key, 0) :]
        if "time" in data[key]:
            assert (data[key].time[nodes[reached]] <= seed_times[trees[reached]]).all()
    for key in data.edge_types:
        real = batch[key].e_id >= 0
        ids, ends = batch[key].e_id[real], batch[key].edge_index[:, real]
        found = [batch[end].n_id[row] for end, row in zip(key[::2], ends, strict=True)]
        assert_array_equal(found, data[key].edge_index[:, ids])
        trees = batch[key[2]].batch[ends[1]]
        assert_array_equal(batch[key[0]].batch[ends[0]], trees)
        if "time" in data[key]:
            assert_array_equal(batch[key].time[real], data[key].time[ids])
            assert (data[key].time[ids] <= seed_times[trees]).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["edges", "nodes", "edges and nodes"]),
    st.sampled_from([{}, {"temporal_strategy": "last"}, {"weight_attr": "weight"}]),
    st.lists(st.integers(-1, 3), min_size=1, max_size=3),
    st.sampled_from([None, "binary", "triplet"]),
    OPTIONS,
)
def test_no_future_edge_leaks(seed, on, strategy, fanouts, negatives, options):
    data = timed_graph(rng := np.random.default_rng(seed), on)
    options |= strategy | {"time_attr": "time", "seed": seed, "shuffle": True, "num_workers": 0}
    times = EPOCH + rng.integers(-1, 10, size=6)
    for batch in NeighborLoader(data, fanouts, ("a", rng.integers(7, size=6)), times, **options):
        own = batch.input_id[batch.input_id >= 0]
        assert_array_equal(batch["a"].seed_time[: len(own)], times[own])
        checked_trees(data, batch, times[own], {"a": len(own)})
    data["b"].num_nodes, times = 40, times.clip(EPOCH + 2)  # so that negatives exist
    data["b"].time = np.append(data["b"].time, [EPOCH] * 35) if "nodes" in on else None
    data["a"].time = np.append(EPOCH, data["a"].time[1:]) if "nodes" in on else None
    pairs = BUYS, data[BUYS].edge_index[:, :6]
    for batch in LinkNeighborLoader(
        data, fanouts, pairs, None, times, neg_sampling=negatives, **options
    ):
        own = batch.input_id[batch.input_id >= 0]
        checked_trees(data, batch, times[own], {"a": len(own), "b": len(own)})


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from(["edges", "nodes"]), st.integers(-1, 4))
def test_all_of_the_past_or_its_last_is_found(seed, on, fanout):
    rng = np.random.default_rng(seed)
    edges, seeds = rng.integers(9, size=(2, 70)), rng.integers(9, size=50)
    data = Data(
        edge_index=edges,
        num_nodes=9,
        time=EPOCH + rng.integers(20, size=70 if on == "edges" else 9),
    )
    of_edges, times = (
        data.time if on == "edges" else data.time[edges[0]],
        EPOCH + rng.integers(20, size=50),
    )
    options = {"time_attr": "time", "temporal_strategy": "last", "batch_size": 50}
    (batch,) = NeighborLoader(data, [fanout, fanout], seeds, times, **options)
    for tree, (root, time) in enumerate(zip(seeds, times, strict=True)):
        expected, met, frontier = [], {root}, {root}
        for _ in range(2):
            for node in frontier:
                past = sorted(
                    (t, e) for e, t in enumerate(of_edges) if edges[1, e] == node and t <= time
                )
                expected += [e for _, e in past[::-1][: None if fanout < 0 else fanout]]
            frontier = set(edges[0, expected]) - met
            met |= frontier
        assert sorted(batch.e_id[batch.batch[batch.edge_index[1]] == tree]) == sorted(expected)
        assert sorted(batch.n_id[batch.batch == tree]) == sorted(met)


def drawn(data, count, draws=20_000, **options):
    seeds = np.zeros(draws, int)
    (batch,) = NeighborLoader(data, [count], seeds, batch_size=draws, seed=0, **options)
    return batch.e_id.reshape(draws, count)


def assert_follows(rows, chances):
    seen = Counter(map(tuple, rows.tolist()))
    counts, expected = A([seen[x] for x in chances]), len(rows) * A(list(chances.values()))
    assert counts.sum() == len(rows)
    assert scipy.stats.chisquare(counts, expected).pvalue > 1e-4


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([0, 1, 2, 5, 30]), min_size=1, max_size=3),
    st.booleans(),
    st.booleans(),
)
def test_weights_are_followed(weights, replace, is_timed):
    """Each next edge is drawn in proportion to its weight among those left, and in the past."""
    weights = A([1e9 * is_timed, 3, 7, *weights, 4.0])
    data = star(len(weights), w=weights, time=A([9, *[0] * (len(weights) - 1)]))
    timing = {"time_attr": "time", "input_time": np.full(20_000, 8)} if is_timed else {}
    rows, chances = drawn(data, 2, weight_attr="w", replace=replace, **timing), Counter()
    shares = {e: w / weights[1:].sum() for e, w in enumerate(weights) if e and w}
    for (a, p), (b, q) in itertools.product(shares.items(), repeat=2):
        if replace or a != b:
            chances[min(a, b), max(a, b)] += p * q / (1 if replace else 1 - p)
    assert_follows(np.sort(rows), chances)


def test_weights_of_very_different_sizes_and_many_draws():
    rows = drawn(star(4, w=A([1e300, 1e-300, 3e-300, 0])), 2, weight_attr="w")
    assert_follows(np.sort(rows), {(0, 1): 0.25, (0, 2): 0.75})
    rows = drawn(star(80, w=np.repeat([1e6, 1, 3], [69, 10, 1])), 70, 4000, weight_attr="w")
    assert_follows(np.sort(rows)[:, -1:] // 79, {(0,): 10 / 13, (1,): 3 / 13})
    assert drawn(star(3, w=A([1, 0, 1])), 2, 1, weight_attr="w").tolist() == [[0, 2]]


@pytest.mark.parametrize(("past", "count"), [(6, 2), (1200, 70)])
def test_the_past_is_drawn_uniformly(past, count):
    data = star(2000, time=np.random.default_rng(0).permutation(2000))
    times = data.time[
        drawn(data, count, 3000, time_attr="time", input_time=np.full(3000, past - 1))
    ]
    assert (np.diff(np.sort(times)) > 0).all() and times.max() == past - 1
    assert scipy.stats.chisquare(np.bincount(times.ravel())).pvalue > 1e-4


def test_threads_and_pickles_change_no_temporal_sample():
    rng = np.random.default_rng(0)
    data = Data(edge_index=rng.integers(3000, size=(2, 40_000)), time=rng.integers(99, size=3000))
    one, many = (
        NeighborLoader(data, [4, 4], time_attr="time", batch_size=3000, seed=1, num_threads=n)
        for n in (1, 4)
    )
    (first,), (second,) = one, pickle.loads(pickle.dumps(many))
    assert_equal(vars(first), vars(second))
    assert_array_equal(first.seed_time, data.time)


@pytest.mark.parametrize("pad", [False, True])
def test_a_disjoint_batch_gives_the_whole_graphs_outputs(pad):
    rng = np.random.default_rng(0)
    data = Data(x=torch.randn(30, 3), edge_index=torch.tensor(rng.integers(30, size=(2, 70))))
    model, seeds = xgnn.torch.module(layers.GraphSAGE(3, 4, 2)), [4, 9, 4, 2]
    options = {"batch_size": 5, "disjoint": True, "framework": "torch", "pad": pad}
    (batch,) = NeighborLoader(to_pyg(data), [-1, -1], seeds, **options)
    assert batch.batch[:4].tolist() == [0, 1, 2, 3]
    assert batch.n_id[batch.batch == 0].tolist() == batch.n_id[batch.batch == 2].tolist()
    expected = model(data.x, data.edge_index)[seeds]
    torch.testing.assert_close(model(batch.x, batch.edge_index)[:4], expected)


@pytest.mark.parametrize("disjoint", [False, True])
def test_an_induced_subgraph_has_every_edge_among_its_nodes(disjoint):
    rng = np.random.default_rng(0)
    data = Data(edge_index=rng.integers(20, size=(2, 99)), edge_weight=rng.integers(2, size=99))
    options = {"subgraph_type": "induced", "disjoint": disjoint, "weight_attr": "edge_weight"}
    for batch in NeighborLoader(data, [2, 1], batch_size=3, pad=True, **options):
        trees = batch.batch if disjoint else batch.node_mask - 1
        inside = [np.isin(data.edge_index, batch.n_id[trees == x]).all(0) for x in range(3)]
        assert sorted(batch.e_id[batch.edge_mask]) == sorted(np.nonzero(inside)[1])


def test_a_reverse_edge_has_its_own_features_where_the_graph_has_it():
    data = Data(edge_index=A([[1, 2, 0, 1], [0, 0, 1, 0]]), edge_attr=A([10, 20, 30, 40]))
    (batch,) = NeighborLoader(data, [-1], [0], subgraph_type="bidirectional")
    found = np.vstack([batch.n_id[batch.edge_index], batch.edge_attr]).T.tolist()
    assert sorted(found) == [[0, 1, 30], [0, 1, 40], [0, 2, 20], [1, 0, 10], [1, 0, 40], [2, 0, 20]]
    typed = HeteroData({BUYS: {"edge_index": data.edge_index}})
    with pytest.warns(UserWarning, match="no type holds the reverses"):
        NeighborLoader(typed, [1], "b", subgraph_type="bidirectional")
    typed["b", "other", "a"].edge_index = data.edge_index[::-1, ::-1]
    (batch,) = NeighborLoader(typed, [-1], ("b", [0]), subgraph_type="bidirectional")
    assert sorted(batch["other"].e_id) == [0, 2, 3]


def test_times_past_32_bits_stay_exact_beside_jax():
    data, step = star(3, time=A([0, 5, 2**40])), jax.jit(lambda batch: batch.n_id.sum())
    options = {"time_attr": "time", "framework": "jax"}
    with jax.enable_x64(False):
        early, late = NeighborLoader(data, [-1], [0, 0], [4, 2**40], **options)
        assert [step(early), step(late), step._cache_size()] == [-1, 6, 1]
        assert (early.time[0], late.time[2], late.seed_time[0]) == (0, 2**40, 2**40)
        for way in ({"exclude_keys": ["time"]}, {"kinds": {"time": None}}):
            (batch,) = NeighborLoader(data, [-1], [0], [5], **options | way)
            assert "time" not in batch and batch.e_id.tolist() == [0, 1, -1]


def test_jit_never_wraps_the_times_of_a_numpy_batch():
    late = 2**31
    (batch,) = NeighborLoader(star(2, time=A([0, late])), [-1], [0], [late], time_attr="time")
    typed = HeteroData({BUYS: {"time": A([late])}, "a": {"time": A([2])}})
    times_of = jax.jit(lambda data: data.time)
    with jax.enable_x64(False):
        assert times_of(Data(time=A([2**31 - 1, -(2**31)]))).tolist() == [2**31 - 1, -(2**31)]
        for data in (Data(name="a", time=A([0, late])), typed, batch):
            with pytest.raises(ValueError, match=f"time does not fit JAX: {late} is outside"):
                times_of(data)
    with jax.enable_x64(True):
        assert_equal(np.asarray(times_of(batch)), batch.time)


def test_times_of_both_nodes_and_edges_pass_through_jit():
    data = HeteroData({BUYS: {"edge_index": A([[0], [0]]), "time": A([3])}, "a": {"time": A([2])}})
    (batch,) = loader = NeighborLoader(data, [1], "b", [3], time_attr="time", framework="jax")
    assert_equal(jax.tree.map(np.asarray, jax.jit(lambda x: x)(batch))[BUYS].time, [3])
    data.edge_index[BUYS] = None  # the user's own graph, and not the loader's
    assert len(list(loader)) == 1


def test_a_mask_of_seeds_takes_times_for_either():
    mask = A([True, False, True, False])
    for times in ([7, 9], [7, 8, 9, 10]):
        (batch,) = NeighborLoader(
            star(3, t=A([1, 2, 3])), [1], mask, times, time_attr="t", batch_size=2
        )
        assert batch.seed_time.tolist() == [7, 9]


def test_fields_that_are_changed_on_the_loaders_graph():
    data = torch_geometric.data.Data(
        x=torch.ones(4, 1), edge_index=torch.tensor(star(3).edge_index)
    )
    loader = NeighborLoader(data, [-1], [0])
    del loader.data.x
    loader.data.num_nodes, loader.data.n_id, loader.data.z = 4, torch.arange(4), torch.arange(4) * 2
    (batch,) = loader
    assert batch.x is None and batch.z.tolist() == [0, 2, 4, 6] and "x" in data
    loader.data.edge_index = data.edge_index.flip(0)
    with pytest.raises(ValueError, match="another edge_index; make a new loader"):
        list(loader)


def timed(**options):
    return NeighborLoader(star(3, time=A([1, 2, 3])), [1], **{"time_attr": "time"} | options)


def with_untimed_reverses():
    data = ToUndirected()(HeteroData({BUYS: vars(star(3))}))
    data[BUYS].time = A([1, 2, 3])
    return NeighborLoader(data, [1], ("a", [1]), [0], time_attr="time")


MISUSES = [
    (with_untimed_reverses, "without their times, so it would show the future"),
    (lambda: timed(), "pass one as input_time"),
    (lambda: timed(time_attr=None, input_time=[1] * 4), "input_time needs a time_attr"),
    (lambda: timed(time_attr="when"), "no node or edge has that field"),
    (lambda: timed(input_time=[1, 2]), r"input_time has shape \[2\]; expected \[4\]"),
    (lambda: timed(input_time=[0.5] * 4), "input_time has dtype float64"),
    (lambda: timed(input_time=A([2**63] * 4, "u8")), "past int64"),
    (lambda: timed(temporal_strategy="first"), "temporal_strategy is 'first'"),
    (lambda: timed(time_attr=None, temporal_strategy="last"), "needs a time_attr"),
    (lambda: timed(subgraph_type="all"), "subgraph_type is 'all'"),
    (lambda: NeighborLoader(star(3, t=A([1, 2])), [1], time_attr="t"), "which has 2 rows"),
    (lambda: NeighborLoader(star(2, w=A([1, -1])), [1], weight_attr="w"), "w has -1"),
    (lambda: NeighborLoader(star(2, w=A([1, np.nan])), [1], weight_attr="w"), "w has nan"),
    (lambda: NeighborLoader(star(2, w=np.ones(3)), [1], weight_attr="w"), "one for each edge"),
    (lambda: NeighborLoader(star(2, batch=np.ones(3)), [1], disjoint=True), "a field batch"),
    (lambda: NeighborLoader(star(2, face=A([[0], [1], [2]])), [1], disjoint=True), "face links"),
    (lambda: LinkNeighborLoader(star(2, t=A([1, 2])), [1], time_attr="t"), "pass edge_label_time"),
    (lambda: LinkNeighborLoader(star(2), [1], edge_label_time=[1, 2]), "needs a time_attr, which"),
]


@pytest.mark.parametrize(("make", "message"), MISUSES, ids=[message for _, message in MISUSES])
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
