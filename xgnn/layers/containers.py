"""Parts that only hold other parts, so that weights get the names they have in PyG."""

from collections.abc import Mapping, Sequence
from typing import Any

from xgnn.core.arrays import Array, Size
from xgnn.layers.inputs import with_batch
from xgnn.spec import Layer


class Chain(Layer):
    """Steps in a row, named by their places as in `torch.nn.Sequential`. None does nothing."""

    takes_batch = True
    is_finite_on_padding = True  # so it needs no stand-ins for padded rows

    steps: Sequence[Any]

    def parts(self) -> dict[str, Any]:
        return {str(place): step for place, step in enumerate(self.steps) if step is not None}

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        for place, step in enumerate(self.steps):
            if step is not None:
                x = with_batch(getattr(m, str(place)), x, batch, batch_size)
        return x


class Named(Layer):
    """Any parts, by name."""

    members: Mapping[str, Any]

    def parts(self) -> Mapping[str, Any]:
        return self.members
