"""The operations that have native kernels, with every rule that a framework asks of them."""

from xgnn.core.primitives.affine import Affine, AffineGradient
from xgnn.core.primitives.attention import Attention, AttentionGradient
from xgnn.core.primitives.base import Fused, Primitive
from xgnn.core.primitives.cell_list import CellLists, CellRows
from xgnn.core.primitives.contract import DST, EDGE, SRC, Contract
from xgnn.core.primitives.convolve import Convolve, ConvolveGradient
from xgnn.core.primitives.ensure import Ensure
from xgnn.core.primitives.fit import Fit
from xgnn.core.primitives.fold import Fold
from xgnn.core.primitives.group import Expand, Group, GroupBoth
from xgnn.core.primitives.match import Match
from xgnn.core.primitives.narrow import Narrow
from xgnn.core.primitives.pairs import PairSum
from xgnn.core.primitives.points import Farthest, NeighborLists, NeighborRows, Neighbors
from xgnn.core.primitives.product import ProductPattern, ProductRows, ProductValues
from xgnn.core.primitives.softmax import Softmax, SoftmaxGradient
from xgnn.core.primitives.sweep import Sweep

# The table from which both adapters register their operators.
PRIMITIVES: tuple[type[Primitive], ...] = (
    Group,
    GroupBoth,
    Expand,
    Contract,
    Fold,
    Softmax,
    SoftmaxGradient,
    Attention,
    AttentionGradient,
    ProductRows,
    ProductPattern,
    ProductValues,
    Neighbors,
    NeighborRows,
    NeighborLists,
    Farthest,
    Match,
    Fit,
    Narrow,
    Sweep,
    Affine,
    AffineGradient,
    Convolve,
    ConvolveGradient,
    Ensure,
    CellRows,
    CellLists,
    PairSum,
)

__all__ = [
    "DST",
    "EDGE",
    "PRIMITIVES",
    "SRC",
    "Affine",
    "CellLists",
    "CellRows",
    "Contract",
    "Convolve",
    "Ensure",
    "Expand",
    "Farthest",
    "Fit",
    "Fold",
    "Fused",
    "Group",
    "GroupBoth",
    "Match",
    "Narrow",
    "NeighborLists",
    "NeighborRows",
    "Neighbors",
    "PairSum",
    "Primitive",
    "ProductPattern",
    "ProductRows",
    "ProductValues",
    "Softmax",
    "Sweep",
]
