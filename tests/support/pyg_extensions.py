"""What PyG's splines and searches need of a compiled extension, from the definitions."""

import functools
import itertools

import numpy as np
import torch
import torch_geometric.typing
from scipy.interpolate import BSpline
from torch_geometric.nn.conv import spline_conv
from torch_geometric.nn.pool import asap

from xgnn.cli.reference import squared_distances


def _spline(t, k, degree):
    """SciPy's spline number k on one knot interval, as a polynomial that torch differentiates."""
    element, at = BSpline.basis_element(np.arange(degree + 2)), np.linspace(0.1, 0.9, degree + 1)
    coefficients = np.polyfit(at, element(at + degree - k), degree)[::-1]
    return sum(float(c) * t**power for power, c in enumerate(coefficients))


def _basis(pseudo, sizes, is_open, degree):
    position = pseudo * (sizes - degree * is_open.long())
    knot, strides = position.detach().floor(), torch.cumprod(sizes, 0) // sizes
    values, points = [], []
    for ks in itertools.product(range(degree + 1), repeat=len(sizes)):
        pieces = [_spline((position - knot)[:, d].double(), k, degree) for d, k in enumerate(ks)]
        values.append(torch.stack(pieces).prod(0).to(pseudo.dtype))
        points.append(((knot.long() + torch.tensor(ks)) % sizes * strides).sum(1))
    return torch.stack(values, 1), torch.stack(points, 1)


def _weighting(x, weight, basis, points):
    return torch.einsum("ei,es,esio->eo", x, basis, weight[points])


def _knn(x, y, ptr_x, ptr_y, k, cosine, workers):
    x, y, pairs = x.detach().double().numpy(), y.detach().double().numpy(), []
    ptr_x, ptr_y = ([0, len(x)], [0, len(y)]) if ptr_x is None else (ptr_x, ptr_y)
    for x0, x1, y0, y1 in zip(ptr_x[:-1], ptr_x[1:], ptr_y[:-1], ptr_y[1:], strict=True):
        nearest = squared_distances(y[y0:y1], x[x0:x1]).argsort(kind="stable")[:, :k]
        pairs += [(y0 + i, x0 + j) for i, row in enumerate(nearest) for j in row]
    return torch.tensor(pairs).T


def _dense(index, values, size):
    """For the S of `ASAPooling`. torch has no gradient for its choice of sparse columns."""
    return values.new_zeros(size).index_put(tuple(index), values, accumulate=True)


@functools.cache
def install():
    asap.to_torch_coo_tensor = _dense
    spline_conv.spline_basis, spline_conv.spline_weighting = _basis, _weighting
    torch_geometric.typing.WITH_KNN, torch.ops.pyg.knn = True, _knn
