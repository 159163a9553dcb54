from xgnn import ops
from xgnn.spec import Adj, Array, Layer, Parts, called, on_real_edges
from xgnn.spec.options import Network


class MetaLayer(Layer):
    """Updates the edges, then the nodes, then the graphs, each with a model of your own.

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    ```python
    edge_attr = edge_model(x[source], x[target], edge_attr, u, batch[source])
    x = node_model(x, edge_index, edge_attr, u, batch)
    u = global_model(x, edge_index, edge_attr, u, batch)
    ```

    Call it with `x` of shape `[nodes, ...]`, the edges, and optionally `edge_attr` of shape
    `[edges, ...]`, `u` of shape `[graphs, ...]` and `batch` of shape `[nodes]`. It returns
    `(x, edge_attr, u)`.

    For a padded edge, `edge_model` gets a copy of a real edge's features and a batch of -1. Its
    batch norms leave that edge out, and its result for the edge becomes zeros. The other two models
    get the edges as they came, so they should read them with `xgnn.ops`, which handles padding.

    Args:
        edge_model: Updates the edges: a spec, a module of the host, a function, or None to change
            nothing.
        node_model: Updates the nodes, and is given in the same ways.
        global_model: Updates the graphs, and is given in the same ways.
    """

    edge_model: Network | None = None
    node_model: Network | None = None
    global_model: Network | None = None

    def parts(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("edge_model", "node_model", "global_model")}

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        u: Array | None = None,
        batch: Array | None = None,
    ) -> tuple[Array, Array | None, Array | None]:
        x = ops.dense_features(x) if ops.is_sparse(x) else x
        if m.edge_model is not None:
            graph, edge_attr = ops.as_graph(edge_index, x, edge_attr)
            of_edge = None
            if batch is not None:  # a gather gives a padded edge 0, which becomes -1
                of_edge = ops.gather_src(graph, ops.index_array(batch, "batch") + 1) - 1

            def updated(x_j: Array, x_i: Array, edge_attr: Array | None) -> Array:
                return m.edge_model(x_j, x_i, edge_attr, u, of_edge)

            edge_attr = on_real_edges(m, graph, updated, x=x, edge_attr=edge_attr)
            edge_attr = None if edge_attr is None else ops.fill_padding(graph, edge_attr, 0)
        if m.node_model is not None:
            x = called(m.node_model, x, edge_index, edge_attr, u, batch)
        if m.global_model is not None:
            u = called(m.global_model, x, edge_index, edge_attr, u, batch)
        return x, edge_attr, u
