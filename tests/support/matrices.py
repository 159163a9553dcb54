"""The table of sparse formats: how to build each from entries, and differentiate through it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
import torch
from jax.experimental.sparse import BCOO, BCSR

from support.backends import to_numpy


class Pattern(NamedTuple):
    """Where a matrix stores entries. Each method takes their values, in the same order."""

    rows: np.ndarray
    cols: np.ndarray
    shape: tuple[int, int]

    def _compressed(self, axis):
        major, minor = self[axis], self[1 - axis]
        order = np.lexsort((minor, major))
        return np.searchsorted(major[order], np.arange(self.shape[axis] + 1)), minor[order], order

    def _torch_compressed(self, values, axis, layout):
        offsets, minor, order = _beside(values, *self._compressed(axis))
        return torch.sparse_compressed_tensor(
            offsets, minor, values[order], self.shape, layout=layout, check_invariants=False
        )

    def csr(self, values):
        return self._torch_compressed(values, 0, torch.sparse_csr)

    def csc(self, values):
        return self._torch_compressed(values, 1, torch.sparse_csc)

    def coo(self, values):
        (indices,) = _beside(values, np.stack(self[:2]))
        return torch.sparse_coo_tensor(indices, values, self.shape, check_invariants=False)

    def coalesced(self, values):
        return self.coo(values).coalesce()

    def dense(self, values):
        places = _beside(values, *self[:2])
        return values.new_zeros(self.shape).index_put(places, values, accumulate=True)

    def bcoo(self, values):
        """With two entries of padding, which hold NaN."""
        indices = np.concatenate([np.stack(self[:2], 1), [self.shape, (0, self.shape[1])]])
        return BCOO((_padded(values), jnp.asarray(indices)), shape=self.shape)

    def bcsr(self, values):
        offsets, cols, order = self._compressed(0)
        cols = jnp.asarray(np.append(cols, [self.shape[1], 0]))
        return BCSR((_padded(values[order]), cols, jnp.asarray(offsets)), shape=self.shape)

    def scipy(self, values, form="coo"):
        return scipy.sparse.coo_array((values, self[:2]), self.shape).asformat(form)


def _beside(values, *indices):
    return [torch.tensor(index, device=values.device) for index in indices]


def _padded(values):
    return jnp.concatenate([values, jnp.full(2, jnp.nan, values.dtype)])


TORCH_FORMATS = ["csr", "csc", "coo", "coalesced"]
JAX_FORMATS = ["bcoo", "bcsr"]
SCIPY_FORMATS = ["coo", "csr", "csc", "bsr", "lil", "dok", "dia"]


def random_pattern(shape, count, duplicates=0, seed=0):
    """Unsorted entries that leave the last row empty."""
    cells = np.random.default_rng(seed).choice((shape[0] - 1) * shape[1], count, replace=False)
    return Pattern(*np.divmod(np.append(cells, cells[:duplicates]), shape[1]), shape)


def random_values(pattern):
    return np.random.default_rng(1).uniform(0.2, 1.5, len(pattern.rows)).astype(np.float32)


def differentiated(host, spec, model, arguments, values):
    """The output on `arguments(values)`, then the gradients of the values and of each weight.

    In JAX, the arguments cross into a jitted function of their own, so their indices are traced.
    """
    if host.name == "torch":
        values = jax.tree.map(lambda x: torch.tensor(x, requires_grad=True), values)
        out = model.eval()(*arguments(values))
        leaves = jax.tree.leaves(values)
        wanted = leaves + [p for _, p in sorted(model.named_parameters())]
        found = torch.autograd.grad(out.sin().sum(), wanted, materialize_grads=True)
        return to_numpy([out, *found])

    weights, rest, bind = host.pure(spec, model)

    def apply(weights, *inputs):
        return bind(weights, rest)[0](*inputs)

    def loss(values, weights):
        out = jax.jit(apply)(weights, *arguments(values))
        return jnp.sin(out).sum(), out

    (of_values, named), out = jax.jit(jax.grad(loss, (0, 1), has_aux=True))(values, weights)
    named = host.named(named)
    return to_numpy([out, *jax.tree.leaves(of_values), *[named[key] for key in sorted(named)]])


def assert_all_close(found, expected):
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, equal_nan=False, err_msg=str(number))
