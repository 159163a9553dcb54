"""What a program does with a fused message's arrays after the call, as it may in PyG."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.dlpack import from_dlpack, to_dlpack

import xgnn
from xgnn.kernels import library

RANDOM = torch.Generator().manual_seed(0)
INDEX = torch.randint(20, (2, 300), generator=RANDOM)
X, E = (torch.randn(n, 8, generator=RANDOM, dtype=torch.float64) for n in (20, 300))


class Layer(xgnn.torch.MessagePassing):
    def __init__(self, body):
        super().__init__()
        torch.manual_seed(0)
        self.body, self.lin, self.side = body, nn.Linear(24, 8), nn.Linear(8, 8)
        self.mean = nn.Buffer(torch.ones(8))
        self.double()

    def forward(self, x, e):
        return self.body(self, x * 2, e)

    def send(self, x, e):
        return self.propagate(INDEX, x=x, e=e)

    def message(self, x_i, x_j, e):
        return (self.lin(torch.cat([x_i, x_j, e], 1)) - self.mean).tanh()

    def edge_update(self, x_i, x_j, e):
        return self.message(x_i, x_j, e)


def adds_to_nodes(layer, x, e):
    x += layer.send(x, e)
    return x


def changes_edges(layer, x, e):
    out = layer.send(x, e := e * 2)
    return out + e.relu_().mean()


def adds_to_edges(layer, x, e):
    e = e.detach().clone()
    e += layer.edge_updater(INDEX, x=x, e=e)
    return e


def moves_a_buffer(layer, x, e):
    out = layer.send(x, e)
    layer.mean.mul_(0.5)
    return out


def moves_it_unseen(layer, x, e):
    out = layer.send(x, e)
    layer.mean.data.add_(1)
    return out


def has_frozen_features(layer, x, e):
    with torch.inference_mode():
        frozen = e * 2
    return layer.send(x, frozen)


def drops_a_part(layer, x, e):
    def message(x_j, e):
        return torch.cat([x_j * e, layer.side(e)], 1)[:, :8].sin()

    return xgnn.ops.propagate(INDEX, message, x=x, e=e)


def takes_a_sign(layer, x, e):
    return xgnn.ops.propagate(INDEX, lambda x_j, e: x_j * layer.side(e).sign(), x=x, e=e)


WRITES = [adds_to_nodes, changes_edges, moves_a_buffer]
OTHERS = [adds_to_edges, moves_it_unseen, has_frozen_features, drops_a_part, takes_a_sign]


def outcome(body, mode, wrap=lambda layer: layer):
    layer, x, e = Layer(body), X.clone().requires_grad_(), E.clone().requires_grad_()
    before = library.runs().get("cpu", {}).get("sweep", 0)
    with xgnn.fusion(mode):
        out = wrap(layer)(x, e)
    out.sin().sum().backward()
    assert (library.runs()["cpu"].get("sweep", 0) > before) == (mode == "always")
    return out, x.grad, e.grad, [p.grad for p in layer.parameters()]


@pytest.mark.parametrize("body", WRITES + OTHERS)
def test_gradients_are_the_unfused_ones(body):
    assert_close(outcome(body, "always"), outcome(body, "never"))


@pytest.mark.slow
@pytest.mark.parametrize("body", WRITES)
def test_under_compile_too(body):
    torch.compiler.reset()
    found = outcome(body, "always", lambda x: torch.compile(x, backend="aot_eager", fullgraph=True))
    assert_close(found, outcome(body, "never"))


@pytest.mark.skipif(not hasattr(torch.Tensor, "const_data_ptr"), reason="this torch must copy them")
def test_edge_features_are_copied_only_if_they_change():
    layer, e = Layer(None), E.clone().requires_grad_() * 2
    with (
        xgnn.fusion("always"),
        torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x),
    ):
        saved = []
        layer.send(X, e).sum().backward()
    rows = [x for x in saved if x.shape == e.shape]
    assert rows and {x.const_data_ptr() for x in rows} == {e.const_data_ptr()}


def test_changing_the_data_itself_names_the_way_out():
    with xgnn.fusion("always"):
        out = Layer(None).send(X, e := E.clone())
    e.zero_()
    with pytest.raises(RuntimeError, match="inplace") as caught:
        out.sum().backward()
    assert "xgnn.fusion('never')" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("memory", "compiler"),
    [
        (torch.Tensor.numpy, None),
        (lambda e: e.data, None),
        (torch.Tensor.numpy, "aot_eager"),
        pytest.param(lambda e: e.data, "inductor", marks=pytest.mark.slow),
    ],
)
def test_a_write_that_torch_does_not_count_is_refused_too(memory, compiler):
    rows, layer = memory(e := E.clone()), Layer(lambda layer, x, e: layer.send(x, e[:]))
    torch.compiler.reset()
    layer = torch.compile(layer, backend=compiler, fullgraph=True) if compiler else layer
    with xgnn.fusion("always"):
        layer(X, e).sum().backward()
        out = layer(X, e)
    rows[[0, 1]] = rows[[1, 0]]
    with pytest.raises(RuntimeError, match=r"edge data has changed.*fusion\('never'\)"):
        out.sum().backward()


def test_native_code_reads_a_kept_value_and_is_refused_a_pending_one():
    kept = []

    def message(x_i, x_j):
        kept.append(x_i * x_j)
        with pytest.raises(RuntimeError, match="data pointer"):
            to_dlpack(kept[0])
        return kept[0].sin()

    with xgnn.fusion("always"):
        xgnn.ops.propagate(INDEX, message, x=X)
    assert_close(from_dlpack(to_dlpack(kept[0])), X[INDEX[0]] * X[INDEX[1]])
