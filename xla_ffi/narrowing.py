"""Refuses NumPy's integers that JAX would wrap round, when it lacks 64 bits."""

import jax
import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data, trees


def check_fits(value: NDArray[np.generic] | np.generic) -> None:
    dtype = jax.dtypes.canonicalize_dtype(value.dtype)
    if value.dtype.kind in "iu" and dtype != value.dtype and value.size:
        for extreme in (value.min(), value.max()):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise IndexError(
                    f"{extreme} is outside [{np.iinfo(dtype).min}, {np.iinfo(dtype).max}], the "
                    f"range of {dtype}, to which JAX narrows {value.dtype}"
                )


def flatten_checked(data: Data) -> tuple[list[object], trees.Static]:
    """Flattens a `Data`, and checks its integers before `jit` narrows them unseen."""
    arrays, static = trees.flatten_for_jax(data)
    for name, field in zip((name for name, x in static if x is None), arrays, strict=True):
        try:
            for leaf in jax.tree.leaves(field):
                if isinstance(leaf, np.ndarray | np.generic):
                    check_fits(leaf)
        except IndexError as error:
            raise ValueError(
                f"{name} does not fit JAX: {error}; set jax_enable_x64, or delete the field. A "
                "loader with framework='jax' keeps a sampler's times and node_ids on the host"
            ) from None
    return arrays, static
