"""A linear map for each type."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.dense.by_type import check_types, key_of
from xgnn.layers.dense.linear import Linear
from xgnn.spec import Array, Layer, Parameter, Parts
from xgnn.spec.options import check_count, set_option


class HeteroLinear(Layer):
    """A linear map with separate weights for each type of row.

    $$
    x'_i = x_i W_t + b_t
    $$

    where $t$ is the type of row $i$.

    Call it with `x` of shape `[..., in_channels]` and `type_vec` of shape `[...]`, whose types may
    come in any order. A type of -1 marks padding, and gives zeros. It returns
    `[..., out_channels]`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        num_types: The number of types.
        is_sorted: Accepted for PyG's sake. The types may come in any order, whatever it says.
        bias: Whether to add $b_t$.
        weight_initializer: How the weights start: `"glorot"`, or None for values that are uniform
            within `1 / sqrt(in_channels)`.
        bias_initializer: How the bias starts: `"zeros"`, or None for values that are uniform within
            `1 / sqrt(in_channels)`.
    """

    in_channels: int
    out_channels: int
    num_types: int
    is_sorted: bool = False
    _: KW_ONLY
    bias: bool = True
    weight_initializer: str | None = None
    bias_initializer: str | None = None

    def __post_init__(self) -> None:
        check_count("num_types", self.num_types)
        self.parts()

    def parts(self) -> dict[str, object]:
        count, widths = self.num_types, (self.in_channels, self.out_channels)
        one = Linear(*widths, self.bias, self.weight_initializer, self.bias_initializer)
        weight, bias = one.initialisers()
        return {
            "weight": Parameter((count, *widths), weight),
            "bias": Parameter((count, self.out_channels), bias) if self.bias else None,
        }

    def forward(self, m: Parts, x: Array, type_vec: Array) -> Array:
        if self.in_channels == -1:
            m.resolve_width(ops.width(x))
        return ops.typed_linear(x, type_vec, m.weight, m.bias)


class HeteroDictLinear(Layer):
    r"""A separate linear map for each entry of a dict of features.

    $$
    X'_t = X_t W_t^\top + b_t
    $$

    Call it with a dict that maps each type $t$ to `[..., in_channels]`, and may leave types out. It
    returns a dict of `[..., out_channels]` for the same types.

    Args:
        in_channels: The width of the input, or a dict of widths by type. A width of -1 is taken
            from the first input of its type.
        out_channels: The width of the output.
        types: The types, unless `in_channels` is a dict that names them.
        bias: Whether to add $b_t$.
        weight_initializer: How the weights start: `"glorot"`, or None for values that are uniform
            within `1 / sqrt(in_channels)`.
        bias_initializer: How the bias starts: `"zeros"`, or None for values that are uniform within
            `1 / sqrt(in_channels)`.
    """

    in_channels: int | Mapping[str, int]
    out_channels: int
    types: Collection[str] | None = None
    _: KW_ONLY
    bias: bool = True
    weight_initializer: str | None = None
    bias_initializer: str | None = None

    def __post_init__(self) -> None:
        given, types = self.in_channels, self.types
        if isinstance(given, Mapping):
            if types is not None and set(types) != set(given):
                raise ValueError(f"types is {list(types)}, but in_channels has {list(given)}")
        elif types is None or isinstance(types, str):
            raise ValueError(f"types is {types!r}; with one width for all, expected a list of them")
        set_option(self, "types", list(self._widths()))
        if len(set(map(key_of, kinds := list(self._widths())))) < len(kinds):
            raise ValueError(f"two of the types {kinds} would give their weights the same name")
        self.parts()

    def _widths(self) -> Mapping[str, int]:
        given = self.in_channels
        return given if isinstance(given, Mapping) else dict.fromkeys(self.types or (), given)

    def parts(self) -> dict[str, object]:
        options = self.out_channels, self.bias, self.weight_initializer, self.bias_initializer
        return {"lins": {key_of(t): Linear(n, *options) for t, n in self._widths().items()}}

    def forward(self, m: Parts, x_dict: Mapping[str, Array]) -> dict[str, Array]:
        check_types("x_dict", x_dict, kinds := list(self.types or ()))
        return {t: m.lins[key_of(t)](x_dict[t]) for t in kinds if t in x_dict}
