"""`HeteroData`, under which PyG's programs build a graph with several types."""

from collections.abc import Mapping
from typing import Any

from xgnn.core.record.data import Data, Key


class _IsHeterogeneous(type):
    def __instancecheck__(cls, value: object) -> bool:
        if cls is not HeteroData:
            return super().__instancecheck__(value)
        return isinstance(value, Data) and isinstance(value.edge_index, dict)


class HeteroData(Data, metaclass=_IsHeterogeneous):
    """Starts a heterogeneous graph, which is a `Data` whose fields are dicts by type.

    ```python
    import numpy as np
    from xgnn.data import HeteroData

    data = HeteroData()
    data["user"].x = np.ones((2, 8), np.float32)
    data["item"].x = np.ones((3, 4), np.float32)
    data["user", "buys", "item"].edge_index = np.array([[0, 1], [2, 0]])
    ```

    It also takes a dict of fields for each type. `isinstance(data, HeteroData)` is true for every
    `Data` whose `edge_index` is a dict.
    """

    def __new__(cls, *args: Any, **values: Any) -> Any:
        if cls is not HeteroData:
            return super().__new__(cls)
        HeteroData.__init__(data := Data(), *args, **values)  # type: ignore[arg-type]
        return data

    def __init__(self, by_type: Mapping[Key, object] | None = None, /, **values: object) -> None:
        vars(self)["edge_index"] = {}
        for key, value in (*(by_type or {}).items(), *values.items()):
            if not isinstance(value, Mapping):
                self[key] = value
                continue
            store = self[tuple(key.split("__")) if isinstance(key, str) and "__" in key else key]
            for name, member in value.items():
                store[name] = member
