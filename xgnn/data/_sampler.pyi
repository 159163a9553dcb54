from typing import Any

from numpy.typing import NDArray

class Rows:
    def __init__(
        self, rowptr: NDArray[Any], col: NDArray[Any], perm: NDArray[Any], sources: int
    ) -> None: ...
    def contains(self, sources: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]: ...

class Numbering:
    def __init__(self, nodes: int) -> None: ...
    def __len__(self) -> int: ...
    def start(self, seeds: NDArray[Any]) -> None: ...
    def nodes(self) -> NDArray[Any]: ...
    def expand(
        self,
        rows: Rows,
        targets: Numbering,
        begin: int,
        end: int,
        fanout: int,
        replace: bool,
        seed: int,
        threads: int,
    ) -> NDArray[Any]: ...
