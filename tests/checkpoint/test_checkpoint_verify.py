"""What `verify` finds, and what it must not miss."""

import math
import operator

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn
from flax import nnx
from support.hosts import HOSTS, randomised
from support.mixed_models import INPUTS, MAKERS, trained
from torch import nn

import xgnn
from xgnn import checkpoint, layers

pytestmark = pytest.mark.filterwarnings("error::xgnn.checkpoint.ConversionWarning")
X = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
EDGES = INPUTS[1]


@pytest.mark.parametrize("host", MAKERS)
@pytest.mark.parametrize(
    ("weight", "layer"),
    [
        ("convs.1.att", "convs.1"),
        ("norms.batch.running_var", "norms.batch"),
        ("head.2.bias", "head.2"),
    ],
)
def test_verify_names_the_first_layer(host, weight, layer):
    original = trained(torch_geometric.nn)
    twin = checkpoint.transfer(original, MAKERS[host]())
    original.state_dict()[weight].add_(0.5)
    report = checkpoint.verify(original, twin, *INPUTS)
    assert not report and report.layer == layer and f"first part at {layer}" in str(report)
    assert report.difference > 1e-3 and report.layer_difference > 1e-3
    assert original.training and not original.head._forward_hooks


@pytest.mark.parametrize("host", HOSTS, ids=repr)
def test_verify_looks_into_a_built_in_model(host):
    theirs, spec = torch_geometric.nn.GCN(4, 8, 3, dropout=0.5), layers.GCN(4, 8, 3, dropout=0.5)
    ours = checkpoint.transfer(theirs, host.build(spec, X, EDGES))
    ours = xgnn.linen.module(spec).bind(ours) if host.name == "linen" else ours
    assert checkpoint.verify(ours, theirs, torch.tensor(X), EDGES)
    theirs.convs[1].lin.weight.data[0] = math.nan
    report = checkpoint.verify(ours, theirs, X, edge_index=EDGES)
    assert (report.layer, report.difference) == ("convs.1", math.inf)


def test_verify_proves_nothing_falsely():
    assert checkpoint.verify(nn.Identity(), nn.Tanh(), X).layer == ""
    assert not checkpoint.verify(nn.Identity(), nn.Flatten(0), X)
    assert not checkpoint.verify(nn.Identity(), nn.Identity(), X * math.nan)
    with pytest.raises(ValueError, match="a returned no array"):
        checkpoint.verify(nn.Identity(), nn.Identity(), 3)
    with pytest.raises(TypeError, match=r"b has type dict.*module.bind"):
        checkpoint.verify(nn.Identity(), {}, X)


def test_verify_sees_through_a_wrapper():
    a = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
    b = checkpoint.transfer(a, nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4)))
    assert checkpoint.verify(nn.DataParallel(a), b, X).layer == "module.1"
    assert checkpoint.verify(b, nn.DataParallel(a), X).layer == "1"


def test_verify_gives_both_models_the_same_inputs():
    x = torch.tensor([-2.0, 1.0])
    assert checkpoint.verify(nn.ReLU(inplace=True), nn.Identity(), x).difference == 2
    assert x.tolist() == [-2, 1]


def in_tf32(x):
    return (np.asarray(x).view(np.uint32) & 0xFFFFE000).view(np.float32)


class AsOnAGpuInJax(nnx.Module):
    """The identity, as a product with 1 that a GPU would compute."""

    def __call__(self, x):
        return x if jax.config.jax_default_matmul_precision == "highest" else in_tf32(x)


class AsOnAGpuInTorch(nn.Module):
    def __init__(self, setting):
        super().__init__()
        self.setting = setting

    def forward(self, x):
        return in_tf32(x) if self.setting.fp32_precision == "tf32" else x


def test_verify_turns_off_tf32_in_jax():
    with jax.default_matmul_precision(None):
        assert checkpoint.verify(nn.Identity(), AsOnAGpuInJax(), X)
        assert not np.allclose(AsOnAGpuInJax()(X), X, 1e-5, 1e-5)


@pytest.mark.parametrize("name", ["cuda.matmul", "cudnn.conv", "cudnn.rnn", "mkldnn.matmul"])
def test_verify_turns_off_tf32_in_torch(request, name):
    setting = operator.attrgetter(name)(torch.backends)
    before, setting.fp32_precision = setting.fp32_precision, "tf32"
    request.addfinalizer(lambda: setattr(setting, "fp32_precision", before))
    assert checkpoint.verify(nn.Identity(), AsOnAGpuInTorch(setting), X)
    assert not np.allclose(AsOnAGpuInTorch(setting)(X), X, 1e-5, 1e-5)


def test_verify_leaves_an_inherited_precision_inherited():
    matmul = torch.backends.cuda.matmul
    with torch.backends.flags(fp32_precision="tf32"):
        assert checkpoint.verify(nn.Identity(), AsOnAGpuInTorch(matmul), X)
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision == "none"


def test_verify_on_every_device(jax_backend):
    """With JAX's own default, which is TF32 on a GPU."""
    spec, x = layers.GCNConv(64, 64), np.tile(X, 16)
    ours = randomised(xgnn.torch.module(spec))
    twin = checkpoint.transfer(ours, xgnn.flax.module(spec, rngs=nnx.Rngs(0)))
    with jax.default_matmul_precision(None):
        assert checkpoint.verify(ours, twin, x, EDGES)


class Returns(nn.Module):
    def __init__(self, out):
        super().__init__()
        self.out = out

    def forward(self):
        return self.out


@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
def test_verify_follows_the_scale(scale):
    out = scale * X.astype(float)
    out[0], out[1, 0], out[2, 0] = 1000 * out[0], 0, -1e9 * scale  # a hub, a zero and a mask
    out[0, 0] = 0
    rounded = out + 1e-6 * np.median(abs(out), 1, keepdims=True)
    assert checkpoint.verify(Returns(out), Returns(rounded))
    assert not checkpoint.verify(Returns(out), Returns(rounded), atol=0)
    assert not checkpoint.verify(Returns(scale * X), Returns(scale * (X + 0.01)))
    if scale >= 1:
        rounded[3, 3] += 1e-3 * scale
        assert not checkpoint.verify(Returns(out), Returns(rounded))


def test_verify_wants_equal_integers():
    assert not checkpoint.verify(Returns(np.array([10**6])), Returns(np.array([10**6 + 1])))
