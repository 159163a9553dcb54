"""What the converters share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from xgnn.core.record import Data
from xgnn.data.fields.stores import OF_A_BATCH
from xgnn.data.fields.values import as_numpy, check_detached, dense

# What other libraries' graphs say in their own way.
STRUCTURE = ("edge_index", "num_nodes", *OF_A_BATCH)


def given(store: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in store.items() if value is not None}


def dense_values(name: str, value: object) -> Any:
    """The value as a dense NumPy array. A tensor whose gradient would be lost is refused."""
    check_detached(name, value)
    return as_numpy(dense(name, value))


def real_edges(data: Data) -> tuple[Any, Any]:
    """The edges that are not padding, and their mask."""
    if isinstance(data.edge_index, dict):
        raise ValueError("data has several types of edges, which this library cannot hold")
    index = np.zeros((2, 0), np.int64) if data.edge_index is None else as_numpy(data.edge_index)
    real = (index >= 0).all(0)
    return index[:, real], real
