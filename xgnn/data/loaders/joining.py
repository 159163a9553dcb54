"""`Batch`, for the programs that join graphs without a loader."""

from collections.abc import Collection, Sequence

from xgnn.core.record import Data
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.stores import home_of
from xgnn.data.loaders.graphs import DataLoader


class _IsBatch(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Data) and "num_graphs" in value


class Batch(metaclass=_IsBatch):
    """A batch is a `Data` that has `batch`, `ptr` and `num_graphs`. `isinstance` tells one."""

    @staticmethod
    def from_data_list(
        data_list: Sequence[object],
        follow_batch: Collection[str] | None = None,
        exclude_keys: Collection[str] | None = None,
        *,
        kinds: Declarations | None = None,
    ) -> Data:
        """Joins the graphs as `DataLoader` does, unpadded, in the framework of their arrays."""
        if not len(data_list):
            raise ValueError("data_list is empty; expected at least one graph")
        framework, device = home_of(data_list[0])
        (batch,) = DataLoader(
            data_list,
            len(data_list),
            False,
            follow_batch,
            exclude_keys,
            kinds=kinds,
            framework=framework,
            pad=False,
        )
        return batch if device is None else batch.to(device)
