"""The multi-layer perceptron, and the `norm` option that the models share with it."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, TypeVar, cast

from xgnn import ops
from xgnn.layers.dense.activations import Identity, activation
from xgnn.layers.dense.diff_group_norm import DiffGroupNorm
from xgnn.layers.dense.dropout import Dropout
from xgnn.layers.dense.linear import Linear
from xgnn.layers.norm import (
    BatchNorm,
    GraphNorm,
    GraphSizeNorm,
    HeteroBatchNorm,
    HeteroLayerNorm,
    InstanceNorm,
    LayerNorm,
    MeanSubtractionNorm,
    MessageNorm,
    PairNorm,
)
from xgnn.spec import (
    Array,
    Batch,
    Layer,
    Part,
    Parts,
    Shard,
    Size,
    copy_of,
    spec_of,
    takes,
    with_batch,
)
from xgnn.spec.options import (
    Act,
    Network,
    Options,
    check_choice,
    check_count,
    plain_name,
    set_option,
)

T = TypeVar("T")

_NORMS: dict[str, Callable[..., Layer]] = {
    "batch": BatchNorm,
    "layer": LayerNorm,
    "graph": GraphNorm,
    "instance": InstanceNorm,
    "pair": PairNorm,
    "graphsize": GraphSizeNorm,
    "meansubtraction": MeanSubtractionNorm,
    "diffgroup": DiffGroupNorm,
    "heterobatch": HeteroBatchNorm,
    "heterolayer": HeteroLayerNorm,
    "message": MessageNorm,
}


def normalisation(norm: str | Network | None, channels: int, norm_kwargs: Options) -> Network:
    """Makes a new part for a `norm` option, which is a name, a layer to copy, or None."""
    if not isinstance(norm, str):
        if norm_kwargs and norm is not None:
            raise TypeError("norm_kwargs needs a norm that is given by its name")
        return Identity() if norm is None else copy_of(norm)
    name = plain_name(norm, "norm")
    check_choice("norm", name, _NORMS)
    has_width = "in_channels" in inspect.signature(_NORMS[name]).parameters
    return _NORMS[name](*[channels] * has_width, **norm_kwargs or {})


def activated(
    act: Part | None, norm: Part, act_first: bool, x: Array, batch: Batch, batch_size: Size | None
) -> Array:
    """Runs a live norm and then a live activation on `x`, or the reverse with `act_first`."""
    x = act(x) if act_first and act is not None else x
    if isinstance(batch, Shard) and spec_of(norm) is None:
        raise ValueError("a native norm would see only one device's nodes; use one of xgnn's")
    if batch is not None and spec_of(norm) is None and takes(norm, "batch"):  # one of PyG's
        x = norm(x, batch.index if isinstance(batch, ops.GroupResults) else batch, batch_size)
    else:
        x = with_batch(norm, x, batch, batch_size)
    return x if act_first or act is None else act(x)


class MLP(Layer):
    r"""A multi-layer perceptron: linear maps, each followed by a norm, an activation and dropout.

    $$
    x^{(l+1)} = \operatorname{dropout}\left(\operatorname{act}\left(\operatorname{norm}(W_l x^{(l)}
      + b_l)\right)\right)
    $$

    By default the last layer is only its linear map. Give the widths in one of two ways:

    ```python
    MLP([16, 32, 32, 4])
    MLP(in_channels=16, hidden_channels=32, out_channels=4, num_layers=3)
    ```

    Call it with `x` of shape `[..., in_channels]`, and optionally `batch` and `batch_size` for the
    norms. With a norm, `x` must be `[rows, in_channels]`. It returns `[..., out_channels]`. With
    `return_emb=True` it returns the output and the last hidden features, and with
    `return_emb=False` the output and None.

    Args:
        channel_list: Every width, from the input's to the output's.
        in_channels: The width of the input, or -1 to take it from the first input.
        hidden_channels: The width of each hidden layer, in place of `channel_list`.
        out_channels: The width of the output.
        num_layers: The number of linear maps, in place of `channel_list`.
        dropout: The probability that training drops a hidden feature, or a list with one for each
            layer.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        plain_last: Whether the last linear map has no norm and no activation after it.
        bias: Whether the linear maps have biases, or a list with one value for each map.
    """

    takes_batch = True
    composite = True
    is_finite_on_padding = True

    channel_list: Sequence[int] | int | None = None
    _: KW_ONLY
    in_channels: int | None = None
    hidden_channels: int | None = None
    out_channels: int | None = None
    num_layers: int | None = None
    dropout: float | Sequence[float] = 0.0
    act: Act = "relu"
    act_first: bool = False
    act_kwargs: Options = None
    norm: str | Network | None = "batch_norm"
    norm_kwargs: Options = None
    plain_last: bool = True
    bias: bool | Sequence[bool] = True

    def __post_init__(self) -> None:
        given = self.channel_list
        widths: Sequence[object]
        if isinstance(given, list | tuple):
            widths = given
        else:
            check_count("num_layers", self.num_layers, 1)
            hidden = [self.hidden_channels] * ((self.num_layers or 1) - 1)
            for width in hidden:
                check_count("hidden_channels", width)
            widths = [self.in_channels if given is None else given, *hidden, self.out_channels]
        if len(widths) < 2:
            raise ValueError(f"channel_list is {widths}; expected at least two widths")
        found = widths[0], widths[-1], len(widths) - 1
        for name, value in zip(("in_channels", "out_channels", "num_layers"), found, strict=True):
            if getattr(self, name) not in (None, value):
                raise ValueError(f"{name} is {getattr(self, name)}, but channel_list is {widths}")
            set_option(self, name, value)
        set_option(self, "channel_list", tuple(widths))
        self.parts()

    def _each(self, name: str, last: T | Sequence[T]) -> list[T]:
        value, count = getattr(self, name), self.num_layers or 0
        if not isinstance(value, list | tuple):
            return [value] * (count - 1) + [last]
        if len(value) != count:
            raise ValueError(f"{name} has {len(value)} entries, but there are {count} layers")
        return list(value)

    def parts(self) -> dict[str, object]:
        widths = cast(tuple[int, ...], self.channel_list)
        maps = zip(itertools.pairwise(widths), self._each("bias", self.bias), strict=True)
        normalised = widths[1:-1] if self.plain_last else widths[1:]
        rates = self._each("dropout", 0.0 if self.plain_last else self.dropout)
        return {
            "act": activation(self.act, self.act_kwargs),
            "lins": [Linear(*pair, bias) for pair, bias in maps],
            "norms": [normalisation(self.norm, width, self.norm_kwargs) for width in normalised],
            "dropouts": [Dropout(p) for p in rates],
        }

    def forward(
        self,
        m: Parts,
        x: Array,
        batch: Batch = None,
        batch_size: Size | None = None,
        return_emb: bool | None = None,
    ) -> Any:
        return after_first_map(self, m, m.lins[0](x), batch, batch_size, return_emb)


def after_first_map(
    mlp: MLP,
    m: Parts | Part,
    x: Array,
    batch: Batch,
    batch_size: Size | None,
    return_emb: bool | None = None,
) -> Any:
    """Runs the rest of an `MLP`, whose live parts are `m`, on the output `x` of its first map."""
    embedding, act = None, m.act
    lins, norms, dropouts = list(m.lins), list(m.norms), list(m.dropouts)
    for index, lin in enumerate(lins):
        x = lin(x) if index else x
        if index < len(norms):
            x = activated(act, norms[index], mlp.act_first, x, batch, batch_size)
        x = dropouts[index](x)
        if return_emb and index == len(lins) - 2:
            embedding = x
    return x if return_emb is None else (x, embedding)
