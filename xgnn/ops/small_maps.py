"""The linear maps of the nodes that xgnn's kernels compute, alone or with the sum beside them.

A map with small weights is bound by its passes over the nodes' rows, of which a kernel makes fewer.
Anything unusual, or wrong, is left to the framework's own product.
"""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, SparseMatrix
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Affine
from xgnn.ops.dense import linear
from xgnn.ops.frameworks import fx_leaf, namespace

MOST_WEIGHTS = 1 << 15  # beyond these, the blocking of a BLAS library wins
# A GPU's own products are far faster, so there only a call that is mostly launches gains.
MOST_GPU_PRODUCTS = 1 << 25
FEWEST_VALUES = 1 << 19  # of x, for a map by itself to repay the Python around its kernel


def _is_small(xp: Namespace, x: Array, weight: Array, outputs: int) -> bool:
    if x.ndim != 2 or weight.shape != (outputs, x.shape[1]):
        return False
    if not 0 < outputs * weight.shape[1] <= MOST_WEIGHTS:
        return False
    return xp.is_on_cpu(x) or 0 < xp.known_size(x) * outputs <= MOST_GPU_PRODUCTS


def convolves(
    xp: Namespace,
    x: Array,
    weight: Array,
    bias: Array | None,
    root: Array | None = None,
    root_weight: Array | None = None,
    eps: Array | None = None,
) -> bool:
    """Whether `Convolve` should take these. A root counts only with its weight."""
    root = None if root_weight is None else root
    if not xp.are_plain_floats(x, weight, bias, root, root_weight, eps) or weight.ndim != 2:
        return False
    outputs = weight.shape[0]
    if (bias is not None and bias.shape != (outputs,)) or (eps is not None and eps.shape != (1,)):
        return False
    if root is not None and root_weight is not None:
        return _is_small(xp, x, weight, outputs) and _is_small(xp, root, root_weight, outputs)
    return _is_small(xp, x, weight, outputs)


@fx_leaf
def node_linear(x: Array | SparseMatrix, weight: ArrayT, bias: Array | None = None) -> ArrayT:
    """Computes `linear` for node features, in xgnn's own kernel where that is faster.

    The kernel serves a small `weight` and many rows, on a CPU. It writes its result once, to huge
    pages, and gives the same bits in torch and JAX. Other inputs go to `linear`.
    """
    xp, rows = namespace(x=x, weight=weight, bias=bias)[0], cast(Array, x)
    is_fit = xp.are_plain_floats(rows) and xp.known_size(rows) >= FEWEST_VALUES
    if is_fit and xp.is_on_cpu(rows) and convolves(xp, rows, weight, bias):
        return cast(ArrayT, xp.run(Affine(rows, weight, bias)))
    return linear(x, weight, bias)
