"""What counts as padding in a call of a converted model, and that it reaches nothing."""

import itertools
import math

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support.porting import (
    WIDTH as F,
    Calling,
    assert_agrees,
    assert_call_converts,
    assert_close,
)
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData

import xgnn
from xgnn.flax import ConversionError, from_torch

T = torch.tensor


def direction(lin, x, source, target):
    difference = x[source] - x[target]
    return lin(difference / difference.norm(dim=1, keepdim=True))


# Functions that are not finite on a row of zeros or of -1, or that count rows.
SINGULAR = {
    "an index in arithmetic": lambda lin, z, batch: lin.weight[0].index_select(0, z) * z.sqrt(),
    "a difference of slices": lambda lin, x, batch: direction(lin, x, slice(1, None), slice(-1)),
    "a masked logarithm": lambda lin, x, batch: lin(
        (x[:, 0][x[:, 0] > 0].log())[:, None].expand(-1, F)
    ),
    "untied edge features": lambda lin, x, edge_index, edge_attr: lin(x) * edge_attr.mean(),
    "a degree": lambda lin, x, batch: lin(x / batch.bincount()[batch, None]).mean(0),
}


@pytest.mark.parametrize("name", SINGULAR)
def test_padding_reaches_no_result_and_no_gradient(name):
    assert_call_converts(SINGULAR[name], nn.Linear(F, F))


def test_a_batch_with_no_real_edge_has_finite_gradients():
    model = Calling(
        lambda lin, x, edge_index: direction(lin, x, *edge_index).sum(0), nn.Linear(F, F)
    )
    twin, x = (
        from_torch(model, x=torch.randn(3, F), edge_index=T([[0, 1], [1, 2]])),
        torch.randn(4, F),
    )
    given = {"x": x, "edge_index": torch.zeros(2, 0).long()}
    assert_agrees(twin, model, given, {"x": x.numpy(), "edge_index": np.full((2, 3), -1)})


def test_minus_one_is_a_number_in_what_is_no_index():
    def total(batch, batch_labels):
        return batch.x.mean() + batch.charge.float().mean() + batch_labels.float().mean()

    def given(last):
        data = Data(T([1.0, 2.0, last]), charge=T([1, 0, last]), train_mask=T([1, 1, 0]).bool())
        return {"batch": data, "batch_labels": T([0, 1, last])}

    for example in (given(2), given(-1)):
        assert_close(from_torch(Calling(total), **example)(**given(-1)), total(**given(-1)))


def test_the_loaders_masks_hold_for_every_field():
    def means(table, data):
        sizes = data.ptr.diff().float()
        pairs = table(data.z)[data.edge_label_index].sum(0) / len(data)
        return [x.mean() for x in (table(data.z), data.edge_attr, data.y, sizes, pairs)]

    def graphs(*counts):
        return [
            Data(
                z=torch.arange(n) % 3,
                edge_index=torch.zeros(2, 2 * n).long(),
                edge_attr=torch.rand(2 * n),
                edge_label_index=torch.randint(n, (2, 9)),
                y=torch.rand(1),
                num_nodes=n,
            )
            for n in counts
        ]

    model, others = Calling(means, nn.Embedding(3, 2)), graphs(4, 7, 5)
    twin = from_torch(model, data=Batch.from_data_list(graphs(3, 4)))
    (batch,) = xgnn.data.DataLoader(others, 5, framework="jax")
    batch.z = batch.z.clip(0)  # so that only the masks tell
    found = jax.jit(lambda batch: twin(data=batch))(batch)
    assert_close(np.stack(found), torch.stack(model(data=Batch.from_data_list(others))))


def typed(**fields):
    data = HeteroData()
    data["a"].x = torch.ones(3)
    for name, value in fields.items():
        data[name[0]][name[2:]] = value
    return data


READS = {
    "a float": (lambda data: data["a"].x * data["a"].t, {"a_t": 2.0}, {"a_t": 5.0}),
    "a default": (lambda data: data["a"].x * getattr(data["a"], "w", 1), {}, {"a_w": T(5.0)}),
    "a type": (lambda data: sum(data.x_dict.values()), {}, {"b_x": torch.ones(3)}),
    "all fields": (
        lambda data: math.prod(data["a"].to_dict().values()),
        {"a_t": 2.0},
        {"a_t": 5.0},
    ),
}


@pytest.mark.parametrize("name", READS)
def test_a_field_that_the_model_reads_in_any_way_is_never_frozen(name):
    function, example, other = READS[name]
    twin = from_torch(Calling(function), data=typed(**example))
    assert_close(twin(data=typed(**example, c_note="unread")), function(typed(**example)))
    with pytest.raises(ConversionError, match=r"was converted for 2\.0|which the example lacked"):
        twin(data=typed(**other))


def test_a_batch_is_not_cut_at_the_examples_offsets():
    first = Calling(lambda data: data.get_example(0).x.sum())
    with pytest.raises(ConversionError, match="Cannot reconstruct"):
        from_torch(first, data=Batch.from_data_list([Data(torch.ones(n, 1)) for n in (2, 3)]))


def test_two_batches_keep_their_own_padding():
    def both(x_s, x_s_batch, x_t, x_t_batch):
        return (
            pyg.global_add_pool(x_s, x_s_batch, 1) / len(x_s) + x_t.mean() * (x_t_batch >= 0).all()
        )

    names, zeros = ("x_s", "x_s_batch", "x_t", "x_t_batch"), torch.zeros(3).long()
    example = torch.ones(3, 1), zeros, torch.ones(4, 1), zeros[[0] * 4]
    twin = from_torch(Calling(both), **dict(zip(names, example, strict=True)))
    x = np.array([[1], [2], [6]], "f")
    found = twin(x_s=x, x_s_batch=np.array([0, -1, -1]), x_t=x, x_t_batch=np.array([0, 0, -1]))
    assert_close(found, np.array([[2.5]]))


def test_an_array_as_long_as_two_indices_takes_the_padding_of_the_one_that_it_fits():
    def model(x, edge_index, other_edge_index, edge_attr):
        return x[edge_index[0]].sum() + x[other_edge_index[0]].sum() + edge_attr.mean()

    edges = {name: torch.randint(5, (2, 7)) for name in ("edge_index", "other_edge_index")}
    twin = from_torch(Calling(model), x=torch.ones(5), edge_attr=torch.ones(7), **edges)
    short, attributes = np.array([[0, 1, -1], [1, 2, -1]]), np.array([1, 3, 50], "f")

    def run(other):
        return twin(
            x=np.zeros(5, "f"), edge_index=short, other_edge_index=other, edge_attr=attributes
        )

    for call in (run, jax.jit(run)):
        for other in (np.zeros((2, 9), int), short):
            assert_close(call(other), np.array(2.0))
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="padding differs"):
            call(np.zeros((2, 3), int)).block_until_ready()


class Centred(nn.Module):
    """Takes no `batch`, and its result for each node depends on all the nodes."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = pyg.GCNConv(F, F), nn.BatchNorm1d(F)

    def forward(self, h, edge_index, w):
        h = self.norm(self.conv(h, edge_index, w))
        return h - h.amax(0) / len(h)


def test_node_mask_marks_the_padding_of_a_model_without_a_batch(tmp_path):
    def graph(nodes, edges):
        return torch.randn(nodes, F), torch.randint(nodes, (2, edges)), torch.rand(edges)

    model, (h, edge_index, w) = Centred(), graph(5, 7)
    xgnn.checkpoint.save(from_torch(model, *graph(4, 6)), path := tmp_path / "twin.safetensors")
    twin, mask = xgnn.checkpoint.rebuild(path, "flax"), np.arange(8) < 5
    given = (  # as many nodes as edges, so that lengths do not tell them apart
        np.pad(h, [(0, 3), (0, 0)], constant_values=np.nan),
        np.pad(edge_index, [(0, 0), (0, 1)], constant_values=-1),
        np.pad(w, (0, 1)),
    )
    found = nnx.jit(lambda twin, mask: twin(*given, node_mask=mask))(twin, mask)
    assert_close(found, torch.cat([model(h, edge_index, w), torch.zeros(3, F)]))
    for wrong in (mask[:7], mask.astype(int), mask[None]):
        with pytest.raises(ConversionError, match="expected 8 booleans, one for each row of h"):
            twin(*given, node_mask=wrong)
    with pytest.raises(TypeError, match="node_mask is a list"):
        twin(*given, node_mask=mask.tolist())


def test_a_models_own_node_mask_is_not_padding():
    def share(x, node_mask):
        return (x * node_mask).mean()

    given = {"x": T([1.0, 2.0, 6.0]), "node_mask": T([True, True, False])}
    assert_close(from_torch(Calling(share), **given)(**given), share(**given))


@pytest.mark.parametrize("layer", [pyg.SimpleConv, lambda: pyg.SAGEConv(F, F)])
def test_an_edge_at_a_padded_node_is_out_of_range(layer):
    twin = from_torch(layer(), torch.randn(3, F), T([[0, 1, 1, 2], [1, 2, 0, 0]]))

    def run(edge_index):
        return twin(np.ones((4, F), "f"), edge_index, node_mask=np.arange(4) < 3)

    for call, edge in itertools.product((run, jax.jit(run)), [(3, 0), (0, 3)]):
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="3, which is a padded"):
            call(np.array([(0, 1), edge, (-1, -1)]).T).block_until_ready()
