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


abs = _named("abs", "The absolute value, with gradient 0 at 0.")
cos = _named("cos", "The cosine.")
exp = _named("exp", "The exponential.")
expm1 = _named("expm1", "exp(x) - 1, with all its digits near 0.")
floor = _named("floor", "The largest whole number that is not above `x`.")
isfinite = _named("isfinite", "Where `x` is neither infinite nor NaN.")
log = _named("log", "The natural logarithm.")
log1p = _named("log1p", "log(1 + x), with all its digits near 0.")
sin = _named("sin", "The sine.")
sqrt = _named("sqrt", "The square root. Its gradient at 0 is infinite; that of `norm` is not.")

elu = _named("elu", "x where it is positive, and exp(x) - 1 elsewhere.")
gelu = _named("gelu", "x times its normal distribution function, without the tanh approximation.")
mish = _named("mish", "x * tanh(softplus(x)).")
relu = _named("relu", "max(x, 0), with gradient 0 at 0.")
relu6 = _named("relu6", "min(max(x, 0), 6).")
selu = _named("selu", "The scaled `elu` of Klambauer et al. 2017.")
sigmoid = _named("sigmoid", "1 / (1 + exp(-x)).")
silu = _named("silu", "x * sigmoid(x).")
softplus = _named("softplus", "log(1 + exp(x)).")
tanh = _named("tanh", "The hyperbolic tangent.")


@fx_leaf
def leaky_relu(x: ArrayT, negative_slope: Array | float = 0.01) -> ArrayT:
    """x where it is positive, and `negative_slope * x` elsewhere, which includes 0."""
    xp, x = one(x)
    return xp.where(x > 0, x, negative_slope * x)


@fx_leaf
def atan2(x1: ArrayT, x2: ArrayT) -> ArrayT:
    """The angle of the point (x2, x1), in [-pi, pi]. At the origin it and its gradient are 0."""
    xp, like = namespace(x1=x1, x2=x2)
    x1, x2 = converted(xp, "x1", x1, like), converted(xp, "x2", x2, like)
    is_origin = (cast(Array, x1) == 0) & (cast(Array, x2) == 0)
    return xp.atan2(xp.where(is_origin, 0, x1), xp.where(is_origin, 1, x2))
