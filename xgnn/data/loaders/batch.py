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
    """Joins graphs without a loader, as PyG's `Batch` does.

    In xgnn a batch is a plain `Data` that has `batch`, `ptr` and `num_graphs`.
    `isinstance(data, Batch)` tells whether a graph is a batch.

    ```python
    import xgnn

    batch = xgnn.data.Batch.from_data_list([xgnn.data.karate_club()] * 2)
    assert batch.ptr.tolist() == [0, 34, 68] and len(batch.to_data_list()) == 2
    ```
    """

    @staticmethod
    def from_data_list(
        data_list: Sequence[object],
        follow_batch: Collection[str] | None = None,
        exclude_keys: Collection[str] | None = None,
        *,
        kinds: Declarations | None = None,
    ) -> Data:
        """Joins graphs into one unpadded batch, with arrays of the same framework as theirs.

        Args:
            data_list: The graphs, which may be xgnn's or PyG's.
            follow_batch: The names of fields that each get a `NAME_batch` and a `NAME_ptr`.
            exclude_keys: The names of fields to leave out.
            kinds: What each field belongs to, where its name and shape do not tell, as in
                [`DataLoader`][xgnn.data.DataLoader].
        """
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
