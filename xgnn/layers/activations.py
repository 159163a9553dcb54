"""The `act` option: a name, a function or a module."""

from collections.abc import Mapping
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.options import check_choice, plain_name
from xgnn.spec import Constant, Layer, Parameter


class Identity(Layer):
    def forward(self, m: Any, x: Array) -> Array:
        return x


class Activation(Layer):
    """One that has no options, under the name that both frameworks give it."""

    function: str

    def forward(self, m: Any, x: Array) -> Array:
        return namespace(x=x)[0].activation(self.function, x)


class LeakyReLU(Layer):
    negative_slope: float = 0.01

    def forward(self, m: Any, x: Array) -> Array:
        return ops.leaky_relu(x, self.negative_slope)


class ELU(Layer):
    alpha: float = 1.0

    def forward(self, m: Any, x: Array) -> Array:
        return ops.leaky_relu(ops.elu(x), self.alpha)


class PReLU(Layer):
    num_parameters: int = 1
    init: float = 0.25

    def parts(self) -> dict[str, Any]:
        return {"weight": Parameter((self.num_parameters,), Constant(self.init))}

    def forward(self, m: Any, x: Array) -> Array:
        return ops.leaky_relu(x, m.weight)


_WITH_OPTIONS: dict[str, Any] = {
    "leakyrelu": LeakyReLU,
    "elu": ELU,
    "prelu": PReLU,
    "identity": Identity,
}
_PLAIN = ("relu", "relu6", "gelu", "selu", "silu", "swish", "mish", "sigmoid", "softplus", "tanh")


def activation(act: Any, act_kwargs: Mapping[str, Any] | None = None) -> Any:
    """The part for an `act` option. torch's `inplace` changes no result, so it is dropped."""
    options = {key: value for key, value in (act_kwargs or {}).items() if key != "inplace"}
    if isinstance(act, str) and plain_name(act) in _WITH_OPTIONS:
        return _WITH_OPTIONS[plain_name(act)](**options)
    if options:
        raise TypeError(f"act_kwargs has {', '.join(options)}, which act={act!r} does not take")
    if not isinstance(act, str):
        return Identity() if act is None else act
    check_choice("act", plain_name(act), (*_PLAIN, *_WITH_OPTIONS))
    return Activation(plain_name(act).replace("swish", "silu"))
