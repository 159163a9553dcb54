"""The methods of the embeddings of knowledge graphs, which the layer table does not call."""

import math

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from numpy.testing import assert_allclose
from support.layer_inputs import Sizes
from support.layer_table.embeddings import TRIPLETS
from torch.testing import assert_close

import xgnn
from xgnn import checkpoint

PLAIN, PADDED = (
    [torch.tensor(make(Sizes(30, padded))) for make in TRIPLETS.values()] for padded in (0, 1)
)
CASES = [("TransE", {"p_norm": p, "margin": 0.3}) for p in (1, 2, 3, math.inf)]
CASES += [("DistMult", {"margin": 0.1}), ("ComplEx", {}), ("RotatE", {"margin": 2.0})]


def gradients(model, triplets):
    loss = model.loss(*triplets)
    return [loss, *(x.to_dense() for x in torch.autograd.grad(loss, list(model.parameters())))]


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_loss_and_ranks_are_pygs_whatever_the_padding(name, options):
    torch.manual_seed(0)
    ours, theirs = (getattr(x, name)(7, 3, 4) for x in (xgnn.torch, pyg))
    ours.load_state_dict(theirs.state_dict())
    for model in (ours, theirs):
        for option, value in options.items():
            setattr(model, option, value)
        model.random_sample = lambda head, rel, tail: (head, rel, (tail + 1) % 7)
    assert_close(gradients(ours, PADDED), gradients(theirs, PLAIN))
    if options.get("p_norm") != math.inf:  # whose scores may tie
        assert_allclose(ours.test(*PADDED, 3, 2, False), theirs.test(*PLAIN, 3, 2, False), 1e-6)


@pytest.mark.parametrize("name", ["TransE", "DistMult", "ComplEx", "RotatE"])
def test_sparse_gradients_are_the_dense_ones(name):
    dense, sparse = (getattr(xgnn.torch, name)(7, 3, 4, sparse=flag) for flag in (False, True))
    sparse.load_state_dict(dense.state_dict())
    for model in (dense, sparse):
        torch.manual_seed(0)
        model.loss(*PADDED).backward()
    for ours, expected in zip(sparse.parameters(), dense.parameters(), strict=True):
        assert ours.grad.is_sparse
        assert_close(ours.grad.to_dense(), expected.grad)


def test_half_of_the_real_triplets_get_another_head_and_half_another_tail():
    torch.manual_seed(0)
    model, given = xgnn.torch.DistMult(2**25, 1, 1, device="meta"), torch.zeros(3, 3001, dtype=int)
    given[1, :1000] = -1
    head, rel, tail = model.random_sample(*given)
    assert head.nonzero()[:, 0].tolist() == list(range(1000, 2000)) and rel.equal(given[1])
    assert tail.nonzero()[:, 0].tolist() == list(range(2000, 3001))
    drawn = (head + tail)[1000:]
    assert_allclose([(drawn / 2**25).mean(), (drawn % 2).float().mean()], 0.5, atol=0.04)


def test_equal_scores_share_their_rank_and_bad_inputs_are_refused():
    model = xgnn.torch.DistMult(7, 3, 4)
    torch.nn.init.zeros_(model.rel_emb.weight)
    assert model.test(*PLAIN, 100, k=3, log=False) == (3, 0.25, 0)
    with pytest.raises(IndexError, match=r"tail_index has -2, which is outside \[0, 7\)"):
        model.test(*PLAIN[:2], PLAIN[2] * 0 - 2, 100)
    with pytest.raises(ValueError, match=r"have shapes \[30\], \[30\], \[33\]"):
        model.loader(*PLAIN[:2], PADDED[2])
    with pytest.raises(ValueError, match="no triplet to test"):
        model.test(*(x[30:] for x in PADDED), 100)
    assert model.loss(*(x[:0] for x in PLAIN)) == 0
    torch.nn.init.constant_(model.rel_emb.weight, math.nan)
    with pytest.raises(ValueError, match="scores of NaN"):
        model.test(*PLAIN, 100, log=False)
    with pytest.raises(ValueError, match="p_norm is 0"):
        xgnn.torch.TransE(7, 3, 4, p_norm=0)


def test_a_subclass_written_for_pyg_works():
    torch.manual_seed(0)

    def subclass(base):
        class Own(base):
            def __init__(self):
                super().__init__(7, 3, 4)
                self.scale = torch.nn.Parameter(torch.empty(4))
                self.reset_parameters()

            def reset_parameters(self):
                super().reset_parameters()
                torch.nn.init.normal_(self.scale)

            def forward(self, head_index, rel_type, tail_index):
                moved = self.node_emb(head_index) + self.rel_emb(rel_type)
                return (moved * self.node_emb(tail_index)) @ self.scale

        return Own()

    ours, theirs = subclass(xgnn.torch.KGEModel), subclass(pyg.KGEModel)
    ours.load_state_dict(theirs.state_dict())
    assert_allclose(ours.test(*PLAIN, 4, 2, False), theirs.test(*PLAIN, 4, 2, False), 1e-6)
    with pytest.raises(NotImplementedError, match="KGEModel has no loss"):
        ours.loss(*PLAIN)


def test_the_loader_gives_each_triplet_once():
    loader = xgnn.torch.TransE(7, 3, 4).loader(*PLAIN, batch_size=8, shuffle=True)
    found = torch.cat([torch.stack(batch, 1) for batch in loader]).tolist()
    assert isinstance(loader, torch.utils.data.DataLoader) and len(loader) == 4
    assert found != (given := torch.stack(PLAIN, 1).tolist()) and sorted(found) == sorted(given)


@pytest.mark.jax_defaults
def test_nnx_trains_with_one_compilation():
    model, traces = xgnn.flax.RotatE(7, 3, 4, rngs=nnx.Rngs(0)), []
    triplets = [x.numpy() for x in PLAIN]

    @nnx.jit
    def step(model, batch):
        traces.append(None)
        gradient = nnx.grad(lambda model: model.loss(*batch))(model)
        weights = nnx.state(model, nnx.Param)
        nnx.update(model, jax.tree.map(lambda x, slope: x - 2 * slope, weights, gradient))

    before = model.test(*triplets, 7, log=False)
    loader = model.loader(*triplets, batch_size=16, shuffle=True, seed=0)
    for batch in [batch for _ in range(30) for batch in loader]:
        step(model, batch)
    after = model.test(*triplets, 7, log=False)
    assert len(traces) == 1 and after[0] < before[0] - 0.5
    assert np.array_equal(np.stack(batch)[:, 14:], np.full((3, 2), -1))
    in_torch = checkpoint.transfer(model, xgnn.torch.RotatE(7, 3, 4))
    assert_allclose(in_torch.test(*PLAIN, 7, log=False), after)
