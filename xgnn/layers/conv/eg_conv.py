from collections.abc import Sequence
from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Linear, bias_part, of_nodes, plus
from xgnn.spec import Array, Edges, Graph, Parts, Size, convolution
from xgnn.spec.options import check_choice, check_counts, set_option

_AGGREGATORS = "symnorm", "sum", "mean", "max", "min", "var", "std"


class EGConv(Summing):
    r"""Efficient graph convolution, in which each node mixes a few shared aggregates.

    Tailor et al. 2022, "Do We Need Anisotropic Graph Neural Networks?".

    Each head $h$ computes

    $$
    y_{ih} = \sum_a \sum_k w_{ihak} \operatorname{aggr}^a_{j \to i} W_k x_j
    $$

    where $a$ runs over the aggregators and $k$ over the bases. The coefficients $w_i$ are an affine
    map of $x_i$. The output is the concatenation of the heads, plus a bias $b$.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output, which `num_heads` must divide.
        aggregators: A list of some of `"sum"`, `"mean"`, `"max"`, `"min"`, `"var"`, `"std"` and
            `"symnorm"`. The default is `["symnorm"]`, the normalised sum of `GCNConv`, which is the
            only one that reads a sparse matrix's values. `"std"` raises the variance to at least
            1e-5.
        num_heads: The number of heads.
        num_bases: The number of matrices $W_k$.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    aggregators: Sequence[str] | None = None
    num_heads: int = 8
    num_bases: int = 4
    cached: bool = False
    add_self_loops: bool = True
    bias: bool = True
    _: KW_ONLY
    node_dim: int = 0

    def __post_init__(self) -> None:
        check_counts(self, "out_channels", "num_heads", "num_bases")
        if self.out_channels % self.num_heads:
            raise ValueError(
                f"num_heads is {self.num_heads}; it must divide out_channels, {self.out_channels}"
            )
        if self.aggr not in ("add", "sum"):
            raise ValueError(f"aggr is {self.aggr!r}, but EGConv has aggregators in its place")
        given = [self.aggregators] if isinstance(self.aggregators, str) else self.aggregators
        set_option(self, "aggregators", list(given or ["symnorm"]))
        for name in self._names():
            check_choice("an aggregator", name, _AGGREGATORS)
        super().__post_init__()

    def _names(self) -> Sequence[str]:
        return self.aggregators or ()

    def parts(self) -> dict[str, object]:
        bases = self.num_bases * (self.out_channels // self.num_heads)
        coefficients = self.num_heads * self.num_bases * len(self._names())
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "bases_lin": Linear(self.in_channels, bases, False, "glorot"),
            "comb_lin": Linear(self.in_channels, coefficients),
        }

    def message(self, m: Parts, x_j: Array) -> Array:
        return x_j

    def aggregate_step(
        self,
        m: Parts,
        inputs: Array,
        index: Array,
        dim_size: Size | None = None,
        symnorm_weight: Array | None = None,
    ) -> Array:
        """PyG's `aggregate` step, which applies each of the layer's aggregators to the messages."""
        groups, rows = ops.group_rows(inputs, index, None, dim_size)
        found = []
        for name in self._names():
            if name == "symnorm":
                weighted = rows if symnorm_weight is None else rows * symnorm_weight[:, None]
                found.append(ops.rounded_like(ops.aggregate(groups, weighted), rows))
            else:
                found.append(ops.aggregate(groups, rows, "var" if name == "std" else name))
        return self._stacked(found)

    def _stacked(self, found: list[Array]) -> Array:
        """The aggregates along axis 1, with the root of each "std", which came as a variance."""
        pairs = zip(self._names(), found, strict=True)
        found = [ops.sqrt(ops.clip(x, 1e-5)) if name == "std" else x for name, x in pairs]
        return found[0] if len(found) == 1 else ops.stack(found, 1)

    @convolution(features="sparse", pairs=False)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        bases, names, edges.weight = of_nodes(m.bases_lin, x), self._names(), edges.stored
        matrix = edges.adjacency(add_self_loops=self.add_self_loops)
        if edges.reduction != "sum":
            edges, weight = edges.entries(bases, add_self_loops=self.add_self_loops)
            out = edges.propagate(x=edges.as_sources(bases), symnorm_weight=weight)
        elif names == ["symnorm"]:
            out = matrix(bases)
        else:
            graph = (edges.with_self_loops()[0] if self.add_self_loops else edges).graph
            sent = edges.as_sources(bases)
            out = self._stacked(
                [matrix(bases) if n == "symnorm" else _reduced(graph, sent, n) for n in names]
            )
        count, terms = x.shape[0], len(names) * self.num_bases
        coefficients = of_nodes(m.comb_lin, x).reshape(count, self.num_heads, terms)
        out = coefficients @ out.reshape(count, terms, self.out_channels // self.num_heads)
        return plus(out.reshape(count, self.out_channels), m.bias)


def _reduced(graph: Graph, x: Array, name: str) -> Array:
    """An aggregate of the sources' rows that stores none for an edge. "std" gives the variance."""
    if name not in ("var", "std"):
        return ops.spmm(graph, x, None, name)
    wide = ops.widen(x)
    mean = ops.spmm(graph, wide, None, "mean")
    variance: Array = ops.propagate(graph, _deviation, "mean", x=wide, mean=mean)
    return ops.rounded_like(variance, x)


def _deviation(x_j: Array, mean_i: Array) -> Array:
    return (x_j - mean_i) * (x_j - mean_i)
