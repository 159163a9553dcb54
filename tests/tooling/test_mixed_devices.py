"""The emulated rows refuse what CUDA refuses, and no more."""

import numpy as np
import pytest
import torch
from support.backends import TORCH
from support.cases import random_edges

from xgnn import ops

pytestmark = pytest.mark.parametrize(
    "torch_backend", [row for row in TORCH if row.device == "emulated"], ids=repr, indirect=True
)
HOST, INDEX = torch.ones(3), torch.tensor([2, 0, 1])


def gradient(x):
    (x.requires_grad_() * x).sum().backward()
    return x.grad


REFUSED = {
    "arithmetic": lambda x: x + HOST,
    "a result": lambda x: (2 * x).exp()[None] * HOST,
    "a gradient": lambda x: gradient(x) + HOST,
    "a factory with no device": lambda x: x + torch.arange(3),
    "a module that was not moved": lambda x: torch.nn.Linear(3, 3)(x),
    "a module that was moved": lambda x: torch.nn.Linear(3, 3).to(x.device)(HOST),
    "under vmap": lambda x: torch.vmap(lambda row: row + HOST)(x[None]),
    "a stacked scalar": lambda x: torch.stack([x[0], HOST[0]]),
    "index_select": lambda x: x.index_select(0, INDEX),
    "an index for the host": lambda x: HOST[INDEX.to(x.device)],
    "sparse": lambda x: torch.sparse_coo_tensor(INDEX[None], x, check_invariants=False),
    "an operator": lambda x: ops.scatter(x, INDEX, 0, 3),
    "numpy": lambda x: x.numpy(),
    "asarray": np.asarray,
    "a generator": lambda x: torch.rand(3, generator=torch.Generator(), device=x.device),
    "a product of integers": lambda x: x.long()[None] @ x.long()[:, None],
}
ALLOWED = {
    "a scalar": lambda x: x * HOST[0],
    "an index": lambda x: x[INDEX],
    "a copy": lambda x: x.copy_(HOST),
    "to": lambda x: HOST.to(x),
    "there and back": lambda x: (x.cpu() + HOST).to(x.device),
    "a factory with the device": lambda x: torch.arange(3, device=x.device),
    "a module that was moved": lambda x: torch.nn.Linear(3, 3).to(x.device)(x),
    "NumPy's index": lambda x: ops.scatter(x, INDEX.numpy(), 0, 3),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(torch_backend, name):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=r"device|CUDA"):
        REFUSED[name](torch_backend.array(HOST.numpy()))


@pytest.mark.parametrize("name", ALLOWED)
def test_allowed(torch_backend, name):
    x = torch_backend.array(HOST.numpy())
    assert ALLOWED[name](x).device == x.device != HOST.device


def test_the_eager_shortcut_is_still_taken(torch_backend, monkeypatch):
    graph, x = torch_backend.graph(random_edges()), torch_backend.array(np.ones(7))
    expected = ops.spmm(graph, x)
    monkeypatch.setattr(torch.ops.xgnn, "contract", None)
    assert torch.equal(ops.spmm(graph, x), expected)
