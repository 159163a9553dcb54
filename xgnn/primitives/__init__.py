"""The operations that have native kernels, with every rule that a framework asks of them."""

from xgnn.primitives.attention import Attention, AttentionGradient
from xgnn.primitives.base import Fused, Primitive
from xgnn.primitives.contract import DST, EDGE, SRC, Contract
from xgnn.primitives.fold import Fold
from xgnn.primitives.group import Expand, Group
from xgnn.primitives.softmax import Softmax, SoftmaxGradient

# The table from which both adapters register their operators.
PRIMITIVES: tuple[type[Primitive], ...] = (
    Group,
    Expand,
    Contract,
    Fold,
    Softmax,
    SoftmaxGradient,
    Attention,
    AttentionGradient,
)

__all__ = [
    "DST",
    "EDGE",
    "PRIMITIVES",
    "SRC",
    "Contract",
    "Expand",
    "Fold",
    "Fused",
    "Group",
    "Primitive",
    "Softmax",
]
