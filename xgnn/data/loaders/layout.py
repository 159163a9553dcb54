"""Finishes a joined batch: a subclass's axes and steps, `follow_batch`, and the cuts to undo it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.core.record.cuts import Cut, Cuts, Path, length_along, sliced
from xgnn.data.fields.kinds import INDICES, Rule, check_free, has_numbers, length_of, targets_of
from xgnn.data.fields.stores import OF_A_BATCH, Field, Sizes, Stores, path_of
from xgnn.data.fields.subclasses import Habit, moved, shifted
from xgnn.data.fields.values import padded


class Layout:
    """Where each graph lies in each field of a batch."""

    def __init__(self, graphs: Sequence[tuple[Stores, Sizes]], rules: Mapping[Field, Rule]) -> None:
        self.counts = {key: [sizes.get(key, 0) for _, sizes in graphs] for key in graphs[0][1]}
        self.num_graphs, self.cuts = len(graphs), dict[Field, Cut]()
        for (key, name), rule in rules.items():
            if name not in OF_A_BATCH:
                values = [stores[key][name] for stores, _ in graphs]
                self.cuts[key, name] = self._cut((key, name), rule, values)

    def _cut(self, field: Field, rule: Rule, values: Sequence[Any]) -> Cut:
        if rule.kind == "graph" and not all(map(has_numbers, values)):
            return Cut(None, 0)
        owner = field[0] if field[1] == "edge_index" else rule.owner
        lengths = self.counts.get(owner) or [length_of(x, rule.axis) for x in values]
        cut = Cut(lengths, 0, (0, 1) if rule.kind == "adjacency" else (rule.axis,))
        if rule.kind in INDICES:
            steps = np.array([self.counts[key] for key in targets_of(rule.kind, field[0])]).T
            steps = steps[:, :, None] if steps.shape[1] > 1 else steps[:, 0]
            return cut._replace(steps=steps.tolist(), is_index=True)
        if rule.kind == "group":
            return cut._replace(steps=[int(np.max(x, initial=-1)) + 1 for x in values])
        return cut

    def remove_graphs(self, batch: Stores) -> None:
        """Cuts every field of an unpadded batch down to no graphs."""
        for (key, name), cut in self.cuts.items():
            for axis in cut.axes:
                batch[key][name] = sliced(batch[key][name], axis, 0, 0)
            self.cuts[key, name] = Cut(cut.lengths and [], 0, cut.axes)
        for key in self.counts:
            self.counts[key] = []
            if isinstance(key, str):
                batch[key] |= {"batch": batch[key]["batch"][:0], "ptr": batch[key]["ptr"][:1]}
        self.num_graphs = batch[None]["num_graphs"] = 0

    def follow_class(self, batch: Stores, habits: Sequence[Mapping[Field, Habit]]) -> None:
        """Puts back the axes that `put_rows_first` moved, and raises each graph's values."""
        for (key, name), (axis, _) in habits[0].items():
            value, cut = batch[key][name], self.cuts[key, name]
            lengths = list(cut.lengths or ())
            if name != "edge_index":
                value = moved(value, 0, axis or 0)
            steps = np.stack(np.broadcast_arrays(*(own[key, name].step for own in habits)))
            steps = steps[: self.num_graphs]
            batch[key][name] = shifted(value, lengths, axis, steps) if steps.any() else value
            self.cuts[key, name] = Cut(
                None if axis is None else lengths,
                0,
                (axis or 0,),
                steps.tolist() if steps.any() else None,
            )

    def follow_batch(self, batch: Stores, names: Collection[str]) -> None:
        """Adds `NAME_batch` and `NAME_ptr`, which give the graph of each of a field's rows."""
        for (key, name), cut in self.cuts.items():
            if name in names:
                check_free(batch, key, f"{name}_batch", f"{name}_ptr")
                lengths = [1] * self.num_graphs if cut.lengths is None else cut.lengths
                graphs = np.repeat(np.arange(self.num_graphs), lengths)
                rest = batch[None]["num_graphs"] - self.num_graphs
                total = length_of(batch[key][name], cut.axes[0])
                batch[key][f"{name}_batch"] = padded(graphs, total)
                batch[key][f"{name}_ptr"] = np.cumsum([0, *lengths, *[0] * rest])

    def cuts_of(self, batch: Stores, subclass: type | None) -> tuple[Any, ...]:
        """What `to_data_list` needs to undo the joining. The loader's own fields have no cut."""
        fields: dict[Path, tuple[Any, ...] | None] = {}
        totals: Sizes = {None: batch[None]["num_graphs"]}
        for key, store in batch.items():
            if key is not None:
                counted = store["edge_index"][0] if isinstance(key, tuple) else store["batch"]
                totals[key] = len(counted)
            for name, value in store.items():
                cut = self.cuts.get((key, name))
                total = cut and length_along(value, cut.axes[0])
                fields[path_of(key, name)] = cut and (cut.lengths, total, *cut[2:])
        return tuple(Cuts(fields, self.counts, totals, self.num_graphs, subclass))
