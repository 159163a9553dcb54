"""Several processes share an epoch, and no item comes twice."""

import numpy as np
import pytest
import torch

import xgnn
from xgnn import data
from xgnn.data import Data

RING = Data(x=np.ones((5, 2), "f"), edge_index=np.array([[0, 1, 2, 3, 4], [1, 2, 3, 4, 0]]))
GRAPHS = [
    Data(x=RING.x, edge_index=RING.edge_index, input_id=np.array([i]), name="ring")
    for i in range(5)
]
LOADERS = {
    "graphs": lambda **how: data.DataLoader(GRAPHS, follow_batch=["x"], **how),
    "sorted": lambda **how: data.DataLoader(GRAPHS, as_graph=True, **how),
    "nodes": lambda **how: data.NeighborLoader(RING, [2, 2], **how),
    "disjoint": lambda **how: data.NeighborLoader(RING, [2], disjoint=True, **how),
    "binary": lambda **how: data.LinkNeighborLoader(RING, [2], neg_sampling="binary", **how),
    "triplet": lambda **how: data.LinkNeighborLoader(
        RING, [2], neg_sampling={"mode": "triplet", "amount": 2}, disjoint=True, **how
    ),
    "walks": lambda **how: data.RandomWalkLoader(RING, 3, 2, 2, num_negative_samples=2, **how),
    "clusters": lambda **how: data.ClusterLoader(data.ClusterData(RING, 5), **how),
}


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize(("batch_size", "world_size"), [(1, 2), (2, 2), (2, 7)])
@pytest.mark.parametrize("name", LOADERS)
def test_each_item_comes_once(name, batch_size, world_size, pad):
    how = {"batch_size": batch_size, "world_size": world_size, "pad": pad, "shuffle": True}
    if (batch_size, world_size) != (2, 2):
        with pytest.raises(ValueError, match=r"empty last batch.* drop_last=True"):
            LOADERS[name](**how)
        assert len(LOADERS[name](drop_last=True, **how)) == 5 // (batch_size * world_size)
        how["allow_empty"] = True
    steps = list(zip(*[LOADERS[name](rank=r, **how) for r in range(world_size)], strict=True))
    found = []
    for step in steps:
        for batch in step:
            ids = batch.input_id[batch.get("graph_mask", batch.input_id >= 0)].tolist()
            found += ids
            assert ids or (batch_size, world_size) != (2, 2)
            for field, value in step[0]:
                if isinstance(value, np.ndarray):
                    assert batch[field].dtype == value.dtype
                    assert not pad or batch[field].shape == value.shape
                    assert ids or not (field.endswith("_mask") and batch[field].any())
    assert sorted(found) == list(range(5))


@pytest.mark.parametrize("pad", [False, True])
def test_an_empty_batch_gives_gradients_of_zero(pad):
    how = {"rank": 1, "world_size": 2, "allow_empty": True}
    *_, batch = data.DataLoader(GRAPHS, **how, pad=pad, framework="torch")
    assert batch.to_data_list() == []
    model = xgnn.torch.GCN(2, 4, 2, norm="batch_norm")
    out = model(batch.x, batch.edge_index, batch=batch.batch)
    xgnn.torch.global_mean_pool(out, batch.batch, batch.num_graphs).sum().backward()
    assert all(torch.equal(x.grad, torch.zeros_like(x)) for x in model.parameters())
    assert all(x.isfinite().all() for x in model.buffers())
