from xgnn import ops
from xgnn.spec import Array, Layer, Parts, Random
from xgnn.spec.options import check_probability


class Dropout(Layer):
    """In training, zeroes each value with probability p and scales the rest by 1 / (1 - p).

    Srivastava et al. 2014. A sparse matrix keeps its format and its pattern.
    """

    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability("p", self.p)

    def parts(self) -> dict[str, object]:
        return {"random": Random()}

    def forward(self, m: Parts, x: Array) -> Array:
        return ops.dropout(x, self.p, m.random) if m.training and self.p > 0 else x
