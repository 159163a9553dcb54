from xgnn import ops
from xgnn.spec import Array, Layer, Parts, per_row, scalar, spec_of
from xgnn.spec.options import Network


class DenseGINConv(Layer):
    """`GINConv` on dense matrices: X' = nn((1 + eps) X + A X).

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Called with x, adj and optionally mask, as `DenseGCNConv` is. Without add_loop, the first term
    is left out.

    Args:
        nn: a module of the host or a function, which gets [graphs, nodes, features]; or a spec such
            as `MLP`, which gets a row for each node, and whose norms leave out the padding.
        eps: its value, or its first value.
        train_eps: whether eps is trained.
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
