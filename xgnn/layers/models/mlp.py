"""The multi-layer perceptron."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

from xgnn.core.arrays import Array, Size
from xgnn.core.options import check_count, set_option
from xgnn.layers.activations import activation
from xgnn.layers.basic import Dropout, Linear
from xgnn.layers.inputs import with_batch
from xgnn.layers.norm import normalisation
from xgnn.spec import Layer
from xgnn.spec.modules import spec_of, takes


def activated(layer: Any, m: Any, index: int, x: Array, batch: Array, batch_size: Size) -> Array:
    """The activation and a norm, in the order of `act_first`."""
    norm, x = m.norms[index], m.act(x) if layer.act_first else x
    if batch is not None and spec_of(norm) is None and takes(norm, "batch"):  # one of PyG's
        x = norm(x, batch, batch_size)
    else:
        x = with_batch(norm, x, batch, batch_size)
    return x if layer.act_first else m.act(x)


class MLP(Layer):
    """Linear maps, each followed by a norm, an activation and dropout.

    Called with x [..., in_channels], and optionally `batch` and `batch_size` for the norms, which
    need x [rows, in_channels]. With a bool for `return_emb` it returns the output and, for True,
    the last hidden features.

    Args:
        channel_list: every width, from the input's to the output's. Or else:
        in_channels, hidden_channels, out_channels, num_layers: the same, with equal hidden widths.
        dropout: one probability for the hidden layers, or one for each layer.
        act, act_kwargs: a name with its options, a function, a module or None.
        act_first: whether the activation comes before the norm.
        norm, norm_kwargs: a name such as "layer_norm" with its options, a layer to copy, or None.
        plain_last: whether the last map has no norm and no activation.
        bias: whether the maps have biases; or that, for each.
    """

    takes_batch = True
    composite = True
    is_finite_on_padding = True  # so it needs no stand-ins for padded rows

    channel_list: Sequence[int] | int | None = None
    _: KW_ONLY
    in_channels: int | None = None
    hidden_channels: int | None = None
    out_channels: int | None = None
    num_layers: int | None = None
    dropout: float | Sequence[float] = 0.0
    act: Any = "relu"
    act_first: bool = False
    act_kwargs: Mapping[str, Any] | None = None
    norm: Any = "batch_norm"
    norm_kwargs: Mapping[str, Any] | None = None
    plain_last: bool = True
    bias: bool | Sequence[bool] = True

    def __post_init__(self) -> None:
        widths: Any = self.channel_list
        if not isinstance(widths, list | tuple):
            check_count("num_layers", self.num_layers, 1)
            hidden = [self.hidden_channels] * ((self.num_layers or 1) - 1)
            for width in hidden:
                check_count("hidden_channels", width)
            widths = [self.in_channels if widths is None else widths, *hidden, self.out_channels]
        if len(widths) < 2:
            raise ValueError(f"channel_list is {widths}; expected at least two widths")
        found = {
            "in_channels": widths[0],
            "out_channels": widths[-1],
            "num_layers": len(widths) - 1,
        }
        for name, value in found.items():
            if getattr(self, name) not in (None, value):
                raise ValueError(f"{name} is {getattr(self, name)}, but channel_list is {widths}")
            set_option(self, name, value)
        set_option(self, "channel_list", tuple(widths))
        self.parts()

    def _each(self, name: str, last: Any) -> list[Any]:
        value, count = getattr(self, name), self.num_layers or 0
        if not isinstance(value, list | tuple):
            return [value] * (count - 1) + [last]
        if len(value) != count:
            raise ValueError(f"{name} has {len(value)} entries, but there are {count} layers")
        return list(value)

    def parts(self) -> dict[str, Any]:
        widths: Any = self.channel_list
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
        m: Any,
        x: Array,
        batch: Array = None,
        batch_size: Size = None,
        return_emb: bool | None = None,
    ) -> Any:
        embedding = None
        for index, lin in enumerate(m.lins):
            x = lin(x)
            if index < len(m.norms):
                x = activated(self, m, index, x, batch, batch_size)
            x = m.dropouts[index](x)
            if return_emb and index == len(m.lins) - 2:
                embedding = x
        return x if return_emb is None else (x, embedding)
