from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Offsets: TypeAlias = NDArray[np.int32]
_Integers: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

class Rows:
    def __init__(
        self,
        rowptr: _Offsets,
        col: _Offsets,
        perm: _Offsets,
        sources: int,
        times: _Integers | None,
        weights: _Floats | None,
    ) -> None: ...

class Numbering:
    def __init__(self, nodes: int) -> None: ...
    def __len__(self) -> int: ...
    def start(self, seeds: _Integers, first_tree: int, num_trees: int) -> None: ...
    def nodes(self) -> _Integers: ...
    def trees(self) -> _Integers: ...
    def expand(
        self,
        rows: Rows,
        targets: Numbering,
        begin: int,
        end: int,
        fanout: int,
        replace: bool,
        latest: bool,
        times: _Integers,
        seed: int,
        threads: int,
    ) -> _Integers: ...
    def induce(self, rows: Rows, targets: Numbering, times: _Integers) -> _Integers: ...

class Pool:
    def __init__(
        self, nodes: _Integers, limits: _Integers | None, sums: _Floats | None
    ) -> None: ...

def negatives(
    sources: Pool, targets: Pool, barred: _Integers, width: int, seed: int
) -> _Integers: ...
def walks(
    rows: Rows, starts: _Integers, length: int, p: float, q: float, seed: int, threads: int
) -> _Integers: ...
