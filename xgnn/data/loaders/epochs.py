"""What the loaders share: a seeded order, shares for several processes, and prefetching."""

import itertools
import secrets
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_choice, check_count
from xgnn.core.record import Data
from xgnn.data.fields.stores import Stores, merged
from xgnn.data.loaders.delivery import FRAMEWORKS, in_framework
from xgnn.data.loaders.joining import with_graphs

Shares = list[NDArray[np.int64]]  # a step's items, for each process
Transform = Callable[[Data], Any]


class Options(TypedDict, total=False):
    """The keyword arguments that every loader takes. `DataLoader` describes them."""

    drop_last: bool
    framework: str
    pad: bool | None
    seed: int | None
    rank: int
    world_size: int
    allow_empty: bool
    num_workers: int
    as_graph: bool
    transform: Transform | None
    pin_memory: bool
    persistent_workers: bool


class Loader:
    """The base of the loaders. A subclass defines `_batch`. `DataLoader` describes the options."""

    # Whether no batch may be made ahead, because a field has a gradient and changes in each step.
    _is_live = False
    _is_epoch_set = _follows_torch = _has_begun = False
    _torch_seed: int | None = None  # as it was in the last epoch
    _wide: Collection[str] = ()  # the fields that hold times past 32 bits
    # Defaults for a loader that an older release pickled without these options.
    as_graph = pin_memory = False
    transform: Transform | None = None

    def __init__(
        self,
        count: int,
        batch_size: int,
        shuffle: bool,
        is_random: bool,
        /,
        *,
        drop_last: bool = False,
        framework: str = "numpy",
        pad: bool | None = None,
        seed: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        allow_empty: bool = False,
        num_workers: int = 0,
        as_graph: bool = False,
        transform: Transform | None = None,
        pin_memory: bool = False,
        persistent_workers: bool = False,
    ) -> None:
        check_choice("framework", framework, FRAMEWORKS)
        check_count("batch_size", batch_size, 1)
        check_count("world_size", world_size, 1)
        check_count("num_workers", num_workers)
        if not 0 <= rank < world_size:
            raise ValueError(f"rank is {rank}, but world_size is {world_size}")
        is_uneven = count % world_size and (batch_size == 1 or count < world_size)
        if is_uneven and not (drop_last or allow_empty):
            raise ValueError(
                f"{count} items in batches of {batch_size} leave some of the {world_size} "
                "processes an empty last batch, whose mean loss is NaN. Pass drop_last=True, use "
                "larger batches or fewer processes, or pass allow_empty=True and divide the loss "
                "by the count of all processes"
            )
        if not (transform is None or callable(transform)):
            raise TypeError(f"transform is {transform!r}; expected a function of a batch")
        if pin_memory and framework != "torch":
            raise ValueError(f"pin_memory is for framework='torch', not {framework!r}")
        self.transform, self.pin_memory = transform, pin_memory
        self.batch_size, self.shuffle, self.drop_last = int(batch_size), shuffle, drop_last
        self.framework, self.as_graph = framework, as_graph
        self.pad = framework == "jax" if pad is None else pad
        self.rank, self.world_size, self.num_workers = rank, world_size, num_workers
        self.epoch, self._count = 0, count
        if framework == "torch":
            import torch  # noqa: F401
        # Processes must agree on the order, and each may have seeded torch in its own way.
        is_free = seed is None and world_size == 1 and is_random
        self._follows_torch = is_free and sys.modules.get("torch") is not None
        self._starts: dict[int, tuple[int, int]] = {}  # the seed and the epoch, by torch's draw
        if self._follows_torch:  # for trial batches; the first epoch draws its own
            seed = sys.modules["torch"].initial_seed()
        self.seed = seed if seed is not None else 0 if world_size > 1 else secrets.randbits(63)
        check_count("seed", self.seed)

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next epoch, for example when a run resumes.

        Args:
            epoch: The number. Without this call, epochs count up from 0.
        """
        check_count("epoch", epoch)
        self.epoch, self._is_epoch_set = epoch, True

    def _follow_torch(self) -> None:
        """Draws a seed from torch in the first epoch, and again whenever torch has been reseeded.

        A new seed shows in `initial_seed`. Reseeding with the same seed shows as a draw that this
        loader has seen before.
        """
        torch = sys.modules["torch"]
        torch_seed, draw = torch.initial_seed(), int(torch.randint(2**63 - 1, (), device="cpu"))
        goes_on = self._has_begun and self._torch_seed in (None, torch_seed)
        start = self._starts.setdefault(draw, (self.seed, self.epoch) if goes_on else (draw, 0))
        self.seed, self.epoch = start[0], self.epoch if self._is_epoch_set else start[1]
        self._has_begun, self._torch_seed = True, torch_seed

    def __getstate__(self) -> dict[str, Any]:
        """Fixes the seed first, so that a copy continues as this loader would in any process."""
        if self._follows_torch and not self._has_begun and sys.modules.get("torch") is not None:
            self._follow_torch()
        return vars(self) | {"_torch_seed": None, "_starts": {}}

    def __len__(self) -> int:
        full, rest = divmod(self._count, self.batch_size * self.world_size)
        return full + bool(rest and not self.drop_last)

    def _steps(self, epoch: int) -> Iterator[Shares]:
        """For each step, every process's items. No item comes twice, so a share may be empty."""
        rng, size = np.random.default_rng([self.seed, epoch]), self.batch_size * self.world_size
        order = rng.permutation(self._count) if self.shuffle else np.arange(self._count)
        ends = np.minimum(np.arange(len(self) + 1) * size, self._count)
        if len(self) > 1 and self.batch_size > 1:  # the step before the last has items to spare
            ends[-2] = min(ends[-2], ends[-1] - self.world_size)
        for start, end in itertools.pairwise(ends):
            yield np.array_split(order[start:end], self.world_size)

    def _batch(self, shares: Shares, rng: np.random.Generator) -> Data:
        raise NotImplementedError

    def _finished(self, batch: Stores, per_node: str) -> Data:
        """`per_node` names a field that has a row for each node, padded ones included."""
        return merged(with_graphs(batch, per_node) if self.as_graph else batch)

    def __iter__(self) -> Iterator[Data]:
        if self._follows_torch and sys.modules.get("torch") is not None:
            self._follow_torch()
        epoch, self.epoch, self._is_epoch_set = self.epoch, self.epoch + 1, False
        batches = (in_framework(x, self.framework, self._wide) for x in self._batches(epoch))
        return batches if self.transform is None else map(self.transform, batches)

    def _made(self, shares: Shares, rng: np.random.Generator) -> Data:
        """A worker's part of making a batch. As in torch, pinning needs an accelerator."""
        batch = self._batch(shares, rng)
        if self.pin_memory and sys.modules["torch"].accelerator.is_available():
            return in_framework(batch, "torch").pin_memory()
        return batch

    def _batches(self, epoch: int) -> Iterator[Data]:
        jobs = (
            (shares, np.random.default_rng([self.seed, epoch, step + 1, self.rank]))
            for step, shares in enumerate(self._steps(epoch))
        )
        if not self.num_workers or self._is_live:
            yield from (self._made(*job) for job in jobs)
            return
        threads, ahead = ThreadPoolExecutor(self.num_workers), deque[Future[Data]]()
        try:
            for job in jobs:
                ahead.append(threads.submit(self._made, *job))
                if len(ahead) > self.num_workers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
