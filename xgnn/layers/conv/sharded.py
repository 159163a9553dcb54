"""Lets a convolution that looks one hop far run on a device's part of a graph."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from xgnn.layers.inputs import dense, single
from xgnn.ops.shards import Shard

Forward = TypeVar("Forward", bound=Callable[..., Any])


def on_shards(forward: Forward) -> Forward:
    """For a `forward(m, x, edge_index, ...)` whose result at a node needs only its sources."""

    @functools.wraps(forward)
    def run(self: Any, m: Any, x: Any, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(edge_index, Shard):
            return forward(self, m, x, edge_index, *args, **kwargs)
        out = forward(
            self, m, edge_index.exchange(dense(single(self, x))), edge_index.graph, *args, **kwargs
        )
        if isinstance(out, tuple):
            raise ValueError("attention weights cannot be returned for a Shard")
        return edge_index.own(out)

    return cast(Forward, run)
