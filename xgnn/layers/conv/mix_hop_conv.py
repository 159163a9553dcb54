from collections.abc import Sequence

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Identity, Linear, bias_part, is_matrix, of_nodes, plus
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count


class MixHopConv(Summing):
    r"""Concatenates the features that reach a node over several numbers of hops.

    Abu-El-Haija et al. 2019, "MixHop: Higher-Order Graph Convolutional Architectures via Sparsified
    Neighborhood Mixing".

    $$
    X' = \left[S^{p_1} X W_{p_1}^\top, \; S^{p_2} X W_{p_2}^\top, \; \dots\right] + b
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, len(powers) * out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each power's result.
        powers: The powers $p$. The default is `[0, 1, 2]`.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    powers: Sequence[int] | None = None
    add_self_loops: bool = True
    bias: bool = True

    def __post_init__(self) -> None:
        if not self._powers():
            raise ValueError("powers is empty; expected at least one, such as [0, 1, 2]")
        for power in self._powers():
            check_count("a power", power)
        super().__post_init__()

    def _powers(self) -> Sequence[int]:
        return [0, 1, 2] if self.powers is None else self.powers

    def option(self, name: str) -> object:
        return self._powers() if name == "powers" else super().option(name)

    def parts(self) -> dict[str, object]:
        powers, lin = self._powers(), Linear(self.in_channels, self.out_channels, False)
        return {
            "bias": bias_part(len(powers) * self.out_channels, self.bias),
            "lins": [lin if power in powers else Identity() for power in range(max(powers) + 1)],
        }

    @convolution("edge_weight", features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        matrix, powers = edges.adjacency(add_self_loops=self.add_self_loops), self._powers()
        may_map_first = edges.is_linear and all([is_matrix(m.lins[p]) for p in powers])  # noqa: C419
        is_narrower = sum(powers) * self.out_channels < max(powers) * ops.width(x)
        if may_map_first and (is_narrower or ops.is_sparse(x)):
            terms = [of_nodes(m.lins[p], x) for p in powers]
            for done in range(max(powers)):
                terms = [matrix(h) if p > done else h for p, h in zip(powers, terms, strict=True)]
        else:
            hops = [ops.dense_features(x, self.in_channels)]
            for _ in range(max(powers)):
                hops.append(matrix(hops[-1]))
            terms = [of_nodes(m.lins[p], hops[p]) for p in powers]
        return plus(ops.concat(terms), m.bias)
