"""`Data`, batches, data sets and the loaders' options, as PyG's programs use them."""

import copy
import pickle

import jax
import numpy as np
import pytest
import torch
import torch_geometric.data as pyg
import torch_geometric.datasets
import torch_geometric.loader
from numpy.testing import assert_equal
from torch.testing import assert_close
from torch_geometric.data.hypergraph_data import HyperGraphData

import xgnn
import xgnn.data.torch as ours
from xgnn import transforms
from xgnn.data import Batch, Data, DataLoader, Dataset, HeteroData, NeighborLoader

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")


def fields(nodes):
    return {
        "x": torch.randn(nodes, 3),
        "edge_index": torch.randint(nodes, (2, 2 * nodes + 1)),
        "edge_attr": torch.randn(2 * nodes + 1, 2).bfloat16(),
        "face": torch.randint(nodes, (3, nodes + 2)),
        "y": torch.tensor([nodes]),
        "name": f"graph {nodes}",
    }


def shop(library, users=4):
    data = library.HeteroData()
    data["user"].x, data["item"].num_nodes = torch.arange(2.0 * users).view(users, 2), 3
    data["user", "buys", "item"].edge_index = torch.tensor([[0, 1, 1], [2, 0, 1]])
    data["user", "item"].edge_attr = torch.ones(3, 5)
    data["year"] = 2020
    return data


def assert_same(found, expected):
    assert set(found.keys()) == set(expected.keys())
    for name, value in expected.items():
        if isinstance(value, str | list):
            assert found[name] == value
        else:
            assert_close(found[name], value)


@pytest.mark.parametrize(
    "ask",
    [
        lambda x: (sorted(x.keys()), "x" in x, "pos" in x, x["y"], sorted(name for name, _ in x)),
        lambda x: list(x("y", "val_mask", "name")),
        lambda x: (x.num_node_features, x.num_edge_features, x.num_nodes, x.num_edges),
        lambda x: (x.is_undirected(), x.is_directed(), x.has_self_loops(), x.has_isolated_nodes()),
        lambda x: (x.to("cpu", "x").x.tolist(), x.cpu().name, x.detach().y, x.get("pos", 7)),
    ],
)
def test_a_graph_answers_as_pygs(ask):
    for edges in ([[0, 1], [1, 0]], [[0, 1, 2], [1, 2, 2]]):
        given = fields(3) | {
            "edge_index": torch.tensor(edges),
            "edge_attr": torch.ones(len(edges[0]), 2),
        }
        assert ask(Data(**given)) == ask(pyg.Data(**given))


@pytest.mark.parametrize(
    "ask",
    [
        lambda x: (x.metadata(), x.num_node_features, x.num_edge_features, x["year"], x.year),
        lambda x: (x["user"].num_nodes, x["item"].num_nodes, x["buys"].num_edges, x.num_nodes_dict),
        lambda x: ({k: v.tolist() for k, v in (x.x_dict | x.edge_index_dict).items()}),
        lambda x: (
            "x" in x["user"],
            "x" in x["item"],
            hasattr(x["item"], "x"),
            sorted(x[BUYS].keys()),
        ),
        lambda x: (x.is_undirected(), x.has_self_loops(), x.has_isolated_nodes(), [*x["user"]]),
        lambda x: (x["user"]["x"].shape, x["user"].num_features, x[BUYS].num_edge_features),
    ],
)
def test_a_heterogeneous_graph_answers_as_pygs(ask):
    assert ask(shop(ours)) == ask(shop(pyg))


def test_types_are_changed_in_one_copy_alone():
    data = shop(ours)
    other = copy.copy(data)
    other["item"].x, other["user"]["x"] = torch.ones(3, 1), None
    del other[BUYS].edge_attr, other["item"].absent
    assert list(other.x) == ["item"] and list(data.x) == ["user"] and "edge_attr" not in other
    del other[BUYS]
    assert other.edge_types == [] and data.edge_types == [BUYS]
    assert isinstance(other, HeteroData) and not isinstance(Data(), HeteroData)
    built = HeteroData(
        user={"x": data.x["user"]}, user__buys__item={"edge_index": np.zeros((2, 0))}
    )
    assert built.metadata() == data.metadata()
    xgnn.to_jax(np.ones(1))
    assert (
        jax.jit(lambda x: x["user"].x + x.x_dict["user"])(HeteroData(user={"x": np.ones(1)})) == 2
    )


def test_a_type_may_be_named_like_a_field_of_another():
    data = shop(ours)
    data["item"].category = torch.zeros(3)
    data["category"].train_mask = torch.ones(7, dtype=torch.bool)
    assert data.num_nodes_dict == {"user": 4, "item": 3, "category": 7} and data["x"] is data.x


def test_a_batch_loads_with_weights_only(tmp_path):
    torch.save(Batch.from_data_list([Data(**fields(3))] * 2).to("cpu", True), tmp_path / "batch.pt")
    with torch.serialization.safe_globals([Data]):
        assert torch.load(tmp_path / "batch.pt")[1].num_nodes == 3


def test_a_field_is_hidden_by_no_method():
    data = Data(**dict.fromkeys(["node_types", "num_node_features", "metadata", "x_dict"], 7))
    assert [getattr(pickle.loads(pickle.dumps(data, 0)), name) for name in vars(data)] == [7] * 4


def test_a_clone_shares_nothing_but_the_gradient():
    data = Data(x={"a": torch.ones(2, requires_grad=True)}, y=np.ones(2), names=["a"])
    clone = data.clone()
    clone.x["a"].mul_(3).sum().backward()
    clone.y += 1
    clone.names.append("b")
    assert (data.x["a"].grad.tolist(), data.y.tolist(), data.names) == ([3, 3], [1, 1], ["a"])


def test_a_compiled_model_reads_types():
    step = torch.compile(lambda x: x["user"].x + x.x_dict["user"], fullgraph=True, backend="eager")
    assert_close(step(data := shop(ours)), 2 * data.x["user"])


@pytest.mark.parametrize("options", [{}, {"pad": True}, {"as_graph": True}], ids=str)
def test_a_batch_comes_apart_again(options):
    graphs = [Data(**fields(n), sub_batch=torch.arange(n) // 2) for n in (3, 1, 5)]
    (batch,) = ours.DataLoader(graphs, 4, **options)
    batch = pickle.loads(pickle.dumps(batch.to("cpu").clone()))
    for found, expected in zip(
        [*batch.to_data_list(), batch[-1], *batch[:1]],
        [*graphs, graphs[-1], graphs[0]],
        strict=True,
    ):
        assert_same(found, expected)
    batch.out, batch.score = 2 * batch.x, batch.y + 1
    assert_close((batch[2].out, batch[2].score), (2 * graphs[2].x, graphs[2].y + 1))


def test_other_batches_come_apart():
    graphs = [shop(ours, users) for users in (2, 5)]
    found = Batch.from_data_list(graphs).to_data_list()[1]
    assert_close((found.x, found.edge_index), (graphs[1].x, graphs[1].edge_index))
    assert found["item"].num_nodes == 3
    lone = Data(edge_index=np.array([[0], [1]]), num_nodes=4, name="a")
    (batch,) = DataLoader([lone] * 2, 3, framework="jax")
    assert (batch[1].edge_index.tolist(), batch[1].num_nodes, batch[1].name) == ([[0], [1]], 4, "a")
    sparse = Data(x=torch.eye(2).to_sparse_csr(), adj_t=torch.ones(2, 2).to_sparse())
    found = Batch.from_data_list([sparse] * 2)[1]
    assert_close((found.x, found.adj_t), (sparse.x, sparse.adj_t))
    assert isinstance(batch, Batch) and not isinstance(lone, Batch)


def subclasses(library):
    class Pair(library.Data):
        def __inc__(self, key, value, *args, **kwargs):
            if key == "edge_index_s":
                return self.x_s.size(0)
            if key == "match_index":
                return torch.tensor([[self.x_s.size(0)], [self.num_nodes]])
            if key == "root":
                return super().__inc__("edge_index", value, *args, **kwargs)
            return 0 if key == "class_index" else super().__inc__(key, value, *args, **kwargs)

        def __cat_dim__(self, key, value, *args, **kwargs):
            own = {"table": None, "columns": 1}
            return own[key] if key in own else super().__cat_dim__(key, value, *args, **kwargs)

    class Bipartite(library.Data):
        def __inc__(self, key, value, *args, **kwargs):
            return torch.tensor([[self.x_s.size(0)], [99]]) if key == "edge_index" else 0

    torch.manual_seed(0)
    pairs = [
        Pair(
            **fields(n),
            x_s=torch.randn(n + 7, 2),
            edge_index_s=torch.randint(n + 7, (2, 9 * n)),
            match_index=torch.randint(n, (2, 8)),
            root=torch.tensor([1]),
            class_index=torch.tensor([0, 1]),
            table=torch.randn(2, 2),
            columns=torch.randn(2, n),
        )
        for n in (3, 5, 4)
    ]
    edges = torch.tensor([[0, 1], [98, 3]])
    return pairs, [Bipartite(x_s=torch.ones(n, 1), edge_index=edges, num_nodes=n) for n in (2, 3)]


@pytest.mark.parametrize("library", [ours, pyg], ids=["xgnn", "pyg"])
@pytest.mark.parametrize("which", [0, 1], ids=["pairs", "bipartite"])
def test_a_subclass_is_followed(library, which):
    graphs, options = subclasses(library)[which], {"follow_batch": ["x_s"], "exclude_keys": ["y"]}
    (expected,) = torch_geometric.loader.DataLoader(subclasses(pyg)[which], 3, **options)
    (found,), (padded,) = (ours.DataLoader(graphs, 4, pad=x, **options) for x in (False, True))
    for name in set(expected.keys()) - {"name", "num_nodes"}:
        assert_close(found[name], expected[name])
        assert_close(padded[name][tuple(map(slice, expected[name].shape))], expected[name])
    assert "y" not in found and (padded.x_s_batch[len(found.x_s) :] == -1).all()
    for graph, part in zip(graphs, padded.to_data_list(), strict=True):
        for name in set(graph.keys()) - {"name", "num_nodes", "y"}:
            assert_close(part[name], graph[name])
        assert type(part) is type(graph) and len(padded) == len(graphs)


def test_a_hypergraph_and_what_a_subclass_leaves_to_its_base():
    edges = torch.tensor([[0, 1, 1], [0, 0, 4]])
    graphs = [HyperGraphData(x=torch.ones(2, 1), edge_index=edges, batch_id=3)] * 2
    batch = Batch.from_data_list(graphs)
    assert batch.edge_index[:, 3:].tolist() == [[2, 3, 3], [5, 5, 9]]
    assert batch.batch_id.tolist() == [3, 3]


def test_a_sampler_picks_along_a_subclasss_axis():
    graph = subclasses(pyg)[0][1]
    graph.table = torch.randn(5, 2)  # as many rows as nodes
    (batch,) = ours.NeighborLoader(graph, [1], [2], exclude_keys=["edge_index_s", "root"])
    assert_close((batch.columns, batch.table), (graph.columns[:, batch.n_id], graph.table))


@pytest.mark.parametrize("library", [pyg, ours])
def test_a_sampler_asks_about_a_field_that_a_subclass_says_lists_nodes(library):
    class Tree(library.Data):
        def __inc__(self, key, value, *args, **kwargs):
            own = {"parent": self.num_nodes, "cluster": 2}
            return own[key] if key in own else super().__inc__(key, value, *args, **kwargs)

    edges, parent = torch.tensor([[1, 2, 3, 4], [0, 0, 0, 3]]), torch.tensor([0, 0, 0, 4, 3])
    tree = Tree(edge_index=edges, parent=parent, cluster=parent.sign(), num_nodes=5)
    with pytest.raises(ValueError, match="__inc__ says that parent lists nodes or edges"):
        ours.NeighborLoader(tree, [1], [3])
    for kind, expected in (("node_index", [1, 0]), ("node", [4, 3])):
        (batch,) = ours.NeighborLoader(tree, [1], [3], kinds={"parent": kind})
        assert (batch.parent.tolist(), batch.cluster.tolist()) == (expected, [1, 1])


def test_transform_and_pin_memory(monkeypatch):
    graphs, pinned = [Data(**fields(3))] * 3, []
    options = {"pin_memory": True, "persistent_workers": True, "num_workers": 1}
    assert list(ours.DataLoader(graphs, 2, transform=lambda x: x.y.sum(), **options)) == [6, 3]
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: pinned.append(x) or x)
    (batch,) = ours.NeighborLoader(graphs[0], [1], [0], as_graph=True, **options)
    for tensor in (batch.x, batch.n_id, batch.edge_index.by_source.rowptr):
        assert any(x is tensor for x in pinned)


def test_a_sampled_batch_has_its_size_under_the_seeds_type():
    (batch,) = ours.NeighborLoader(shop(pyg), [1], "item", batch_size=5)
    assert batch["item"].batch_size == 3 and batch["item"].input_id.tolist() == [0, 1, 2]
    assert_close(batch.x_dict["user"], shop(pyg)["user"].x[batch["user"].n_id])


def test_the_pairs_that_scripts_pass():
    data = shop(ours)
    data[BUYS].edge_label = torch.tensor([3, 4, 5])
    pairs = BUYS, data[BUYS].edge_index[:, 1:]
    (batch,) = ours.LinkNeighborLoader(data, [1], pairs, data[BUYS].edge_label[1:], batch_size=9)
    assert batch[BUYS].edge_label.tolist() == [4, 5]
    train = transforms.RandomLinkSplit(1, 0, edge_types=BUYS)(data)[0]
    assert len(ours.LinkNeighborLoader(train, [1], ("user", "item")).dataset) == 2


def test_a_data_set_is_shuffled_sliced_and_transformed():
    graphs = [Data(x=np.ones((2, 3)), y=np.array([n])) for n in range(10)]
    dataset = Dataset(graphs, lambda x: Data(x=x.x[:, :2], y=x.y))
    shuffled, order = dataset.shuffle(True, seed=0)
    assert shuffled.y.tolist() == order.tolist() != sorted(order)
    picks = [slice(2, 4), slice(0.2, 0.4), [2, 3], torch.tensor([2, 3]), np.arange(10) // 2 == 1]
    assert [dataset[pick].y.tolist() for pick in picks] == [[2, 3]] * 5
    part = dataset[:2]
    assert (part.num_classes, part.num_features, len(part + part), len(dataset[[]])) == (
        10,
        2,
        4,
        0,
    )
    assert [x.x.shape for x in DataLoader(part, 2)] == [(4, 2)]
    Dataset(graphs)[0].x = None
    assert dataset[torch.tensor(0)].x is not None


def test_the_named_data_sets_are_pygs(shared_data, tmp_path):
    for name in ("TU/MUTAG", "Planetoid/Cora"):  # PyG writes beside the raw files
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "raw").symlink_to(shared_data / name / "raw")
    small = {"pre_filter": lambda x: x.num_nodes < 15}
    for cls, arguments, options in [
        ("TUDataset", (tmp_path / "TU", "MUTAG"), small),
        ("Planetoid", (tmp_path / "Planetoid", "Cora"), {"split": "full"}),
    ]:
        found, expected = (
            getattr(x, cls)(*arguments, **options) for x in (ours, torch_geometric.datasets)
        )
        for ask in (len, lambda x: (x.num_classes, x.num_features, x.num_edge_features)):
            assert ask(found) == ask(expected)
        assert_close(
            (found[-1].x, found[-1].train_mask), (expected[-1].x, expected[-1].get("train_mask"))
        )
    normal = transforms.NormalizeFeatures()
    (cora,) = xgnn.data.Planetoid(tmp_path / "Planetoid", "Cora", "random", 3, pre_transform=normal)
    assert_equal((np.bincount(cora.y[cora.train_mask]), cora.x.sum(1).round(4)), ([3] * 7, 1))


def changed(change):
    change(batch := Batch.from_data_list([Data(**fields(3))] * 2))
    return batch.to_data_list()


MISUSES = [
    (lambda: Data(x=np.ones(1)).to_data_list(), "only a batch of whole graphs"),
    (lambda: changed(lambda x: x.__setitem__("x", x.x[1:])), "x is not laid out as when"),
    (lambda: changed(lambda x: x.edge_index.copy_(x.edge_index.flip(1))), "edge_index is not laid"),
    (lambda: changed(lambda x: x.__setitem__("odd", torch.ones(99))), "odd was added to the batch"),
    (lambda: Data()["a", "to", "b"], "start from HeteroData"),
    (lambda: shop(ours)["item"].x, "'item' has no field x"),
    (lambda: setattr(shop(ours)["user"], "year", 1), "year is a field of the whole graph"),
    (lambda: shop(ours).__setitem__("user", 1), "'user' is a type"),
    (lambda: len(Data()), "only a batch of graphs has a length"),
    (lambda: DataLoader([Data(**fields(2))], follow_batch=["z"]), "follow_batch has 'z'"),
    (lambda: DataLoader([Data(**fields(2))], exclude_keys="y"), "expected a list of names"),
    (lambda: DataLoader([Data(**fields(2))], pin_memory=True), "pin_memory is for"),
    (lambda: DataLoader(subclasses(ours)[1], as_graph=True), "as_graph needs an edge_index of"),
    (lambda: NeighborLoader(Data(**fields(2)), [1], transform=3), "transform is 3"),
]


@pytest.mark.parametrize(("make", "message"), MISUSES, ids=[message for _, message in MISUSES])
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError, KeyError, AttributeError), match=message):
        make()


@pytest.mark.parametrize(
    ("ids", "count"), [(["a", "b", "c"], 3), (7, 2), (np.array(7), 2), ({"a": 0, "b": 1}, 2)]
)
def test_ids_that_are_no_array_of_the_nodes(ids, count):
    assert Data(edge_index=np.array([[0], [1]]), node_id=ids).num_nodes == count
