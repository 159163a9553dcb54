"""Widths that are given as -1, and widths that are wrong."""

import jax
import numpy as np
import optax
import pytest
import torch
from flax import nnx
from support.backends import torchscript
from support.hosts import HOSTS
from support.layer_table import ROWS

import xgnn
from xgnn import checkpoint, layers
from xgnn.checkpoint.models import weights_of

TORCH, NNX, LINEN, *_ = HOSTS
X, EDGES = INPUTS = ROWS[0].inputs()
TENSORS = torch.tensor(X), torch.tensor(EDGES)


def test_torch_may_make_its_optimizer_before_the_widths_are_known():
    conv = xgnn.torch.SAGEConv(-1, 3).double()
    optimizer = torch.optim.SGD(conv.parameters(), 0.1)
    with torch.inference_mode():
        first = conv(TENSORS[0].double(), TENSORS[1])
    conv(TENSORS[0].double(), TENSORS[1]).sum().backward()
    optimizer.step()
    assert conv(TENSORS[0].double(), TENSORS[1]).sum() < first.sum() - 1
    assert conv.lin_l.in_channels == 5


@pytest.mark.parametrize(
    ("host", "use"),
    [
        (TORCH, lambda conv: torchscript().trace(conv, TENSORS)),
        (TORCH, lambda conv: torch.compile(conv, fullgraph=True, backend="eager")(*TENSORS)),
        (TORCH, weights_of),
        (NNX, lambda conv: nnx.jit(lambda conv: conv(*INPUTS))(conv)),
        (NNX, lambda conv: jax.jit(lambda x: conv(x, EDGES))(X)),
        (NNX, lambda conv: nnx.Optimizer(conv, optax.adam(0.1), wrt=nnx.Param)),
        (NNX, weights_of),
    ],
)
def test_an_unknown_width_says_what_to_do(host, use):
    conv = host.build(layers.GCNConv(-1, 3))
    with pytest.raises(
        Exception, match=r"call the model once, eagerly|forget to run a forward pass"
    ):
        use(conv)
    assert host.call(None, conv, *INPUTS).shape == (9, 3)
    use(conv)


@pytest.mark.parametrize("host", [TORCH, NNX], ids=repr)
def test_a_checkpoint_that_does_not_fit_leaves_the_width_unknown(host):
    conv = host.build(layers.SAGEConv(-1, 3))
    with pytest.raises(ValueError, match=r"lin_l.bias: shape \[4\]"):
        checkpoint.transfer(xgnn.torch.SAGEConv(7, 4), conv)
    assert host.call(None, conv, *INPUTS).shape == (9, 3)


@pytest.mark.parametrize(
    "row",
    [
        r
        for r in ROWS
        if r.args
        and "x" in r.given
        and type(r.args[0]) is int
        and r.args[0] > 0
        and r.name not in ("APPNP", "GatedGraphConv", "Embedding")
    ],
    ids=repr,
)
def test_a_wrong_width_is_named(row):
    named = row.named()
    if not any(x.dtype.kind == "f" for x in jax.tree.leaves(named["x"])):
        named["x"] = X
    name = "attn" if "attn" in named else "x"
    named[name] = jax.tree.map(lambda x: np.tile(x, 3), named[name])
    with pytest.raises(ValueError, match=name + r" has shape \[[\d, ]+\], but the layer takes \d"):
        xgnn.torch.module(row.spec)(**named)
