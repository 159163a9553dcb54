"""The base of the transforms, and those that only pass a graph on."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class BaseTransform:
    """A subclass defines `forward`, which may set the fields of the graph that it is given."""

    def forward(self, data: Any) -> Any:
        """Gets a shallow copy of the caller's graph, and returns the result."""
        raise NotImplementedError

    def __call__(self, data: object) -> Any:
        return self.forward(copy.copy(data))


@dataclass
class Compose(BaseTransform):
    """Applies the `transforms` in turn. After one that gives several graphs, each goes on alone."""

    transforms: Sequence[Callable[[Any], Any]]

    def forward(self, data: Any) -> Any:
        for transform in self.transforms:
            is_several = isinstance(data, list | tuple)
            data = [transform(graph) for graph in data] if is_several else transform(data)
        return data


@dataclass
class ToDevice(BaseTransform):
    """Gives the fields `attrs`, or else all, as torch tensors on `device`."""

    device: object
    attrs: Sequence[str] | None = None
    non_blocking: bool = False

    def forward(self, data: Any) -> Any:
        return data.to(self.device, *self.attrs or (), non_blocking=self.non_blocking)
