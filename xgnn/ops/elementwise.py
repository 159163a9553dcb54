"""The functions of one array that treat each element by itself, with torch's conventions."""

from typing import Protocol, cast

from xgnn.core.arrays import Array, ArrayT
from xgnn.ops.arrays import one
from xgnn.ops.frameworks import converted, fx_leaf, namespace


class Elementwise(Protocol):
    def __call__(self, x: ArrayT) -> ArrayT: ...


def _named(name: str, docstring: str) -> Elementwise:
    """The function that both frameworks have under this name."""

    def function(x: ArrayT) -> ArrayT:
        xp, x = one(x)
        return xp.elementwise(name, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = docstring
    return fx_leaf(function)


abs = _named("abs", "The absolute value of each element, with gradient 0 at 0.")
cos = _named("cos", "The cosine of each element, in radians.")
exp = _named("exp", "The exponential of each element.")
expm1 = _named("expm1", "Computes `exp(x) - 1`, without losing precision near 0.")
floor = _named("floor", "Rounds each element down to a whole number.")
isfinite = _named("isfinite", "Booleans that are true where `x` is neither infinite nor NaN.")
log = _named("log", "The natural logarithm of each element.")
log1p = _named("log1p", "Computes `log(1 + x)`, without losing precision near 0.")
sin = _named("sin", "The sine of each element, in radians.")
sqrt = _named("sqrt", "The square root. Its gradient at 0 is infinite, so use `norm` for lengths.")

elu = _named("elu", "The ELU activation: `x` where it is positive, and `exp(x) - 1` elsewhere.")
gelu = _named("gelu", "The exact GELU activation, `x * (1 + erf(x / sqrt(2))) / 2`.")
mish = _named("mish", "The Mish activation, `x * tanh(softplus(x))`.")
relu = _named("relu", "The ReLU activation, `max(x, 0)`, with gradient 0 at 0.")
relu6 = _named("relu6", "The ReLU6 activation, `min(max(x, 0), 6)`.")
selu = _named("selu", "The SELU activation, which is the scaled ELU of Klambauer et al. 2017.")
sigmoid = _named("sigmoid", "The logistic function, `1 / (1 + exp(-x))`.")
silu = _named("silu", "The SiLU or swish activation, `x * sigmoid(x)`.")
softplus = _named("softplus", "The softplus activation, `log(1 + exp(x))`.")
tanh = _named("tanh", "The hyperbolic tangent of each element.")


@fx_leaf
def leaky_relu(x: ArrayT, negative_slope: Array | float = 0.01) -> ArrayT:
    """Returns `x` where it is positive, and `negative_slope * x` elsewhere.

    As in torch, the gradient at 0 is `negative_slope`.
    """
    xp, x = one(x)
    return xp.where(x > 0, x, negative_slope * x)


@fx_leaf
def atan2(x1: ArrayT, x2: ArrayT) -> ArrayT:
    r"""Returns the angle of the point `(x2, x1)`, from $-\pi$ to $\pi$.

    At the origin, the angle and its gradient are 0.
    """
    xp, like = namespace(x1=x1, x2=x2)
    x1, x2 = converted(xp, "x1", x1, like), converted(xp, "x2", x2, like)
    is_origin = (cast(Array, x1) == 0) & (cast(Array, x2) == 0)
    return xp.atan2(xp.where(is_origin, 0, x1), xp.where(is_origin, 1, x2))
