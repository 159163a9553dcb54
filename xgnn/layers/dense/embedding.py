"""A table of trained rows."""

from dataclasses import KW_ONLY, dataclass

from xgnn import ops
from xgnn.spec import Array, Layer, Normal, Parameter, Parts, Sampler, glorot
from xgnn.spec.options import check_choice, check_counts


@dataclass(frozen=True)
class _NormalButOneRow:
    row: int

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        values, zeros = host.normal(shape), host.full((1, shape[1]), 0)
        return ops.concat([values[: self.row], zeros, values[self.row + 1 :]], 0)


class Embedding(Layer):
    """A table with a learnt row for each id, like `torch.nn.Embedding`.

    Call it with integer ids of any shape `[...]`. It returns `[..., embedding_dim]`. An id of -1 is
    padding, and gives zeros.

    Args:
        num_embeddings: The number of rows.
        embedding_dim: The width of a row.
        padding_idx: The id of a row that starts as zeros and gets no gradient.
        sparse: Whether the table's gradient in torch is a sparse tensor of the rows that were read,
            as `torch.optim.SparseAdam` needs. JAX has only dense gradients.
        weight_initializer: How the rows start: `"glorot"`, or None for a standard normal
            distribution.
    """

    num_embeddings: int
    embedding_dim: int
    padding_idx: int | None = None
    _: KW_ONLY
    sparse: bool = False
    weight_initializer: str | None = None

    def __post_init__(self) -> None:
        check_choice("weight_initializer", self.weight_initializer, ("glorot", None))
        if self.weight_initializer is not None and self.padding_idx is not None:
            raise ValueError("a padding_idx needs the default weight_initializer")
        check_counts(self, "num_embeddings", "embedding_dim")
        if not -self.num_embeddings <= (self.padding_idx or 0) < self.num_embeddings:
            raise ValueError(
                f"padding_idx is {self.padding_idx}, but there are {self.num_embeddings} rows"
            )

    def parts(self) -> dict[str, object]:
        count, row = self.num_embeddings, self.padding_idx
        init = Normal() if row is None else _NormalButOneRow(row % count)
        shape = count, self.embedding_dim
        return {"weight": Parameter(shape, glorot(*shape) if self.weight_initializer else init)}

    def forward(self, m: Parts, input: Array) -> Array:
        out: Array = ops.lookup(m.weight, input, "input", sparse_grad=self.sparse)
        if self.padding_idx is None:
            return out
        fixed = input == self.padding_idx % self.num_embeddings
        return ops.where(fixed[..., None], ops.stop_gradient(out), out)
