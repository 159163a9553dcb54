"""The table of hosts: one way to build, call and differentiate a module in each."""

import importlib.util

import jax
import numpy as np
import torch
from flax import nnx

import xgnn
from support.backends import to_numpy
from xgnn import checkpoint
from xgnn.checkpoint.models import slots_of, weights_of
from xgnn.spec.arrays import is_waiting

if HAS_EQUINOX := importlib.util.find_spec("equinox") is not None:
    import equinox as eqx


class Host:
    """`build` gives what `xgnn.checkpoint` takes, and the other methods take that.

    A JAX host has `pure`, which gives (params, rest, bind). The first two cross `jax.jit`.
    `bind(params, rest)` gives the layer as a function, and a function that gives the buffers after
    its call. `named` takes those buffers, or a gradient of `params`, to arrays by name.
    """

    # What a generated class's constructor needs beside the spec's options.
    def options(self, seed=0):
        return {}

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


class NnxHost(Host):
    name = "flax"

    def options(self, seed=0):
        return {"rngs": nnx.Rngs(seed)}

    def build(self, spec, *inputs, seed=0):
        return xgnn.flax.module(spec, **self.options(seed))

    def apply(self, spec, model, *inputs, training=False):
        model.train() if training else model.eval()
        return model(*inputs)

    def pure(self, spec, model, training=False):
        model.train() if training else model.eval()
        structure, params, rest = nnx.split(model, nnx.Param, ...)

        def bind(params, rest):
            merged = nnx.merge(structure, params, rest, copy=True)
            return merged, lambda: nnx.state(merged, nnx.BatchStat)

        return params, rest, bind

    def named(self, state):
        return weights_of(nnx.to_pure_dict(state))


class LinenHost(Host):
    name = "linen"
    calls = 0

    def build(self, spec, *inputs, seed=0):
        return xgnn.linen.module(spec).init(jax.random.key(seed), *inputs)

    def apply(self, spec, variables, *inputs, training=False):
        self.calls += 1
        rngs = {"dropout": jax.random.key(self.calls)} if training else {}
        return xgnn.linen.module(spec).apply(variables, *inputs, rngs=rngs)

    def pure(self, spec, variables, training=False):
        module, rngs = xgnn.linen.module(spec), {"dropout": jax.random.key(0)}

        def bind(params, rest):
            rest = dict(rest)

            def call(*args, **kwargs):
                if not training:
                    return module.apply({"params": params, **rest}, *args, **kwargs)
                mode = {"mutable": ["batch_stats"], "rngs": rngs}
                out, changed = module.apply({"params": params, **rest}, *args, **kwargs, **mode)
                rest.update(changed)
                return out

            return call, lambda: rest.get("batch_stats", {})

        rest = {name: x for name, x in variables.items() if name != "params"}
        return variables.get("params", {}), rest, bind

    def named(self, collection):
        return weights_of({"params": collection})


class EquinoxHost(Host):
    """Its models hold their first state, and a call leaves that as it is."""

    name = "equinox"
    calls = 0

    def options(self, seed=0):
        return {"key": jax.random.key(seed)}

    def build(self, spec, *inputs, seed=0):
        model = xgnn.equinox.module(spec, **self.options(seed))
        return self.with_widths(model, *inputs) if inputs else model

    def with_widths(self, model, *inputs, **named):
        if not any(map(is_waiting, slots_of(model).arrays.values())):
            return model
        return xgnn.equinox.with_widths(model, *inputs, **named, **self.options(1))

    def apply(self, spec, model, *inputs, training=False):
        self.calls += 1
        mode = {"key": jax.random.key(self.calls), "inference": not training}
        return model(*inputs, state=eqx.nn.State(model), **mode)[0]

    def pure(self, spec, model, training=False):
        model, state = eqx.nn.make_with_state(eqx.nn.inference_mode)(model, not training)
        params, static = eqx.partition(model, eqx.is_inexact_array)

        def bind(params, state):
            states = [jax.tree.map(lambda x: x, state)]

            def call(*args, **kwargs):
                layer = eqx.combine(params, static)
                out, states[0] = layer(*args, **kwargs, state=states[0], key=jax.random.key(0))
                return out

            return call, lambda: {
                n: x for n, x in slots_of((model, states[0])).arrays.items() if n in buffers
            }

        buffers = slots_of((model, state)).buffers
        return params, state, bind

    def named(self, tree):
        if isinstance(tree, dict):
            return weights_of(tree)
        leaves = jax.tree.leaves_with_path(tree)
        return {jax.tree_util.keystr(k, simple=True, separator="."): to_numpy(x) for k, x in leaves}


HOSTS = [TorchHost(), NnxHost(), LinenHost(), *[EquinoxHost()] * HAS_EQUINOX]


def randomised(model, seed=0):
    """The model with every weight drawn afresh, so that none hides behind a zero."""
    rng = np.random.default_rng(seed)
    weights = weights_of(model)
    drawn = {id(w): rng.uniform(-0.6, 0.6, w.shape).astype(w.dtype) for w in weights.values()}
    return checkpoint.transfer({name: drawn[id(w)] for name, w in weights.items()}, model)
