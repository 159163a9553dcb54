"""What the loaders share: a seeded order, shares for several processes, and prefetching."""

import secrets
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields import FRAMEWORKS, in_framework
from xgnn.layers.options import check_choice, check_count
from xgnn.record import Data


class Loader:
    """`DataLoader` describes the options. A subclass makes a batch from a step's items."""

    def __init__(
        self,
        count: int,
        batch_size: int,
        shuffle: bool,
        *,
        drop_last: bool = False,
        framework: str = "numpy",
        pad: bool | None = None,
        seed: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        num_workers: int = 0,
    ) -> None:
        check_choice("framework", framework, FRAMEWORKS)
        check_count("batch_size", batch_size, 1)
        check_count("world_size", world_size, 1)
        check_count("num_workers", num_workers)
        if not 0 <= rank < world_size:
            raise ValueError(f"rank is {rank}, but world_size is {world_size}")
        self.batch_size, self.shuffle, self.drop_last = int(batch_size), shuffle, drop_last
        self.framework, self.pad = framework, framework == "jax" if pad is None else pad
        self.rank, self.world_size, self.num_workers = rank, world_size, num_workers
        self.seed = seed if seed is not None else 0 if world_size > 1 else secrets.randbits(63)
        check_count("seed", self.seed)
        self.epoch, self._count = 0, count

    def set_epoch(self, epoch: int) -> None:
        """Sets the next epoch's number, which otherwise counts up from 0, as when a run resumes."""
        check_count("epoch", epoch)
        self.epoch = epoch

    def __len__(self) -> int:
        full, rest = divmod(self._count, self.batch_size * self.world_size)
        return full + bool(rest and not self.drop_last)

    def _steps(self, epoch: int) -> Iterator[list[NDArray[Any]]]:
        """For each step, every process's items."""
        rng, size = np.random.default_rng([self.seed, epoch]), self.batch_size * self.world_size
        order = rng.permutation(self._count) if self.shuffle else np.arange(self._count)
        for step in range(len(self)):
            items = order[step * size : (step + 1) * size]
            yield np.array_split(
                np.resize(items, max(len(items), self.world_size)), self.world_size
            )

    def _batch(self, shares: list[NDArray[Any]], rng: np.random.Generator) -> Data:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Data]:
        epoch, self.epoch = self.epoch, self.epoch + 1
        return (in_framework(batch, self.framework) for batch in self._batches(epoch))

    def _batches(self, epoch: int) -> Iterator[Data]:
        jobs = (
            (shares, np.random.default_rng([self.seed, epoch, step + 1, self.rank]))
            for step, shares in enumerate(self._steps(epoch))
        )
        if not self.num_workers:
            yield from (self._batch(*job) for job in jobs)
            return
        threads, ahead = ThreadPoolExecutor(self.num_workers), deque[Future[Data]]()
        try:
            for job in jobs:
                ahead.append(threads.submit(self._batch, *job))
                if len(ahead) > self.num_workers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
