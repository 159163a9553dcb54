"""Keeps account of the parts of the user's files that `xgnn train` does not learn from."""

from collections.abc import Iterable

from xgnn.data import Data


class Leftovers:
    """The unused arrays, columns and files. One that could matter needs `--ignore` to name it."""

    def __init__(self, ignored: Iterable[str]) -> None:
        self._ignored = set(ignored)
        self.names: list[str] = []

    def mention(self, name: str) -> None:
        if name not in self.names:
            self.names.append(name)

    def refuse(self, name: str, where: object, way_out: str = "") -> None:
        if name not in self._ignored:
            raise ValueError(
                f"{where} has {name}, which training would not use; {way_out}"
                f"{', or ' * bool(way_out)}pass --ignore {name} to train without it"
            )
        self.mention(name)

    def is_ignored(self, name: str) -> bool:
        if name in self._ignored:
            self.mention(name)
        return name in self._ignored

    def without_ignored(self, data: Data) -> Data:
        needed = ("edge_index", "num_nodes")
        kept = {n: x for n, x in vars(data).items() if n in needed or not self.is_ignored(n)}
        return Data(**kept | {"num_nodes": data.num_nodes})

    def check_all_were_found(self) -> None:
        if absent := self._ignored - set(self.names):
            raise ValueError(f"--ignore has {min(absent)}, but the data set has no such part")
