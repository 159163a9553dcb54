"""The base of the loaders whose batches are parts of one large graph."""

import copy
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgnn.core.record import Data
from xgnn.core.record.store import full_edge_type
from xgnn.data.fields.kinds import INDICES, Declarations, check_free, without
from xgnn.data.fields.stores import EDGE, NODE, Field, Sizes, Stores, Type, as_given, field_of
from xgnn.data.fields.values import as_numpy, has_gradient, map_dicts
from xgnn.data.loaders.attributes import by_owner, exact_times, exceed_32_bits, relative_weights
from xgnn.data.loaders.epochs import Loader, Options
from xgnn.data.loaders.rows import Integers
from xgnn.data.loaders.sampling import Fanouts, Sampler
from xgnn.data.loaders.subgraphs import Fields, WholeGraph, surveyed

Capacity = tuple[int, int] | list[int] | dict[Any, int] | None
Selection = ArrayLike | Type | tuple[Type, ArrayLike | None]  # of nodes or pairs, with any type


def indices(name: str, values: ArrayLike, count: int) -> Integers:
    values = np.asarray(values)
    if values.size and values.dtype.kind not in "iu":
        raise TypeError(f"{name} has dtype {values.dtype}; expected integers")
    if (outside := (values < 0) | (values >= count)).any():
        raise IndexError(f"{name} has {values[outside][0]}, which is outside [0, {count})")
    return np.asarray(values, np.int64)


def seeds_of(given: ArrayLike | None, count: int) -> tuple[Integers, Integers]:
    """The nodes that `input_nodes` names, and their places in it."""
    seeds = np.arange(count) if given is None else np.asarray(given)
    if seeds.ndim != 1 or (seeds.dtype == bool and len(seeds) != count):
        raise ValueError(
            f"input_nodes has shape {list(seeds.shape)}; expected indices, or a mask of {count}"
        )
    if seeds.dtype == bool:
        return np.flatnonzero(seeds), np.flatnonzero(seeds)
    return indices("input_nodes", seeds, count), np.arange(len(seeds))


def _values(data: object) -> dict[Field, object]:
    return {(key, n): x for key, store in as_given(data)[0].items() for n, x in store.items()}


class SamplingLoader(Loader):
    """A subclass reads the graph, settles its seeds, and then calls `_start`.

    Attributes:
        data: the loader's own shallow copy of the graph. Fields that are set or deleted there are
            those of the next epoch. A pickled loader has none.
    """

    _fields: Fields
    _sampler: Sampler

    def _read(
        self,
        data: object,
        num_neighbors: Fanouts,
        kinds: Declarations | None,
        exclude_keys: Collection[str] | None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        **how: Any,
    ) -> WholeGraph:
        """Makes the sampler. Its times and weights are read even if batches leave them out."""
        self._fixed = {"edge_index", time_attr, weight_attr}  # fields that cannot be read again
        self._kinds, given = dict(without(kinds, exclude_keys)), dict(without(kinds, None))
        left_out = {name for name in self._fixed if name and self._kinds.get(name, "") is None}
        for name in left_out - {"edge_index"}:
            self._kinds[name] = given.get(name) or {}
        self.data, whole = copy.copy(data), surveyed(data, self._kinds)
        for name, value in data.items() if isinstance(data, Data) else ():
            setattr(self.data, name, map_dicts(lambda member: member, value))  # in new dicts
        self._seen = _values(self.data)
        stores, sizes, rules, _ = whole
        self._withheld = {at for at in rules if at[1] in left_out}
        times = by_owner("time_attr", time_attr, stores, rules, exact_times)
        weights = by_owner("weight_attr", weight_attr, stores, rules, relative_weights, True)
        self._sampler = Sampler(stores, sizes, num_neighbors, times=times, weights=weights, **how)
        return whole

    def _of_type(self, name: str, given: object, only: Type) -> tuple[Any, Any]:
        """Splits an argument such as ("paper", mask) into its type and its value."""
        if only in self._sampler.sizes:
            return only, as_numpy(given)
        known: list[Any] = [key for key in self._sampler.sizes if type(key) is type(only)]
        is_pair = isinstance(given, tuple) and len(given) == 2 and not isinstance(given[1], str)
        key, value = given if isinstance(given, tuple) and is_pair else (given, None)
        if only == EDGE and isinstance(key, str | tuple):
            key = full_edge_type(key, known)
        if not isinstance(key, str | tuple) or key not in known:
            raise ValueError(
                f"{name} must be one of the types {known}, or a pair that starts with one"
            )
        return key, as_numpy(value)

    def _start(self, count: int, batch_size: int, shuffle: bool, options: Options) -> None:
        options.setdefault("num_workers", 1)
        super().__init__(count, batch_size, shuffle, True, **options)
        self.dataset = range(count)  # for `len(loader.dataset)`

    def _pad_to(self, capacity: Capacity, bound: Sizes) -> None:
        """Sets the padded sizes: `capacity`, or else `bound`, the most that a batch can hold."""
        sizes = {} if capacity is None else capacity
        if isinstance(sizes, tuple | list) and len(sizes) == 2:
            sizes = {NODE: sizes[0], EDGE: sizes[1]}
        if not isinstance(sizes, dict) or sizes.keys() - bound.keys():
            raise ValueError(f"capacity is {capacity}; expected (nodes, edges), or a dict by type")
        self.pad = self.pad or capacity is not None
        self._sizes: Sizes | None = bound | sizes if self.pad else None

    def _keep_times(self, time_attr: str | None, seed_times: Integers | None) -> None:
        """Decides once whether the times fit JAX's 32 bits, so that all batches are alike."""
        if time_attr is not None and seed_times is not None:
            is_wide = exceed_32_bits(seed_times, *self._sampler.times.values())
            self._wide = (time_attr, "seed_time", "edge_label_time") * is_wide

    def _keep_fields(self, whole: WholeGraph, *made: str) -> None:
        """Keeps the fields that batches get. `made` names those that the subclass adds itself."""
        self._made_fields = (*made, *["batch"] * self._sampler.disjoint)
        stores: Stores = {
            key: {name: x for name, x in store.items() if (key, name) not in self._withheld}
            for key, store in whole.stores.items()
        }
        check_free(stores, None, *self._made_fields)
        self._fields = Fields(whole._replace(stores=stores))
        self._is_live |= any(map(has_gradient, self._fields.values.values()))
        for (_, name), rule in self._fields.rules.items() if self._sampler.disjoint else ():
            if rule.kind in (*INDICES, "adjacency"):
                raise ValueError(
                    f"{name} links nodes, and would link the subgraphs of different seeds or "
                    f"times; leave it out with exclude_keys=[{field_of(name)!r}]"
                )

    def _read_again(self) -> None:
        now, seen = _values(self.data), self._seen
        changed = {
            n for k, n in now.keys() | seen.keys() if now.get((k, n)) is not seen.get((k, n))
        }
        if changed:
            whole = surveyed(self.data, self._kinds)
            if (fixed := changed & self._fixed) or whole.sizes != self._sampler.sizes:
                name = min(fixed, default="num_nodes")
                raise ValueError(f"loader.data has another {name}; make a new loader for it")
            self._keep_fields(whole, *{*self._made_fields})
            self._seen = now

    def __iter__(self) -> Iterator[Data]:
        if self.data is not None:
            self._read_again()
        return super().__iter__()

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out `data`, whose memory maps would be copied."""
        if self.data is not None:
            self._read_again()
        return super().__getstate__() | {"data": None, "_seen": {}}

    def _sampled(
        self, seeds: dict[Type, Integers], rng: np.random.Generator, times: Integers | None = None
    ) -> Stores:
        batch = self._fields.added_to(self._sampler.sample(seeds, rng, times), self._sizes)
        return {None: {}} | batch
