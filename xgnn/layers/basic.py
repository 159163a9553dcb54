"""The layers that do not look at edges. Both take sparse features."""

import math
from typing import Any

from xgnn import ops
from xgnn.graph import Array
from xgnn.layers.options import check_count, check_probability
from xgnn.ops.frameworks import namespace
from xgnn.spec import Constant, Layer, Parameter, Random, Uniform, glorot


class Linear(Layer):
    """x' = x W^T + b, as PyG's `Linear`.

    Args:
        in_channels: the width of the input, [..., in_channels] or a sparse matrix.
        out_channels: the width of the output.
        bias: whether to add b.
        weight_initializer: "glorot"; or "uniform", "kaiming_uniform" or None, which are all
            uniform within 1 / sqrt(in_channels).
        bias_initializer: "zeros"; or None, for that same uniform.
    """

    in_channels: int
    out_channels: int
    bias: bool = True
    weight_initializer: str | None = None
    bias_initializer: str | None = None

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels)
        check_count("out_channels", self.out_channels)
        if self.weight_initializer not in ("glorot", "uniform", "kaiming_uniform", None):
            raise ValueError(
                f"weight_initializer is {self.weight_initializer!r}; "
                "expected 'glorot', 'uniform', 'kaiming_uniform' or None"
            )
        if self.bias_initializer not in ("zeros", None):
            raise ValueError(
                f"bias_initializer is {self.bias_initializer!r}; expected 'zeros' or None"
            )

    def parts(self) -> dict[str, Any]:
        uniform = Uniform(1 / math.sqrt(max(self.in_channels, 1)))
        scaled = glorot(self.in_channels, self.out_channels)
        weight = scaled if self.weight_initializer == "glorot" else uniform
        bias = Constant(0) if self.bias_initializer == "zeros" else uniform
        return {
            "weight": Parameter((self.out_channels, self.in_channels), weight),
            "bias": Parameter((self.out_channels,), bias) if self.bias else None,
        }

    def forward(self, m: Any, x: Array) -> Array:
        return ops.linear(x, m.weight, m.bias)


def is_plain(lin: Any) -> bool:
    """Whether a live `Linear` may be applied through its weights: nobody replaced or hooked it."""
    return hasattr(type(lin), "is_untouched") and lin.is_untouched() and type(lin.spec) is Linear


def is_matrix(lin: Any) -> bool:
    """Whether it is plain, and has no bias."""
    return is_plain(lin) and lin.bias is None


class Dropout(Layer):
    """In training, zeroes each value with probability p and scales the rest by 1 / (1 - p).

    Srivastava et al. 2014. A sparse matrix keeps its format and its pattern.
    """

    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability("p", self.p)

    def parts(self) -> dict[str, Any]:
        return {"random": Random()}

    def forward(self, m: Any, x: Array) -> Array:
        if not m.training or self.p == 0:
            return x
        xp, _ = namespace(x=x)
        values = xp.sparse_parts(x)[2] if xp.is_sparse(x) else x
        scale = 1 / (1 - self.p) if self.p < 1 else 0.0
        kept = xp.where(m.random.uniform(values) >= self.p, values * scale, 0)
        return xp.with_values(x, kept) if xp.is_sparse(x) else kept
