"""Keeps padded edges out of Equinox's batch norms."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import equinox as eqx

from xgnn.equinox.trees import nodes
from xgnn.spec.edge_norms import check_padding_is_known, without_padding
from xgnn.spec.jax_edge_norms import acting_as


class _EdgeBatchNorm(eqx.nn.BatchNorm):
    """Equinox's batch norm takes no mask, so inside a message it refuses padded edges."""

    def __call__(self, x: Any, state: Any, *, inference: bool | None = None, **others: Any) -> Any:
        if not (self.inference if inference is None else inference):
            check_padding_is_known()
            x = without_padding(
                x,
                "eqx.nn.BatchNorm would count the padded edges or nodes; use "
                "xgnn.equinox.BatchNorm, which leaves them out",
            )
        return super().__call__(x, state, inference=inference, **others)


def masking(modules: Sequence[object]) -> AbstractContextManager[object]:
    return acting_as(_EdgeBatchNorm, nodes(eqx.nn.BatchNorm, modules))
