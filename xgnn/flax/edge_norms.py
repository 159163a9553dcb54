"""Keeps padded edges out of NNX's batch norms."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from flax import nnx

from xgnn.spec.jax_edge_norms import acting_as, flax_mask


class _EdgeBatchNorm(nnx.BatchNorm):
    """NNX's batch norm, which inside a message leaves padded edges out of its statistics."""

    def __call__(self, x: Any, use_running_average: bool | None = None, *, mask: Any = None) -> Any:
        if not (self.use_running_average if use_running_average is None else use_running_average):
            mask = flax_mask(x, self.axis, mask)
        return super().__call__(x, use_running_average, mask=mask)


def masking(modules: Sequence[nnx.Module]) -> AbstractContextManager[object]:
    norms = [x for _, x in nnx.iter_graph(list(modules)) if isinstance(x, nnx.BatchNorm)]
    return acting_as(_EdgeBatchNorm, norms)
