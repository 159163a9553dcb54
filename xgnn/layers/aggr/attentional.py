from xgnn import ops
from xgnn.layers.aggr.base import Aggregation, mapped_width, name_for
from xgnn.spec import Array, Graph, Parts, per_row
from xgnn.spec.options import Network


class AttentionalAggregation(Aggregation):
    r"""A weighted sum of each group, with weights from a network.

    Li et al. 2019, "Graph Matching Networks for Learning the Similarity of Graph Structured
    Objects".

    $$
    y = \sum_i \operatorname{softmax}_i\left(\operatorname{gate}(x_i)\right) \operatorname{nn}(x_i)
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group, as wide as the output of `nn`.

    Args:
        gate_nn: The network that gives each row one score, or one score for each feature of `nn`'s
            output.
        nn: The network that maps each row. None is the identity.
    """

    gate_nn: Network
    nn: Network | None = None

    is_finite_on_padding = True

    def parts(self) -> dict[str, object]:
        return {name_for(self.gate_nn, "gate_"): self.gate_nn, name_for(self.nn): self.nn}

    def out_width(self, width: int) -> int:
        return mapped_width(self.nn, width)

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        x, batch = ops.fill_padding(groups, x, 0), (ops.targets(groups), groups.num_targets)
        scores = per_row(getattr(m, name_for(self.gate_nn, "gate_")), x, *batch)
        x = x if self.nn is None else per_row(getattr(m, name_for(self.nn)), x, *batch)
        return ops.aggregate(groups, ops.edge_softmax(groups, scores) * x)
