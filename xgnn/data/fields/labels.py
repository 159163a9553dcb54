"""The labels of linked pairs, beside which negative pairs get 0."""

from typing import Any

import numpy as np

from xgnn.data.fields.values import as_numpy, check_detached


def with_room_for_negatives(labels: Any, count: int, name: str = "edge_label") -> Any:
    """The given pairs' labels, raised by 1 if need be, so that 0 is free for negative pairs."""
    if labels is None:
        return np.broadcast_to(np.float32(1), count)
    check_detached(name, labels)
    if labels.ndim > 1 or not (labels == 0).any():
        return labels
    if labels.min() < 0 or np.isin(as_numpy(labels), (0, 1)).all():
        raise ValueError(
            f"{name} has 0, which is also the label of the negative pairs that are added. If 0 "
            "means that there is no link, pass only the other pairs, or ask for no negatives; if "
            "it is a class or a rating, pass labels that are all above 0"
        )
    is_small = isinstance(labels, np.ndarray) and labels.dtype.kind in "iu"
    return (labels.astype(np.int64) if is_small else labels) + 1
