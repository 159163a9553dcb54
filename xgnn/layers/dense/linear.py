"""The linear map, and the helpers by which other layers use one or add a bias."""

import math

from xgnn import ops
from xgnn.spec import (
    Array,
    Constant,
    Layer,
    Parameter,
    Part,
    Parts,
    Uniform,
    glorot,
    is_untouched,
    spec_of,
)
from xgnn.spec.options import check_choice, check_count


class Linear(Layer):
    r"""A linear map with an optional bias.

    $$
    X' = X W^\top + b
    $$

    Call it with `x` of shape `[..., in_channels]`, or with a sparse matrix. It returns
    `[..., out_channels]`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        bias: Whether to add $b$.
        weight_initializer: How $W$ starts: `"glorot"`; or `"uniform"`, `"kaiming_uniform"` or None,
            which all give values that are uniform within `1 / sqrt(in_channels)`.
        bias_initializer: How the bias starts: `"zeros"`, or None for values that are uniform within
            `1 / sqrt(in_channels)`.
    """

    in_channels: int
    out_channels: int
    bias: bool = True
    weight_initializer: str | None = None
    bias_initializer: str | None = None

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, -1)
        check_count("out_channels", self.out_channels)
        weights = "glorot", "uniform", "kaiming_uniform", None
        check_choice("weight_initializer", self.weight_initializer, weights)
        check_choice("bias_initializer", self.bias_initializer, ("zeros", None))

    def initialisers(self) -> tuple[Uniform, Uniform | Constant]:
        """The distributions that the weight and the bias start from."""
        uniform = Uniform(1 / math.sqrt(max(self.in_channels, 1)))
        scaled = glorot(self.in_channels, self.out_channels)
        weight = scaled if self.weight_initializer == "glorot" else uniform
        return weight, Constant(0) if self.bias_initializer == "zeros" else uniform

    def parts(self) -> dict[str, object]:
        weight, bias = self.initialisers()
        return {
            "weight": Parameter((self.out_channels, self.in_channels), weight),
            "bias": Parameter((self.out_channels,), bias) if self.bias else None,
        }

    def forward(self, m: Parts, x: Array) -> Array:
        if self.in_channels == -1:
            m.resolve_width(ops.width(x))
        return ops.linear(x, m.weight, m.bias)


def is_plain(lin: Part) -> bool:
    """Whether a live part is a `Linear` that knows its width, and that nobody replaced or hooked.

    Only then may its owner use `lin.weight` in place of calling it.
    """
    return is_untouched(lin) and type(spec := spec_of(lin)) is Linear and spec.in_channels != -1


def is_matrix(lin: Part) -> bool:
    """Whether a live part `is_plain` and has no bias."""
    return is_plain(lin) and lin.bias is None


def of_nodes(lin: Part, x: Array) -> Array:
    """Computes `lin(x)` on node features, with `ops.node_linear` if `lin` is plain."""
    return ops.node_linear(x, lin.weight, lin.bias) if is_plain(lin) else lin(x)


def bias_part(width: int, wanted: bool) -> Parameter | None:
    """A bias that starts at 0, if one is wanted."""
    return Parameter((width,), Constant(0)) if wanted else None


def plus(out: Array, bias: Array | None) -> Array:
    """`out`, with a bias added if there is one."""
    return out if bias is None else out + bias
