"""An operator as a scalar function of two numbers, whose derivatives the oracle can give."""

import functools
import itertools

import numpy as np
from numpy.testing import assert_allclose

from support.backends import to_numpy
from support.cases import random_edges


class Surface:
    """f(z) = sum(c * y + y^2 / 4), for y = op(x + z[0] * u + z[1] * v). Every input moves."""

    def __init__(self, case, backend):
        self.case, self.backend, self.edges = case, backend, random_edges(count=14)
        self.arrays = [case.sample(self.edges, (2, 2), seed) for seed in (1, 2, 3)]
        shape = case.expect(self.edges, *self.arrays[0]).shape
        self.weights = np.random.default_rng(4).normal(size=shape)
        self.origin = backend.array(np.zeros(2))
        self.function = self._function(backend.array, case.on(backend, self.edges))

    def _function(self, convert, operator):
        points, us, vs = ([convert(x) for x in arrays] for arrays in self.arrays)
        weights = convert(self.weights[:-1])

        def function(z):
            inputs = [x + z[0] * u + z[1] * v for x, u, v in zip(points, us, vs, strict=True)]
            y = operator(*inputs)[:-1]  # the last target is empty, and its logsumexp infinite
            return (weights * y + y * y / 4).sum()

        return function

    def expected(self, order):
        """The derivative tensor at the origin, by central differences of the oracle."""
        oracle = self._function(np.asarray, functools.partial(self.case.expect, self.edges))
        step = (1, 1e-6, 5e-5, 3e-4)[order]
        tensor = np.zeros((2,) * order)
        for axes in np.ndindex(tensor.shape):
            for signs in itertools.product((1, -1), repeat=order):
                z = step * np.bincount(np.array(axes, int), signs, 2)
                tensor[axes] += np.prod(signs) * oracle(z) / (2 * step) ** order
        return tensor

    def check(self, result, order):
        expected = self.expected(order)
        assert np.abs(expected).max() > 1e-2 or order == 3
        tolerance = (1e-12, 1e-7, 1e-5, 1e-3)[order]
        assert_allclose(to_numpy(result), expected, 0, tolerance * (1 + np.abs(expected).max()))


def batch_axes(count):
    """Each input batched alone, and then all of them, along axis 1."""
    alone = [tuple(1 if i == j else None for j in range(count)) for i in range(count)]
    return dict.fromkeys([*alone, (1,) * count])


def shuffled_copies(edges, count=3):
    """Other edge lists of the same sizes, for a batch of graphs."""
    rng = np.random.default_rng(5)
    indices = [rng.permuted(edges.edge_index, axis=1) for _ in range(count)]
    return [type(edges)(index, edges.num_sources, edges.num_targets) for index in indices]
