from xgnn import ops
from xgnn.spec import Array, Layer, Parts, per_row, scalar, spec_of
from xgnn.spec.options import Network


class DenseGINConv(Layer):
    r"""The graph isomorphism operator, on a batch of dense adjacency matrices.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    $$
    X' = \operatorname{nn}\left((1 + \epsilon) X + A X\right)
    $$

    Call it with `x` of shape `[graphs, nodes, features]`, `adj` of shape `[graphs, nodes, nodes]`,
    and optionally `mask` of shape `[graphs, nodes]`, which is false for padding. Row $i$ of `adj`
    holds the edges into node $i$. `add_loop=False` leaves out the term $(1 + \epsilon) X$. It
    returns the output of `nn`, with zeros for padding.

    Args:
        nn: The network. A module of the host or a function gets `[graphs, nodes, features]`. A spec
            such as `MLP` gets a row for each node, and its norms leave out the padding.
        eps: The value of $\epsilon$, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
    """

    nn: Network
    eps: float = 0.0
    train_eps: bool = False

    def parts(self) -> dict[str, object]:
        return {"eps": scalar(self.eps, self.train_eps), "nn": self.nn}

    def forward(
        self, m: Parts, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array:
        graphs = ops.DenseGraphs(x, adj, mask)
        out = graphs.summed(graphs.x)
        out = out + (1 + m.eps) * graphs.x if add_loop else out
        if not getattr(spec_of(m.nn), "takes_batch", False):
            return graphs.output(m.nn(out))
        count, nodes = out.shape[0], out.shape[1]
        owners = ops.broadcast_to(ops.arange(count, like=out)[:, None, None], (count, nodes, 1))
        batch = (graphs.masked(owners + 1) - 1).reshape(count * nodes)
        rows = per_row(m.nn, out.reshape(count * nodes, ops.width(out)), batch, count)
        return graphs.output(rows.reshape(count, nodes, ops.width(rows)))
