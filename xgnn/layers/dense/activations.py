"""The `act` option: a name, a function or a module."""

import math
from collections.abc import Callable

from xgnn import ops
from xgnn.spec import Array, Constant, Layer, Parameter, Parts
from xgnn.spec.options import Act, Network, Options, check_choice, plain_name


class Identity(Layer):
    """Returns its input."""

    def forward(self, m: Parts, x: Array) -> Array:
        return x


class Activation(Layer):
    """The activation function of `xgnn.ops` that has this name."""

    function: str

    def forward(self, m: Parts, x: Array) -> Array:
        function: Callable[[Array], Array] = getattr(ops, self.function)
        return function(x)


class LeakyReLU(Layer):
    """The leaky ReLU, as a layer."""

    negative_slope: float = 0.01

    def forward(self, m: Parts, x: Array) -> Array:
        return ops.leaky_relu(x, self.negative_slope)


class ELU(Layer):
    r"""The exponential linear unit: $x$ where it is positive, and $\alpha (e^x - 1)$ elsewhere."""

    alpha: float = 1.0

    def forward(self, m: Parts, x: Array) -> Array:
        return ops.leaky_relu(ops.elu(x), self.alpha)


class ShiftedSoftplus(Layer):
    r"""The smooth activation $\operatorname{softplus}(x) - \log 2$, which passes through 0."""

    def forward(self, m: Parts, x: Array) -> Array:
        return ops.softplus(x) - math.log(2)


class PReLU(Layer):
    """A leaky ReLU with a trained slope, or one for each channel."""

    num_parameters: int = 1
    init: float = 0.25

    def parts(self) -> dict[str, object]:
        return {"weight": Parameter((self.num_parameters,), Constant(self.init))}

    def forward(self, m: Parts, x: Array) -> Array:
        return ops.rounded_like(ops.leaky_relu(x, m.weight), x)


_WITH_OPTIONS = {kind.__name__.lower(): kind for kind in (LeakyReLU, ELU, PReLU, Identity)}
_PLAIN = ("relu", "relu6", "gelu", "selu", "silu", "swish", "mish", "sigmoid", "softplus", "tanh")


def activation(act: Act, act_kwargs: Options = None) -> Network:
    """Makes the part for an `act` option. It drops torch's `inplace`, which changes no result."""
    options = {key: value for key, value in (act_kwargs or {}).items() if key != "inplace"}
    if isinstance(act, str) and plain_name(act) in _WITH_OPTIONS:
        return _WITH_OPTIONS[plain_name(act)](**options)
    if options:
        raise TypeError(f"act_kwargs has {', '.join(options)}, which act={act!r} does not take")
    if not isinstance(act, str):
        return Identity() if act is None else act
    check_choice("act", plain_name(act), (*_PLAIN, *_WITH_OPTIONS))
    return Activation(plain_name(act).replace("swish", "silu"))
