"""Parts that only hold other parts, so that weights get the names they have in PyG."""

from collections.abc import Mapping, Sequence

from xgnn.spec import Array, Batch, Layer, Parts, Size, with_batch
from xgnn.spec.options import Network


class Chain(Layer):
    """Runs its steps in turn. They are named by their places, as in `torch.nn.Sequential`.

    A step of None does nothing, and only takes up a place.
    """

    takes_batch = True
    is_finite_on_padding = True

    steps: Sequence[Network | None]

    def parts(self) -> dict[str, object]:
        return {str(place): step for place, step in enumerate(self.steps) if step is not None}

    def forward(
        self, m: Parts, x: Array, batch: Batch = None, batch_size: Size | None = None
    ) -> Array:
        for place, step in enumerate(self.steps):
            if step is not None:
                x = with_batch(getattr(m, str(place)), x, batch, batch_size)
        return x


class Named(Layer):
    """Holds any parts under the given names."""

    members: Mapping[str, object]

    def parts(self) -> Mapping[str, object]:
        return self.members
