"""Keeps padded edges out of Linen's batch norms."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from flax import linen
from flax.linen.module import Args, InterceptorContext, Kwargs

from xgnn.spec.jax_edge_norms import flax_mask

_NORMALISE = inspect.unwrap(linen.BatchNorm.__call__)


def _masked(
    method: Callable[..., Any], args: Args, kwargs: Kwargs, context: InterceptorContext
) -> Any:
    """Leaves the padded edges out of the statistics of each batch norm that is called."""
    norm, function = context.module, getattr(context.orig_method, "func", method)
    # A subclass's own `__call__` may take no mask. Its call of `super()` comes here too.
    if not isinstance(norm, linen.BatchNorm) or inspect.unwrap(function) is not _NORMALISE:
        return method(*args, **kwargs)

    def masked(x: Any, use_running_average: bool | None = None, *, mask: Any = None) -> Any:
        if not (norm.use_running_average or use_running_average):
            mask = flax_mask(x, norm.axis, mask)
        return method(x, use_running_average, mask=mask)

    return masked(*args, **kwargs)


def masking() -> AbstractContextManager[object]:
    return linen.intercept_methods(_masked)
