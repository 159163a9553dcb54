from xgnn import ops
from xgnn.spec import Array, Layer, Part, Parts, Random
from xgnn.spec.options import check_probability


def dropped(m: Parts | Part, x: Array, p: float) -> Array:
    """In training, `x` after dropout that draws from the layer's part `random`; otherwise `x`."""
    return ops.dropout(x, p, m.random) if p > 0 and m.training else x


class Dropout(Layer):
    """In training, zeroes each value with probability $p$, and scales the others by $1 / (1 - p)$.

    Srivastava et al. 2014.

    Call it with an array of any shape, which it returns unchanged in evaluation. A sparse matrix
    keeps its format and its pattern.

    Args:
        p: The probability that a value is dropped.
    """

    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability("p", self.p)

    def parts(self) -> dict[str, object]:
        return {"random": Random()}

    def forward(self, m: Parts, x: Array) -> Array:
        return dropped(m, x, self.p)
