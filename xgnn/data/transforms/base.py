"""The base of the transforms, and those that only pass a graph on."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class BaseTransform:
    """The base class for a transform of your own. A subclass defines `forward`.

    ```python
    import xgnn


    class Center(xgnn.transforms.BaseTransform):
        def forward(self, data):
            data.x = data.x - data.x.mean(0)
            return data


    centered = Center()(xgnn.data.karate_club())
    ```
    """

    def forward(self, data: Any) -> Any:
        """Returns the transformed graph.

        Args:
            data: A shallow copy of the caller's graph. You may set and delete its fields, but its
                arrays are shared with the caller, so do not change them in place.
        """
        raise NotImplementedError

    def __call__(self, data: object) -> Any:
        return self.forward(copy.copy(data))


@dataclass
class Compose(BaseTransform):
    """Applies several transforms in turn.

    If one of them returns several graphs, as `RandomLinkSplit` does, the later transforms are
    applied to each of those graphs.

    Args:
        transforms: The transforms, or any functions from a graph to a graph.
    """

    transforms: Sequence[Callable[[Any], Any]]

    def forward(self, data: Any) -> Any:
        for transform in self.transforms:
            is_several = isinstance(data, list | tuple)
            data = [transform(graph) for graph in data] if is_several else transform(data)
        return data


@dataclass
class ToDevice(BaseTransform):
    """Turns a graph's arrays into torch tensors on a device.

    Args:
        device: The torch device, such as `"cuda"`.
        attrs: The names of the fields to move. By default all are moved.
        non_blocking: Whether the copies may be asynchronous, as in `torch.Tensor.to`.
    """

    device: object
    attrs: Sequence[str] | None = None
    non_blocking: bool = False

    def forward(self, data: Any) -> Any:
        return data.to(self.device, *self.attrs or (), non_blocking=self.non_blocking)
