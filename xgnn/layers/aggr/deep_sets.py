from xgnn import ops
from xgnn.layers.aggr.base import Aggregation, mapped_width, name_for, per_group
from xgnn.spec import Array, Graph, Parts, per_row
from xgnn.spec.options import Network


class DeepSetsAggregation(Aggregation):
    r"""A network on the sum of each group, after another network on each row.

    Zaheer et al. 2017, "Deep Sets".

    $$
    y = \rho\left(\sum_i \phi(x_i)\right)
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group. In both networks, a norm that takes statistics for each graph takes them
    for each group, and a batch norm leaves out empty groups.

    Args:
        local_nn: The network $\phi$ on each row. None is the identity.
        global_nn: The network $\rho$ on each group's sum. None is the identity.
    """

    local_nn: Network | None = None
    global_nn: Network | None = None

    is_finite_on_padding = True

    def parts(self) -> dict[str, object]:
        first, last = self.local_nn, self.global_nn
        return {name_for(first, "local_"): first, name_for(last, "global_"): last}

    def out_width(self, width: int) -> int:
        return mapped_width(self.global_nn, mapped_width(self.local_nn, width))

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        if (first := getattr(m, name_for(self.local_nn, "local_"))) is not None:
            x = ops.fill_padding(groups, x, 0)
            x = per_row(first, x, ops.targets(groups), groups.num_targets)
        total, last = ops.aggregate(groups, x), getattr(m, name_for(self.global_nn, "global_"))
        return total if last is None else per_group(last, groups, total)
