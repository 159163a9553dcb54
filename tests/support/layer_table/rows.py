"""A row is a call of a constructor, which xgnn and PyG must both take, and its inputs by name."""

import re
from typing import Any

import jax
import numpy as np
import torch

from support import layer_inputs as given
from support.layer_inputs import METADATA
from xgnn import Layer, layers


class Make:
    """A constructor call in either library. Its arguments may be such calls too."""

    def __init__(self, name, *args, **options):
        self.name, self.args, self.options = name, args, options

    def __repr__(self):
        shown = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.options.items())]
        text = re.sub(r"<function (\S+) at \w+>", r"\1", ", ".join(shown))  # alike in each worker
        return f"{self.name}({text})".replace(repr(METADATA), "metadata")

    def build(self, library):
        def built(value):
            if isinstance(value, dict):  # in its own order, which a JAX tree would not keep
                return {key: built(member) for key, member in value.items()}
            if type(value) in (list, tuple):
                return type(value)(map(built, value))
            return value.build(library) if isinstance(value, Make) else value

        return getattr(library, self.name)(*built(self.args), **built(self.options))


class Row(Make):
    """By default a convolution that is called with x as wide as its first argument, and the edges.

    `random` rows drop values in training. `oracle` is the call for PyG, where it fails on this one.
    `exempt` has the tests that cannot apply to the row, by their names, each with the reason.
    `view` is for results that cannot be compared as they are, such as a scalar or a new graph. It
    gets their arrays as its arguments, and returns a list of float matrices with any padding last.
    """

    is_pool = False

    def __init__(
        self, name, *args, inputs=None, random=False, oracle=None, exempt=(), view=None, **options
    ):
        super().__init__(name, *args, **options)
        self.view = view
        self.given, self.random, self.exempt = inputs or given.conv(args[0]), random, exempt
        self.oracle = oracle or Make(name, *args, **options)

    def __repr__(self):
        return f"{super().__repr__()} on {', '.join(self.given)}"

    @property
    def spec(self):
        return self.build(layers)

    @property
    def traits(self):
        """What a host has to handle for this row, beyond its weights."""
        text = repr(self)
        found = {
            "lazy widths": "-1" in text,
            "running statistics": "batch_norm" in text or self.name == "BatchNorm",
            "random numbers": self.random,
            "typed parts": "x_dict" in self.given or self.name == "to_hetero",
        }
        return [trait for trait, holds in found.items() if holds]

    def named(self, edges=given.EDGES, padded=False, *more):
        """The inputs by name, as NumPy arrays. Padding comes after the real rows."""
        sizes = given.Sizes(edges, padded, *more)
        return {name: make(sizes) for name, make in self.given.items()}

    def comparable(self, out):
        return out if self.view is None else self.view(*jax.tree.leaves(out))

    def inputs(self):
        """For a row whose inputs are the layer's first arguments."""
        return tuple(self.named().values())

    def tensors(self, *sizes, **padding):
        return jax.tree.map(
            lambda x: torch.tensor(x) if isinstance(x, np.ndarray) else x,
            self.named(*sizes, **padding),
        )


class Pool(Row):
    """A layer that returns a new graph, with its x first.

    The first matrix of its `view` has a row for each new node, which ends with the new `batch`.
    """

    is_pool = True


class Own(Row):
    """A row that PyG has no twin of."""

    def __init__(self, name, spec, inputs, exempt=(), view=None):
        super().__init__(name, inputs=inputs, exempt=exempt, view=view)
        self.own = spec

    def build(self, library):
        return self.own


class Around(Layer):
    """A linear map, and a function. Its result is a row for each graph, whatever the padding."""

    function: Any

    def parts(self):
        return {"lin": layers.Linear(5, 3)}

    def forward(self, m, x, edge_index, batch, batch_size=None):
        return self.function(m.lin(x), edge_index, batch, batch_size)


class Using(Around):
    """The same for a function that first gets a layer, whose own results no tracer compares."""

    layer: Layer

    def parts(self):
        return super().parts() | {"layer": self.layer}

    def forward(self, m, x, edge_index, batch, batch_size=None):
        return self.function(m.layer, m.lin(x), edge_index, batch, batch_size)


def conv(name, *args, x=None, random=False, oracle=None, on=None, **options):
    """`on` has the inputs beyond x and the edges."""
    inputs = given.conv(args[0] if x is None else x) | (on or {})
    return Row(name, *args, inputs=inputs, random=random, oracle=oracle, **options)


def aggr(name, *args, **options):
    return Row(name, *args, inputs=given.grouped(4), **options)


def norm(name, *args, **options):
    return Row(name, *args, inputs={"x": given.nodes(4)} | given.BATCH, **options)


def mlp(*widths, **options):
    return Make("MLP", list(widths), **{"norm": None} | options)


WEIGHTED = {"edge_weight": given.edges()}
ATTR = {"edge_attr": given.edges(2)}
TYPED = {"edge_type": given.edge_types}
LONE = {"x": lambda sizes: (given.nodes(5)(sizes), None)}
NO_X = {"x": lambda sizes: None}
MASK = {"batch": given.batch}
REVERSED = "target_to_source"
DEGREES = torch.tensor([1, 3, 2, 4])
SCALERS = ["identity", "amplification", "attenuation", "linear", "inverse_linear"]

POOLED = ATTR | {"batch": given.batch, "batch_size": lambda sizes: sizes.graphs}
POINTS = {"x": given.nodes(5)} | MASK
