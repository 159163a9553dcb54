"""What a layer's `loader` method returns: batches that are made from the ids 0 to count - 1."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.options import check_count
from xgnn.core.seeds import generator
from xgnn.ops.frameworks import framework_of, to_jax, to_torch

Made_co = TypeVar("Made_co", covariant=True)


class Loader(Protocol[Made_co]):
    """An iterable of batches that has a length. Each iteration over it is one epoch."""

    def __iter__(self) -> Iterator[Made_co]: ...
    def __len__(self) -> int: ...


@dataclass
class _Collate(Generic[Made_co]):
    """A class and no closure, since torch may pickle it for its workers."""

    make: Callable[[Array], Made_co]

    def __call__(self, ids: Sequence[int]) -> Made_co:
        return self.make(to_torch(np.asarray(ids, np.int64)))


@dataclass
class _Epochs(Generic[Made_co]):
    count: int
    make: Callable[[Array], Made_co]
    is_jax: bool
    batch_size: int = 1
    shuffle: bool = False
    drop_last: bool = False
    pad: bool | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        check_count("batch_size", self.batch_size, 1)
        self._rng = generator(self.seed)

    def __len__(self) -> int:
        full, rest = divmod(self.count, self.batch_size)
        return full + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Made_co]:
        order = self._rng.permutation(self.count) if self.shuffle else np.arange(self.count)
        if self.is_jax if self.pad is None else self.pad:
            order = np.pad(order, (0, -self.count % self.batch_size), constant_values=-1)
        for step in range(len(self)):
            ids: Any = order[step * self.batch_size : (step + 1) * self.batch_size]
            yield self.make(to_jax(ids) if self.is_jax else ids)


def index_loader(
    like: Array, count: int, make: Callable[[Array], Made_co], **options: Any
) -> Loader[Made_co]:
    """Makes a loader that yields `make(ids)` for batches of the ids from 0 to `count - 1`.

    In torch it is a `torch.utils.data.DataLoader`, and the ids are on the CPU.

    Args:
        like: An array of the framework that the ids should belong to.
        count: The number of ids.
        make: A function from integers `[batch_size]` to a batch. For torch's workers it must be
            picklable.
        **options: In torch, the options of `DataLoader`. Otherwise `batch_size`, `shuffle`,
            `drop_last`, `seed` and `pad`. `pad` fills the ids of the last batch with -1, so that
            `jit` compiles only once, and is the default in JAX.
    """
    if framework_of(like) == "torch":
        from torch.utils.data import DataLoader

        ids: Any = range(count)
        return DataLoader(ids, collate_fn=_Collate(make), **options)
    known = ("batch_size", "shuffle", "drop_last", "pad", "seed")
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"outside torch a loader has no {unknown[0]}; it takes {', '.join(known)}")
    return _Epochs(count, make, framework_of(like) == "jax", **options)
