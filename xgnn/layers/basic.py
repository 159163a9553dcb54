"""The layers that do not look at edges. `Linear` and `Dropout` take sparse features."""

import math
from dataclasses import dataclass
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.options import check_choice, check_count, check_counts, check_probability
from xgnn.layers.inputs import width_of
from xgnn.ops.dense import lookup
from xgnn.spec import Constant, Layer, Normal, Parameter, Random, Uniform, glorot
from xgnn.spec.parts import Sampler


class Linear(Layer):
    """x' = x W^T + b, as PyG's `Linear`.

    Args:
        in_channels: the width of the input, [..., in_channels] or a sparse matrix; or -1, to take
            it from the first input.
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
        check_count("in_channels", self.in_channels, -1)
        check_count("out_channels", self.out_channels)
        weights = "glorot", "uniform", "kaiming_uniform", None
        check_choice("weight_initializer", self.weight_initializer, weights)
        check_choice("bias_initializer", self.bias_initializer, ("zeros", None))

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
        if self.in_channels == -1:
            m.resolve_width(width_of(x))
        return ops.linear(x, m.weight, m.bias)


def is_plain(lin: Any) -> bool:
    """Whether a live `Linear` has its weights, and nobody replaced or hooked it."""
    untouched = hasattr(type(lin), "is_untouched") and lin.is_untouched()
    return untouched and type(lin.spec) is Linear and lin.spec.in_channels != -1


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


@dataclass(frozen=True)
class _NormalButOneRow:
    row: int

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        values = host.normal(shape)
        return ops.concat(
            [values[: self.row], host.full((1, shape[1]), 0), values[self.row + 1 :]], 0
        )


class Embedding(Layer):
    """A trained row for each id, as `torch.nn.Embedding`: from ids [...] to [..., embedding_dim].

    An id of -1 is padding and gives zeros. The row at `padding_idx` starts as zeros, and gets no
    gradient.
    """

    num_embeddings: int
    embedding_dim: int
    padding_idx: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "num_embeddings", "embedding_dim")
        if not -self.num_embeddings <= (self.padding_idx or 0) < self.num_embeddings:
            raise ValueError(
                f"padding_idx is {self.padding_idx}, but there are {self.num_embeddings} rows"
            )

    def parts(self) -> dict[str, Any]:
        count, row = self.num_embeddings, self.padding_idx
        init = Normal() if row is None else _NormalButOneRow(row % count)
        return {"weight": Parameter((count, self.embedding_dim), init)}

    def forward(self, m: Any, input: Array) -> Array:
        out = lookup(m.weight, input, "input")
        if self.padding_idx is None:
            return out
        xp, fixed = namespace(x=out)[0], input == self.padding_idx % self.num_embeddings
        return xp.where(fixed[..., None], xp.stop_gradient(out), out)
