"""The table of hosts: one way to build, call and differentiate a module in each."""

import jax
import numpy as np
import torch
from flax import nnx

import xgnn
from support.backends import to_numpy
from xgnn import checkpoint
from xgnn.checkpoint.models import weights_of


class Host:
    """`build` gives what `xgnn.checkpoint` takes, and the other methods take that."""

    def __repr__(self):
        return self.name

    def call(self, spec, model, *inputs, training=False):
        return to_numpy(self.apply(spec, model, *inputs, training=training))

    def layer(self, name):
        return getattr(getattr(xgnn, self.name), name)


class TorchHost(Host):
    name = "torch"

    def build(self, spec, *inputs, seed=0):
        torch.manual_seed(seed)
        return xgnn.torch.module(spec)

    def apply(self, spec, model, *inputs, training=False):
        return model.train(training)(*inputs)

    def gradients(self, spec, model, cotangent, x, *rest):
        """Those of the parameters by name, and that of x."""
        pair = jax.tree.map(lambda x: torch.tensor(x, requires_grad=True), x)
        model.eval()(pair, *rest).backward(torch.tensor(cotangent))
        named = {name: to_numpy(_grad(p)) for name, p in model.named_parameters()}
        return named, [to_numpy(_grad(x)) for x in jax.tree.leaves(pair)]


def _grad(x):
    return torch.zeros_like(x) if x.grad is None else x.grad


class NnxHost(Host):
    name = "flax"

    def build(self, spec, *inputs, seed=0):
        return xgnn.flax.module(spec, rngs=nnx.Rngs(seed))

    def apply(self, spec, model, *inputs, training=False):
        model.train() if training else model.eval()
        return model(*inputs)

    def gradients(self, spec, model, cotangent, x, *rest):
        model.eval()
        gradient = nnx.grad(lambda model, x: (model(x, *rest) * cotangent).sum(), argnums=(0, 1))
        named, of_x = nnx.jit(gradient)(model, x)
        return weights_of(nnx.to_pure_dict(named)), to_numpy(jax.tree.leaves(of_x))


class LinenHost(Host):
    name = "linen"
    calls = 0

    def build(self, spec, *inputs, seed=0):
        return xgnn.linen.module(spec).init(jax.random.key(seed), *inputs)

    def apply(self, spec, variables, *inputs, training=False):
        self.calls += 1
        rngs = {"dropout": jax.random.key(self.calls)} if training else {}
        return xgnn.linen.module(spec).apply(variables, *inputs, rngs=rngs)

    def gradients(self, spec, variables, cotangent, x, *rest):
        def loss(variables, x):
            return (xgnn.linen.module(spec).apply(variables, x, *rest) * cotangent).sum()

        named, of_x = jax.jit(jax.grad(loss, (0, 1)))(variables, x)
        return weights_of(named), to_numpy(jax.tree.leaves(of_x))


HOSTS = [TorchHost(), NnxHost(), LinenHost()]


def randomised(model, seed=0):
    """The model with every weight drawn afresh, so that none hides behind a zero."""
    rng = np.random.default_rng(seed)
    weights = weights_of(model)
    drawn = {id(w): rng.uniform(-0.6, 0.6, w.shape).astype(w.dtype) for w in weights.values()}
    return checkpoint.transfer({name: drawn[id(w)] for name, w in weights.items()}, model)
